//! The lock and record steps.

use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{FlockOperation, OFlags};

use crate::error::{Result, join};
use crate::path::SockPath;
use crate::record::{self, Record};
use crate::sys::{self, Errno, FileId, Kind};
use crate::{Code, Error};

/// Bounds how often a starter begins again on a file that was replaced.
const ROUNDS: usize = 8;

/// An open `PATH.lock`.
#[derive(Debug)]
pub(crate) struct LockFile {
    fd: OwnedFd,
    pub id: FileId,
    /// The process that opened it. A forked child shares the lock but has no say in it.
    pid: u32,
}

impl LockFile {
    pub fn acquire(path: &SockPath) -> Result<Self> {
        Self::acquire_again(path, &mut None)
    }

    /// Starts with the file in `kept`, if any, and leaves it there if it is busy. A waiter
    /// that closed it between tries would be woken by its own close.
    pub fn acquire_again(path: &SockPath, kept: &mut Option<Self>) -> Result<Self> {
        for _ in 0..ROUNDS {
            let reused = kept.is_some();
            let file = kept.take().map_or_else(|| Self::open(path), Ok)?;
            match sys::flock(&file.fd, FlockOperation::NonBlockingLockExclusive) {
                Ok(()) => {}
                Err(Errno::WOULDBLOCK) if reused && file.is_current(path) == Ok(false) => continue,
                Err(Errno::WOULDBLOCK) => {
                    let owner = Record::read(&file.fd).map(Record::into_owner);
                    *kept = Some(file);
                    return Err(path.locked(owner));
                }
                Err(e) => return Err(path.lock_failed("locking", e)),
            }
            // A lock on a file that was deleted since we opened it excludes nobody.
            let current = file.is_current(path);
            if current == Ok(true) {
                record::write_own(file.fd.as_fd());
                return Ok(file);
            }
            let _ = sys::flock(&file.fd, FlockOperation::Unlock);
            current.map_err(|e| path.lock_failed("checking lock", e))?;
        }
        Err(path.refuse(Code::Io, format!("checking lock {path}.lock: it keeps being replaced")))
    }

    fn open(path: &SockPath) -> Result<Self> {
        let fd = sys::open(&path.lock, OFlags::CREATE | OFlags::RDWR)
            .map_err(|e| explain_open(path, e))?;
        let info = sys::fstat(&fd).map_err(|e| path.lock_failed("opening lock", e))?;
        if info.kind != Kind::Regular {
            return Err(not_regular(path, info.kind));
        }
        Ok(Self { fd, id: info.id, pid: std::process::id() })
    }

    pub fn is_current(&self, path: &SockPath) -> sys::Result<bool> {
        sys::leads_to(&path.lock, self.id)
    }

    /// A bare close would not do: a child between fork and exec would keep the lock held.
    pub fn unlock(&self, path: &SockPath) -> Result<()> {
        if self.pid != std::process::id() {
            return Ok(());
        }
        record::write_released(self.fd.as_fd());
        sys::flock(&self.fd, FlockOperation::Unlock).map_err(|e| path.lock_failed("unlocking", e))
    }

    /// Leaves the file in place: unlinking it would let one starter lock the old inode
    /// and another a new one.
    pub fn release(self, path: &SockPath) -> Result<()> {
        let unlocked = self.unlock(path);
        join(unlocked, sys::close(self.fd).map_err(|e| path.lock_failed("closing lock", e)))
    }
}

/// Adds to `errno` what a person needs in order to act on it.
fn explain_open(path: &SockPath, errno: Errno) -> Error {
    if errno == Errno::NOENT {
        let reason = format!("directory \"{}\" does not exist; create it first", path.directory());
        return path.invalid(reason).caused_by(errno);
    }
    let error = path.lock_failed("opening lock", errno);
    match sys::lstat(&path.lock) {
        Ok(info) if info.kind != Kind::Regular => not_regular(path, info.kind).caused_by(errno),
        Ok(info)
            if matches!(errno, Errno::ACCESS | Errno::PERM)
                && info.uid != rustix::process::geteuid().as_raw() =>
        {
            let name = sys::user_name(info.uid).map(|name| name + ", ").unwrap_or_default();
            error.with_note(format_args!("owned by {name}uid {}", info.uid))
        }
        _ => error,
    }
}

fn not_regular(path: &SockPath, kind: Kind) -> Error {
    path.refuse(Code::Io, format!("opening lock {path}.lock: not a regular file ({kind})"))
}
