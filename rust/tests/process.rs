//! Forks, children and descriptors. Each test runs in a process of its own, since each
//! would disturb, or be disturbed by, the descriptors of the others.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io, thread};

use rustix::process::{Pid, WaitOptions, waitpid};
use solosock::{Lock, Options, inspect, open_listener};

use support::{blocked, finished, heir, is_locked, scratch, until};

macro_rules! isolated {
    ($(#[$attribute:meta])* fn $name:ident() $body:block) => {
        $(#[$attribute])*
        #[test]
        fn $name() {
            if env::var_os("SOLOSOCK_ISOLATED").is_some() $body else { rerun(stringify!($name)) }
        }
    };
}

fn rerun(test: &str) {
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args(["--exact", test]).env("SOLOSOCK_ISOLATED", "1").output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}

/// Returns once `child` has run to its end in a forked process.
fn in_fork(child: impl FnOnce()) {
    // SAFETY: the other threads are asleep and hold no lock that the child needs.
    let Some(pid) = Pid::from_raw(unsafe { libc::fork() }) else {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child));
        // SAFETY: the child has nothing more to do, and must not return into the harness.
        unsafe { libc::_exit(outcome.is_err().into()) }
    };
    let mut status = None;
    until(|| {
        status = waitpid(Some(pid), WaitOptions::NOHANG).unwrap();
        status.is_some()
    });
    assert_eq!(status.unwrap().1.exit_status(), Some(0));
}

fn descriptors() -> usize {
    fs::read_dir("/dev/fd").unwrap().count()
}

// A thread sleeps in accept; the process forks; the child closes its copy.
isolated! {
    fn a_forked_child_only_closes_its_descriptors() {
        let (_dir, path) = scratch();
        let listener = Arc::new(open_listener(&path).unwrap());
        let accepting = listener.clone();
        let accept = blocked(move || accepting.accept());
        in_fork(|| {
            let before = descriptors();
            listener.close().unwrap();
            assert!(descriptors() <= before - 2);
        });
        assert!(is_locked(&path));
        assert_eq!(inspect(&path).unwrap().owner.unwrap().pid, std::process::id());
        let _client = UnixStream::connect(&path).unwrap();
        finished(accept).unwrap();
    }
}

// A task sleeps in accept; the process forks; the child closes its copy.
isolated! {
    #[cfg(all(feature = "tokio", target_os = "linux"))]
    fn a_forked_child_leaves_the_runtime_listening() {
        let (_dir, path) = scratch();
        let listener = solosock::tokio::Listener::from(open_listener(&path).unwrap());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let accept = tokio::time::timeout(support::HANG, listener.accept());
            let (accepted, _client) = tokio::join!(biased; accept, async {
                in_fork(|| listener.close().unwrap());
                UnixStream::connect(&path).unwrap()
            });
            accepted.expect("the accept was never woken").unwrap();
        });
    }
}

// A thread spawns; its child stops between fork and exec, with our descriptors; we close and
// open again; the child execs.
isolated! {
    fn a_child_before_exec_does_not_keep_the_lock() {
        let (_dir, path) = scratch();
        let listener = open_listener(&path).unwrap();
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        let mut command = Command::new("true");
        let pause = move || {
            (&theirs).write_all(b"x")?;
            // The time-out frees the child if the test fails.
            theirs.set_read_timeout(Some(support::HANG))?;
            io::Read::read_exact(&mut &theirs, &mut [0])
        };
        // SAFETY: `pause` makes only plain system calls.
        unsafe { command.pre_exec(pause) };
        let spawner = thread::spawn(move || command.status());
        io::Read::read_exact(&mut ours, &mut [0]).unwrap();
        drop(listener);
        let reopened = open_listener(&path);
        ours.write_all(b"x").unwrap();
        assert!(finished(spawner).unwrap().success());
        assert!(!reopened.unwrap().replaced_stale());
    }
}

// A spawns a child that lives on; A ends without closing; B starts.
isolated! {
    fn a_spawned_child_inherits_nothing() {
        let (_dir, path) = scratch();
        let (input, _keeps_child_alive) = io::pipe().unwrap();
        in_fork(|| {
            std::mem::forget(open_listener(&path).unwrap());
            let mut command = Command::new("sh");
            command.args(["-c", "echo running; exec cat"]).stdin(input).stdout(Stdio::piped());
            let output = command.stderr(Stdio::null()).spawn().unwrap().stdout.unwrap();
            assert_eq!(BufReader::new(output).lines().next().unwrap().unwrap(), "running");
        });
        assert!(open_listener(&path).unwrap().replaced_stale());
    }
}

isolated! {
    fn nothing_leaks_a_descriptor() {
        let (dir, path) = scratch();
        let before = descriptors();
        drop(open_listener(&path).unwrap());

        // Closed, but not dropped: after an accept that slept, and after a wait.
        let first = Arc::new(open_listener(&path).unwrap());
        let (accepting, wanted) = (first.clone(), path.clone());
        let accept = blocked(move || accepting.accept());
        assert!(open_listener(&path).is_err());
        assert!(Lock::wait(&path, Some(Duration::ZERO)).is_err());
        let waiter = thread::spawn(move || Options::new().wait(wanted, None));
        until(|| inspect(&path).unwrap().waiters == 1);
        first.close().unwrap();
        assert!(finished(accept).is_err());
        let second = finished(waiter).unwrap();
        second.close().unwrap();

        // Live, not a socket, and a lock file that is not regular.
        let foreign = UnixListener::bind(&path).unwrap();
        assert!(Options::new().wait(&path, Some(Duration::ZERO)).is_err());
        drop(foreign);
        fs::write(dir.path().join("file"), "").unwrap();
        assert!(open_listener(dir.path().join("file")).is_err());
        fs::create_dir(dir.path().join("d.lock")).unwrap();
        assert!(open_listener(dir.path().join("d")).is_err());
        assert_eq!(descriptors(), before);
    }
}

// An heir waits; the process forks; the child drains and closes its copy.
isolated! {
    fn a_forked_child_offers_nothing() {
        let (_dir, path) = scratch();
        let listener = open_listener(&path).unwrap();
        // This stands in for an heir, whose thread would not be safe to fork beside.
        let queue = path.with_extension("queue");
        fs::create_dir(&queue).unwrap();
        let ticket = fs::File::create(queue.join(format!("t.1-1-{:032}", 0))).unwrap();
        rustix::fs::flock(&ticket, rustix::fs::FlockOperation::LockExclusive).unwrap();
        let address = UnixListener::bind(queue.join("h.00000000")).unwrap();
        address.set_nonblocking(true).unwrap();
        let is_offered_by = |close: &dyn Fn()| {
            ticket.set_modified(std::time::SystemTime::now()).unwrap();
            close();
            address.accept().is_ok()
        };
        let in_child = || in_fork(|| listener.drain().and_then(|()| listener.close()).unwrap());
        assert!(!is_offered_by(&in_child));
        UnixStream::connect(&path).unwrap();
        assert!(is_offered_by(&|| listener.close().unwrap()));
    }
}

isolated! {
    fn no_handover_leaks_a_descriptor() {
        let (_dir, path) = scratch();
        let before = descriptors();
        let mut lock = Lock::try_lock(&path).unwrap();
        let mut listener = lock.listen(Options::new()).unwrap();
        // Each heir is offered the socket twice. The second asks for another mode.
        for (mode, inherits) in [(0o600, true), (0o666, false), (0o666, true)] {
            let next = heir(&path, Options::new().mode(mode));
            listener.drain().unwrap();
            lock.close().unwrap();
            lock = finished(next);
            listener = lock.listen(Options::new()).unwrap();
            assert_eq!(listener.inherited(), inherits);
        }
        // A spare that is never listened on.
        let last = heir(&path, Options::new());
        lock.close().unwrap();
        drop(finished(last));
        assert!(!path.exists());
        assert_eq!(descriptors(), before);
    }
}

// A standby sleeps on its watcher; the limit on descriptors drops to 0, which fails every poll.
isolated! {
    #[cfg(target_os = "linux")]
    fn a_standby_whose_poll_fails_does_not_spin() {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let (_dir, path) = scratch();
        let _holder = Lock::try_lock(&path).unwrap();
        let wanted = path.clone();
        let waiter = thread::spawn(move || Options::new().wait(wanted, Some(Duration::from_secs(1))));
        until(|| inspect(&path).unwrap().heir.is_some() || waiter.is_finished());
        let limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..limit }).unwrap();
        let message = finished(waiter).unwrap_err().to_string();
        setrlimit(Resource::Nofile, limit).unwrap();
        // Sleeps that back off from 1 ms allow a few dozen tries; spinning makes thousands.
        let attempts = message.split_once("attempts: ").and_then(|(_, rest)| rest.split_once(','));
        assert!(attempts.expect(&message).0.parse::<u32>().unwrap() < 100, "{message}");
    }
}
