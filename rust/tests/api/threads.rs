use std::io::{ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_getfl};
use solosock::{Error, Listener, Lock, Options, inspect, open_listener};

use crate::support::{blocked, finished, scratch, until};

const _: () = {
    const fn shareable<T: Send + Sync + 'static>() {}
    shareable::<(Listener, Lock, Options, Error, solosock::Status)>();
};

// Threads sleep in accept and guard; another closes.
#[test]
fn close_ends_every_accept_and_guard() {
    let (_dir, path) = scratch();
    let listener = Arc::new(open_listener(&path).unwrap());
    let accepts = [(); 3].map(|()| listener.clone()).map(|l| blocked(move || l.accept()));
    let guarding = listener.clone();
    let guard = blocked(move || guarding.guard());
    finished(thread::spawn(move || listener.close())).unwrap();
    for accept in accepts {
        assert_eq!(finished(accept).unwrap_err().kind(), ErrorKind::NotConnected);
    }
    finished(guard).unwrap();
}

// The close lands wherever the accept has got to, with its descriptor free for reuse.
#[test]
fn close_is_safe_at_any_point_of_accept() {
    let (_dir, path) = scratch();
    for yields in 0..50 {
        let listener = Arc::new(open_listener(&path).unwrap());
        let accepting = listener.clone();
        let accept = thread::spawn(move || accepting.accept());
        (0..yields % 3).for_each(|_| thread::yield_now());
        listener.close().unwrap();
        let next = open_listener(&path).unwrap();
        let _client = UnixStream::connect(&path).unwrap();
        assert_eq!(finished(accept).unwrap_err().kind(), ErrorKind::NotConnected);
        next.accept().unwrap();
    }
}

#[test]
fn an_accepted_stream_blocks_and_outlives_the_listener() {
    let (_dir, path) = scratch();
    let listener = open_listener(&path).unwrap();
    let mut client = UnixStream::connect(&path).unwrap();
    let (mut stream, _) = listener.accept().unwrap();
    assert!(!fcntl_getfl(&stream).unwrap().contains(OFlags::NONBLOCK));
    drop(listener);
    std::io::Write::write_all(&mut client, b"x").unwrap();
    stream.read_exact(&mut [0]).unwrap();
}

#[test]
fn the_shortest_and_longest_timeouts_work() {
    let (_dir, path) = scratch();
    let holder = Lock::wait(&path, Some(Duration::ZERO)).unwrap();
    let error = Lock::wait(&path, Some(Duration::ZERO)).unwrap_err();
    assert!(error.to_string().contains("s (attempts: 1, waiters ahead: 0): "), "{error}");
    assert_eq!(error.owner().unwrap().pid, std::process::id());
    let wanted = path.clone();
    let waiter = thread::spawn(move || Lock::wait(wanted, Some(Duration::MAX)));
    until(|| inspect(&path).unwrap().waiters == 1);
    drop(holder);
    assert!(finished(waiter).is_ok());
}

// A directory takes the lock file's place; the guard's check fails; its callback closes.
#[test]
fn a_guards_callback_may_close_the_listener() {
    let (_dir, path) = scratch();
    let listener = open_listener(&path).unwrap();
    std::fs::remove_file(path.with_extension("lock")).unwrap();
    std::fs::create_dir(path.with_extension("lock")).unwrap();
    let guard = thread::spawn(move || {
        listener.guard_with(|failure| {
            assert!(failure.to_string().ends_with("not a regular file (directory)"), "{failure}");
            listener.close().unwrap();
        })
    });
    finished(guard).unwrap();
}

// The kernel resumes /proc/locks by line number, so a lock that is released between two reads
// hides the line after it. No seam lies between them, so this races another thread.
#[cfg(target_os = "linux")]
#[test]
fn a_held_lock_never_looks_free_while_others_come_and_go() {
    let (dir, path) = scratch();
    let _held = Lock::try_lock(&path).unwrap();
    let other = std::fs::File::create(dir.path().join("other")).unwrap();
    let looks = thread::spawn(move || {
        (0..500).all(|_| inspect(&path).unwrap().lock != solosock::LockState::Free)
    });
    while !looks.is_finished() {
        use rustix::fs::{FlockOperation, flock};
        flock(&other, FlockOperation::LockExclusive).unwrap();
        flock(&other, FlockOperation::Unlock).unwrap();
    }
    assert!(looks.join().unwrap());
}
