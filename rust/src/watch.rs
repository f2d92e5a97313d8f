//! Waking when a file is closed, where the system can tell us.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use crate::sys::{self, FileId};

/// How far from the front a waiter may watch, so that a long queue leaves half of the
/// user's inotify instances to other programs.
pub(crate) static MAX_WATCHERS: LazyLock<usize> = LazyLock::new(|| {
    let text = std::fs::read_to_string("/proc/sys/user/max_inotify_instances");
    let limit = text.ok().and_then(|text| text.trim().parse().ok());
    // A user namespace hides the real limit.
    limit.filter(|&limit| limit != i32::MAX as usize).unwrap_or(128) / 2
});

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Ticket(PathBuf),
    /// The name of the lock file stays when the file is replaced, so this goes by inode.
    Lock(FileId),
}

/// Follows one file at a time.
#[derive(Debug, Default)]
pub(crate) struct Watch {
    /// Readable after a close. It is made when first needed, and then never changes.
    pub watcher: Option<Arc<OwnedFd>>,
    following: Option<(Target, i32)>,
}

impl Watch {
    pub fn is_active(&self) -> bool {
        self.following.is_some()
    }

    /// Returns true if it has only now begun to follow `target`, which may have been
    /// closed just before: the caller must look once more before it sleeps.
    pub fn follow(&mut self, target: Target, lock: &Path) -> bool {
        if self.following.as_ref().is_some_and(|(current, _)| *current == target) {
            return false;
        }
        self.stop();
        if self.watcher.is_none() {
            self.watcher = sys::new_watcher().ok().map(Arc::new);
        }
        let Some(watcher) = &self.watcher else { return false };
        let added = match &target {
            // Those who only test a ticket open it for reading.
            Target::Ticket(ticket) => sys::watch(watcher, ticket, false),
            // So does flock(1), which can hold the lock.
            Target::Lock(_) => sys::watch(watcher, lock, true),
        };
        self.following = added.ok().map(|watch| (target, watch));
        self.is_active()
    }

    pub fn stop(&mut self) {
        if let (Some(watcher), Some((_, watch))) = (&self.watcher, self.following.take()) {
            sys::unwatch(watcher, watch);
        }
    }

    pub fn saw_close(&self) -> bool {
        self.watcher.as_ref().is_some_and(sys::saw_close)
    }
}
