//! Connecting to a daemon, and starting or upgrading it as need be.
//!
//! The calls block, for `timeout` at most, where `None` waits for ever. However short that is,
//! they try once. When it runs out, the error has the kind [`io::ErrorKind::TimedOut`] and says
//! what was being waited for. A bad path is a [refusal](crate::Error), which
//! [`io::Error::downcast`] gives back.
//!
//! ```no_run
//! use std::{env, time::Duration};
//!
//! let stream = solosock::client::dial_or_start(
//!     solosock::runtime_path("myapp")?,
//!     env::current_exe()?,
//!     |daemon| Ok(daemon.arg("serve")),
//!     Some(Duration::from_secs(30)),
//! )?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod directory;
mod daemon;
mod turn;
mod starter;

use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{io, thread};

use rustix::net::{SocketAddrUnix, SocketType};

use crate::backoff::{Backoff, Budget, POLL_LIMIT};
use crate::error::{Code, Result};
use crate::path::SocketPath;
use crate::record::Record;
use crate::sys::{self, Errno, restart};

pub use starter::Outcome;
use starter::{Configure, Starter};

/// Connects to `path`, and waits while the socket is absent, stale or busy. Any other failure,
/// such as a lack of permission, is returned at once.
pub fn dial(path: impl AsRef<Path>, timeout: Option<Duration>) -> io::Result<UnixStream> {
    Ok(reach(path.as_ref(), None, None, timeout)?.0)
}

/// [`dial`], and runs `program` if nobody holds the path. Of clients that race, one does.
///
/// `configure` is called only then, at most once, to add to a command that has these defaults:
///
/// - Its input is `/dev/null`, and its outputs go to an unnamed file. If it exits before it
///   serves, the error ends with the last of that.
/// - It inherits no other descriptor, except those that a `pre_exec` hook of yours sets up.
/// - It runs in `/`, unless `path`, an argument or a variable may be a relative path.
///
/// A relative `program` with a slash is relative to the client's directory, whichever the daemon
/// runs in. It must take the path with this library, and must not fork into the background: it
/// has a session of its own already. It is never killed, and a thread waits to reap it.
pub fn dial_or_start(
    path: impl AsRef<Path>,
    program: impl AsRef<Path>,
    configure: impl FnOnce(&mut Command) -> io::Result<&mut Command>,
    timeout: Option<Duration>,
) -> io::Result<UnixStream> {
    Ok(reach(path.as_ref(), Some((program.as_ref(), Box::new(configure))), None, timeout)?.0)
}

/// [`dial_or_start`], and also runs `program` if the daemon's
/// [version](crate::Options::version) is `outdated`. It never connects to such a daemon.
///
/// A daemon with no version, and no daemon at all, have the empty string. `program` must wait
/// for the path with [`Options::replace_if`](crate::Options::replace_if), so that it is handed
/// the socket and no other client's request fails.
pub fn dial_or_upgrade(
    path: impl AsRef<Path>,
    program: impl AsRef<Path>,
    configure: impl FnOnce(&mut Command) -> io::Result<&mut Command>,
    outdated: impl Fn(&str) -> bool,
    timeout: Option<Duration>,
) -> io::Result<(UnixStream, Outcome)> {
    reach(path.as_ref(), Some((program.as_ref(), Box::new(configure))), Some(&outdated), timeout)
}

fn reach(
    path: &Path,
    recipe: Option<(&Path, Configure<'_>)>,
    outdated: Option<&dyn Fn(&str) -> bool>,
    timeout: Option<Duration>,
) -> io::Result<(UnixStream, Outcome)> {
    let (path, budget) = (SocketPath::new(path)?, Budget::start(timeout));
    let address = path.address()?;
    // The record is read first, so a connection goes to that holder or a later one.
    let attempt = || match outdated {
        Some(outdated) if outdated(&Record::peek_version(&path.lock)) => Ok(None),
        _ => connect(&path, &address),
    };
    if let Some(stream) = attempt()? {
        return Ok((stream, Outcome::Found));
    }
    let (mut starter, mut backoff) = (Starter::new(&path, recipe, outdated), Backoff::default());
    loop {
        check_kind(&path)?;
        if budget.left().is_zero() {
            let message = format!("{path} was not served within {budget}: {}", starter.obstacle()?);
            return Err(io::Error::new(io::ErrorKind::TimedOut, message));
        }
        starter.step()?;
        let pause = starter.pause().unwrap_or_else(|| backoff.next(POLL_LIMIT));
        thread::sleep(pause.min(budget.left()));
        if let Some(stream) = attempt()? {
            return Ok((stream, starter.outcome()));
        }
    }
}

/// `None` if nobody serves yet. `UnixStream::connect` would sleep while the queue is full.
fn connect(path: &SocketPath, address: &SocketAddrUnix) -> Result<Option<UnixStream>> {
    let connected = sys::socket(SocketType::STREAM).and_then(|socket| {
        restart(|| rustix::net::connect(&socket, address))?;
        rustix::io::ioctl_fionbio(&socket, false)?;
        Ok(socket)
    });
    match connected {
        Ok(socket) => Ok(Some(socket.into())),
        Err(Errno::NOENT | Errno::CONNREFUSED | Errno::AGAIN) => Ok(None),
        Err(errno) => check_kind(path).and(Err(path.failed("dialling", errno))),
    }
}

/// Refuses a file that will never be served. Linux answers a connect to it just as it does one
/// to a stale socket.
fn check_kind(path: &SocketPath) -> Result<()> {
    if path.socket.metadata().is_ok_and(|info| !info.file_type().is_socket()) {
        return Err(path.refuse(Code::NotSocket, format!("dialling {path}: not a socket")));
    }
    Ok(())
}
