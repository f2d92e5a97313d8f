//! Interleavings that are staged by stepping the protocol's parts by hand.

use std::fs;
use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use crate::error::{Code, Result};
use crate::guard::Guard;
use crate::listener::{Listener, open_listener};
use crate::lock::Lock;
use crate::options::Options;
use crate::wait::Waiter;

fn scratch() -> (TempDir, PathBuf) {
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let name = dir.path().join("s");
    (dir, name)
}

fn pause_of<T>(waiter: &mut Waiter<T>) -> Duration {
    match waiter.step().unwrap() {
        Continue(pause) => pause,
        Break(_) => panic!("the waiter got the path"),
    }
}

fn look(listener: &Listener) -> Result<Option<Duration>> {
    Guard::new(listener.generation).look(&listener.shared.path, &mut listener.shared.state())
}

// A's lock is free but its socket is still bound, as when it is being killed; B tries; the
// socket closes; B tries again.
#[test]
fn a_waiter_holds_no_lock_while_it_waits_out_a_live_socket() {
    let (_dir, name) = scratch();
    let a = std::os::unix::net::UnixListener::bind(&name).unwrap();
    let mut b = Waiter::for_listener(&name, Options::new(), None).unwrap();
    pause_of(&mut b);
    drop(Lock::try_lock(&name).unwrap());
    drop(a);
    let Break(listener) = b.step().unwrap() else { panic!("still waiting") };
    assert!(listener.replaced_stale());
}

// A cleaner deletes A's lock file; starter B locks a new one; A's guard looks; B's probe
// refuses and it lets go; A's guard looks again.
#[test]
fn a_guard_outlasts_a_starter_that_holds_the_new_lock_file() {
    let (_dir, name) = scratch();
    let a = open_listener(&name).unwrap();
    fs::remove_file(name.with_extension("lock")).unwrap();
    let b = Lock::try_lock(&name).unwrap();
    assert!(look(&a).unwrap().unwrap() < Duration::from_secs(1));
    assert_eq!(b.listen(Options::new()).unwrap_err().code(), Code::Live);
    drop(b);
    look(&a).unwrap();
    assert_eq!(Lock::try_lock(&name).unwrap_err().code(), Code::Locked);
}

// A client is queued; the socket is deleted; the guard binds again; a second client comes;
// only then does the daemon accept.
#[test]
fn connections_queued_on_a_deleted_socket_are_served_first() {
    use std::io::{Read, Write};
    let (_dir, name) = scratch();
    let listener = open_listener(&name).unwrap();
    let dial = |text| std::os::unix::net::UnixStream::connect(&name).unwrap().write_all(text);
    dial(b"old").unwrap();
    fs::remove_file(&name).unwrap();
    look(&listener).unwrap();
    dial(b"new").unwrap();
    for want in ["old", "new"] {
        let mut text = String::new();
        listener.accept().unwrap().0.read_to_string(&mut text).unwrap();
        assert_eq!(text, want);
    }
    assert!(listener.shared.state().listening.as_ref().unwrap().retired.is_empty());
}

// A holds; B queues and tries twice; A closes.
#[cfg(target_os = "linux")]
#[test]
fn the_first_waiter_is_woken_by_the_holder_and_not_by_itself() {
    let (_dir, name) = scratch();
    let a = Lock::try_lock(&name).unwrap();
    let mut b = Waiter::for_lock(&name, None).unwrap();
    let is_woken = |waiter: &Waiter<_>| crate::sys::saw_close(waiter.watcher.fd.as_ref().unwrap());
    pause_of(&mut b);
    pause_of(&mut b);
    assert!(!is_woken(&b));
    drop(a);
    assert!(is_woken(&b));
    assert!(b.step().unwrap().is_break());
}
