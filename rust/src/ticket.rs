//! One waiter's place in the queue.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use rustix::fs::{self, FlockOperation, OFlags};

use crate::backoff::random;
use crate::bind::{bind, unbind};
use crate::entry::Entry;
use crate::options::Access;
use crate::queue::Queue;
use crate::socket::Socket;
use crate::sys::{self, Errno, restart};

/// How often a waiter touches its ticket, to show that it is not hung.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(500);

/// Bounds how often one call starts over. Each time takes a lost race with another waiter.
const ENTER_ROUNDS: usize = 100;

/// Where to enter the queue.
#[derive(Clone, Copy, Debug)]
pub(crate) enum End {
    /// Ahead of every standby, as a replacement does.
    Front,
    Back,
}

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
    pub earlier: Vec<Entry>,
    /// Where an heir listens for the holder's offer.
    pub address: Option<Socket>,
}

impl Ticket {
    /// `None` if no queue can be had. An heir that can have no address is a plain waiter.
    pub fn enter(queue: &Queue, end: End, is_heir: bool) -> Option<Self> {
        for _ in 0..ENTER_ROUNDS {
            match Self::try_enter(queue, end, is_heir) {
                // Another waiter removed the directory, or took our unlocked doorway for dead.
                Err(Errno::NOENT | Errno::WOULDBLOCK) => {}
                outcome => return outcome.ok(),
            }
        }
        None
    }

    fn try_enter(queue: &Queue, end: End, is_heir: bool) -> sys::Result<Self> {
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
            address: None,
        };
        locked?;

        let order = match end {
            End::Front => 0,
            End::Back => {
                let highest = queue.scan()?.into_iter().rfind(|entry| queue.stat(entry).is_some());
                highest.and_then(|entry| entry.order).unwrap_or(0) + 1
            }
        };
        let ticket = own.entry.to_ticket(order).ok_or(Errno::OVERFLOW)?;
        // Touch first, or after a slow scan the others would take the new ticket for hung.
        own.touch();
        restart(|| fs::rename(&doorway, queue.path_of(&ticket)))?;
        own.entry = ticket;
        if is_heir {
            own.address = bind(&queue.address_of(&own.entry), &Access::PRIVATE).ok();
        }
        own.doorways = queue.scan()?.into_iter().filter(|entry| !entry.is_ticket()).collect();
        Ok(own)
    }

    /// Touches the ticket if that is due. False if somebody has removed it.
    pub fn renew(&mut self) -> bool {
        if self.touched.elapsed() >= HEARTBEAT {
            self.touch();
        }
        !self.queue.lacks(&self.entry)
    }

    /// Whether a connection waits at the address.
    pub fn has_offer(&self) -> bool {
        self.address.as_ref().is_some_and(|address| sys::is_readable(address) == Ok(true))
    }

    fn touch(&mut self) {
        if let Some(file) = &self.file {
            let _ = restart(|| fs::futimens(file, &sys::NOW));
        }
        self.touched = Instant::now();
    }

    /// The nearest file with a live owner that we must wait for, or `None` if it is our
    /// turn. Files of dead and hung owners are removed on the way. It fails if the scan does.
    pub fn blocker(&mut self) -> sys::Result<Option<Entry>> {
        self.doorways.retain(|doorway| self.queue.is_waiting(doorway));
        if !self.doorways.is_empty() {
            return Ok(self.doorways.last().cloned());
        }
        // The first in line scans every time, since a replacement can go ahead of it.
        if !self.earlier.last().is_some_and(|nearest| self.queue.is_waiting(nearest)) {
            self.earlier = self.queue.scan()?;
            self.earlier.retain(|entry| entry.is_ticket() && *entry < self.entry);
            while self.earlier.pop_if(|nearest| !self.queue.is_waiting(nearest)).is_some() {}
        }
        Ok(self.earlier.last().cloned())
    }

    pub fn count_ahead(&self) -> usize {
        self.queue.waiting().take_while(|ticket| *ticket < self.entry).count()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if let Some(address) = self.address.take() {
            let _ = unbind(&self.queue.address_of(&self.entry), address);
        }
        // Unlink before closing: others take an unlocked ticket for a dead one.
        let _ = sys::unlink(&self.queue.path_of(&self.entry));
        self.file = None;
        self.queue.remove_if_deserted();
    }
}
