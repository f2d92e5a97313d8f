//! What a [`Lock`](crate::Lock) and its [`Listener`](crate::Listener) share.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use crate::bind::{bind, unbind};
use crate::error::{Result, join};
use crate::lockfile::LockFile;
use crate::options::Access;
use crate::path::SockPath;
use crate::socket::{Connection, Socket};
use crate::stale::clear_stale;

#[derive(Debug)]
pub(crate) struct Holding {
    pub path: SockPath,
    state: Mutex<State>,
    /// Wakes guards when a listener closes.
    pub closed: Condvar,
}

#[derive(Debug)]
pub(crate) struct State {
    /// `None` once released.
    pub file: Option<LockFile>,
    /// Whether the caller still has the `Lock`. If not, the lock goes with the listener.
    pub has_handle: bool,
    /// The open listener, if any.
    pub serving: Option<Serving>,
    /// How many listeners there have been. A closed one must not act on its successor.
    pub generation: u64,
    /// A waiter's inotify descriptor. Closing one takes milliseconds, which a standby
    /// cannot spare as it takes over, so that is left until the lock is released.
    watcher: Option<Arc<OwnedFd>>,
}

#[derive(Debug)]
pub(crate) struct Serving {
    pub socket: Socket,
    /// Sockets that a guard replaced while connections were queued on them.
    pub retired: Vec<Socket>,
    pub access: Access,
    pub replaced_stale: bool,
    /// Does for async guards what `Holding::closed` does for threads.
    pub on_close: Option<Waker>,
}

impl Serving {
    /// The probe and bind steps. The caller holds the lock.
    pub fn start(path: &SockPath, access: Access) -> Result<Self> {
        let replaced_stale = clear_stale(path)?;
        let socket = bind(path, &access)?;
        Ok(Self { socket, retired: Vec::new(), access, replaced_stale, on_close: None })
    }

    /// Connections queued on a retired socket came first, so they are served first.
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

impl Holding {
    pub fn new(path: SockPath, file: LockFile, watcher: Option<Arc<OwnedFd>>) -> Arc<Self> {
        let state =
            State { file: Some(file), has_handle: true, serving: None, generation: 0, watcher };
        Arc::new(Self { path, state: Mutex::new(state), closed: Condvar::new() })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn close_listener(&self, state: &mut State) -> Result<()> {
        let Some(serving) = state.serving.take() else { return Ok(()) };
        let outcome = unbind(&self.path, serving.socket);
        for socket in serving.retired {
            let _ = socket.close();
        }
        self.closed.notify_all();
        if let Some(waker) = serving.on_close {
            waker.wake();
        }
        outcome
    }

    /// The socket goes first, so that the next holder finds the path clear.
    pub fn close_all(&self, state: &mut State) -> Result<()> {
        let closed = self.close_listener(state);
        let released = state.file.take().map_or(Ok(()), |file| file.release(&self.path));
        state.watcher = None;
        join(closed, released)
    }
}
