//! A listening socket that can be closed while threads and tasks wait on it.
//!
//! No portable call interrupts a blocked `accept`, and closing under it could hand it a
//! reused descriptor. `shutdown` would act on an heir's copy too.
//! So the socket never blocks: threads sleep in `poll`, beside a pipe that wakes them, and
//! the socket closes only when they have left.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process;
use std::sync::{Arc, PoisonError, RwLock};

use rustix::event::{PollFd, PollFlags, poll};

use crate::sys::{self, FileId};

pub(crate) type Connection = (UnixStream, SocketAddr);

#[derive(Debug)]
pub(crate) struct Socket {
    /// The socket's file.
    pub id: FileId,
    /// Whether it came from another instance.
    pub inherited: bool,
    /// The process that bound or received it.
    pid: u32,
    sleepers: Option<Arc<Sleepers>>,
    #[cfg(feature = "tokio")]
    pub registration: Option<crate::registration::Registration>,
    listener: UnixListener,
}

impl Socket {
    pub fn new(fd: OwnedFd, id: FileId) -> Self {
        Self {
            id,
            inherited: false,
            pid: process::id(),
            sleepers: None,
            #[cfg(feature = "tokio")]
            registration: None,
            listener: fd.into(),
        }
    }

    pub fn inherit(fd: OwnedFd, id: FileId) -> Self {
        Self { inherited: true, ..Self::new(fd, id) }
    }

    /// Whether this is a forked child's copy.
    pub fn is_forked(&self) -> bool {
        self.pid != process::id()
    }

    pub fn try_accept(&self) -> io::Result<Option<Connection>> {
        match self.listener.accept() {
            Err(e) if e.kind() == io::ErrorKind::WouldBlock => Ok(None),
            // The BSDs pass the listener's O_NONBLOCK on.
            #[cfg(not(target_os = "linux"))]
            Ok((stream, address)) => {
                stream.set_nonblocking(false).map(|()| Some((stream, address)))
            }
            other => other.map(Some),
        }
    }

    pub fn sleepers(&mut self) -> io::Result<Arc<Sleepers>> {
        if let Some(sleepers) = self.sleepers.as_ref().filter(|s| s.pid == process::id()) {
            return Ok(Arc::clone(sleepers));
        }
        let socket = RwLock::new(Some(self.listener.as_raw_fd()));
        let sleepers = Arc::new(Sleepers { socket, pipe: io::pipe()?, pid: process::id() });
        Ok(Arc::clone(self.sleepers.insert(sleepers)))
    }

    /// Wakes every thread and task that waits on this socket, so that it can be closed.
    pub fn wake_all(&mut self) {
        #[cfg(feature = "tokio")]
        if let Some(registration) = self.registration.take() {
            registration.withdraw();
        }
        // A forked child has none of its parent's threads, but shares their pipe.
        if let Some(sleepers) = self.sleepers.take().filter(|s| s.pid == process::id()) {
            // One byte always fits, and we hold the reading end too.
            let _ = (&sleepers.pipe.1).write_all(&[0]);
            *sleepers.socket.write().unwrap_or_else(PoisonError::into_inner) = None;
        }
    }

    pub fn close(mut self) -> sys::Result<()> {
        self.wake_all();
        sys::close(self.listener)
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

/// The threads of one process that are waiting for a connection.
#[derive(Debug)]
pub(crate) struct Sleepers {
    /// Each thread read-locks this while it polls. `None` once the socket may close.
    socket: RwLock<Option<RawFd>>,
    pipe: (PipeReader, PipeWriter),
    pid: u32,
}

impl Sleepers {
    /// Returns when a connection has come, or `Socket::wake_all` is called.
    pub fn sleep(&self) -> io::Result<()> {
        let socket = self.socket.read().unwrap_or_else(PoisonError::into_inner);
        let Some(fd) = *socket else { return Ok(()) };
        // SAFETY: `Socket::close` empties `socket` first, and cannot while we hold it.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        let mut fds = [PollFd::new(&fd, PollFlags::IN), PollFd::new(&self.pipe.0, PollFlags::IN)];
        sys::restart(|| poll(&mut fds, None))?;
        Ok(())
    }
}
