//! macOS and the BSDs.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::unix::{Errno, FileId, Holder, Result, check, open, restart};

pub(crate) const MAX_ADDRESS: usize = 103;
pub(crate) const HAS_PID_NAMESPACES: bool = false;
pub(crate) const FILES_TAKE_DIRECTORY_GROUP: bool = true;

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

pub(crate) fn peer_uid(socket: impl AsFd) -> Result<u32> {
    let (mut uid, mut gid) = (0, 0);
    // SAFETY: the call only writes the two numbers.
    check(unsafe { libc::getpeereid(socket.as_fd().as_raw_fd(), &mut uid, &mut gid) })?;
    Ok(uid)
}

#[cfg(target_os = "macos")]
pub(crate) fn peer_pid(socket: impl AsFd) -> Option<u32> {
    // SAFETY: the value is an integer.
    unsafe { super::unix::socket_option(socket, libc::SOL_LOCAL, libc::LOCAL_PEERPID) }.ok()
}

#[cfg(target_os = "freebsd")]
pub(crate) fn peer_pid(socket: impl AsFd) -> Option<u32> {
    const SOL_LOCAL: i32 = 0;
    // SAFETY: an `xucred` is integers, and a union of the pid with an unused pointer.
    unsafe {
        let peer: libc::xucred =
            super::unix::socket_option(socket, SOL_LOCAL, libc::LOCAL_PEERCRED).ok()?;
        peer.cr_pid__c_anonymous_union.cr_pid.try_into().ok().filter(|&pid| pid > 0)
    }
}

/// Not asked for on these systems, so no holder can be stopped there.
#[cfg(any(target_os = "netbsd", target_os = "openbsd"))]
pub(crate) fn peer_pid(_socket: impl AsFd) -> Option<u32> {
    None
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
