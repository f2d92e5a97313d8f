//! Repairing a deleted lock file or socket.

use std::mem;
use std::time::Duration;

use crate::backoff::Backoff;
use crate::bind::bind;
use crate::error::{Code, Error, Result};
use crate::lockfile::{LockFile, Locker};
use crate::path::SocketPath;
use crate::state::{Listening, State};
use crate::sys::{self, Errno};

const GUARD_INTERVAL: Duration = Duration::from_secs(1);

const REPLACED: &str = "something else is at the path";
const NO_DIRECTORY: &str = "its directory is gone";
const TAKEN: &str = "the socket is gone and another instance holds the lock";

/// Guards one listener. Its caller does the sleeping, so a thread or a task can drive it.
pub(crate) struct Guard {
    generation: u64,
    backoff: Backoff,
    /// Why the last look failed, for the caller to report once it has unlocked the state.
    pub failure: Option<Error>,
}

impl Guard {
    pub fn new(generation: u64) -> Self {
        Self { generation, backoff: Backoff::default(), failure: None }
    }

    /// Repairs once. Gives the time until the next look, or `None` once the listener has ended.
    pub fn look(&mut self, path: &SocketPath, state: &mut State) -> Result<Option<Duration>> {
        let is_serving = state.is_serving(self.generation);
        let current = state.listening.as_mut().filter(|_| is_serving);
        let (Some(listening), Some(file)) = (current, &mut state.file) else { return Ok(None) };
        match repair(path, listening, file) {
            Err(e) if e.code() == Code::Lost => Err(e),
            // Try again soon: a starter has the new lock file only until it finds our socket.
            Err(e) if e.code() == Code::Locked => Ok(Some(self.backoff.next(GUARD_INTERVAL))),
            // Any other failure, such as EACCES or EMFILE, proves nothing.
            outcome => {
                self.failure = outcome.err();
                self.backoff = Backoff::default();
                Ok(Some(GUARD_INTERVAL))
            }
        }
    }
}

fn repair(path: &SocketPath, listening: &mut Listening, file: &mut LockFile) -> Result<()> {
    let lost = |why| path.refuse(Code::Lost, format!("{path} was lost: {why}"));
    let reachable = match sys::lstat(&path.socket) {
        Ok(info) if info.id == listening.socket.id => true,
        Ok(_) => return Err(lost(REPLACED)),
        Err(Errno::NOENT) => false,
        Err(Errno::NOTDIR) => return Err(lost(NO_DIRECTORY)),
        Err(e) => return Err(path.failed("checking", e)),
    };
    // The lock comes first, since only its holder may bind.
    if !file.check_lock(path).map_err(|e| path.lock_failed("checking lock", e))? {
        let mut retaken = Locker::default().lock(path).map_err(|error| match error.code() {
            Code::InvalidPath => lost(NO_DIRECTORY),
            Code::Locked if !reachable => lost(TAKEN),
            _ => error,
        })?;
        retaken.record(&file.version);
        let _ = mem::replace(file, retaken).release(path);
    }
    if reachable {
        return Ok(());
    }
    let socket = bind(path, &listening.access).map_err(|error| match error.code() {
        Code::Live => lost(REPLACED),
        _ => error,
    })?;
    let mut old = mem::replace(&mut listening.socket, socket);
    old.wake_all();
    if sys::is_readable(&old) != Ok(false) {
        listening.retired.push(old);
    } else {
        let _ = old.close();
    }
    Ok(())
}
