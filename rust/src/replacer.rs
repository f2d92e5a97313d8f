//! Choosing the holder that a waiter is to replace.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use crate::backoff::{Backoff, Budget, POLL_LIMIT};
use crate::error::Result;
use crate::holder::{Finder, Pinned};
use crate::lockfile::{find_holder, test_lock};
use crate::options::Outdated;
use crate::path::SocketPath;
use crate::queue::HUNG_AFTER;
use crate::record::Record;
use crate::sys::Holder;

pub(crate) struct Replacer {
    finder: Finder,
    /// How long a holder may yet take to write its record.
    patience: Budget,
    backoff: Backoff,
}

impl Replacer {
    pub fn new() -> Self {
        let (finder, backoff) = Default::default();
        Self { finder, patience: Budget::start(Some(HUNG_AFTER)), backoff }
    }

    /// Gives the holder, `None` if none is to be replaced, or how long to sleep before the next
    /// look.
    pub fn look(
        &mut self,
        path: &SocketPath,
        outdated: Option<&Outdated>,
        left: Duration,
    ) -> Result<ControlFlow<Option<Pinned>, Duration>> {
        let Some(outdated) = outdated else { return self.finder.look(path, left) };
        let patience = self.patience.left();
        // `None` while a record may still come.
        let judge = || match Record::peek(&path.lock).and_then(Record::into_holder) {
            Some(holder) => Some(outdated.test(&holder.version)),
            None => patience.is_zero().then(|| outdated.test("")),
        };
        let mut verdict = judge();
        if verdict == Some(true) || verdict.is_none() && !is_held(path)? {
            let looked = self.finder.look(path, left)?;
            if !matches!(looked, Break(Some(_))) {
                return Ok(looked);
            }
            // The path may have changed hands before the pin.
            verdict = judge();
            if verdict == Some(true) {
                return Ok(looked);
            }
        }
        if verdict.is_some() || left.is_zero() {
            return Ok(Break(None));
        }
        Ok(Continue(self.backoff.next(POLL_LIMIT).min(left)))
    }
}

fn is_held(path: &SocketPath) -> Result<bool> {
    match find_holder(path).0 {
        Holder::Unknown => test_lock(path),
        holder => Ok(holder != Holder::Nobody),
    }
}
