//! A waiter's standing in the queue, through the loss and renewal of its tickets.

use std::time::Duration;

use crate::entry::Entry;
use crate::handover::inherit;
use crate::path::SocketPath;
use crate::queue::Queue;
use crate::socket::Socket;
use crate::sys::FileId;
use crate::ticket::{End, HEARTBEAT, Ticket};

/// Dropping it leaves the queue.
pub(crate) struct Place {
    queue: Queue,
    is_heir: bool,
    ticket: Option<Ticket>,
    /// Tickets that somebody removed, kept because an offer waits at their address.
    lapsed: Vec<Ticket>,
    has_looked: bool,
    /// Whether we have left for good.
    withdrawn: bool,
}

impl Place {
    pub fn new(path: &SocketPath, is_heir: bool) -> Self {
        let (queue, lapsed) = (Queue::new(path), Vec::new());
        Self { queue, is_heir, ticket: None, lapsed, has_looked: false, withdrawn: false }
    }

    /// Takes a ticket, if one can be had, and an heir listens at its address.
    pub fn enter(&mut self, end: End) {
        self.ticket = Ticket::enter(&self.queue, end, self.is_heir);
    }

    /// Enters the queue unless we are in it, and gives what we must wait for there. The
    /// first try needs no ticket if nobody waits, and no try does if no queue can be had.
    pub fn find_blocker(&mut self) -> Option<Entry> {
        let is_first_look = !std::mem::replace(&mut self.has_looked, true);
        if self.withdrawn || is_first_look && self.is_unqueued() {
            return None;
        }
        if !self.ticket.as_mut().is_some_and(Ticket::renew) {
            self.lapsed.extend(self.ticket.take());
            self.lapsed.retain(Ticket::has_offer);
            self.enter(End::Back);
        }
        // An offer keeps the socket live for everybody else, so its heir goes next.
        if self.has_offer() {
            return None;
        }
        // A failed scan tells nothing of who is ahead, so we give up our place.
        self.ticket.as_mut()?.blocker().inspect_err(|_| self.ticket = None).ok()?
    }

    /// The socket that a holder has offered us, for a caller that holds the lock file `lock`.
    pub fn inherit(&self, path: &SocketPath, lock: FileId) -> Option<Socket> {
        self.tickets().find_map(|ticket| inherit(path, ticket.address.as_ref()?, lock))
    }

    pub fn has_offer(&self) -> bool {
        self.tickets().any(Ticket::has_offer)
    }

    /// Whether there is no queue at all.
    pub fn is_unqueued(&self) -> bool {
        self.ticket.is_none() && self.queue.is_absent()
    }

    /// Leaves for good, and clears away the files of dead waiters.
    pub fn withdraw(&mut self) {
        (self.ticket, self.withdrawn) = (None, true);
        self.lapsed.clear();
        self.queue.remove_if_deserted();
    }

    /// How many tickets were ahead at the last scan.
    pub fn last_seen_ahead(&self) -> u32 {
        self.ticket.as_ref().map_or(0, |ticket| ticket.earlier.len() as u32)
    }

    pub fn count_ahead(&self) -> usize {
        self.ticket.as_ref().map_or(0, Ticket::count_ahead)
    }

    pub fn until_heartbeat(&self) -> Duration {
        self.ticket.as_ref().map_or(HEARTBEAT, |t| HEARTBEAT.saturating_sub(t.touched.elapsed()))
    }

    fn tickets(&self) -> impl Iterator<Item = &Ticket> {
        self.lapsed.iter().chain(&self.ticket)
    }
}
