use std::io::ErrorKind::NotConnected;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::{fs, iter, thread};

use solosock::{Code, Lock, Options, inspect, open_listener};

use crate::support::{blocked, finished, heir, is_locked, scratch, until};

// A client is queued; the holder is dropped; only then does the heir listen.
#[test]
fn dropping_hands_over_a_listener_and_a_spare() {
    let (_dir, path) = scratch();
    let holder = open_listener(&path).unwrap();
    let _client = UnixStream::connect(&path).unwrap();
    let first = heir(&path, Options::new());
    drop(holder);
    let never_listens = finished(first);
    let second = heir(&path, Options::new());
    drop(never_listens);
    let listener = finished(second).listen(Options::new()).unwrap();
    assert!(listener.inherited() && !listener.replaced_stale());
    finished(thread::spawn(move || listener.accept())).unwrap();
}

// A thread sleeps in accept; another closes, which wakes it; the heir must still get clients.
#[test]
fn waking_an_accept_leaves_the_heirs_copy_working() {
    let (_dir, path) = scratch();
    let holder = Arc::new(open_listener(&path).unwrap());
    let accepting = holder.clone();
    let accept = blocked(move || accepting.accept());
    let heir = heir(&path, Options::new());
    holder.close().unwrap();
    assert_eq!(finished(accept).unwrap_err().kind(), NotConnected);
    let _client = UnixStream::connect(&path).unwrap();
    let listener = finished(heir).listen(Options::new()).unwrap();
    finished(thread::spawn(move || listener.accept())).unwrap();
}

// Clients are queued; the close lands wherever an accept loop has got to.
#[test]
fn an_accept_that_races_with_close_loses_no_client() {
    let (_dir, path) = scratch();
    for yields in 0..10 {
        let holder = Arc::new(open_listener(&path).unwrap());
        let clients = [(); 40].map(|()| UnixStream::connect(&path).unwrap());
        let (heir, accepting) = (heir(&path, Options::new()), holder.clone());
        let served = thread::spawn(move || iter::from_fn(|| accepting.accept().ok()).count());
        (0..yields).for_each(|_| thread::yield_now());
        holder.close().unwrap();
        let listener = finished(heir).listen(Options::new()).unwrap();
        listener.drain().unwrap();
        let left = iter::from_fn(|| listener.accept().ok()).count();
        assert_eq!(finished(served) + left, clients.len());
    }
}

// Threads sleep in accept and guard; another drains.
#[test]
fn draining_ends_accept_and_guard_and_keeps_the_lock() {
    let (_dir, path) = scratch();
    let listener = Arc::new(open_listener(&path).unwrap());
    let (accepting, guarding) = (listener.clone(), listener.clone());
    let (accept, guard) = (blocked(move || accepting.accept()), blocked(move || guarding.guard()));
    listener.drain().unwrap();
    assert_eq!(finished(accept).unwrap_err().kind(), NotConnected);
    finished(guard).unwrap();
    assert!(!path.exists() && is_locked(&path));
    listener.close().unwrap();
    assert!(!is_locked(&path));
}

#[test]
fn listen_starts_from_the_options_of_take_over() {
    let (_dir, path) = scratch();
    let lock =
        Options::new().mode(0o666).version("1").replace(true).take_over(&path, None).unwrap();
    let listen = |options| {
        let _listener = lock.listen(options).unwrap();
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        (mode, inspect(&path).unwrap().owner.unwrap().version)
    };
    assert_eq!(listen(Options::new()), (0o666, "1".to_owned()));
    assert_eq!(listen(Options::new().version("2")), (0o666, "2".to_owned()));
    assert_eq!(listen(Options::new().mode(0o600)), (0o600, "1".to_owned()));
    assert_eq!(lock.listen(Options::new().replace(true)).unwrap_err().code(), Code::InvalidOption);
}

// The heir inherits; both files are deleted; its guard puts them back.
#[test]
fn an_inherited_listener_can_be_guarded() {
    let (_dir, path) = scratch();
    let holder = open_listener(&path).unwrap();
    let heir = heir(&path, Options::new().version("2"));
    drop(holder);
    let lock: Lock = finished(heir);
    let listener = lock.listen(Options::new()).unwrap();
    assert!(listener.inherited());
    fs::remove_file(path.with_extension("lock")).unwrap();
    fs::remove_file(&path).unwrap();
    let guard = thread::spawn(move || listener.guard());
    until(|| UnixStream::connect(&path).is_ok());
    assert_eq!(inspect(&path).unwrap().owner.unwrap().version, "2");
    lock.close().unwrap();
    finished(guard).unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn a_replacement_with_no_time_left_stops_nobody() {
    use std::io::Read;
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Command, Stdio};

    let (_dir, path) = scratch();
    let mut holder = Command::new("flock")
        .arg("--no-fork")
        .arg(path.with_extension("lock"))
        .args(["sh", "-c", "echo; exec sleep 600"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    holder.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let outcome = Options::new().replace(true).take_over(&path, Some(std::time::Duration::ZERO));
    holder.kill().unwrap();
    assert_eq!(holder.wait().unwrap().signal(), Some(9), "an earlier signal ended the holder");
    assert!(outcome.is_err());
}
