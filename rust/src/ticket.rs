//! One waiter's place in the queue.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::fs::{self, FlockOperation, OFlags, Timespec, Timestamps};

use crate::backoff::random;
use crate::queue::{Entry, Queue};
use crate::sys::{self, Errno, restart};

pub(crate) const TOUCH_EVERY: Duration = Duration::from_millis(500);

/// Bounds how often one call starts over. Each time takes a lost race with another waiter.
const ROUNDS: usize = 64;

/// Dropping it leaves the queue.
#[derive(Debug)]
pub(crate) struct Ticket {
    queue: Queue,
    entry: Entry,
    /// Always `Some`, until `drop` closes it between two other steps.
    file: Option<OwnedFd>,
    pub touched: Instant,
    /// Doorways whose owners may yet take an earlier order.
    doorways: Vec<Entry>,
    /// The earlier tickets at the last scan, nearest last.
    earlier: Vec<Entry>,
    /// Later arrivals see our ticket, so once we are first we stay first.
    first: bool,
}

/// What stands between a ticket and its try.
pub(crate) enum Ahead {
    Nobody,
    Doorway,
    /// The nearest ticket.
    Ticket(PathBuf),
}

impl Ticket {
    /// `None` if no queue can be had.
    pub fn enter(queue: &Queue) -> Option<Self> {
        for _ in 0..ROUNDS {
            match Self::try_enter(queue) {
                // The last one out took the directory, or a tester took the doorway for dead.
                Err(Errno::NOENT | Errno::WOULDBLOCK) => {}
                outcome => return outcome.ok(),
            }
        }
        None
    }

    fn try_enter(queue: &Queue) -> sys::Result<Self> {
        queue.create()?;
        let entry = Entry::doorway(u128::from(random()) << 64 | u128::from(random()));
        let doorway = queue.path_of(&entry);
        let file = sys::open(&doorway, OFlags::CREATE | OFlags::EXCL | OFlags::RDWR)
            .inspect_err(|_| queue.remove_if_deserted())?;
        let locked = sys::flock(&file, FlockOperation::NonBlockingLockExclusive);
        let mut own = Self {
            queue: queue.clone(),
            entry,
            file: Some(file),
            touched: Instant::now(),
            doorways: Vec::new(),
            earlier: Vec::new(),
            first: false,
        };
        locked?;

        let mut present: Vec<Entry> = queue.scan()?.collect();
        present.sort_unstable();
        let highest = present.iter().rfind(|entry| queue.stat(entry).is_some());
        let order = highest.and_then(|entry| entry.order).unwrap_or(0) + 1;
        let ticket = own.entry.to_ticket(order).ok_or(Errno::OVERFLOW)?;
        // However slow the scan was, the ticket must not be born looking hung.
        own.touch();
        restart(|| fs::rename(&doorway, queue.path_of(&ticket)))?;
        own.entry = ticket;
        own.doorways = queue.scan()?.filter(|entry| !entry.is_ticket()).collect();
        Ok(own)
    }

    /// Shows that we are alive. False if we were taken for hung, or a cleaner came by.
    pub fn renew(&mut self) -> bool {
        if self.touched.elapsed() >= TOUCH_EVERY {
            self.touch();
        }
        !self.queue.lacks(&self.entry)
    }

    fn touch(&mut self) {
        let now = Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        if let Some(file) = &self.file {
            let _ = restart(|| fs::futimens(file, &times));
        }
        self.touched = Instant::now();
    }

    /// Clears away the dead and the hung, as far as the first live owner.
    pub fn ahead(&mut self) -> Ahead {
        if self.first {
            return Ahead::Nobody;
        }
        self.doorways.retain(|doorway| self.queue.keeps(doorway));
        if !self.doorways.is_empty() {
            return Ahead::Doorway;
        }
        if !self.earlier.last().is_some_and(|nearest| self.queue.keeps(nearest)) {
            if let Ok(entries) = self.queue.scan() {
                self.earlier = entries.filter(|e| e.is_ticket() && *e < self.entry).collect();
                self.earlier.sort_unstable();
            }
            while self.earlier.pop_if(|nearest| !self.queue.keeps(nearest)).is_some() {}
        }
        self.first = self.earlier.is_empty();
        self.earlier.last().map_or(Ahead::Nobody, |t| Ahead::Ticket(self.queue.path_of(t)))
    }

    /// About how many are ahead, for pacing. Tickets mostly leave from the front, so a
    /// binary search tells that without every waiter reading the whole directory.
    pub fn distance(&self) -> usize {
        match self.earlier.first() {
            Some(front) if self.queue.lacks(front) => {
                self.earlier.len() - self.earlier.partition_point(|t| self.queue.lacks(t))
            }
            _ => self.earlier.len(),
        }
    }

    pub fn count_ahead(&self) -> usize {
        self.queue.count_waiting(Some(&self.entry))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        // The close wakes the next waiter, which must find the name gone.
        let _ = sys::unlink(&self.queue.path_of(&self.entry));
        self.file = None;
        self.queue.remove_if_deserted();
    }
}
