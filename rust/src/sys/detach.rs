//! What a child does between fork and exec to become a daemon. Nothing here allocates or locks.

use std::mem::MaybeUninit;
use std::{io, ptr};

use super::unix::check;

const FIRST_AFTER_STDERR: i32 = 3;
/// Bounds the search for descriptors one by one, since a container may allow a billion.
const MAX_SEARCHED: i32 = 1 << 16;

/// Leaves exec to close every descriptor but the standard three. Closing them here would take
/// the pipe on which a failed exec is reported, and those that a later hook means to pass on.
pub(crate) fn disinherit_descriptors() {
    #[cfg(target_os = "linux")]
    {
        let (first, flags) = (FIRST_AFTER_STDERR, libc::CLOSE_RANGE_CLOEXEC);
        // SAFETY: the call takes no pointer, and closes nothing. It needs Linux 5.11.
        if unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, flags) } == 0 {
            return;
        }
    }
    // SAFETY: neither call takes a pointer, and one on a number that is not open only fails.
    unsafe {
        for fd in FIRST_AFTER_STDERR..libc::getdtablesize().min(MAX_SEARCHED) {
            libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
}

/// `Command` passes the signal mask on, and a daemon with `SIGTERM` blocked cannot be stopped.
pub(crate) fn unblock_signals() -> io::Result<()> {
    let mut none = MaybeUninit::uninit();
    // SAFETY: the first call fills the set in, and the second only reads it.
    unsafe {
        libc::sigemptyset(none.as_mut_ptr());
        Ok(check(libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), ptr::null_mut()))?)
    }
}

/// Starts a session, unless this process leads one already.
pub(crate) fn lead_session() -> io::Result<()> {
    // SAFETY: the calls take no pointer. rustix's cannot give the 0 that stands for a session
    // or group outside the PID namespace.
    unsafe {
        if libc::getsid(0) == libc::getpid() {
            return Ok(());
        }
        // The leader of a group may not start a session, so undo `Command::process_group`.
        if libc::getpgrp() == libc::getpid() {
            libc::setpgid(0, libc::getpgid(libc::getppid()));
        }
    }
    Ok(rustix::process::setsid().map(drop)?)
}
