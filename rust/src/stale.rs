//! The probe step: telling a stale socket from a live one, and removing it.

use rustix::net::{SocketType, connect};

use crate::error::{Code, Error, Result};
use crate::path::SocketPath;
use crate::sys::{self, Errno, Kind, restart};

/// Removes a stale socket, and says whether it did. The caller holds the lock, which keeps
/// another instance from binding between the probe and the unlink.
pub(crate) fn clear_stale(path: &SocketPath) -> Result<bool> {
    if !examine(path)? {
        return Ok(false);
    }
    match sys::unlink(&path.socket) {
        Ok(()) => Ok(true),
        Err(Errno::NOENT) => Ok(false),
        Err(e) => Err(path.failed("removing stale socket", e)),
    }
}

/// True for a stale socket and false for nothing at all. Anything else is a refusal.
pub(crate) fn examine(path: &SocketPath) -> Result<bool> {
    match sys::lstat(&path.socket) {
        Ok(info) if info.kind == Kind::Socket => {}
        // Linux refuses a connection to a plain file just as it does to a stale socket.
        Ok(info) => return Err(not_socket(path, info.kind)),
        Err(Errno::NOENT) => return Ok(false),
        Err(e) => return Err(path.failed("checking", e)),
    }
    let address = path.address()?;
    // The datagram goes first because kernels compare socket types before they look at
    // the accept queue. So it finds a socket that does not listen yet, and one whose
    // queue is full, which to a stream connect on the BSDs looks stale. It also spares
    // the live server a connection.
    for kind in [SocketType::DGRAM, SocketType::STREAM] {
        let failed = |e| path.io_error(format!("refusing to remove {path}: connect"), e);
        let socket = sys::socket(kind).map_err(failed)?;
        match restart(|| connect(&socket, &address)) {
            Ok(()) | Err(Errno::PROTOTYPE | Errno::AGAIN | Errno::INPROGRESS) => {
                return Err(live(path));
            }
            Err(Errno::CONNREFUSED) => {}
            Err(Errno::NOENT) => return Ok(false),
            Err(e) => return Err(failed(e)),
        }
    }
    Ok(true)
}

/// The probe's refusal if that is `live`, with every other answer ignored.
pub(crate) fn probe_live(path: &SocketPath) -> Option<Error> {
    examine(path).err().filter(|refusal| refusal.code() == Code::Live)
}

pub(crate) fn live(path: &SocketPath) -> Error {
    path.refuse(Code::Live, format!("{path} is in use by another process"))
}

pub(crate) fn not_socket(path: &SocketPath, kind: Kind) -> Error {
    let mut message = format!("refusing to remove {path}: not a socket ({kind})");
    if kind == Kind::Directory {
        message += "; a container bind mount creates one when its source is missing, \
                    so mount the parent directory instead";
    }
    path.refuse(Code::NotSocket, message)
}
