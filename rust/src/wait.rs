//! Waiting for a path that is in use.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::backoff::Backoff;
use crate::error::{Code, Error, Result};
use crate::listener::Listener;
use crate::lock::Lock;
use crate::lockfile::{Locker, locked};
use crate::options::{Access, Options};
use crate::path::SocketPath;
use crate::queue::{Entry, Queue};
use crate::record::Record;
use crate::stale::probe;
use crate::state::{Listening, Shared};
use crate::sys::{self, Errno};
use crate::ticket::{HEARTBEAT, Ticket};
use crate::watch::Watcher;

/// The longest pause, for each ticket ahead, when no event will announce our turn.
const POLL_LIMIT: Duration = Duration::from_millis(50);
/// Tries made without sleeping after a close event, which comes just before the lock is free.
const EAGER_TRIES: usize = 8;
/// Tries in a row that prove a disk full. A queue can come and go unseen during a single one.
const FULL_TRIES: u32 = 2;

impl Options {
    /// Like [`open`](Self::open), but waits while the path is in use, for `timeout` at
    /// most. Standbys are served in order of arrival, whatever their language.
    ///
    /// When time runs out, the error has the code and owner of the last refusal, so
    /// [`Code::Locked`] and [`Code::Live`] always mean that here.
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
        let shared = Waiter::for_listener(path.as_ref(), self, timeout)?.block()?;
        Ok(Listener::new(&shared, &shared.state()))
    }
}

impl Lock {
    /// Waits for the lock as [`Options::wait`] does for a listener, in the same queue.
    /// It waits out a live socket too, since a killed holder's can outlast its lock.
    pub fn wait(path: impl AsRef<Path>, timeout: Option<Duration>) -> Result<Self> {
        Waiter::for_lock(path.as_ref(), timeout)?.block().map(Self::new)
    }
}

/// A standby. `step` never sleeps, so that a thread or a task can drive it.
pub(crate) struct Waiter {
    path: SocketPath,
    /// `None` for the lock alone.
    access: Option<Access>,
    started: Instant,
    timeout: Duration,
    attempts: u64,
    refusal: Option<Error>,
    ticket: Option<Ticket>,
    /// Whether any try has found the disk full. If so, we stay out of the queue.
    out_of_room: bool,
    /// How many tries in a row have found it full with no queue to blame.
    full_tries: u32,
    /// What we waited for in the queue at the last look.
    blocker: Option<Entry>,
    locker: Locker,
    backoff: Backoff,
    pub watcher: Watcher,
}

impl Waiter {
    pub fn for_lock(path: &Path, timeout: Option<Duration>) -> Result<Self> {
        Ok(Self::new(SocketPath::new(path)?, None, timeout))
    }

    pub fn for_listener(path: &Path, options: Options, timeout: Option<Duration>) -> Result<Self> {
        let (path, access) = options.validate(path)?;
        Ok(Self::new(path, Some(access), timeout))
    }

    fn new(path: SocketPath, access: Option<Access>, timeout: Option<Duration>) -> Self {
        Self {
            path,
            access,
            started: Instant::now(),
            timeout: timeout.unwrap_or(Duration::MAX),
            attempts: 0,
            refusal: None,
            ticket: None,
            out_of_room: false,
            full_tries: 0,
            blocker: None,
            locker: Locker::default(),
            backoff: Backoff::default(),
            watcher: Watcher::default(),
        }
    }

    /// Waits on the calling thread.
    fn block(mut self) -> Result<Arc<Shared>> {
        loop {
            let pause = match self.step()? {
                Break(shared) => return Ok(shared),
                Continue(pause) => pause,
            };
            let polled = self.watcher.fd.as_ref().map(|fd| {
                let timeout = Timespec::try_from(pause).unwrap_or_default();
                poll(&mut [PollFd::new(fd, PollFlags::IN)], Some(&timeout))
            });
            if !matches!(polled, Some(Ok(_) | Err(Errno::INTR))) {
                thread::sleep(pause);
            }
        }
    }

    /// Tries if it is our turn. Gives the result, or how long to sleep unless the watcher
    /// becomes readable first.
    pub fn step(&mut self) -> Result<ControlFlow<Arc<Shared>, Duration>> {
        let mut eager_tries = 0;
        if self.watcher.fd.as_ref().is_some_and(sys::saw_close) {
            eager_tries = EAGER_TRIES;
            self.backoff = Backoff::default();
        }
        loop {
            let blocker = self.find_blocker();
            if blocker != self.blocker {
                (self.blocker, self.backoff) = (blocker, Backoff::default());
            }
            if self.blocker.is_none()
                && let Some(shared) = self.take_turn()?
            {
                return Ok(Break(shared));
            }
            let left = self.timeout.saturating_sub(self.started.elapsed());
            if left.is_zero() {
                return Err(self.give_up());
            }
            // Only the first in line watches the lock file.
            match self.locker.file.as_ref().filter(|_| self.blocker.is_none()) {
                Some(file) if self.watcher.start(&self.path.lock, file.id) => continue,
                Some(_) => {}
                None => self.watcher.stop(),
            }
            if eager_tries == 0 {
                return Ok(Continue(self.pause().min(left)));
            }
            eager_tries -= 1;
            thread::yield_now();
        }
    }

    /// Enters the queue unless we are in it, and gives what we must wait for there. The
    /// first try needs no ticket if nobody waits, and no try does if no queue can be had.
    fn find_blocker(&mut self) -> Option<Entry> {
        if self.out_of_room {
            return None;
        }
        if !self.ticket.as_mut().is_some_and(Ticket::renew) {
            let queue = Queue::new(&self.path);
            if self.ticket.take().is_none() && self.attempts == 0 && queue.is_absent() {
                return None;
            }
            self.ticket = Ticket::enter(&queue);
        }
        // A failed scan tells nothing of who is ahead, so we give up our place.
        self.ticket.as_mut()?.blocker().inspect_err(|_| self.ticket = None).ok()?
    }

    /// Tries once. `None` is a refusal that more waiting may cure.
    fn take_turn(&mut self) -> Result<Option<Arc<Shared>>> {
        let queue = Queue::new(&self.path);
        let had_no_queue = self.ticket.is_none() && queue.is_absent();
        let refusal = match self.attempt() {
            Err(refusal) if refusal.in_use() || refusal.is_out_of_room() => refusal,
            outcome => return outcome.map(Some),
        };
        let is_full = refusal.is_out_of_room() && had_no_queue && queue.is_absent();
        self.full_tries = if is_full { self.full_tries + 1 } else { 0 };
        if self.full_tries == FULL_TRIES {
            return Err(refusal);
        }
        // The queue may have taken the inode that the socket needs, as may a dead waiter's ticket.
        if refusal.is_out_of_room() {
            (self.ticket, self.out_of_room) = (None, true);
            queue.remove_if_deserted();
        }
        self.refusal = Some(refusal);
        Ok(None)
    }

    /// The opening sequence, except that a refusal leaves the lock file open.
    fn attempt(&mut self) -> Result<Arc<Shared>> {
        self.attempts += 1;
        let file = self.locker.lock(&self.path)?;
        file.record();
        let listening = match self.access.clone() {
            Some(access) => Listening::start(&self.path, access).map(Some),
            // A killed holder's socket can outlive its lock, and `listen` would be refused.
            None => probe_live(&self.path).map_or(Ok(None), Err),
        };
        match listening {
            Ok(listening) => {
                self.watcher.stop();
                let shared = Shared::new(self.path.clone(), file);
                shared.state().watcher = self.watcher.fd.take();
                if let Some(listening) = listening {
                    shared.state().listen(listening);
                }
                Ok(shared)
            }
            Err(error) => {
                // If it will not unlock, closing it is the only way to let go.
                self.locker.file = file.unlock(&self.path).is_ok().then_some(file);
                Err(error)
            }
        }
    }

    /// The next pause. It ends in time for the ticket's next heartbeat.
    fn pause(&mut self) -> Duration {
        let (ahead, since_touch) = match &self.ticket {
            Some(ticket) => (ticket.earlier.len() as u32, ticket.touched.elapsed()),
            None => (0, Duration::ZERO),
        };
        // Rely on the watcher only for the lock: a live socket sends no event when it closes.
        let locked = self.refusal.as_ref().is_some_and(|refusal| refusal.code() == Code::Locked);
        let watched = locked && self.watcher.is_active();
        let limit = if watched { HEARTBEAT } else { HEARTBEAT.min(POLL_LIMIT * ahead.max(1)) };
        self.backoff.next(limit).min(HEARTBEAT.saturating_sub(since_touch))
    }

    fn give_up(&mut self) -> Error {
        let (path, attempts) = (&self.path, self.attempts);
        let seconds = self.started.elapsed().as_secs_f64();
        let ahead = self.ticket.as_ref().map_or(0, Ticket::count_ahead);
        let refusal = self.refusal.take().unwrap_or_else(|| {
            let locked = locked(path, Record::peek(&path.lock));
            if locked.owner().is_some() { locked } else { probe_live(path).unwrap_or(locked) }
        });
        refusal.with_context(format_args!(
            "gave up waiting for {path} after {seconds:.1}s \
             (attempts: {attempts}, waiters ahead: {ahead})"
        ))
    }
}

/// The probe's refusal if that is `live`, with every other answer ignored.
fn probe_live(path: &SocketPath) -> Option<Error> {
    probe(path).err().filter(|refusal| refusal.code() == Code::Live)
}
