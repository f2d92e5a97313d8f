//! What is particular to the Rust client: its use of `Command`, and its kinds of error.

#[allow(dead_code)]
mod support;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{FdFlags, fcntl_getfd};
use rustix::process::{Pid, Signal, getsid, kill_process, test_kill_process};
use solosock::Code;
use solosock::client::{dial, dial_or_start};

use support::{HANG, finished, scratch, until};

/// What a daemon wrote that runs `script` and fails.
fn output_of(script: &str, configure: impl FnOnce(&mut Command) -> &mut Command) -> String {
    let (_dir, path) = scratch();
    let script = format!("{script}; exit 3");
    let started =
        dial_or_start(path, "sh", |sh| Ok(configure(sh).args(["-c", &script])), Some(HANG));
    let message = started.unwrap_err().to_string();
    let (_, rest) = message.split_once("exit status 3").expect(&message);
    rest.trim_start_matches("; it wrote: ").to_owned()
}

/// Starts a daemon that only sleeps, and listens in its stead so that the call ends.
fn sleeper(path: &Path, configure: impl FnOnce(&mut Command) -> &mut Command) -> Pid {
    let pid_file = path.with_extension("pid");
    let output = File::create(&pid_file).unwrap();
    let read_pid = || Pid::from_raw(fs::read_to_string(&pid_file).unwrap().trim().parse().ok()?);
    thread::scope(|scope| {
        let listener = scope.spawn(|| {
            until(|| read_pid().is_some());
            UnixListener::bind(path).unwrap()
        });
        let arguments = ["-c", "echo $$; exec sleep 120"];
        let stream =
            dial_or_start(path, "sh", |sh| Ok(configure(sh).args(arguments).stdout(output)), None);
        drop((stream.unwrap(), listener.join().unwrap()));
    });
    read_pid().unwrap()
}

/// A process that has ended answers a signal for as long as it is a zombie.
fn terminate_and_await_reaping(pid: Pid) {
    kill_process(pid, Signal::TERM).unwrap();
    until(|| test_kill_process(pid).is_err());
}

#[test]
fn a_full_queue_does_not_block_past_the_time_out() {
    let (_dir, path) = scratch();
    let listener = UnixListener::bind(&path).unwrap();
    rustix::net::listen(&listener, 1).unwrap();
    let error = finished(thread::spawn(move || {
        let mut queued = Vec::new();
        loop {
            match dial(&path, Some(Duration::from_millis(20))) {
                Ok(stream) => queued.push(stream),
                Err(error) => return error,
            }
        }
    }));
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert!(error.to_string().ends_with(": its socket does not accept"), "{error}");
}

#[test]
fn a_running_daemon_gives_an_ordinary_stream_and_configures_nothing() {
    let (_dir, path) = scratch();
    let _listener = UnixListener::bind(&path).unwrap();
    let stream = dial_or_start(&path, "true", |_| panic!("configured"), Some(Duration::ZERO));
    let stream = stream.unwrap();
    assert!(!fcntl_getfl(&stream).unwrap().contains(OFlags::NONBLOCK));
    assert_eq!(fcntl_getfd(&stream), Ok(FdFlags::CLOEXEC));
}

#[test]
fn errors_keep_their_kind() {
    let (dir, path) = scratch();
    let missing = dial_or_start(&path, dir.path().join("missing"), |c| Ok(c), Some(HANG));
    assert_eq!(missing.unwrap_err().kind(), ErrorKind::NotFound);

    let no_log = || io::Error::new(ErrorKind::StorageFull, "no log");
    let error = dial_or_start(&path, "true", |_| Err(no_log()), Some(HANG)).unwrap_err();
    let message = format!("starting the daemon for {}: no log", path.display());
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::StorageFull, message));

    let refusal = dial(dir.path(), Some(HANG)).unwrap_err().downcast::<solosock::Error>();
    assert_eq!(refusal.unwrap().code(), Code::NotSocket);
}

#[test]
fn an_output_that_the_caller_set_is_kept() {
    let (dir, _) = scratch();
    let log = dir.path().join("log");
    let wrote = output_of("echo out; echo err >&2", |sh| sh.stdout(File::create(&log).unwrap()));
    assert_eq!((wrote.as_str(), fs::read_to_string(log).unwrap().as_str()), ("err", "out\n"));
}

#[test]
fn only_a_descriptor_that_the_callers_hook_sets_up_is_inherited() {
    let [spare, given] =
        [(); 2].map(|()| rustix::io::dup(File::open("/dev/null").unwrap()).unwrap());
    let (spare_fd, given_fd) = (spare.as_raw_fd(), given.as_raw_fd());
    let script =
        format!("for fd in {spare_fd} {given_fd}; do [ -c /dev/fd/$fd ] && echo $fd; done");
    let pass_on = move || Ok(rustix::io::fcntl_setfd(&given, FdFlags::empty())?);
    // SAFETY: the hook makes one system call.
    let wrote = output_of(&script, |sh| unsafe { sh.pre_exec(pass_on) });
    assert_eq!(wrote, given_fd.to_string());
    assert_eq!(fcntl_getfd(&spare), Ok(FdFlags::empty()), "the client's own was changed");
}

#[test]
fn the_daemon_leads_a_session_whatever_the_caller_asked_for_and_is_reaped() {
    let asks: [fn(&mut Command) -> &mut Command; 3] = [
        |sh| sh,
        |sh| sh.process_group(0),
        // SAFETY: the hook makes one system call.
        |sh| unsafe { sh.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) },
    ];
    for ask in asks {
        let (_dir, path) = scratch();
        let pid = sleeper(&path, ask);
        let session = getsid(Some(pid));
        terminate_and_await_reaping(pid);
        assert_eq!(session, Ok(pid));
    }
}

// Not through a shell, which may clear the mask by itself.
#[cfg(target_os = "linux")]
#[test]
fn the_daemon_does_not_inherit_blocked_signals() {
    // SAFETY: a signal set is plain data, and each call gets a valid pointer to it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
    let (_dir, path) = scratch();
    let arguments = ["SigBlk", "/proc/self/status"];
    let error =
        dial_or_start(path, "grep", |grep| Ok(grep.args(arguments)), Some(HANG)).unwrap_err();
    assert!(error.to_string().ends_with(r"SigBlk:\t0000000000000000"), "{error}");
}
