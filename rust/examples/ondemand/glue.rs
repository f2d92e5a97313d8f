//! All that starts, upgrades and stops the daemon.

use std::env::current_exe;
use std::io;
use std::path::Path;

use solosock::client::dial_or_upgrade;
use solosock::tokio::Listener;
use solosock::{Kill, Options};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;

use crate::protocol::{Greeter, visit};
use crate::{IDLE, TIMEOUT, number, print_status};

pub fn run(subcommand: &str, version: u64) -> io::Result<()> {
    let socket = &solosock::runtime_path("ondemand")?;
    // A newer version is accepted, so that an old command never undoes an upgrade.
    let outdated = move |other: &str| number(other) < version;
    let connect =
        || dial_or_upgrade(socket, current_exe()?, |me| Ok(me.arg("daemon")), outdated, TIMEOUT);
    match subcommand {
        "daemon" => serve(socket, Options::new().version(version.to_string()).replace_if(outdated)),
        "status" => Ok(solosock::inspect(socket).map(print_status)?),
        "stop" => Ok(solosock::stop(socket, Kill::Never, TIMEOUT)?),
        _ => connect().and_then(|(stream, _outcome)| visit(stream)),
    }
}

/// Takes the path, from an outdated daemon if there is one, and serves until it is idle or gets
/// `SIGTERM`. That signal comes from `stop`, or from the daemon that replaces it.
#[tokio::main(flavor = "current_thread")]
async fn serve(socket: &Path, options: Options) -> io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = Listener::wait(socket, options, TIMEOUT).await?;
    let mut greeter = Greeter::default();
    loop {
        tokio::select! {
            more = greeter.greet_next(&listener) => if !more? { return Ok(()) },
            // Closing would reset a client that has just connected. Draining hands the socket
            // to a successor, or else removes its name and lets accept give whoever is queued.
            _ = timeout(IDLE, terminate.recv()) => listener.drain()?,
        }
    }
}
