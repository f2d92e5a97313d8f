//! Repairing a deleted lock file or socket.

use std::mem;
use std::time::Duration;

use crate::backoff::Backoff;
use crate::bind::bind;
use crate::error::Result;
use crate::holding::{Serving, State};
use crate::lockfile::LockFile;
use crate::path::SockPath;
use crate::sys::{self, Errno};
use crate::{Code, Listener};

const INTERVAL: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(2);

const REPLACED: &str = "something else is at the path";
const NO_DIRECTORY: &str = "its directory is gone";
const TAKEN: &str = "the socket is gone and another instance holds the lock";

/// A guard without its sleeping, which a thread and a task each do in their own way.
pub(crate) struct Guard<'a> {
    listener: &'a Listener,
    backoff: Backoff,
}

impl<'a> Guard<'a> {
    pub fn new(listener: &'a Listener) -> Self {
        Self { listener, backoff: Backoff::new(FIRST_RETRY) }
    }

    /// Gives the time until the next look, or `None` once the listener is closed.
    pub fn look(&mut self, state: &mut State) -> Result<Option<Duration>> {
        let open = self.listener.serving(state).is_some();
        let (true, Some(serving), Some(file)) = (open, &mut state.serving, &mut state.file) else {
            return Ok(None);
        };
        match repair(&self.listener.holding.path, serving, file) {
            Err(error) if error.code() == Code::Lost => Err(error),
            // A starter holds the new lock file for a moment before its probe refuses.
            Err(error) if error.code() == Code::Locked => Ok(Some(self.backoff.next(INTERVAL))),
            // Any other failure, such as EACCES or EMFILE, proves nothing.
            Ok(()) | Err(_) => {
                self.backoff = Backoff::new(FIRST_RETRY);
                Ok(Some(INTERVAL))
            }
        }
    }
}

fn repair(path: &SockPath, serving: &mut Serving, file: &mut LockFile) -> Result<()> {
    let reachable = match sys::lstat(&path.socket) {
        Ok(info) if info.id == serving.socket.id => true,
        Ok(_) => return Err(path.lost(REPLACED)),
        Err(Errno::NOENT) => false,
        Err(Errno::NOTDIR) => return Err(path.lost(NO_DIRECTORY)),
        Err(e) => return Err(path.failed("checking", e)),
    };
    // The lock comes first, since only its holder may bind.
    if !file.is_current(path).map_err(|e| path.lock_failed("checking lock", e))? {
        let retaken = LockFile::acquire(path).map_err(|error| match error.code() {
            Code::InvalidPath => path.lost(NO_DIRECTORY),
            Code::Locked if !reachable => path.lost(TAKEN),
            _ => error,
        })?;
        let _ = mem::replace(file, retaken).release(path);
    }
    if reachable {
        return Ok(());
    }
    let socket = bind(path, &serving.access).map_err(|error| match error.code() {
        Code::Live => path.lost(REPLACED),
        _ => error,
    })?;
    let mut old = mem::replace(&mut serving.socket, socket);
    old.dismiss();
    if old.has_queued() {
        serving.retired.push(old);
    } else {
        let _ = old.close();
    }
    Ok(())
}
