//! Pauses between retries.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

const FIRST_PAUSE: Duration = Duration::from_millis(1);

#[derive(Debug, Default)]
pub(crate) struct Backoff {
    last: Duration,
}

impl Backoff {
    /// Doubles up to `limit`, less up to a quarter so that processes do not retry in step.
    pub fn next(&mut self, limit: Duration) -> Duration {
        self.last = (self.last * 2).max(FIRST_PAUSE).min(limit);
        self.last - self.last / 1024 * (random() % 256) as u32
    }
}

/// Random bits from the standard library's keyed hasher, which unlike /dev/urandom cannot
/// be missing. The pid is mixed in because a forked child has the same keys.
pub(crate) fn random() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}
