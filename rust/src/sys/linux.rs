//! What only Linux has, or has differently.

use std::ffi::c_long;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{self, Mode};
use rustix::path::Arg;

use super::proc_files;
pub(crate) use super::proc_files::{holds_flock, is_exiting, proc_has_our_pids};
use super::proc_locks;
use super::unix::{Errno, FileId, FileInfo, Holder, Result, check, restart, socket_option};

pub(crate) const MAX_ADDRESS: usize = 107;
pub(crate) const HAS_PID_NAMESPACES: bool = true;
pub(crate) const FILES_TAKE_DIRECTORY_GROUP: bool = false;

/// Not cached, since a forked child can be in another one.
pub(crate) fn pid_namespace() -> Option<u64> {
    Some(FileInfo::from(restart(|| fs::stat("/proc/self/ns/pid")).ok()?).id.inode)
}

pub(crate) fn find_holder(path: &Path, id: FileId) -> Holder {
    proc_locks::search(id, pid_namespace(), proc_locks::read_table, |device, pid| {
        proc_files::mount_device(path) == Some(device)
            && pid.is_none_or(|pid| proc_files::may_have_open(pid, id))
    })
}

/// Sets the mode that bind will give the file. A connect checks permission first and
/// listening later, so a stranger who passed a looser mode now would get in after listen.
pub(crate) fn make_private(socket: impl AsFd) -> Result<()> {
    match restart(|| fs::fchmod(&socket, Mode::RUSR | Mode::WUSR)) {
        // WSL 1 may refuse, as macOS does. The mode is still set before listen.
        Err(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP) => Ok(()),
        outcome => outcome,
    }
}

/// rustix lacks `fchmodat2`, and the C library's stand-in for it needs /proc.
pub(crate) fn lchmod(path: &Path, mode: Mode) -> Result<()> {
    // libc names it on few targets, but recent calls are in the same order on all.
    const FCHMODAT2: c_long = libc::SYS_openat2 + 15;
    let path = path.into_c_str()?;
    let (cwd, flags) = (libc::AT_FDCWD, libc::AT_SYMLINK_NOFOLLOW);
    restart(|| {
        // SAFETY: the call only reads `path`, which is a C string.
        check(unsafe { libc::syscall(FCHMODAT2, cwd, path.as_ptr(), mode.bits(), flags) } as _)
    })
}

/// Not through rustix, whose type cannot hold the pid 0 of a peer in another PID namespace.
pub(crate) fn peer_uid(socket: impl AsFd) -> Result<u32> {
    // SAFETY: a `ucred` is three integers.
    let peer: libc::ucred = unsafe { socket_option(socket, libc::SOL_SOCKET, libc::SO_PEERCRED) }?;
    Ok(peer.uid)
}

/// A descriptor that becomes readable when a watched file is closed.
pub(crate) fn new_watcher() -> Result<OwnedFd> {
    inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
}

/// Watches for any close, a reader's too, since flock(1) opens its file read-only.
pub(crate) fn watch(watcher: impl AsFd, path: &Path) -> Result<i32> {
    inotify::add_watch(watcher, path, WatchFlags::CLOSE | WatchFlags::DONT_FOLLOW)
}

pub(crate) fn unwatch(watcher: impl AsFd, watch: i32) {
    // The kernel has removed it already if its file is gone.
    let _ = inotify::remove_watch(watcher, watch);
}

/// Takes the pending events, and says whether any was a close.
pub(crate) fn saw_close(watcher: impl AsFd) -> bool {
    let mut buffer = [MaybeUninit::uninit(); 512];
    let mut events = inotify::Reader::new(watcher, &mut buffer);
    let mut closed = false;
    while let Ok(event) = events.next() {
        closed |= event.events().intersects(ReadFlags::CLOSE_WRITE | ReadFlags::CLOSE_NOWRITE);
    }
    closed
}
