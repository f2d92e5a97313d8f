//! What people are told about a lock's owner.

use std::fmt;
use std::time::SystemTime;

use rustix::process::{Pid, test_kill_process};

use crate::sys::Errno;

/// The process that holds a lock, or that last held it and did not release it.
///
/// Process numbers are reused, so this is a hint for people: never signal or evict
/// anybody on the strength of it. It displays as `pid 4242 on build-7`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Owner {
    /// In the owner's own PID namespace.
    pub pid: u32,
    /// With control characters escaped; empty if not known.
    pub host: String,
    /// When it took the lock.
    pub since: Option<SystemTime>,
    /// What it gave as its [version](crate::Options::version), with control characters
    /// escaped; empty if it gave none.
    pub version: String,
    /// Whether it still exists.
    pub liveness: Liveness,
}

impl Owner {
    /// `None` if the owner is dead: a lock that is held then belongs to somebody else.
    pub(crate) fn into_holder(self) -> Option<Self> {
        (self.liveness != Liveness::Dead).then_some(self)
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.as_str() {
            "" => write!(f, "pid {}", self.pid),
            host => write!(f, "pid {} on {host}", self.pid),
        }
    }
}

/// Whether an [`Owner`]'s process exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Liveness {
    /// It is in another PID namespace or, on Linux, on another host.
    #[default]
    Unknown,
    /// A process has that number.
    Alive,
    /// No process has that number.
    Dead,
}

impl Liveness {
    pub(crate) fn of(pid: u32) -> Self {
        match pid.try_into().ok().and_then(Pid::from_raw).map(test_kill_process) {
            Some(Ok(()) | Err(Errno::PERM)) => Self::Alive,
            Some(Err(Errno::SRCH)) => Self::Dead,
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for Liveness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unknown => "unknown",
            Self::Alive => "alive",
            Self::Dead => "dead",
        })
    }
}
