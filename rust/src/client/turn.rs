//! Which of several clients starts the daemon. It only thins the herd: the path's own lock is
//! what keeps two daemons apart.

use std::time::{Duration, Instant};

use rustix::fs::{self, AtFlags};

use crate::backoff::random;
use crate::error::Result;
use crate::lock::Lock;
use crate::lockfile::find_holder;
use crate::path::SocketPath;
use crate::queue::HUNG_AFTER;
use crate::sys::{self, Holder, restart};
use crate::ticket::HEARTBEAT;

/// Dropping it ends the turn.
pub(super) struct Turn {
    /// `PATH.start`.
    path: SocketPath,
    state: State,
}

enum State {
    Untried,
    /// Another client's, until `expires` unless the lock file is modified again.
    Theirs {
        modified: Option<f64>,
        expires: Instant,
    },
    /// We have no lock if we took the turn from a client that is hung.
    Ours {
        _lock: Option<Lock>,
        touched: Instant,
    },
}

impl Turn {
    pub fn new(path: &SocketPath) -> Self {
        Self { path: path.beside(".start"), state: State::Untried }
    }

    /// Takes or keeps the turn, and says whether it is ours. It never waits.
    pub fn take(&mut self) -> Result<bool> {
        if let State::Ours { touched, .. } = &mut self.state {
            if touched.elapsed() >= HEARTBEAT {
                *touched = touch(&self.path);
            }
            return Ok(true);
        }
        let lock = match Lock::try_lock(&self.path.given) {
            Ok(lock) => Some(lock),
            Err(error) if !error.in_use() => return Err(error),
            Err(_) if self.holder_is_hung() => None,
            Err(_) => return Ok(false),
        };
        self.state = State::Ours { _lock: lock, touched: touch(&self.path) };
        Ok(true)
    }

    pub fn is_anothers(&self) -> bool {
        match self.state {
            State::Untried => matches!(find_holder(&self.path).0, Holder::Somebody(_)),
            State::Theirs { .. } => true,
            State::Ours { .. } => false,
        }
    }

    /// The jitter lets one client go first, and its touch makes the others wait again.
    fn holder_is_hung(&mut self) -> bool {
        let now = Instant::now();
        let latest = sys::lstat(&self.path.lock).ok().map(|info| info.modified);
        match self.state {
            State::Theirs { modified, expires } if modified == latest => now >= expires,
            _ => {
                let jitter = Duration::from_micros(random() % HEARTBEAT.as_micros() as u64);
                self.state = State::Theirs { modified: latest, expires: now + HUNG_AFTER + jitter };
                false
            }
        }
    }
}

fn touch(path: &SocketPath) -> Instant {
    let _ = restart(|| fs::utimensat(fs::CWD, &path.lock, &sys::NOW, AtFlags::SYMLINK_NOFOLLOW));
    Instant::now()
}
