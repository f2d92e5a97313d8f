//! The lock on its own.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use crate::error::Result;
use crate::holding::{Holding, Serving, State};
use crate::lockfile::LockFile;
use crate::options::Access;
use crate::path::SockPath;
use crate::wait::Waiter;
use crate::{Code, Listener, Options, stale};

/// The exclusive right to a socket path.
///
/// A daemon with state takes the lock before it touches that state, listens when it is
/// ready, and drops the lock last of all. With no socket it is a plain single-instance
/// lock, and the path may be of any length.
///
/// A [`Listener`] shares its lock, so dropping this releases the lock only once the
/// listener is closed too. Programs that the process runs do not inherit it.
///
/// ```
/// use solosock::{Code, Lock, Options};
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("app.sock");
///
/// let lock = Lock::try_lock(&path)?;
/// let listener = lock.listen(Options::new())?;
/// drop(listener);
/// // Nobody starts while we finish our requests and save our state.
/// assert_eq!(Lock::try_lock(&path).unwrap_err().code(), Code::Locked);
/// drop(lock);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping it releases the lock"]
pub struct Lock {
    pub(crate) holding: Arc<Holding>,
}

impl Lock {
    /// Takes the lock on `PATH.lock` without waiting. If another instance holds it, the
    /// error's code is [`Code::Locked`].
    pub fn try_lock(path: impl AsRef<Path>) -> Result<Self> {
        Self::acquire(SockPath::new(path.as_ref())?)
    }

    /// Waits for the lock as [`Options::wait`] does for a listener, in the same queue.
    /// It waits out a live socket too, since a killed holder's can outlast its lock.
    pub fn wait(path: impl AsRef<Path>, timeout: Option<Duration>) -> Result<Self> {
        Waiter::for_lock(path.as_ref(), timeout)?.block()
    }

    /// Removes a stale socket, if there is one, and listens at the lock's path.
    ///
    /// A lock has one listener at a time. Closing that keeps the lock, and so does a
    /// failure here.
    pub fn listen(&self, options: Options) -> Result<Listener> {
        self.listen_with(options.validate(&self.holding.path)?)
    }

    /// Removes a stale socket at the lock's path, for code that binds by itself, and says
    /// whether it did. It refuses whatever [`listen`](Self::listen) would, and keeps the
    /// lock either way.
    pub fn clear_stale(&self) -> Result<bool> {
        self.holding.path.address()?;
        let _held = self.held()?;
        stale::clear_stale(&self.holding.path)
    }

    /// Closes the lock's listener, if it has one, and releases the lock now. Unlike
    /// dropping, it reports failures. The lock file stays, and later calls do nothing.
    pub fn close(&self) -> Result<()> {
        self.holding.close_all(&mut self.holding.state())
    }

    pub(crate) fn acquire(path: SockPath) -> Result<Self> {
        let file = LockFile::acquire(&path)?;
        Ok(Self { holding: Holding::new(path, file, None) })
    }

    pub(crate) fn listen_with(&self, access: Access) -> Result<Listener> {
        let path = &self.holding.path;
        let mut state = self.held()?;
        if state.serving.is_some() {
            let message = format!("the lock on {path} already has a listener; close that first");
            return Err(path.refuse(Code::InvalidOption, message));
        }
        Ok(Listener::new(&self.holding, &mut state, Serving::start(path, access)?))
    }

    fn held(&self) -> Result<MutexGuard<'_, State>> {
        let (path, state) = (&self.holding.path, self.holding.state());
        if state.file.is_none() {
            let message = format!("the lock on {path} is closed; take it again");
            return Err(path.refuse(Code::InvalidOption, message));
        }
        Ok(state)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let mut state = self.holding.state();
        state.has_handle = false;
        if state.serving.is_none() {
            let _ = self.holding.close_all(&mut state);
        }
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").field("path", &self.holding.path.given).finish_non_exhaustive()
    }
}
