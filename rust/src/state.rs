//! What a [`Lock`](crate::Lock) and its [`Listener`](crate::Listener) share.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use rustix::io::ioctl_fionbio;

use crate::bind::{bind, unbind};
use crate::error::Result;
use crate::handover::check_spare;
use crate::lockfile::LockFile;
use crate::options::Access;
use crate::path::SocketPath;
use crate::socket::{Connection, Socket};
use crate::stale::clear_stale;

#[derive(Debug)]
pub(crate) struct Shared {
    pub path: SocketPath,
    state: Mutex<State>,
    /// Wakes guards when a listener closes or drains.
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
    /// While there is no listener, a socket that was inherited, or offered to an heir.
    pub spare: Option<Socket>,
    /// How many listeners there have been. A closed one must not act on its successor.
    pub generation: u64,
    /// A waiter's inotify descriptor. Closing one takes milliseconds, which a standby
    /// cannot spare as it takes over, so that is left until the lock is released.
    pub watcher: Option<Arc<OwnedFd>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Serving,
    /// The socket's name is gone, and those already queued are still to be accepted.
    Draining,
    /// The socket and its queue are left to another process.
    HandedOver,
    /// The name could not be removed, so the queue might never empty.
    Abandoned,
}

#[derive(Debug)]
pub(crate) struct Listening {
    pub socket: Socket,
    pub phase: Phase,
    /// Sockets that a guard replaced while connections were queued on them.
    pub retired: Vec<Socket>,
    pub access: Access,
    pub replaced_stale: bool,
    /// Does for async guards what `Shared::closed` does for threads.
    pub on_close: Option<Waker>,
}

impl Listening {
    pub fn new(socket: Socket, access: Access, replaced_stale: bool) -> Self {
        let (phase, retired) = (Phase::Serving, Vec::new());
        Self { socket, phase, retired, access, replaced_stale, on_close: None }
    }

    /// Listens on the spare if that will do, and otherwise takes the probe and bind steps.
    /// The caller holds the lock.
    pub fn start(path: &SocketPath, access: Access, spare: Option<Socket>) -> Result<Self> {
        if let Some(spare) = spare {
            // Every copy of a socket shares this flag, and its last owner may have cleared it.
            if check_spare(path, &spare, &access) && ioctl_fionbio(&spare, true).is_ok() {
                return Ok(Self::new(spare, access, false));
            }
            unbind(path, spare)?;
        }
        let replaced_stale = clear_stale(path)?;
        Ok(Self::new(bind(path, &access)?, access, replaced_stale))
    }

    /// Takes a connection if one is queued. Once drained, it fails as a closed listener does.
    pub fn try_accept(&mut self) -> io::Result<Option<Connection>> {
        if let Some(connection) = self.accept_retired()? {
            return Ok(Some(connection));
        }
        match self.phase {
            Phase::Serving => self.socket.try_accept(),
            Phase::Draining => self.socket.try_accept()?.ok_or_else(closed).map(Some),
            Phase::HandedOver | Phase::Abandoned => Err(closed()),
        }
    }

    /// Takes a connection from a replaced socket, and closes each one that has none left.
    fn accept_retired(&mut self) -> io::Result<Option<Connection>> {
        while let Some(retired) = self.retired.first() {
            if let Some(connection) = retired.try_accept()? {
                return Ok(Some(connection));
            }
            let _ = self.retired.remove(0).close();
        }
        Ok(None)
    }
}

pub(crate) fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::NotConnected, "the listener is closed")
}

impl State {
    /// Whether the listener of that generation has neither closed nor drained.
    pub fn is_serving(&self, generation: u64) -> bool {
        self.generation == generation
            && self.listening.as_ref().is_some_and(|listening| listening.phase == Phase::Serving)
    }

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
