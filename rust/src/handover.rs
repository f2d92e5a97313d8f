//! Passing the listening socket from a holder to its heir, while the lock changes hands.
//!
//! Clients wait in the socket's accept queue meanwhile. Exclusion never rests on any of this,
//! so no failure is reported: the holder then closes, or the heir starts, as usual.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;

use rustix::fs::Mode;
use rustix::net::{self, SocketType, sockopt};
use rustix::process::{getegid, geteuid};

use crate::options::Access;
use crate::path::SocketPath;
use crate::queue::Queue;
use crate::record::decimal;
use crate::socket::Socket;
use crate::sys::{self, FileId, Kind, restart};

const OFFER_HEADER: &str = "solosock 1 ";
/// More than the longest line, so that anything after it is seen.
const MAX_OFFER: usize = 128;

/// The holder's side. True if an heir now has the socket, whose file must then stay.
/// It never waits for the heir, and a forked child offers nothing.
pub(crate) fn hand_over(path: &SocketPath, socket: &Socket, lock: FileId) -> bool {
    !socket.is_forked() && find_heir(path).is_some_and(|heir| offer(heir, socket, lock).is_ok())
}

/// Connects to the first live waiter, if that is an heir and runs as our user.
fn find_heir(path: &SocketPath) -> Option<OwnedFd> {
    let queue = Queue::new(path);
    if !queue.is_directory() {
        return None;
    }
    let address = queue.address_of(&queue.waiting().next()?).address().ok()?;
    let connection = sys::socket(SocketType::STREAM).ok()?;
    restart(|| net::connect(&connection, &address)).ok()?;
    is_our_user(&connection).then_some(connection)
}

fn offer(heir: OwnedFd, socket: &Socket, lock: FileId) -> sys::Result<()> {
    let [file, lock] = [socket.id, lock].map(|id| format!("{} {}", id.device, id.inode));
    sys::send_descriptor(heir, format!("{OFFER_HEADER}{file} {lock}\n").as_bytes(), socket.as_fd())
}

/// The heir's side, once it holds the lock file `lock`: the first offer waiting at `address`
/// that passes every check. Whatever else was sent is closed.
pub(crate) fn inherit(path: &SocketPath, address: &Socket, lock: FileId) -> Option<Socket> {
    std::iter::from_fn(|| address.try_accept().ok()?).find_map(|(connection, _)| {
        let socket = receive(path, connection, lock).filter(|socket| check_offer(path, socket))?;
        // Clients that connect from here on see our pid as their peer's.
        sys::listen(&socket).is_ok().then_some(socket)
    })
}

fn receive(path: &SocketPath, connection: impl AsFd, lock: FileId) -> Option<Socket> {
    if !is_our_user(&connection) {
        return None;
    }
    let mut line = [0; MAX_OFFER];
    let (length, fds) = sys::receive_descriptors(&connection, &mut line).ok()?;
    let [fd] = <[OwnedFd; 1]>::try_from(fds).ok()?;
    let (file, holders_lock) = parse_offer(&line[..length])?;
    // If the lock file was deleted, the sender may still hold the old one.
    if holders_lock != lock || sockopt::socket_type(&fd) != Ok(SocketType::STREAM) {
        return None;
    }
    let listener = UnixListener::from(fd);
    let address = listener.local_addr().ok()?;
    let name = address.as_pathname()?;
    // Another container may know the directory by a name that leads nowhere here.
    let is_ours = name.file_name() == path.socket.file_name()
        && sys::lstat(name).ok().is_none_or(|info| info.id == file);
    is_ours.then(|| Socket::inherit(listener.into(), file))
}

/// The identities of the socket file and of the lock file.
fn parse_offer(line: &[u8]) -> Option<(FileId, FileId)> {
    let fields = str::from_utf8(line).ok()?.strip_prefix(OFFER_HEADER)?.strip_suffix('\n')?;
    let numbers: Vec<_> = fields.split(' ').map(|text| decimal(text, 20)).collect::<Option<_>>()?;
    let [device, inode, lock_device, lock_inode] = numbers[..] else { return None };
    Some((FileId { device, inode }, FileId { device: lock_device, inode: lock_inode }))
}

fn check_offer(path: &SocketPath, socket: &Socket) -> bool {
    sys::lstat(&path.socket).is_ok_and(|info| info.kind == Kind::Socket && info.id == socket.id)
}

/// Whether the path leads to `spare`, and admits just those whom a fresh socket would.
pub(crate) fn check_spare(path: &SocketPath, spare: &Socket, access: &Access) -> bool {
    let Ok(info) = sys::lstat(&path.socket) else { return false };
    let group_matters = (access.mode >> 3) & 0o7 != access.mode & 0o7;
    info.id == spare.id
        && info.mode == access.mode
        && match access.group {
            Some((_, gid)) => info.gid == gid,
            None => !group_matters || Some(info.gid) == group_of_new_file(path),
        }
}

fn group_of_new_file(path: &SocketPath) -> Option<u32> {
    let directory = path.socket.parent()?.metadata().ok()?;
    let is_setgid = Mode::from_raw_mode(directory.mode() as _).contains(Mode::SGID);
    let from_directory = is_setgid || sys::FILES_TAKE_DIRECTORY_GROUP;
    Some(if from_directory { directory.gid() } else { getegid().as_raw() })
}

fn is_our_user(connection: impl AsFd) -> bool {
    sys::peer_uid(connection) == Ok(geteuid().as_raw())
}
