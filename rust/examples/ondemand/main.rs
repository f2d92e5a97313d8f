//! A command that starts, upgrades and stops its own daemon. The daemon counts its visitors,
//! and exits after ten idle seconds.
//!
//! ```text
//! ondemand          visits the daemon
//! ondemand status   says whether it runs
//! ondemand stop     ends it
//! ```
//!
//! All that manages the daemon is in glue.rs. To try an upgrade, set `ONDEMAND_VERSION=2`.

mod glue;
mod protocol;

use std::process::ExitCode;
use std::time::Duration;
use std::{env, io};

use solosock::{SocketState, Status};

const VERSION: &str = "1";
const IDLE: Duration = Duration::from_secs(10);
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(30));

fn main() -> ExitCode {
    let subcommand = env::args().nth(1).unwrap_or_default();
    if !["", "daemon", "status", "stop"].contains(&subcommand.as_str()) {
        eprintln!("ondemand: unknown subcommand {subcommand:?}: give status, stop or none");
        return ExitCode::FAILURE;
    }
    if let Err(error) = version().and_then(|version| glue::run(&subcommand, version)) {
        eprintln!("ondemand: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn version() -> io::Result<u64> {
    let text = env::var("ONDEMAND_VERSION").unwrap_or_default();
    match number(if text.is_empty() { VERSION } else { &text }) {
        0 => {
            let message = format!("invalid version {text:?}: give a whole number from 1 up");
            Err(io::Error::other(message))
        }
        version => Ok(version),
    }
}

/// Gives 0 for what is not a version, such as that of a daemon which recorded none.
fn number(version: &str) -> u64 {
    version.parse().unwrap_or(0)
}

fn print_status(status: Status) {
    match status.owner {
        _ if status.socket != SocketState::Live => println!("not running"),
        None => println!("running"),
        Some(owner) => {
            let version = if owner.version.is_empty() { "unknown" } else { &owner.version };
            println!("running: pid {}, version {version}", owner.pid);
        }
    }
}
