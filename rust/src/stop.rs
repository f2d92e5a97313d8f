//! Asking a path's holder to end.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::backoff::{Backoff, Budget, POLL_LIMIT};
use crate::error::{Code, Result};
use crate::holder::{Finder, Pinned};
use crate::path::SocketPath;
use crate::record::Record;

/// Whether [`stop`] may kill a holder that does not let go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kill {
    /// It is only asked.
    #[default]
    Never,
    /// It is sent `SIGKILL` this long after `SIGTERM`, unless the time-out comes first.
    After(Duration),
}

/// Sends `SIGTERM` to the process that holds `path`, and returns once that one has let go,
/// or at once if nobody holds it. A successor is never signalled.
///
/// Where the kernel cannot vouch for the holder, as for one in a sibling container, the error
/// is [`Code::Unsupported`] and nobody was signalled. When `timeout` runs out it is
/// [`Code::Locked`].
///
/// ```
/// use std::time::Duration;
/// use solosock::Kill;
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("app.sock");
///
/// solosock::stop(&path, Kill::After(Duration::from_secs(10)), None)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn stop(path: impl AsRef<Path>, kill: Kill, timeout: Option<Duration>) -> Result<()> {
    let mut stopper = Stopper::new(path.as_ref(), kill, timeout)?;
    while let Continue(pause) = stopper.step()? {
        thread::sleep(pause);
    }
    Ok(())
}

/// `step` never sleeps, so that a thread or a task can drive it.
pub(crate) struct Stopper {
    path: SocketPath,
    kill: Kill,
    budget: Budget,
    finder: Finder,
    /// The holder that we have asked to end, and the time until we kill it.
    asked: Option<(Pinned, Budget)>,
    backoff: Backoff,
}

impl Stopper {
    pub fn new(path: &Path, kill: Kill, timeout: Option<Duration>) -> Result<Self> {
        let (path, budget) = (SocketPath::new(path)?, Budget::start(timeout)); // 1. validate
        let (finder, backoff) = Default::default();
        Ok(Self { path, kill, budget, finder, asked: None, backoff })
    }

    /// Ends, or gives how long to sleep before the next step.
    pub fn step(&mut self) -> Result<ControlFlow<(), Duration>> {
        let (path, budget) = (&self.path, &self.budget);
        let (holder, grace) = match &mut self.asked {
            Some(asked) => asked,
            // 2. find, 3. pin
            None => match self.finder.look(path, budget.left())? {
                Continue(pause) => return Ok(Continue(pause)),
                Break(None) => return Ok(Break(())),
                Break(Some(holder)) => {
                    holder.terminate()?; // 4. signal
                    let grace = if let Kill::After(grace) = self.kill { Some(grace) } else { None };
                    self.asked.insert((holder, Budget::start(grace)))
                }
            },
        };
        // 5. wait
        if holder.has_let_go() {
            return Ok(Break(()));
        }
        if budget.left().is_zero() {
            let pid = holder.pid();
            let message =
                format!("gave up stopping {path} after {budget}: pid {pid} has not let go");
            let owner = Record::peek(&path.lock).and_then(Record::into_holder);
            return Err(path.refuse(Code::Locked, message).owned_by(owner));
        }
        if grace.left().is_zero() {
            holder.kill()?;
            (*grace, self.backoff) = (Budget::start(None), Backoff::default());
        }
        Ok(Continue(self.backoff.next(POLL_LIMIT).min(grace.left()).min(budget.left())))
    }
}
