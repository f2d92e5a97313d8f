use std::os::unix::net::UnixStream;

use solosock::{Code, Lock, Options, open_listener};

use crate::support::{is_locked, scratch};

#[test]
fn dropping_a_listener_removes_the_socket_and_releases_the_lock() {
    let (_dir, path) = scratch();
    let listener = open_listener(&path).unwrap();
    assert!(path.exists() && is_locked(&path));
    drop(listener);
    assert_eq!(solosock::inspect(&path).unwrap().owner, None);
    assert!(!path.exists() && !is_locked(&path));
}

#[test]
fn a_listener_keeps_a_dropped_lock_until_it_closes() {
    let (_dir, path) = scratch();
    let listener = Lock::try_lock(&path).unwrap().listen(Options::new()).unwrap();
    assert!(is_locked(&path));
    UnixStream::connect(&path).unwrap();
    listener.close().unwrap();
    assert!(!is_locked(&path));
}

#[test]
fn closing_a_lock_closes_its_listener() {
    let (_dir, path) = scratch();
    let lock = Lock::try_lock(&path).unwrap();
    let listener = lock.listen(Options::new()).unwrap();
    lock.close().unwrap();
    assert!(!path.exists() && !is_locked(&path));
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::NotConnected);
    assert_eq!(lock.clear_stale().unwrap_err().code(), Code::InvalidOption);
}

#[test]
fn a_closed_listener_leaves_its_locks_next_one_alone() {
    let (_dir, path) = scratch();
    let lock = Lock::try_lock(&path).unwrap();
    let first = lock.listen(Options::new()).unwrap();
    first.close().unwrap();
    let second = lock.listen(Options::new()).unwrap();
    let _client = UnixStream::connect(&path).unwrap();
    assert!(first.accept().is_err());
    first.guard().unwrap();
    drop(first);
    second.accept().unwrap();
}
