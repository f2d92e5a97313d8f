//! macOS and the BSDs.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::unix::{Errno, FileId, Holder, Result, open, restart};

pub(crate) const MAX_ADDRESS: usize = 103;
pub(crate) const HAS_PID_NAMESPACES: bool = false;

pub(crate) fn pid_namespace() -> Option<u64> {
    None
}

/// There is nothing to call: these kernels reject fchmod on a socket.
pub(crate) fn make_private(_socket: impl AsFd) -> Result<()> {
    Ok(())
}

pub(crate) fn lchmod(path: &Path, mode: Mode) -> Result<()> {
    restart(|| fs::chmodat(fs::CWD, path, mode, AtFlags::SYMLINK_NOFOLLOW))
}

/// Tests the lock without taking it. These kernels keep flock and fcntl locks in one
/// table, so `F_GETLK` sees ours, though not the holder's pid.
pub(crate) fn find_holder(path: &Path, _id: FileId) -> Holder {
    let conflict = open(path, OFlags::RDONLY)
        .and_then(|file| fcntl_getlk(file, &Flock::from(FlockType::WriteLock)));
    match conflict {
        Ok(Some(_)) => Holder::Somebody(None),
        Ok(None) => Holder::Nobody,
        Err(_) => Holder::Unknown,
    }
}

/// With no inotify, waiters poll.
pub(crate) fn new_watcher() -> Result<OwnedFd> {
    Err(Errno::NOSYS)
}

pub(crate) fn watch(_watcher: impl AsFd, _path: &Path) -> Result<i32> {
    Err(Errno::NOSYS)
}

pub(crate) fn unwatch(_watcher: impl AsFd, _watch: i32) {}

pub(crate) fn saw_close(_watcher: impl AsFd) -> bool {
    false
}
