//! Reporting on a path without changing or locking anything.

use std::fmt;
use std::path::Path;

use crate::error::{Code, Result, escape};
use crate::lockfile::find_holder;
use crate::owner::{Liveness, Owner};
use crate::path::SocketPath;
use crate::queue::Queue;
use crate::record::Record;
use crate::stale::examine;
use crate::sys::{self, Holder};

/// What [`inspect`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// What is at the path.
    pub socket: SocketState,
    /// Whether anybody holds the lock.
    pub lock: LockState,
    /// The holder of the lock or, if that is not held, the last one if it never released it.
    pub owner: Option<Owner>,
    /// How many standbys are waiting.
    pub waiters: usize,
    /// The pid, in its own namespace, of the standby that would be handed the socket.
    pub heir: Option<u32>,
}

/// What is at a socket path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SocketState {
    /// It could not be established.
    #[default]
    Unknown,
    /// Nothing.
    Absent,
    /// A socket file that nobody has bound.
    Stale,
    /// A socket that some process has bound.
    Live,
    /// Another kind of file, or a symlink.
    NotSocket,
}

/// Whether anybody holds a path's lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LockState {
    /// It could not be established.
    #[default]
    Unknown,
    /// Nobody does.
    Free,
    /// Somebody does.
    Held,
}

/// Reports what is at `path`, who holds its lock and how many are waiting for it.
///
/// It creates nothing and never takes the lock, so it cannot make a starter fail. What it
/// cannot establish stays unknown; the only error is an invalid path. The answer may be
/// out of date by the time it returns: to act on a path, take its lock.
///
/// ```
/// use solosock::SocketState;
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("app.sock");
///
/// let listener = solosock::open_listener(&path)?;
/// let status = solosock::inspect(&path)?;
/// assert_eq!(status.socket, SocketState::Live);
/// assert_eq!(status.owner.unwrap().pid, std::process::id());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn inspect(path: impl AsRef<Path>) -> Result<Status> {
    let path = SocketPath::new(path.as_ref())?;
    let socket = match examine(&path).map_err(|error| error.code()) {
        Ok(false) => SocketState::Absent,
        Ok(true) => SocketState::Stale,
        Err(Code::Live) => SocketState::Live,
        Err(Code::NotSocket) => SocketState::NotSocket,
        Err(_) => SocketState::Unknown,
    };
    // The queue comes before the lock, or a standby that moves between them could be missed.
    let (waiters, heir) = Queue::new(&path).census();
    let (lock, owner) = inspect_lock(&path);
    Ok(Status { socket, lock, owner, waiters, heir })
}

fn inspect_lock(path: &SocketPath) -> (LockState, Option<Owner>) {
    let (holder, file) = find_holder(path);
    let record = file.and_then(|_| Record::peek(&path.lock));
    let owner = match holder {
        Holder::Somebody(Some(pid)) => Some(named_by_kernel(pid, record)),
        _ => record.map(Record::into_owner),
    };
    match holder {
        Holder::Somebody(_) => (LockState::Held, owner.and_then(Owner::into_holder)),
        Holder::Nobody => (LockState::Free, owner),
        Holder::Unknown => (LockState::Unknown, owner),
    }
}

/// The kernel knows better than a record that an earlier owner left. A record of the same
/// process adds its start time and its host, which may have another name by now.
fn named_by_kernel(pid: u32, record: Option<Record>) -> Owner {
    let liveness = Liveness::of(pid);
    match record.filter(|r| r.pid == pid && r.pidns.is_some() && r.pidns == sys::pid_namespace()) {
        Some(record) => Owner { liveness, ..record.into_owner() },
        None => {
            let host = escape(&sys::hostname());
            Owner { pid, host, since: None, version: String::new(), liveness }
        }
    }
}

impl fmt::Display for SocketState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unknown => "unknown",
            Self::Absent => "absent",
            Self::Stale => "stale",
            Self::Live => "live",
            Self::NotSocket => "not-socket",
        })
    }
}

impl fmt::Display for LockState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unknown => "unknown",
            Self::Free => "free",
            Self::Held => "held",
        })
    }
}
