//! The listener, with the sequence that opens it.

use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use crate::bind::bind;
use crate::error::{Error, Result};
use crate::guard::Guard;
use crate::lockfile::Locker;
use crate::options::Options;
use crate::path::SocketPath;
use crate::stale::clear_stale;
use crate::state::{Listening, Shared, State, closed};

/// Returns the only listener on `path`, or a refusal that harmed nothing.
///
/// It takes the lock on `PATH.lock`, removes a stale socket if there is one, and listens
/// with mode 0600. [`Options`] sets another mode or a group.
///
/// Closing the listener releases the lock, and servers such as axum close theirs before
/// they finish the requests in hand. A daemon with state should therefore take a
/// [`Lock`](crate::Lock) first and keep it to the end.
pub fn open_listener(path: impl AsRef<Path>) -> Result<Listener> {
    Options::new().open(path)
}

impl Options {
    /// [`open_listener`] with these options.
    pub fn open(self, path: impl AsRef<Path>) -> Result<Listener> {
        let path = SocketPath::new(path.as_ref())?;
        let access = self.validate_immediate(&path)?; // 1. validate
        let mut file = Locker::default().lock(&path)?; // 2. lock
        file.record(self.version_text()); // 3. record
        let shared = Shared::new(path, file); // releases the lock if a later step fails
        let replaced_stale = clear_stale(&shared.path)?; // 4. probe
        let socket = bind(&shared.path, &access)?; // 5. bind
        shared.state().listen(Listening::new(socket, access, replaced_stale));
        Ok(Listener::new(&shared, &shared.state()))
    }
}

/// The only listener on a socket path. Dropping it closes it.
///
/// Every method takes `&self`, so one thread can accept while another guards or closes.
#[must_use = "dropping it removes the socket"]
pub struct Listener {
    pub(crate) shared: Arc<Shared>,
    pub(crate) generation: u64,
    replaced_stale: bool,
    inherited: bool,
}

impl Listener {
    /// Waits for a connection, as [`UnixListener::accept`] does. Once the listener is
    /// closed, by any thread, it fails with [`io::ErrorKind::NotConnected`].
    ///
    /// [`UnixListener::accept`]: std::os::unix::net::UnixListener::accept
    pub fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        loop {
            let mut state = self.shared.state();
            let listening = self.listening(&mut state).ok_or_else(closed)?;
            if let Some(connection) = listening.try_accept()? {
                return Ok(connection);
            }
            let sleepers = listening.socket.sleepers()?;
            drop(state);
            sleepers.sleep()?;
        }
    }

    /// Looks once a second for a deleted lock file or socket, and puts it back, with the
    /// same group and mode. [`accept`](Self::accept) carries on meanwhile.
    ///
    /// It returns `Ok` when the listener closes or drains, and [`Code::Lost`] when the path
    /// cannot be had back without evicting somebody. The listener then stays open, and
    /// closing it spares the winner's files.
    ///
    /// ```
    /// # let dir = tempfile::tempdir()?;
    /// # let path = dir.path().join("app.sock");
    /// let listener = solosock::open_listener(&path)?;
    /// std::fs::remove_file(&path)?;
    /// std::fs::write(&path, "somebody's file")?;
    /// assert_eq!(listener.guard().unwrap_err().code(), solosock::Code::Lost);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// [`Code::Lost`]: crate::Code::Lost
    pub fn guard(&self) -> Result<()> {
        self.guard_with(drop)
    }

    /// [`guard`](Self::guard), calling `on_failure` for each check that fails and will be
    /// retried, as for want of permission or descriptors. Clients may be unable to connect
    /// meanwhile, so log it. The callback may use the listener, and may close it.
    pub fn guard_with(&self, mut on_failure: impl FnMut(Error)) -> Result<()> {
        let (mut guard, shared) = (Guard::new(self.generation), &self.shared);
        loop {
            let Some(pause) = guard.look(&shared.path, &mut shared.state())? else { return Ok(()) };
            if let Some(failure) = guard.failure.take() {
                on_failure(failure);
            }
            let is_open = |state: &mut State| state.is_serving(self.generation);
            drop(shared.closed.wait_timeout_while(shared.state(), pause, is_open));
        }
    }

    /// Stops new clients from reaching this listener, for a daemon that exits when idle.
    ///
    /// It removes the socket's name, after which [`accept`](Self::accept) gives those who were
    /// already queued, and then fails as if closed. If an heir is waiting, the socket and its
    /// queue go to the heir instead. The lock is held until [`close`](Self::close). Later calls
    /// do nothing.
    ///
    /// ```
    /// # let dir = tempfile::tempdir()?;
    /// # let path = dir.path().join("app.sock");
    /// let listener = solosock::open_listener(&path)?;
    /// let just_in_time = std::os::unix::net::UnixStream::connect(&path)?;
    /// listener.drain()?;
    /// assert!(!path.exists());
    /// assert!(listener.accept().is_ok());
    /// assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::NotConnected);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn drain(&self) -> Result<()> {
        let mut state = self.shared.state();
        if state.is_serving(self.generation) { self.shared.drain(&mut state) } else { Ok(()) }
    }

    /// Hands the socket to a waiting heir, or else removes it if the path still leads to it,
    /// and closes it. It never waits for the heir. The lock is released too, unless the caller
    /// still has it as a [`Lock`](crate::Lock).
    ///
    /// Unlike dropping, this reports failures. Later calls do nothing. Accepted
    /// connections stay open.
    pub fn close(&self) -> Result<()> {
        let mut state = self.shared.state();
        if self.listening(&mut state).is_none() {
            Ok(())
        } else if state.has_lock {
            self.shared.close_listener(&mut state)
        } else {
            self.shared.close(&mut state)
        }
    }

    /// Whether opening this listener removed a stale socket, which means that the last
    /// owner did not close.
    pub fn replaced_stale(&self) -> bool {
        self.replaced_stale
    }

    /// Whether the socket was handed over by the last owner, with its queued clients.
    pub fn inherited(&self) -> bool {
        self.inherited
    }

    /// The handle for the socket that `state` has just begun to listen on.
    pub(crate) fn new(shared: &Arc<Shared>, state: &State) -> Self {
        let replaced_stale = state.listening.as_ref().is_some_and(|l| l.replaced_stale);
        let inherited = state.listening.as_ref().is_some_and(|l| l.socket.inherited);
        Self { shared: Arc::clone(shared), generation: state.generation, replaced_stale, inherited }
    }

    /// `None` once this listener is closed.
    pub(crate) fn listening<'a>(&self, state: &'a mut State) -> Option<&'a mut Listening> {
        state.listening.as_mut().filter(|_| state.generation == self.generation)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("path", &self.shared.path.given).finish_non_exhaustive()
    }
}
