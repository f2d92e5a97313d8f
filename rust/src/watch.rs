//! Waking the first waiter when the lock file is closed, where the system can tell us.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::sys::{self, Errno, FileId};

#[derive(Debug, Default)]
pub(crate) struct Watcher {
    /// Readable after a close. It is made when first needed, and then never changes.
    pub fd: Option<Arc<OwnedFd>>,
    /// The watched file, and the kernel's number for the watch.
    watch: Option<(FileId, i32)>,
}

impl Watcher {
    pub fn is_active(&self) -> bool {
        self.watch.is_some()
    }

    /// Watches the file `id` at `path`. True if the watch is new: the file may have been
    /// closed just before, so the caller must try once more before it sleeps.
    pub fn start(&mut self, path: &Path, id: FileId) -> bool {
        if self.watch.is_some_and(|(watched, _)| watched == id) {
            return false;
        }
        self.stop();
        // A watch is made by name, and a deleted file's name may be another file's by now.
        if sys::leads_to(path, id) != Ok(true) {
            return false;
        }
        self.fd = self.fd.take().or_else(|| sys::new_watcher().ok().map(Arc::new));
        self.watch = self.fd.as_ref().and_then(|fd| Some((id, sys::watch(fd, path).ok()?)));
        self.is_active()
    }

    /// Sleeps for `pause`, or until an event. A poll that fails must not skip the sleep.
    pub fn sleep(&self, pause: Duration) {
        let polled = self.fd.as_ref().map(|fd| {
            let timeout = Timespec::try_from(pause).unwrap_or_default();
            poll(&mut [PollFd::new(fd, PollFlags::IN)], Some(&timeout))
        });
        if !matches!(polled, Some(Ok(_) | Err(Errno::INTR))) {
            thread::sleep(pause);
        }
    }

    /// Stops, and discards the events so far, so that none cuts the next sleep short.
    /// Stopping is itself an event.
    pub fn silence(&mut self) {
        self.stop();
        if let Some(fd) = &self.fd {
            sys::saw_close(fd);
        }
    }

    pub fn stop(&mut self) {
        if let (Some(fd), Some((_, watch))) = (&self.fd, self.watch.take()) {
            sys::unwatch(fd, watch);
        }
    }
}
