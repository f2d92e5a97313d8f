//! The lock on its own.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, MutexGuard};

use crate::bind::unbind;
use crate::error::{Code, Result};
use crate::listener::Listener;
use crate::lockfile::Locker;
use crate::options::Options;
use crate::path::SocketPath;
use crate::stale;
use crate::state::{Listening, Shared, State};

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
    shared: Arc<Shared>,
    /// What `listen` starts from.
    options: Options,
}

impl Lock {
    /// Takes the lock on `PATH.lock` without waiting. If another instance holds it, the
    /// error's code is [`Code::Locked`].
    pub fn try_lock(path: impl AsRef<Path>) -> Result<Self> {
        let path = SocketPath::new(path.as_ref())?;
        let mut file = Locker::default().lock(&path)?;
        file.record("");
        Ok(Self::new(Shared::new(path, file), Options::new()))
    }

    /// Removes a stale socket, if there is one, and listens at the lock's path.
    ///
    /// A lock has one listener at a time. Closing that keeps the lock, and so does a
    /// failure here.
    ///
    /// For a lock from [`Options::take_over`], what `options` leaves unset is as given there,
    /// and the inherited socket is used if it has the mode and group asked for.
    pub fn listen(&self, options: Options) -> Result<Listener> {
        let path = &self.shared.path;
        let options = options.or(self.options.clone());
        let access = options.validate_immediate(path)?;
        let mut state = self.held()?;
        if state.listening.is_some() {
            let message = format!("the lock on {path} already has a listener; close that first");
            return Err(path.refuse(Code::InvalidOption, message));
        }
        let version = options.version_text();
        if let Some(file) =
            state.file.as_mut().filter(|f| !version.is_empty() && f.version != version)
        {
            file.record(version);
        }
        let listening = Listening::start(path, access, state.spare.take())?;
        state.listen(listening);
        Ok(Listener::new(&self.shared, &state))
    }

    /// Removes a stale socket at the lock's path, for code that binds by itself, and says
    /// whether it did. It refuses whatever [`listen`](Self::listen) would, and keeps the
    /// lock either way. An inherited socket that has no listener counts as stale.
    pub fn clear_stale(&self) -> Result<bool> {
        let path = &self.shared.path;
        path.address()?;
        let mut state = self.held()?;
        let removed_spare = state.spare.take().map_or(Ok(false), |spare| unbind(path, spare))?;
        Ok(stale::clear_stale(path)? || removed_spare)
    }

    /// Closes the lock's listener, if it has one, and releases the lock now. Unlike
    /// dropping, it reports failures. The lock file stays, and later calls do nothing.
    pub fn close(&self) -> Result<()> {
        self.shared.close(&mut self.shared.state())
    }

    pub(crate) fn new(shared: Arc<Shared>, options: Options) -> Self {
        shared.state().has_lock = true;
        Self { shared, options }
    }

    fn held(&self) -> Result<MutexGuard<'_, State>> {
        let (path, state) = (&self.shared.path, self.shared.state());
        if state.file.is_none() {
            let message = format!("the lock on {path} is closed; take it again");
            return Err(path.refuse(Code::InvalidOption, message));
        }
        Ok(state)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let mut state = self.shared.state();
        state.has_lock = false;
        if state.listening.is_none() {
            let _ = self.shared.close(&mut state);
        }
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").field("path", &self.shared.path.given).finish_non_exhaustive()
    }
}
