//! One call's progress towards a daemon that serves.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::daemon::Daemon;
use super::turn::Turn;
use crate::error::Result;
use crate::inspect::{LockState, SocketState, Status, inspect};
use crate::lockfile::test_lock;
use crate::owner::{Liveness, Owner};
use crate::path::SocketPath;
use crate::queue::Queue;
use crate::record::Record;
use crate::stale::probe_live;
use crate::ticket::HEARTBEAT;

/// The shortest pause between looks at a daemon that we started.
const STARTING_PAUSE: Duration = Duration::from_millis(2);

/// How [`dial_or_upgrade`](crate::client::dial_or_upgrade) came by its daemon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It was running, or another client started it.
    Found,
    /// This call started it.
    Started,
    /// This call started it in place of an outdated one.
    Replaced,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Found => "found",
            Self::Started => "started",
            Self::Replaced => "replaced",
        })
    }
}

pub(super) type Configure<'a> = Box<dyn FnOnce(&mut Command) -> io::Result<&mut Command> + 'a>;

pub(super) struct Starter<'a> {
    path: &'a SocketPath,
    /// `None` for a call that only dials, and once it is used.
    recipe: Option<(&'a Path, Configure<'a>)>,
    outdated: Option<&'a dyn Fn(&str) -> bool>,
    turn: Turn,
    daemon: Option<(Daemon, Outcome)>,
}

impl<'a> Starter<'a> {
    pub fn new(
        path: &'a SocketPath,
        recipe: Option<(&'a Path, Configure<'a>)>,
        outdated: Option<&'a dyn Fn(&str) -> bool>,
    ) -> Self {
        Self { path, recipe, outdated, turn: Turn::new(path), daemon: None }
    }

    /// Does what can be done now, after a try that made no connection.
    pub fn step(&mut self) -> io::Result<()> {
        let path = self.path;
        if self.recipe.is_none() && self.daemon.is_none() {
            return Ok(());
        }
        // 1. take the turn
        match self.turn.take() {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            // A client that could not start the daemon can still wait for it.
            Err(_) if is_claimed(&inspect(&path.given)?) => return Ok(()),
            Err(error) => return Err(cannot_start(path, error.into())),
        }
        if let Some(pid) = self.running() {
            return self.check_own_version(pid);
        }
        // 2. look
        let outcome = if self.outdated_server().is_some() {
            Outcome::Replaced
        } else if is_taken(path)? {
            return Ok(());
        } else {
            Outcome::Started
        };
        // 3. start
        if let Some((daemon, _)) = &mut self.daemon {
            return Err(daemon.failure(path));
        }
        if let Some((program, configure)) = self.recipe.take() {
            let daemon = Daemon::start(path, program, configure);
            self.daemon = Some((daemon.map_err(|error| cannot_start(path, error))?, outcome));
        }
        Ok(())
    }

    /// How soon to look again, if our daemon is running and may listen at any moment.
    pub fn pause(&mut self) -> Option<Duration> {
        self.running()?;
        let (daemon, _) = self.daemon.as_ref()?;
        Some((daemon.started.elapsed() / 1000).clamp(STARTING_PAUSE, HEARTBEAT))
    }

    pub fn outcome(&mut self) -> Outcome {
        self.running().and(self.daemon.as_ref()).map_or(Outcome::Found, |(_, outcome)| *outcome)
    }

    /// What the call was waiting for when its time ran out.
    pub fn obstacle(&mut self) -> Result<String> {
        let Status { socket, lock, owner, waiters, .. } = inspect(&self.path.given)?;
        let is_alive = owner.as_ref().is_some_and(|owner| owner.liveness == Liveness::Alive);
        let holder = owner.and_then(Owner::into_holder);
        let holder = holder.map_or("another instance".to_owned(), |owner| owner.to_string());
        Ok(if self.outdated_server().is_some() {
            format!("{holder} is outdated and has not been replaced")
        } else if lock == LockState::Held || lock == LockState::Unknown && is_alive {
            format!("{holder} holds the lock but does not accept")
        } else if socket == SocketState::Live {
            "its socket does not accept".to_owned()
        } else if waiters > 0 {
            format!("a standby is queued but has not taken over (waiters: {waiters})")
        } else if let Some(pid) = self.running() {
            format!("the daemon that was started (pid {pid}) has not taken the path")
        } else if self.turn.is_anothers() {
            "another client is starting the daemon".to_owned()
        } else {
            "nobody listens there".to_owned()
        })
    }

    /// The pid of the daemon that we started, unless that has exited.
    fn running(&mut self) -> Option<u32> {
        let (daemon, _) = self.daemon.as_mut()?;
        daemon.is_running().then_some(daemon.pid)
    }

    /// `Some` if an outdated daemon serves, with its identity if a record gives that. The record
    /// is read last, since a daemon writes it before it listens or leaves the queue.
    fn outdated_server(&self) -> Option<Option<Owner>> {
        let outdated = self.outdated?;
        probe_live(self.path)?;
        let (waiters, _) = Queue::new(self.path).census();
        let owner = Record::peek(&self.path.lock).map(Record::into_owner);
        let is_outdated = outdated(owner.as_ref().map_or("", |owner| &owner.version));
        let holder = owner.and_then(Owner::into_holder);
        let is_changing_hands = holder.is_none() && waiters > 0;
        (is_outdated && !is_changing_hands).then_some(holder)
    }

    /// Fails if the daemon that we started serves with a version that we would replace again.
    fn check_own_version(&self, pid: u32) -> io::Result<()> {
        match self.outdated_server().flatten() {
            Some(holder) if holder.pid == pid && holder.liveness == Liveness::Alive => {
                Err(io::Error::other(format!(
                    "the daemon that was started for {} has version \"{}\", which is outdated too",
                    self.path, holder.version
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Whether some instance has the path, or is next in line for it. One that is starting or
/// draining holds the lock while nothing is served.
fn is_claimed(status: &Status) -> bool {
    status.lock == LockState::Held || status.socket == SocketState::Live || status.waiters > 0
}

/// Trying the lock is the last resort, since it can turn a starting daemon away.
fn is_taken(path: &SocketPath) -> Result<bool> {
    let status = inspect(&path.given)?;
    Ok(is_claimed(&status) || status.lock == LockState::Unknown && test_lock(path)?)
}

fn cannot_start(path: &SocketPath, cause: io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("starting the daemon for {path}: {cause}"))
}
