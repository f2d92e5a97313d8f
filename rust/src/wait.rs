//! Waiting for a path that is in use, on the calling thread.

use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::error::Result;
use crate::listener::Listener;
use crate::lock::Lock;
use crate::options::Options;
use crate::state::Shared;
use crate::waiter::{Goal, Waiter};

impl Options {
    /// Like [`open`](Self::open), but waits while the path is in use, for `timeout` at
    /// most. Standbys are served in order of arrival, whatever their language.
    ///
    /// The first in line is the holder's *heir*: a holder that closes hands it the socket
    /// itself, so no client is refused in between.
    ///
    /// When time runs out, the error has the code and owner of the last refusal, so
    /// [`Code::Locked`](crate::Code::Locked) and [`Code::Live`](crate::Code::Live) always mean
    /// that here, except with [`replace_if`](Self::replace_if).
    ///
    /// ```
    /// use std::time::Duration;
    /// use solosock::{Code, Options};
    /// # let dir = tempfile::tempdir()?;
    /// # let path = dir.path().join("app.sock");
    ///
    /// let active = Options::new().open(&path)?;
    /// let error = Options::new().wait(&path, Some(Duration::from_millis(10))).unwrap_err();
    /// assert_eq!(error.code(), Code::Locked);
    ///
    /// std::thread::spawn(move || drop(active));
    /// let standby = Options::new().wait(&path, None)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn wait(self, path: impl AsRef<Path>, timeout: Option<Duration>) -> Result<Listener> {
        let shared = block(Waiter::new(path.as_ref(), Goal::Listener(self), timeout)?)?;
        Ok(Listener::new(&shared, &shared.state()))
    }

    /// Waits as an heir, like [`wait`](Self::wait), but gives the lock, for a daemon that must
    /// load its state before it serves. Clients queue on the inherited socket until
    /// [`Lock::listen`], which starts from these options.
    ///
    /// ```
    /// use solosock::Options;
    /// # let dir = tempfile::tempdir()?;
    /// # let path = dir.path().join("app.sock");
    ///
    /// let lock = Options::new().version("1.4.2").replace(true).take_over(&path, None)?;
    /// // The last owner has let go of its state, so this is the time to load it.
    /// let listener = lock.listen(Options::new())?;
    /// # assert_eq!(solosock::inspect(&path)?.owner.unwrap().version, "1.4.2");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn take_over(self, path: impl AsRef<Path>, timeout: Option<Duration>) -> Result<Lock> {
        let shared = block(Waiter::new(path.as_ref(), Goal::TakeOver(self.clone()), timeout)?)?;
        Ok(Lock::new(shared, self))
    }
}

impl Lock {
    /// Waits for the lock as [`Options::wait`] does for a listener, in the same queue.
    /// It waits out a live socket too, since a killed holder's can outlast its lock.
    /// It is no heir, so no socket is handed to it; see [`Options::take_over`].
    pub fn wait(path: impl AsRef<Path>, timeout: Option<Duration>) -> Result<Self> {
        Ok(Self::new(block(Waiter::new(path.as_ref(), Goal::Lock, timeout)?)?, Options::new()))
    }
}

/// Waits on the calling thread.
fn block(mut waiter: Waiter) -> Result<Arc<Shared>> {
    loop {
        match waiter.step()? {
            Break(shared) => return Ok(shared),
            Continue(pause) => waiter.watcher.sleep(pause),
        }
    }
}
