//! Pauses between retries, and the time that all of them may take.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime};

const FIRST_PAUSE: Duration = Duration::from_millis(1);
/// The longest pause, for each ticket ahead, when no event will announce our turn.
pub(crate) const POLL_LIMIT: Duration = Duration::from_millis(50);

/// A time limit. It displays as the time spent, such as `1.5s`.
pub(crate) struct Budget {
    started: Instant,
    limit: Duration,
}

impl Budget {
    pub fn start(limit: Option<Duration>) -> Self {
        Self { started: Instant::now(), limit: limit.unwrap_or(Duration::MAX) }
    }

    pub fn left(&self) -> Duration {
        self.limit.saturating_sub(self.started.elapsed())
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1}s", self.started.elapsed().as_secs_f64())
    }
}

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
