//! The shutdown recipe of examples/axum.rs, which `cargo test` builds beside this test.

#![cfg(all(feature = "tokio", target_os = "linux"))]

#[allow(dead_code)]
mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use solosock::inspect;

use support::{HANG, scratch, until};

/// Killed when dropped, so that a failed test leaves no process.
struct Daemon(Child);

impl Daemon {
    fn start(path: &Path) -> Self {
        let program = env::current_exe().unwrap().with_file_name("../examples/axum");
        let mut command = Command::new(program);
        Self(command.arg(path).arg("--replace").stdout(Stdio::piped()).spawn().unwrap())
    }

    fn sockets(&self) -> usize {
        let fds = fs::read_dir(format!("/proc/{}/fd", self.0.id())).unwrap();
        let links = fds.filter_map(|fd| fs::read_link(fd.ok()?.path()).ok());
        links.filter(|link| link.to_string_lossy().starts_with("socket:")).count()
    }

    fn answers(&self, mut client: UnixStream) {
        client.set_read_timeout(Some(HANG)).unwrap();
        client.write_all(b"GET /any HTTP/1.0\r\n\r\n").unwrap();
        let mut answer = String::new();
        client.read_to_string(&mut answer).unwrap();
        assert!(answer.ends_with(&format!("hello from pid {}\n", self.0.id())), "{answer:?}");
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

// Old accepts a client that sends nothing; new replaces it; old offers its socket; a second
// client connects; only then do the two send their requests.
#[test]
fn a_silent_client_is_served_by_the_old_daemon_and_a_late_one_by_the_new() {
    let (_dir, path) = scratch();
    let mut old = Daemon::start(&path);
    BufReader::new(old.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let before = old.sockets();
    let silent = UnixStream::connect(&path).unwrap();
    until(|| old.sockets() > before);

    let new = Daemon::start(&path);
    // The offer is a connection queued at the heir's address, which this table lists with inode 0.
    let address = format!("{}.queue/h.", path.display());
    until(|| {
        let table = fs::read("/proc/net/unix").unwrap();
        let table = String::from_utf8_lossy(&table);
        let mut lines = table.lines().filter(|line| line.contains(&address));
        let is_queued = lines.any(|line| line.split_whitespace().nth(6) == Some("0"));
        is_queued || old.0.try_wait().unwrap().is_some()
    });
    // It has one thread, so once that sleeps its shutdown has gone as far as it will.
    let stat = format!("/proc/{}/stat", old.0.id());
    until(|| {
        let stat = fs::read_to_string(&stat).expect("it exited with a client unserved");
        stat.contains(") S ") || stat.contains(") Z ")
    });
    let late = UnixStream::connect(&path).unwrap();
    assert_eq!(inspect(&path).unwrap().owner.unwrap().pid, old.0.id());

    old.answers(silent);
    new.answers(late);
    assert!(old.0.wait().unwrap().success());
}
