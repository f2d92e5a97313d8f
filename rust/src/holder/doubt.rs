//! Why the kernel cannot vouch for a holder.

use crate::error::{Code, Error, cause};
use crate::path::SocketPath;
use crate::sys::Errno;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    ThisProcess,
    Foreign,
    Unseen,
    Unexamined(u32, Errno),
    #[cfg(target_os = "linux")]
    NotHolding(u32),
}

impl Doubt {
    pub fn refusal(self, path: &SocketPath) -> Error {
        let why = match self {
            Self::ThisProcess => "it is this process".to_owned(),
            Self::Foreign => "a process that does not hold the lock serves it".to_owned(),
            Self::Unseen => "its process cannot be seen from here".to_owned(),
            Self::Unexamined(pid, e) => format!("pid {pid} cannot be examined: {}", cause(e)),
            #[cfg(target_os = "linux")]
            Self::NotHolding(pid) => {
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
