//! The probe step.

use rustix::net::{SocketType, connect};

use crate::error::Result;
use crate::path::SockPath;
use crate::sys::{self, Errno, Kind, restart};

/// Says whether it removed a stale socket. The caller holds the lock, which is what keeps
/// another instance from binding between the probe and the unlink.
pub(crate) fn clear_stale(path: &SockPath) -> Result<bool> {
    if !probe(path)? {
        return Ok(false);
    }
    match sys::unlink(&path.socket) {
        Ok(()) => Ok(true),
        Err(Errno::NOENT) => Ok(false),
        Err(e) => Err(path.failed("removing stale socket", e)),
    }
}

/// True for a stale socket and false for nothing at all. Anything else is a refusal.
pub(crate) fn probe(path: &SockPath) -> Result<bool> {
    match sys::lstat(&path.socket) {
        Ok(info) if info.kind == Kind::Socket => {}
        // Linux refuses a connection to a plain file just as it does to a stale socket.
        Ok(info) => return Err(path.not_socket(info.kind)),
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
                return Err(path.live());
            }
            Err(Errno::CONNREFUSED) => {}
            Err(Errno::NOENT) => return Ok(false),
            Err(e) => return Err(failed(e)),
        }
    }
    Ok(true)
}
