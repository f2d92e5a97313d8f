//! examples/ondemand, which `cargo test` builds beside this test.

#![cfg(all(feature = "tokio", target_os = "linux"))]

#[allow(dead_code)]
mod support;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use solosock::{Kill, LockState, inspect};
use tempfile::TempDir;

use support::{HANG, scratch, until};

/// A runtime directory, whose daemon is stopped when it is dropped.
struct Login(TempDir);

impl Login {
    fn socket(&self) -> PathBuf {
        self.0.path().join("ondemand/ondemand.sock")
    }

    fn holder(&self) -> u32 {
        inspect(self.socket()).unwrap().owner.unwrap().pid
    }

    /// The exit status, and then all that the command wrote.
    fn run(&self, version: &str, arguments: &[&str]) -> String {
        let program = env::current_exe().unwrap().with_file_name("../examples/ondemand");
        let mut command = Command::new(program);
        command.env("XDG_RUNTIME_DIR", self.0.path()).env("ONDEMAND_VERSION", version);
        let output = command.args(arguments).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        format!("{}: {}", output.status.code().unwrap(), text.trim_end())
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        let _ = solosock::stop(self.socket(), Kill::After(HANG), None);
    }
}

#[test]
fn it_starts_upgrades_reports_and_stops_its_daemon() {
    let login = Login(scratch().0);
    assert_eq!(login.run("9", &["status"]), "0: not running");
    assert_eq!(login.run("9", &[]), format!("0: visitor 1 of daemon {}", login.holder()));
    let old = login.holder();
    assert_eq!(login.run("9", &[]), format!("0: visitor 2 of daemon {old}"));

    assert_eq!(login.run("10", &[]), format!("0: visitor 1 of daemon {}", login.holder()));
    let new = login.holder();
    assert_ne!(new, old);
    assert_eq!(login.run("9", &[]), format!("0: visitor 2 of daemon {new}"));
    assert_eq!(login.run("9", &["status"]), format!("0: running: pid {new}, version 10"));

    assert_eq!(login.run("9", &["stop"]), "0: ");
    assert!(!login.socket().exists());
    assert_eq!(login.run("9", &["stop"]), "0: ");
    let refusal = r#"1: ondemand: invalid version "1.5": give a whole number from 1 up"#;
    assert_eq!(login.run("1.5", &[]), refusal);
}

#[test]
fn an_idle_daemon_leaves_cleanly() {
    let login = Login(scratch().0);
    assert!(login.run("", &[]).starts_with("0: visitor 1 "));
    until(|| !login.socket().exists());
    until(|| inspect(login.socket()).unwrap().lock != LockState::Held);
    until(|| inspect(login.socket()).unwrap().owner.is_none());
}

// The manual promises this size: the lines after the imports that are neither blank nor comments.
#[test]
fn the_glue_is_short() {
    let lines = include_str!("../examples/ondemand/glue.rs").lines().map(str::trim);
    let code = lines.filter(|line| !line.is_empty() && !line.starts_with("//"));
    let count = code.skip_while(|line| line.starts_with("use ")).count();
    assert!((1..=25).contains(&count), "{count} lines");
}
