//! Interleavings that are staged by stepping the protocol's parts by hand.

use std::fs;
use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;

use crate::guard::Guard;
use crate::lockfile::LockFile;
use crate::path::SockPath;
use crate::wait::Waiter;
use crate::{Code, Listener, Lock, Options, open_listener};

fn scratch() -> (TempDir, PathBuf, SockPath) {
    let dir = tempfile::tempdir_in("/tmp").unwrap();
    let name = dir.path().join("s");
    let path = SockPath::new(&name).unwrap();
    (dir, name, path)
}

/// Leaves the lock file open and not locked, as it is between the open and the flock.
fn opened(path: &SockPath) -> Option<LockFile> {
    let file = LockFile::acquire(path).unwrap();
    file.unlock(path).unwrap();
    Some(file)
}

fn pause_of<T>(waiter: &mut Waiter<T>) -> Duration {
    match waiter.step().unwrap() {
        Continue(pause) => pause,
        Break(_) => panic!("the waiter got the path"),
    }
}

fn look(listener: &Listener) -> Result<Option<Duration>, crate::Error> {
    Guard::new(listener).look(&mut listener.holding.state())
}

// B opens the lock file; a cleaner deletes it; A locks a new one; B locks the old one.
#[test]
fn a_lock_on_a_deleted_file_does_not_count() {
    let (_dir, name, path) = scratch();
    let mut b = opened(&path);
    fs::remove_file(&path.lock).unwrap();
    let _a = Lock::try_lock(&name).unwrap();
    assert_eq!(LockFile::acquire_again(&path, &mut b).unwrap_err().code(), Code::Locked);
}

// A holds the lock; B waits with that file open; a cleaner deletes it; B tries again.
#[test]
fn a_waiter_does_not_wait_on_a_deleted_lock_file() {
    let (_dir, name, path) = scratch();
    let _a = Lock::try_lock(&name).unwrap();
    let mut b = Waiter::for_lock(&name, None).unwrap();
    pause_of(&mut b);
    fs::remove_file(&path.lock).unwrap();
    assert!(b.step().unwrap().is_break());
}

// A's lock is free but its socket is still bound, as when it is being killed; B tries; the
// socket closes; B tries again.
#[test]
fn a_waiter_holds_no_lock_while_it_waits_out_a_live_socket() {
    let (_dir, name, _) = scratch();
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
    let (_dir, name, path) = scratch();
    let a = open_listener(&name).unwrap();
    fs::remove_file(&path.lock).unwrap();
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
    let (_dir, name, _) = scratch();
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
    assert!(listener.holding.state().serving.as_ref().unwrap().retired.is_empty());
}

#[cfg(target_os = "linux")]
mod events {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    use super::*;

    fn is_woken<T>(waiter: &Waiter<T>) -> bool {
        let watcher = waiter.watch.watcher.as_ref().expect("an inotify descriptor");
        poll(&mut [PollFd::new(watcher, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    }

    // A holds; B queues; A closes.
    #[test]
    fn the_first_waiter_is_woken_by_the_holder_and_not_by_itself() {
        let (_dir, name, _) = scratch();
        let a = Lock::try_lock(&name).unwrap();
        let mut b = Waiter::for_lock(&name, None).unwrap();
        pause_of(&mut b);
        pause_of(&mut b);
        assert!(!is_woken(&b));
        drop(a);
        assert!(is_woken(&b));
        assert!(b.step().unwrap().is_break());
    }

    // A holds; B and C queue; A closes; C looks first; B takes over and leaves the queue.
    #[test]
    fn a_later_waiter_is_woken_by_the_ticket_ahead() {
        let (_dir, name, path) = scratch();
        let a = Lock::try_lock(&name).unwrap();
        let [mut b, mut c] = [(); 2].map(|()| Waiter::for_lock(&name, None).unwrap());
        pause_of(&mut b);
        // Nothing touches B's ticket while it is not stepped, so date it ahead in case
        // this machine stalls.
        let ticket = fs::read_dir(path.with_suffix(".queue")).unwrap().next().unwrap().unwrap();
        let soon = std::time::SystemTime::now() + Duration::from_millis(1900);
        fs::File::open(ticket.path()).unwrap().set_modified(soon).unwrap();
        pause_of(&mut c);
        drop(a);
        assert!(!is_woken(&c));
        pause_of(&mut c);
        assert!(b.step().unwrap().is_break());
        drop(b);
        assert!(is_woken(&c));
        assert!(c.step().unwrap().is_break());
    }
}
