use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use solosock::{Code, Lock, Options, inspect};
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
        sender.send(fs::canonicalize("/proc/thread-self")).unwrap();
        call()
    });
    if let Ok(task) = task.recv().unwrap() {
        until(|| fs::read_to_string(task.join("stat")).unwrap().contains(") S "));
    }
    thread
}

/// Starts to take over on a thread, and returns once the holder can hand it the socket.
pub fn heir(path: &Path, options: Options) -> JoinHandle<Lock> {
    let wanted = path.to_owned();
    let thread = thread::spawn(move || options.take_over(wanted, None).unwrap());
    until(|| inspect(path).unwrap().heir.is_some());
    // The address has a file a moment before it listens. The heir skips this connection.
    let mut files = fs::read_dir(path.with_extension("queue")).unwrap().map(Result::unwrap);
    let address = files.find(|file| file.file_type().unwrap().is_socket()).unwrap().path();
    until(|| UnixStream::connect(&address).is_ok());
    thread
}

pub fn is_locked(path: &Path) -> bool {
    Lock::try_lock(path).inspect_err(|e| assert_eq!(e.code(), Code::Locked, "{e}")).is_err()
}
