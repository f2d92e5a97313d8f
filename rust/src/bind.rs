//! The bind step, and its undoing.

use std::os::fd::OwnedFd;

use rustix::fs::{self, AtFlags, Gid, Mode};
use rustix::net::{self, SocketType};

use crate::error::{Code, Result, escape, join};
use crate::options::Access;
use crate::path::SocketPath;
use crate::socket::Socket;
use crate::stale::{clear_stale, live, not_socket};
use crate::sys::{self, Errno, FileId, FileInfo, Kind, restart};

/// Binds, sets group and mode, and only then listens. A failure leaves no file behind.
pub(crate) fn bind(path: &SocketPath, access: &Access) -> Result<Socket> {
    let address = path.address()?;
    let fd = sys::socket(SocketType::STREAM)
        .and_then(|fd| sys::make_private(&fd).map(|()| fd))
        .map_err(|e| path.failed("creating socket", e))?;
    restart(|| net::bind(&fd, &address)).map_err(|e| match e {
        Errno::ADDRINUSE => live(path),
        _ => path.failed("binding", e),
    })?;
    let (fd, bound) = check_bound(path, fd)?;
    let listening = grant(path, access, bound)
        .and_then(|()| sys::listen(&fd).map_err(|e| path.failed("listening on", e)));
    let socket = Socket::new(fd, bound.id);
    if let Err(error) = listening {
        let _ = unbind(path, socket);
        return Err(error);
    }
    Ok(socket)
}

/// Finds out which file `fd` was bound to, so that closing removes no other.
fn check_bound(path: &SocketPath, fd: OwnedFd) -> Result<(OwnedFd, FileInfo)> {
    match sys::lstat(&path.socket) {
        Ok(info) if info.kind == Kind::Socket => Ok((fd, info)),
        Ok(info) => Err(not_socket(path, info.kind)),
        Err(e) => {
            // Closing makes our file stale, so the probe removes it and spares any other.
            drop(fd);
            let _ = clear_stale(path);
            Err(path.failed("checking", e))
        }
    }
}

/// Sets the group and then the mode. The other order would let the process's own group
/// in for a moment.
fn grant(path: &SocketPath, access: &Access, bound: FileInfo) -> Result<()> {
    if let Some((group, gid)) = &access.group {
        let gid = Some(Gid::from_raw(*gid));
        restart(|| fs::chownat(fs::CWD, &path.socket, None, gid, AtFlags::SYMLINK_NOFOLLOW))
            .map_err(|e| match (e, path.failed("setting group of", e)) {
                (Errno::PERM, error) => {
                    let group = escape(group);
                    error.with_note(format_args!("this process is not a member of group {group}"))
                }
                (_, error) => error,
            })?;
    }
    if bound.mode == access.mode {
        return Ok(());
    }
    chmod(path, Mode::from_raw_mode(access.mode as _), bound.id)
}

/// Sets the mode without following a symlink. Linux before 6.6 has no call for that, and
/// container filters answer it with `EPERM`; then this checks the file and uses plain chmod.
fn chmod(path: &SocketPath, mode: Mode, id: FileId) -> Result<()> {
    let failed = |e| path.failed("setting mode of", e);
    match sys::lchmod(&path.socket, mode) {
        Err(Errno::NOSYS | Errno::OPNOTSUPP | Errno::PERM) => {}
        outcome => return outcome.map_err(failed),
    }
    if !sys::leads_to(&path.socket, id).map_err(failed)? {
        return Err(path.refuse(Code::Io, format!("setting mode of {path}: it was replaced")));
    }
    restart(|| fs::chmodat(fs::CWD, &path.socket, mode, AtFlags::empty())).map_err(failed)
}

/// Removes the socket's file, closes the socket, and says whether there was a file to remove.
pub(crate) fn unbind(path: &SocketPath, socket: Socket) -> Result<bool> {
    let removed = remove(path, &socket);
    let was_there = matches!(removed, Ok(true));
    join(removed.map(drop), close_socket(path, socket)).map(|()| was_there)
}

pub(crate) fn close_socket(path: &SocketPath, socket: Socket) -> Result<()> {
    socket.close().map_err(|e| path.failed("closing socket", e))
}

fn check_socket(path: &SocketPath, id: FileId) -> Result<bool> {
    sys::leads_to(&path.socket, id).map_err(|e| path.failed("checking", e))
}

/// Removes the socket's file unless the path leads elsewhere by now, and says whether it did.
/// Only the open socket keeps its inode number from reuse, so this comes before closing.
pub(crate) fn remove(path: &SocketPath, socket: &Socket) -> Result<bool> {
    if socket.is_forked() || !check_socket(path, socket.id)? {
        return Ok(false);
    }
    match sys::unlink(&path.socket) {
        Ok(()) => Ok(true),
        Err(Errno::NOENT) => Ok(false),
        Err(e) => Err(path.failed("removing socket", e)),
    }
}
