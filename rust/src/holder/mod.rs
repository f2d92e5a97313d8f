//! Finding the process that holds a path's lock. The record alone is never believed: it can
//! be forged, and its pid reused.

mod doubt;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "bsd.rs")]
mod platform;

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::backoff::{Backoff, POLL_LIMIT};
use crate::error::Result;
use crate::lockfile::{find_holder, test_lock};
use crate::path::SocketPath;
use crate::stale::probe_live;
use crate::sys::{Errno, Holder};

use doubt::Doubt;
use platform::Process;

/// Its caller does the sleeping, so a thread or a task can drive it.
#[derive(Default)]
pub(crate) struct Finder {
    /// What stood in the way at the last look, and since when.
    doubt: Option<(Doubt, Instant)>,
    backoff: Backoff,
}

impl Finder {
    /// Gives the holder, `None` if nobody holds, or how long to sleep before the next look.
    /// A path that is changing hands raises doubts too, so only one that lasts is a refusal.
    pub fn look(
        &mut self,
        path: &SocketPath,
        left: Duration,
    ) -> Result<ControlFlow<Option<Pinned>, Duration>> {
        let looked = Instant::now();
        let doubt = match find(path)? {
            Ok(process) => {
                return Ok(Break(process.map(|process| Pinned { path: path.clone(), process })));
            }
            Err(doubt) => doubt,
        };
        let since = self.doubt.filter(|(last, _)| *last == doubt).map_or(looked, |(_, at)| at);
        self.doubt = Some((doubt, since));
        if left.is_zero() || looked - since >= doubt.patience(path) {
            return Err(doubt.refusal(path));
        }
        Ok(Continue(self.backoff.next(POLL_LIMIT).min(left)))
    }
}

/// The find and pin steps.
fn find(path: &SocketPath) -> Result<Result<Option<Process>, Doubt>> {
    let is_live = probe_live(path).is_some();
    Ok(match find_holder(path) {
        (Holder::Somebody(pid), Some(lock)) => Process::pin(path, lock, pid).map(Some),
        (Holder::Unknown, _) if test_lock(path)? => Err(Doubt::Unseen),
        _ if is_live => Err(Doubt::Foreign),
        _ => Ok(None),
    })
}

/// A process that the kernel showed to hold the lock.
pub(crate) struct Pinned {
    path: SocketPath,
    process: Process,
}

impl Pinned {
    pub fn pid(&self) -> u32 {
        self.process.pid
    }

    pub fn terminate(&self) -> Result<()> {
        self.signal(Signal::TERM)
    }

    pub fn kill(&self) -> Result<()> {
        self.signal(Signal::KILL)
    }

    pub fn has_let_go(&self) -> bool {
        self.process.has_let_go(&self.path)
    }

    /// Signals the process unless it has let go.
    fn signal(&self, signal: Signal) -> Result<()> {
        if self.has_let_go() {
            return Ok(());
        }
        match self.process.signal(signal) {
            Ok(()) | Err(Errno::SRCH) => Ok(()),
            Err(e) => Err(self.path.failed("signalling the holder of", e)),
        }
    }
}
