//! On Linux a pidfd pins the process, and its own descriptors show the lock.

use std::os::fd::OwnedFd;

use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use super::doubt::Doubt;
use crate::path::SocketPath;
use crate::sys::{self, Errno, FileId, Holder};

pub(super) struct Process {
    pub pid: u32,
    pidfd: OwnedFd,
    lock: FileId,
}

impl Process {
    /// `pid` is from /proc/locks, which can name one that died and was reused while a child
    /// holds on.
    pub fn pin(_path: &SocketPath, lock: FileId, pid: Option<u32>) -> Result<Self, Doubt> {
        let pid = pid.filter(|_| sys::proc_has_our_pids()).ok_or(Doubt::Unseen)?;
        if pid == std::process::id() {
            return Err(Doubt::ThisProcess);
        }
        let number = pid.try_into().ok().and_then(Pid::from_raw).ok_or(Doubt::Unseen)?;
        let pidfd = pidfd_open(number, PidfdFlags::empty()).map_err(|e| match e {
            // The last two mean that the number is a thread's by now.
            Errno::SRCH | Errno::INVAL | Errno::NOENT => Doubt::NotHolding(pid),
            // An old kernel, or a container's filter.
            Errno::NOSYS | Errno::PERM => Doubt::Unseen,
            _ => Doubt::Unexamined(pid, e),
        })?;
        let process = Self { pid, pidfd, lock };
        // What /proc showed was the pinned process only if that still lives afterwards.
        match (sys::holds_flock(pid, lock), process.has_exited()) {
            (Ok(Some(true)), false) => Ok(process),
            (_, false) if sys::is_exiting(pid) => Err(Doubt::Exiting(pid)),
            (Err(e), false) => Err(Doubt::Unexamined(pid, e)),
            _ => Err(Doubt::NotHolding(pid)),
        }
    }

    /// An exiting process loses its descriptors before its lock, and a long lock table can
    /// be read with a line missing, so both must agree.
    pub fn has_let_go(&self, path: &SocketPath) -> bool {
        sys::find_holder(&path.lock, self.lock) != Holder::Somebody(Some(self.pid))
            && (self.has_exited() || sys::holds_flock(self.pid, self.lock) == Ok(Some(false)))
    }

    /// Spares a process that has left the lock to a child.
    pub fn signal(&self, signal: Signal) -> sys::Result<()> {
        if sys::holds_flock(self.pid, self.lock) == Ok(Some(false)) {
            return Ok(());
        }
        pidfd_send_signal(&self.pidfd, signal)
    }

    fn has_exited(&self) -> bool {
        sys::is_readable(&self.pidfd) == Ok(true)
    }
}
