//! Why the kernel cannot vouch for a holder.

use std::time::Duration;

use crate::backoff::POLL_LIMIT;
use crate::error::{Code, Error, cause};
use crate::path::SocketPath;
use crate::queue::{HUNG_AFTER, Queue};
use crate::sys::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    ThisProcess,
    Foreign,
    Unseen,
    Unexamined(u32, Errno),
    #[cfg(target_os = "linux")]
    NotHolding(u32),
    /// It has lost its descriptors, and the kernel is yet to drop its lock.
    #[cfg(target_os = "linux")]
    Exiting(u32),
}

impl Doubt {
    /// How long it must last to be a refusal.
    pub fn patience(self, path: &SocketPath) -> Duration {
        match self {
            Self::Foreign if Queue::new(path).census().1.is_some() => HUNG_AFTER,
            #[cfg(target_os = "linux")]
            Self::Exiting(_) => HUNG_AFTER,
            _ => POLL_LIMIT,
        }
    }

    pub fn refusal(self, path: &SocketPath) -> Error {
        let why = match self {
            Self::ThisProcess => "it is this process".to_owned(),
            Self::Foreign => "a process that does not hold the lock serves it".to_owned(),
            Self::Unseen => "its process cannot be seen from here".to_owned(),
            Self::Unexamined(pid, e) => format!("pid {pid} cannot be examined: {}", cause(e)),
            #[cfg(target_os = "linux")]
            Self::NotHolding(pid) | Self::Exiting(pid) => {
                format!("pid {pid} took the lock but does not hold it; a child of it may")
            }
        };
        let message = format!("refusing to stop the holder of {path}: {why}");
        match self {
            Self::Unexamined(_, e) => path.refuse(Code::Unsupported, message).caused_by(e),
            _ => path.refuse(Code::Unsupported, message),
        }
    }
}
