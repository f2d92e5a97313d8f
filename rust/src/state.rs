//! What a [`Lock`](crate::Lock) and its [`Listener`](crate::Listener) share.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use crate::bind::bind;
use crate::error::Result;
use crate::lockfile::LockFile;
use crate::options::Access;
use crate::path::SocketPath;
use crate::socket::{Connection, Socket};
use crate::stale::clear_stale;

#[derive(Debug)]
pub(crate) struct Shared {
    pub path: SocketPath,
    state: Mutex<State>,
    /// Wakes guards when a listener closes.
    pub closed: Condvar,
}

#[derive(Debug, Default)]
pub(crate) struct State {
    /// `None` once released.
    pub file: Option<LockFile>,
    /// Whether the caller has a `Lock`. If not, closing the listener releases the lock.
    pub has_lock: bool,
    /// The open listener, if any.
    pub listening: Option<Listening>,
    /// How many listeners there have been. A closed one must not act on its successor.
    pub generation: u64,
    /// A waiter's inotify descriptor. Closing one takes milliseconds, which a standby
    /// cannot spare as it takes over, so that is left until the lock is released.
    pub watcher: Option<Arc<OwnedFd>>,
}

#[derive(Debug)]
pub(crate) struct Listening {
    pub socket: Socket,
    /// Sockets that a guard replaced while connections were queued on them.
    pub retired: Vec<Socket>,
    pub access: Access,
    pub replaced_stale: bool,
    /// Does for async guards what `Shared::closed` does for threads.
    pub on_close: Option<Waker>,
}

impl Listening {
    pub fn new(socket: Socket, access: Access, replaced_stale: bool) -> Self {
        Self { socket, retired: Vec::new(), access, replaced_stale, on_close: None }
    }

    /// The probe and bind steps, for a caller that already holds the lock.
    pub fn start(path: &SocketPath, access: Access) -> Result<Self> {
        let replaced_stale = clear_stale(path)?;
        Ok(Self::new(bind(path, &access)?, access, replaced_stale))
    }

    /// Takes a connection from a replaced socket, and closes each one that has none left.
    pub fn accept_retired(&mut self) -> io::Result<Option<Connection>> {
        while let Some(retired) = self.retired.first() {
            if let Some(connection) = retired.try_accept()? {
                return Ok(Some(connection));
            }
            let _ = self.retired.remove(0).close();
        }
        Ok(None)
    }
}

impl State {
    pub fn listen(&mut self, listening: Listening) {
        self.listening = Some(listening);
        self.generation += 1;
    }
}

impl Shared {
    pub fn new(path: SocketPath, file: LockFile) -> Arc<Self> {
        let state = State { file: Some(file), ..State::default() };
        Arc::new(Self { path, state: Mutex::new(state), closed: Condvar::new() })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
