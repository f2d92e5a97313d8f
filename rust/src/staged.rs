//! Interleavings that are staged by stepping the protocol's parts by hand.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use crate::guard::Guard;
use crate::listener::open_listener;

// A client is queued; the socket is deleted; the guard binds again; a second client comes;
// only then does the daemon accept.
#[test]
fn connections_queued_on_a_deleted_socket_are_served_first() {
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let name = dir.path().join("s");
    let listener = open_listener(&name).unwrap();
    let dial = |text| UnixStream::connect(&name).unwrap().write_all(text);
    dial(b"old").unwrap();
    fs::remove_file(&name).unwrap();
    let shared = &listener.shared;
    Guard::new(listener.generation).look(&shared.path, &mut shared.state()).unwrap();
    dial(b"new").unwrap();
    for want in ["old", "new"] {
        let mut text = String::new();
        listener.accept().unwrap().0.read_to_string(&mut text).unwrap();
        assert_eq!(text, want);
    }
    assert!(shared.state().listening.as_ref().unwrap().retired.is_empty());
}

// A holds; B queues and tries twice; A closes.
#[cfg(target_os = "linux")]
#[test]
fn the_first_waiter_is_woken_by_the_holder_and_not_by_itself() {
    use crate::lock::Lock;
    use crate::sys;
    use crate::waiter::{Goal, Waiter};
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let name = dir.path().join("s");
    let a = Lock::try_lock(&name).unwrap();
    let mut b = Waiter::new(&name, Goal::Lock, None).unwrap();
    let is_woken = |waiter: &Waiter| sys::saw_close(waiter.watcher.fd.as_ref().unwrap());
    assert!(b.step().unwrap().is_continue());
    assert!(b.step().unwrap().is_continue());
    assert!(!is_woken(&b));
    drop(a);
    assert!(is_woken(&b));
    assert!(b.step().unwrap().is_break());
}
