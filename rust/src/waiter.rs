//! A standby: when it tries, what a try is, and how long it pauses.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::backoff::{Backoff, Budget, POLL_LIMIT};
use crate::entry::Entry;
use crate::error::{Code, Error, Result};
use crate::lockfile::{Locker, locked};
use crate::options::{Access, Options, Outdated};
use crate::path::SocketPath;
use crate::place::Place;
use crate::queue::HUNG_AFTER;
use crate::record::Record;
use crate::replacer::Replacer;
use crate::stale::probe_live;
use crate::state::{Listening, Shared};
use crate::sys;
use crate::ticket::{End, HEARTBEAT};
use crate::watch::Watcher;

/// Tries made without sleeping after a close event, which comes just before the lock is free.
const EAGER_TRIES: usize = 8;

/// What a wait ends with.
pub(crate) enum Goal {
    /// The lock alone. Such a waiter is no heir, since it may be there to keep a daemon down.
    Lock,
    /// The lock, and the last holder's socket as its spare.
    TakeOver(Options),
    Listener(Options),
}

/// `step` never sleeps, so that a thread or a task can drive it.
pub(crate) struct Waiter {
    path: SocketPath,
    /// `None` unless we are to listen.
    access: Option<Access>,
    version: String,
    /// Looks for the holder that we are to replace, until that is settled.
    replacer: Option<Replacer>,
    outdated: Option<Outdated>,
    budget: Budget,
    attempts: u64,
    refusal: Option<Error>,
    place: Place,
    /// Since when every try has found the disk full with no queue to blame.
    full_since: Option<Instant>,
    /// What we waited for in the queue at the last look.
    blocker: Option<Entry>,
    locker: Locker,
    backoff: Backoff,
    pub watcher: Watcher,
}

impl Waiter {
    pub fn new(path: &Path, goal: Goal, timeout: Option<Duration>) -> Result<Self> {
        let path = SocketPath::new(path)?;
        let (access, options) = match &goal {
            Goal::Lock => (None, &Options::new()),
            Goal::TakeOver(options) => options.validate(&path).map(|_| (None, options))?,
            Goal::Listener(options) => (Some(options.validate(&path)?), options),
        };
        Ok(Self {
            access,
            version: options.version_text().to_owned(),
            replacer: options.replace.then(Replacer::new),
            outdated: options.outdated.clone(),
            budget: Budget::start(timeout),
            attempts: 0,
            refusal: None,
            place: Place::new(&path, !matches!(goal, Goal::Lock)),
            full_since: None,
            blocker: None,
            locker: Locker::default(),
            backoff: Backoff::default(),
            watcher: Watcher::default(),
            path,
        })
    }

    /// Tries if it is our turn. Gives the result, or how long to sleep unless the watcher
    /// becomes readable first.
    pub fn step(&mut self) -> Result<ControlFlow<Arc<Shared>, Duration>> {
        if let Continue(pause) = self.replace()? {
            return Ok(Continue(pause));
        }
        let mut eager_tries = 0;
        if self.watcher.fd.as_ref().is_some_and(sys::saw_close) {
            eager_tries = EAGER_TRIES;
            self.backoff = Backoff::default();
        }
        loop {
            self.yield_to_current()?;
            let blocker = self.place.find_blocker();
            if blocker != self.blocker {
                (self.blocker, self.backoff) = (blocker, Backoff::default());
            }
            if self.blocker.is_none()
                && let Some(shared) = self.take_turn()?
            {
                return Ok(Break(shared));
            }
            let left = self.budget.left();
            if left.is_zero() {
                return Err(self.give_up());
            }
            if let Some(since) = self.full_since {
                // Waiters that tried more often would find each other's lock, and each start again.
                self.watcher.silence();
                return Ok(Continue(since.elapsed().clamp(POLL_LIMIT, HEARTBEAT).min(left)));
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

    /// If we are to replace the holder: becomes its heir, and only then asks it to end, once.
    fn replace(&mut self) -> Result<ControlFlow<(), Duration>> {
        let Some(replacer) = &mut self.replacer else { return Ok(Break(())) };
        match replacer.look(&self.path, self.outdated.as_ref(), self.budget.left())? {
            Continue(pause) => return Ok(Continue(pause)),
            Break(None) => {}
            Break(Some(_)) if self.budget.left().is_zero() => {} // nobody would take its place
            Break(Some(holder)) => {
                self.place.enter(End::Front);
                holder.terminate()?;
            }
        }
        self.replacer = None;
        Ok(Break(()))
    }

    /// Ends a wait for an outdated holder's place once one that is not outdated serves. The
    /// offer is looked for last, since a holder that hands over to us leaves the socket live.
    fn yield_to_current(&self) -> Result<()> {
        let Some(outdated) = &self.outdated else { return Ok(()) };
        let holder = self.locker.read_record(&self.path).and_then(Record::into_holder);
        if holder.is_some_and(|holder| !outdated.test(&holder.version))
            && probe_live(&self.path).is_some()
            && !self.place.has_offer()
        {
            return Err(locked(&self.path, self.locker.read_record(&self.path)));
        }
        Ok(())
    }

    /// Tries once. `None` is a refusal that more waiting may cure.
    fn take_turn(&mut self) -> Result<Option<Arc<Shared>>> {
        let (began, had_no_queue) = (Instant::now(), self.place.is_unqueued());
        let refusal = match self.attempt() {
            Err(refusal) if refusal.in_use() || refusal.is_out_of_room() => refusal,
            outcome => return outcome.map(Some),
        };
        let is_full = refusal.is_out_of_room() && had_no_queue && self.place.is_unqueued();
        self.full_since = is_full.then(|| self.full_since.unwrap_or_else(Instant::now));
        // A removed queue keeps its inode while a waiter has it open, and that waiter may stall.
        // The clock decides, since a signal or a late event can cut any sleep short.
        if self.full_since.is_some_and(|since| began >= since + HUNG_AFTER) {
            return Err(refusal);
        }
        // The queue may have taken the inode that the socket needs, as may a dead waiter's ticket.
        if refusal.is_out_of_room() {
            self.place.withdraw();
        }
        self.refusal = Some(refusal);
        Ok(None)
    }

    /// The opening sequence, except that a refusal leaves the lock file open.
    fn attempt(&mut self) -> Result<Arc<Shared>> {
        self.attempts += 1;
        let mut file = self.locker.lock(&self.path)?;
        file.record(&self.version);
        let mut spare = self.place.inherit(&self.path, file.id);
        let listening = match self.access.clone() {
            Some(access) => Listening::start(&self.path, access, spare.take()).map(Some),
            None if spare.is_some() => Ok(None),
            // A killed holder's socket can outlive its lock, and `listen` would be refused.
            None => probe_live(&self.path).map_or(Ok(None), Err),
        };
        match listening {
            Ok(listening) => {
                self.watcher.stop();
                let shared = Shared::new(self.path.clone(), file);
                let mut state = shared.state();
                (state.watcher, state.spare) = (self.watcher.fd.take(), spare);
                if let Some(listening) = listening {
                    state.listen(listening);
                }
                drop(state);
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
        // Rely on the watcher only for the lock: a live socket sends no event when it closes.
        let locked = self.refusal.as_ref().is_some_and(|refusal| refusal.code() == Code::Locked);
        let ahead = if self.blocker.is_some() { self.place.last_seen_ahead().max(1) } else { 1 };
        let watched = locked && self.watcher.is_active();
        let limit = if watched { HEARTBEAT } else { HEARTBEAT.min(POLL_LIMIT * ahead) };
        self.backoff.next(limit).min(self.place.until_heartbeat())
    }

    fn give_up(&mut self) -> Error {
        let (path, spent, attempts) = (&self.path, &self.budget, self.attempts);
        let ahead = self.place.count_ahead();
        let refusal = self.refusal.take().unwrap_or_else(|| {
            let locked = locked(path, Record::peek(&path.lock));
            if locked.owner().is_some() { locked } else { probe_live(path).unwrap_or(locked) }
        });
        refusal.with_context(format_args!(
            "gave up waiting for {path} after {spent} \
             (attempts: {attempts}, waiters ahead: {ahead})"
        ))
    }
}
