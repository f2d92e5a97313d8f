use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use solosock::{Code, Lock};
use tempfile::TempDir;

/// Only a hang takes this long.
pub const HANG: Duration = Duration::from_secs(60);

/// Under /tmp, since a socket path must be short and TMPDIR may not be.
pub fn scratch() -> (TempDir, PathBuf) {
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let path = dir.path().join("s");
    (dir, path)
}

#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < HANG, "the condition never came");
        thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub fn finished<T>(thread: JoinHandle<T>) -> T {
    until(|| thread.is_finished());
    thread.join().unwrap()
}

/// Starts `call` on a thread. On Linux it returns once that thread is asleep.
pub fn blocked<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let (sender, task) = std::sync::mpsc::channel();
    let thread = thread::spawn(move || {
        sender.send(std::fs::canonicalize("/proc/thread-self")).unwrap();
        call()
    });
    if let Ok(task) = task.recv().unwrap() {
        until(|| std::fs::read_to_string(task.join("stat")).unwrap().contains(") S "));
    }
    thread
}

pub fn is_locked(path: &Path) -> bool {
    Lock::try_lock(path).inspect_err(|e| assert_eq!(e.code(), Code::Locked, "{e}")).is_err()
}
