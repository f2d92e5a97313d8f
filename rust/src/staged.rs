//! Interleavings that are staged by stepping the protocol's parts by hand.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::ioctl_fionbio;

use crate::guard::Guard;
use crate::listener::open_listener;
use crate::options::Options;
use crate::waiter::{Goal, Waiter};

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

// A's socket is blocking, as another language may leave it; B queues; A closes.
#[test]
fn an_inherited_socket_is_made_non_blocking() {
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let name = dir.path().join("s");
    let a = open_listener(&name).unwrap();
    ioctl_fionbio(&a.shared.state().listening.as_ref().unwrap().socket, false).unwrap();
    let mut b = queued_heir(&name);
    drop(a);
    let shared = b.step().unwrap().break_value().unwrap();
    let state = shared.state();
    let socket = &state.listening.as_ref().unwrap().socket;
    assert!(socket.inherited && fcntl_getfl(socket).unwrap().contains(OFlags::NONBLOCK));
}

// B and C queue; A closes and offers to B; B's files are removed, as if it hung; C finds the
// socket live; B resumes, behind C.
#[test]
fn an_heir_keeps_its_offer_when_its_ticket_is_removed() {
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let name = dir.path().join("s");
    let a = open_listener(&name).unwrap();
    let mut b = queued_heir(&name);
    let files: Vec<_> = fs::read_dir(name.with_extension("queue")).unwrap().collect();
    let mut c = queued_heir(&name);
    assert!(b.step().unwrap().is_continue());
    drop(a);
    files.into_iter().for_each(|file| fs::remove_file(file.unwrap().path()).unwrap());
    assert!(c.step().unwrap().is_continue());
    let shared = b.step().unwrap().break_value().unwrap();
    assert!(shared.state().listening.as_ref().unwrap().socket.inherited);
}

fn queued_heir(name: &Path) -> Waiter {
    let mut waiter = Waiter::new(name, Goal::Listener(Options::new()), None).unwrap();
    assert!(waiter.step().unwrap().is_continue() && waiter.step().unwrap().is_continue());
    waiter
}
