//! Accepting, waiting, guarding and stopping on the Tokio runtime.
//!
//! Opening and closing never wait for anybody, so they have no async form: open as usual
//! and convert with [`From`]. Every future here is cancelled by dropping it: an accept
//! loses no connection, and a wait leaves no ticket. They need a runtime with I/O and time enabled.
//!
//! ```
//! use solosock::tokio::Listener;
//! use tokio::net::UnixStream;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let dir = tempfile::tempdir()?;
//! # let path = dir.path().join("app.sock");
//! let listener = Listener::from(solosock::open_listener(&path)?);
//! let client = UnixStream::connect(&path).await?;
//! tokio::select! {
//!     accepted = listener.accept() => println!("serving {:?}", accepted?.0),
//!     lost = listener.guard() => lost?,
//! }
//! # Ok(())
//! # }
//! ```

use std::ops::ControlFlow::{Break, Continue};
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::time::Duration;
use std::{io, process};

use ::tokio::io::Interest;
use ::tokio::io::unix::AsyncFd;
use ::tokio::net::{UnixStream, unix::SocketAddr};
use ::tokio::sync::Notify;
use ::tokio::time;

use crate::error::{Error, Result};
use crate::guard::Guard;
use crate::listener;
use crate::lock::Lock;
use crate::options::Options;
use crate::registration::Registration;
use crate::socket::Connection;
use crate::state::{Phase, Shared, closed};
use crate::stop::{Kill, Stopper};
use crate::waiter::{Goal, Waiter};

const READABLE: Interest = Interest::READABLE;

/// The async form of [`solosock::Listener`](crate::Listener). Dropping it closes it.
#[derive(Debug)]
#[must_use = "dropping it removes the socket"]
pub struct Listener {
    inner: listener::Listener,
    readable: Arc<Signal>,
    closed: Arc<Signal>,
}

impl From<listener::Listener> for Listener {
    fn from(inner: listener::Listener) -> Self {
        let closed = Arc::<Signal>::default();
        if let Some(listening) = inner.listening(&mut inner.shared.state()) {
            listening.on_close = Some(Arc::clone(&closed).into());
        }
        Self { inner, readable: Arc::default(), closed }
    }
}

impl Listener {
    /// The async form of [`Options::wait`].
    pub async fn wait(
        path: impl AsRef<Path>,
        options: Options,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let shared = drive(Waiter::new(path.as_ref(), Goal::Listener(options), timeout)?).await?;
        let listener = listener::Listener::new(&shared, &shared.state());
        Ok(listener.into())
    }

    /// The async form of [`accept`](crate::Listener::accept). Any number of tasks may be in
    /// it at once. The first call ties the listener to its runtime.
    pub async fn accept(&self) -> io::Result<(UnixStream, SocketAddr)> {
        loop {
            let signalled = self.readable.0.notified();
            if let Poll::Ready(accepted) = self.poll_accept() {
                let (stream, address) = accepted?;
                stream.set_nonblocking(true)?;
                return Ok((UnixStream::from_std(stream)?, address.into()));
            }
            signalled.await;
        }
    }

    /// The async form of [`guard`](crate::Listener::guard).
    pub async fn guard(&self) -> Result<()> {
        self.guard_with(drop).await
    }

    /// The async form of [`guard_with`](crate::Listener::guard_with). A dropped future
    /// returns nothing, so keep the last failure in the callback if you need it then.
    pub async fn guard_with(&self, mut on_failure: impl FnMut(Error)) -> Result<()> {
        let (mut guard, shared) = (Guard::new(self.inner.generation), &self.inner.shared);
        loop {
            let closed = self.closed.0.notified();
            let Some(pause) = guard.look(&shared.path, &mut shared.state())? else { return Ok(()) };
            if let Some(failure) = guard.failure.take() {
                on_failure(failure);
            }
            let _ = time::timeout(pause, closed).await;
        }
    }

    /// See [`drain`](crate::Listener::drain).
    pub fn drain(&self) -> Result<()> {
        self.inner.drain()
    }

    /// See [`close`](crate::Listener::close).
    pub fn close(&self) -> Result<()> {
        self.inner.close()
    }

    /// See [`replaced_stale`](crate::Listener::replaced_stale).
    pub fn replaced_stale(&self) -> bool {
        self.inner.replaced_stale()
    }

    /// See [`inherited`](crate::Listener::inherited).
    pub fn inherited(&self) -> bool {
        self.inner.inherited()
    }

    /// Accepts, or has the runtime wake `readable` when a connection comes. Futures wait on
    /// that and not on the socket, since borrowing it across an await would block `close`.
    fn poll_accept(&self) -> Poll<io::Result<Connection>> {
        let waker = Waker::from(Arc::clone(&self.readable));
        let mut context = Context::from_waker(&waker);
        let mut state = self.inner.shared.state();
        let listening = self.inner.listening(&mut state).ok_or_else(closed)?;
        // A replaced or drained socket is never waited for, so the runtime is not asked.
        if (listening.phase != Phase::Serving || !listening.retired.is_empty())
            && let Some(connection) = listening.try_accept()?
        {
            return Poll::Ready(Ok(connection));
        }
        let socket = &mut listening.socket;
        if socket.registration.is_none() {
            let raw = socket.as_fd().as_raw_fd();
            // SAFETY: the socket withdraws its registration before it closes.
            let fd = unsafe { AsyncFd::register_with_interest(raw, READABLE) }?;
            socket.registration =
                Some(Registration { fd, waker: waker.clone(), pid: process::id() });
        }
        while let Some(registration) = &socket.registration {
            let mut readiness = ready!(registration.fd.poll_read_ready(&mut context))?;
            match socket.try_accept()? {
                Some(connection) => return Poll::Ready(Ok(connection)),
                None => readiness.clear_ready(),
            }
        }
        Poll::Pending
    }
}

/// The async form of [`Lock::wait`].
pub async fn wait_lock(path: impl AsRef<Path>, timeout: Option<Duration>) -> Result<Lock> {
    let shared = drive(Waiter::new(path.as_ref(), Goal::Lock, timeout)?).await?;
    Ok(Lock::new(shared, Options::new()))
}

/// The async form of [`Options::take_over`].
pub async fn take_over(
    path: impl AsRef<Path>,
    options: Options,
    timeout: Option<Duration>,
) -> Result<Lock> {
    let waiter = Waiter::new(path.as_ref(), Goal::TakeOver(options.clone()), timeout)?;
    Ok(Lock::new(drive(waiter).await?, options))
}

/// The async form of [`stop`](crate::stop()).
pub async fn stop(path: impl AsRef<Path>, kill: Kill, timeout: Option<Duration>) -> Result<()> {
    let mut stopper = Stopper::new(path.as_ref(), kill, timeout)?;
    while let Continue(pause) = stopper.step()? {
        time::sleep(pause).await;
    }
    Ok(())
}

async fn drive(mut waiter: Waiter) -> Result<Arc<Shared>> {
    let mut events = None;
    loop {
        let pause = match waiter.step()? {
            Break(shared) => return Ok(shared),
            Continue(pause) => pause,
        };
        if let (None, Some(watcher)) = (&events, &waiter.watcher.fd) {
            // SAFETY: the `Arc` keeps the descriptor open.
            events = unsafe { AsyncFd::register_with_interest(Arc::clone(watcher), READABLE) }.ok();
        }
        let Some(watcher) = &events else {
            time::sleep(pause).await;
            continue;
        };
        match time::timeout(pause, watcher.readable()).await {
            // The next step reads every event.
            Ok(Ok(mut readiness)) => readiness.clear_ready(),
            Ok(Err(_)) => time::sleep(pause).await,
            Err(_elapsed) => {}
        }
    }
}

/// A waker that wakes every task that is waiting on it.
#[derive(Debug, Default)]
struct Signal(Notify);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.notify_waiters();
    }
}
