//! A standby. It never sleeps by itself, so that a thread and a task can both drive it.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::backoff::Backoff;
use crate::error::Result;
use crate::holding::{Holding, Serving};
use crate::lockfile::LockFile;
use crate::options::Access;
use crate::path::SockPath;
use crate::queue::Queue;
use crate::record::Record;
use crate::stale::probe;
use crate::sys::Errno;
use crate::ticket::{Ahead, TOUCH_EVERY, Ticket};
use crate::watch::{MAX_WATCHERS, Target, Watch};
use crate::{Code, Error, Listener, Lock, Options};

const FIRST_PAUSE: Duration = Duration::from_micros(200);
/// The first waiter's longest pause when no event will announce its turn.
const MAX_POLL: Duration = Duration::from_millis(125);
/// A close event comes just before its lock is free, so it is worth this many looks.
const EAGER_LOOKS: usize = 8;
/// About the least that each waiter ahead will take.
const HAND_OVER: Duration = Duration::from_millis(1);

pub(crate) struct Waiter<T> {
    path: SockPath,
    /// `None` for the lock alone.
    access: Option<Access>,
    /// Turns the lock, and the socket if there is one, into what the caller asked for.
    finish: fn(Lock, Option<Serving>) -> T,
    started: Instant,
    timeout: Option<Duration>,
    attempts: u64,
    refusal: Option<Error>,
    queue: Queue,
    ticket: Option<Ticket>,
    distance: usize,
    /// The lock file between tries, open but not locked.
    file: Option<LockFile>,
    backoff: Backoff,
    pub watch: Watch,
}

impl Waiter<Lock> {
    pub fn for_lock(path: &Path, timeout: Option<Duration>) -> Result<Self> {
        Ok(Self::new(SockPath::new(path)?, None, timeout, |lock, _| lock))
    }
}

impl Waiter<Listener> {
    pub fn for_listener(path: &Path, options: Options, timeout: Option<Duration>) -> Result<Self> {
        let path = SockPath::new(path)?;
        let access = options.validate(&path)?;
        Ok(Self::new(path, Some(access), timeout, |lock, serving| {
            let serving = serving.expect("a waiter with options binds");
            Listener::new(&lock.holding, &mut lock.holding.state(), serving)
        }))
    }
}

impl<T> Waiter<T> {
    fn new(
        path: SockPath,
        access: Option<Access>,
        timeout: Option<Duration>,
        finish: fn(Lock, Option<Serving>) -> T,
    ) -> Self {
        Self {
            queue: Queue::new(&path),
            path,
            access,
            finish,
            started: Instant::now(),
            timeout,
            attempts: 0,
            refusal: None,
            ticket: None,
            distance: 0,
            file: None,
            backoff: Backoff::new(FIRST_PAUSE),
            watch: Watch::default(),
        }
    }

    /// Waits on the calling thread.
    pub fn block(mut self) -> Result<T> {
        loop {
            let pause = match self.step()? {
                Break(prize) => return Ok(prize),
                Continue(pause) => pause,
            };
            let polled = self.watch.watcher.as_ref().map(|watcher| {
                let timeout = Timespec::try_from(pause).unwrap_or_default();
                poll(&mut [PollFd::new(watcher, PollFlags::IN)], Some(&timeout))
            });
            if !matches!(polled, Some(Ok(_) | Err(Errno::INTR))) {
                thread::sleep(pause);
            }
        }
    }

    /// Gives the prize, or how long to sleep unless the watcher becomes readable first.
    pub fn step(&mut self) -> Result<ControlFlow<T, Duration>> {
        let mut eager_looks = 0;
        if self.watch.saw_close() {
            eager_looks = EAGER_LOOKS;
            self.backoff = Backoff::new(FIRST_PAUSE);
        }
        loop {
            let target = match self.take_place() {
                Ahead::Nobody => match self.attempt() {
                    Err(refusal) if refusal.in_use() => {
                        self.refusal = Some(refusal);
                        self.keep_pace(0);
                        self.file.as_ref().map(|file| Target::Lock(file.id))
                    }
                    outcome => return outcome.map(Break),
                },
                Ahead::Ticket(nearest) => self.is_near().then_some(Target::Ticket(nearest)),
                Ahead::Doorway => None,
            };
            let left = self.timeout.unwrap_or(Duration::MAX).saturating_sub(self.started.elapsed());
            if left.is_zero() {
                return Err(self.give_up());
            }
            match target {
                Some(target) => {
                    if self.watch.follow(target, &self.path.lock) {
                        eager_looks = 0;
                        continue;
                    }
                }
                None => self.watch.stop(),
            }
            if eager_looks == 0 {
                return Ok(Continue(self.pause().min(left)));
            }
            eager_looks -= 1;
            thread::yield_now();
        }
    }

    /// Enters the queue unless we are in it. Where that cannot be done, we just try.
    fn take_place(&mut self) -> Ahead {
        if self.attempts == 0 && self.ticket.is_none() && self.queue.is_absent() {
            return Ahead::Nobody;
        }
        if !self.ticket.as_mut().is_some_and(Ticket::renew) {
            self.watch.stop();
            self.ticket = None;
            self.ticket = Ticket::enter(&self.queue);
        }
        self.ticket.as_mut().map_or(Ahead::Nobody, Ticket::ahead)
    }

    /// The opening sequence, except that a refusal leaves the lock file open.
    fn attempt(&mut self) -> Result<T> {
        self.attempts += 1;
        let file = LockFile::acquire_again(&self.path, &mut self.file)?;
        let serving = match self.access.clone() {
            Some(access) => Serving::start(&self.path, access).map(Some),
            // A killed holder's socket can outlive its lock, and `listen` would be refused.
            None => live(&self.path).map_or(Ok(None), Err),
        };
        match serving {
            Ok(serving) => {
                self.watch.stop();
                let holding = Holding::new(self.path.clone(), file, self.watch.watcher.take());
                Ok((self.finish)(Lock { holding }, serving))
            }
            Err(error) => {
                // If it will not unlock, closing it is the only way to let go.
                self.file = file.unlock(&self.path).is_ok().then_some(file);
                Err(error)
            }
        }
    }

    fn is_near(&mut self) -> bool {
        if !self.watch.is_active() {
            self.keep_pace(self.ticket.as_ref().map_or(0, Ticket::distance));
        }
        self.distance <= *MAX_WATCHERS
    }

    /// When the queue moves, look again before it can have reached us.
    fn keep_pace(&mut self, distance: usize) {
        if distance != self.distance {
            self.distance = distance;
            self.backoff = Backoff::new(FIRST_PAUSE.max(HAND_OVER * (distance / 2) as u32));
        }
    }

    fn pause(&mut self) -> Duration {
        // A foreign server sends no event when it goes.
        let live = self.refusal.as_ref().is_some_and(|refusal| refusal.code() == Code::Live);
        let cap = if self.watch.is_active() && !live {
            TOUCH_EVERY * 2
        } else {
            MAX_POLL * (1 + self.distance as u32)
        };
        let since_touch = self.ticket.as_ref().map_or(Duration::ZERO, |t| t.touched.elapsed());
        self.backoff.next(cap).min(TOUCH_EVERY.saturating_sub(since_touch))
    }

    fn give_up(&mut self) -> Error {
        let (path, attempts) = (&self.path, self.attempts);
        let seconds = self.started.elapsed().as_secs_f64();
        let ahead = self.ticket.as_ref().map_or(0, Ticket::count_ahead);
        let refusal = self.refusal.take().unwrap_or_else(|| {
            let locked = path.locked(Record::peek(&path.lock).map(Record::into_owner));
            if locked.owner().is_some() { locked } else { live(path).unwrap_or(locked) }
        });
        refusal.with_context(format_args!(
            "gave up waiting for {path} after {seconds:.1}s \
             (attempts: {attempts}, waiters ahead: {ahead})"
        ))
    }
}

/// The probe's refusal if that is `live`, with every other answer ignored.
fn live(path: &SockPath) -> Option<Error> {
    probe(path).err().filter(|refusal| refusal.code() == Code::Live)
}
