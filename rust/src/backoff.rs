//! Pauses between retries.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

#[derive(Debug)]
pub(crate) struct Backoff {
    next: Duration,
}

impl Backoff {
    pub fn new(first: Duration) -> Self {
        Self { next: first }
    }

    /// Doubles up to `cap`, less up to a quarter so that processes do not retry in step.
    pub fn next(&mut self, cap: Duration) -> Duration {
        let pause = self.next.min(cap);
        self.next = pause * 2;
        pause - pause / 1024 * (random() % 256) as u32
    }
}

/// The standard library's hasher is keyed from the system's randomness, and unlike
/// /dev/urandom it cannot be missing. A forked child has the same keys, hence the pid.
pub(crate) fn random() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}
