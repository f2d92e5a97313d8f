//! The lock and record steps.

use std::os::fd::{AsFd, OwnedFd};
use std::time::SystemTime;

use rustix::fs::{FlockOperation, OFlags};

use crate::error::{Code, Error, Result, escape, join};
use crate::path::SocketPath;
use crate::record::{self, Record};
use crate::sys::{self, Errno, FileId, Holder, Kind};

/// Bounds how often a starter begins again on a file that was replaced.
const LOCK_ROUNDS: usize = 8;

/// An open `PATH.lock`.
#[derive(Debug)]
pub(crate) struct LockFile {
    fd: OwnedFd,
    pub id: FileId,
    /// The process that opened it. A forked child shares the lock, and must not unlock it.
    pid: u32,
    /// When it was last locked.
    since: SystemTime,
    /// The version in its record.
    pub version: String,
}

/// Tries for the lock, and keeps a busy file open between tries. So a waiter waits for that
/// file's holder even if the file is deleted, and is not woken by its own close.
#[derive(Debug, Default)]
pub(crate) struct Locker {
    /// Open, but not locked.
    pub file: Option<LockFile>,
}

impl Locker {
    /// Reads through the open file if there is one, since closing another would wake its waiter.
    pub fn read_record(&self, path: &SocketPath) -> Option<Record> {
        self.file.as_ref().map_or_else(|| Record::peek(&path.lock), |file| Record::read(&file.fd))
    }

    /// The lock step. It never waits.
    pub fn lock(&mut self, path: &SocketPath) -> Result<LockFile> {
        for _ in 0..LOCK_ROUNDS {
            let open = || LockFile::open(path, OFlags::CREATE | OFlags::RDWR);
            let file = self.file.take().map_or_else(open, Ok)?;
            match sys::flock(&file.fd, FlockOperation::NonBlockingLockExclusive) {
                Ok(()) => {}
                Err(Errno::WOULDBLOCK) => {
                    let refusal = locked(path, Record::read(&file.fd));
                    self.file = Some(file);
                    return Err(refusal);
                }
                Err(e) => return Err(path.lock_failed("locking", e)),
            }
            // A lock on a file that was deleted since we opened it excludes nobody.
            let current = file.check_lock(path);
            if current == Ok(true) {
                return Ok(LockFile { since: SystemTime::now(), ..file });
            }
            let _ = sys::flock(&file.fd, FlockOperation::Unlock);
            current.map_err(|e| path.lock_failed("checking lock", e))?;
        }
        Err(path.refuse(Code::Io, format!("checking lock {path}.lock: it keeps being replaced")))
    }
}

impl LockFile {
    fn open(path: &SocketPath, flags: OFlags) -> Result<Self> {
        let fd = sys::open(&path.lock, flags).map_err(|e| explain_open(path, e))?;
        let info = sys::fstat(&fd).map_err(|e| path.lock_failed("opening lock", e))?;
        if info.kind != Kind::Regular {
            return Err(not_regular(path, info.kind));
        }
        let (pid, since) = (std::process::id(), SystemTime::UNIX_EPOCH);
        Ok(Self { fd, id: info.id, pid, since, version: String::new() })
    }

    /// The record step: writes down who holds the lock.
    pub fn record(&mut self, version: &str) {
        self.version = version.to_owned();
        record::write_own(self.fd.as_fd(), self.since, version);
    }

    /// Whether `PATH.lock` still leads to this file.
    pub fn check_lock(&self, path: &SocketPath) -> sys::Result<bool> {
        sys::leads_to(&path.lock, self.id)
    }

    /// Marks the record released and unlocks. Closing alone would leave the lock held by
    /// any child that is between fork and exec.
    pub fn unlock(&self, path: &SocketPath) -> Result<()> {
        if self.pid != std::process::id() {
            return Ok(());
        }
        record::write_released(self.fd.as_fd());
        sys::flock(&self.fd, FlockOperation::Unlock).map_err(|e| path.lock_failed("unlocking", e))
    }

    /// Unlocks and closes. The file stays, since unlinking it would let one starter lock
    /// the old inode and another a new one.
    pub fn release(self, path: &SocketPath) -> Result<()> {
        let unlocked = self.unlock(path);
        join(unlocked, sys::close(self.fd).map_err(|e| path.lock_failed("closing lock", e)))
    }
}

/// What the kernel says of the lock without anybody taking it, and which file that is about.
pub(crate) fn find_holder(path: &SocketPath) -> (Holder, Option<FileId>) {
    match sys::lstat(&path.lock) {
        Ok(info) if info.kind == Kind::Regular => {
            (sys::find_holder(&path.lock, info.id), Some(info.id))
        }
        Err(Errno::NOENT) => (Holder::Nobody, None),
        _ => (Holder::Unknown, None),
    }
}

/// Whether the lock is held, found out by sharing it for a moment, which can refuse a starter.
pub(crate) fn test_lock(path: &SocketPath) -> Result<bool> {
    let file = match LockFile::open(path, OFlags::RDONLY) {
        Err(e) if e.code() == Code::InvalidPath => return Ok(false), // it is gone
        file => file?,
    };
    match sys::flock(&file.fd, FlockOperation::NonBlockingLockShared) {
        Err(Errno::WOULDBLOCK) => Ok(true),
        shared => shared
            .and_then(|()| sys::flock(&file.fd, FlockOperation::Unlock).map(|()| false))
            .map_err(|e| path.lock_failed("locking", e)),
    }
}

/// The refusal for a busy lock. It names the record's owner, unless that is dead.
pub(crate) fn locked(path: &SocketPath, record: Option<Record>) -> Error {
    let message = format!("{path} is in use by another instance (lock {path}.lock held)");
    let refusal = path.refuse(Code::Locked, message);
    let is_own = record.as_ref().is_some_and(|r| r.pid == std::process::id() && r.is_local());
    match record.and_then(Record::into_holder) {
        Some(owner) if is_own => refusal.held_by(owner).with_note("this process"),
        Some(owner) => refusal.held_by(owner),
        None => refusal,
    }
}

/// Adds to `errno` what a person needs in order to act on it.
fn explain_open(path: &SocketPath, errno: Errno) -> Error {
    if errno == Errno::NOENT {
        let reason = format!("directory \"{}\" does not exist; create it first", path.directory());
        return path.invalid(reason).caused_by(errno);
    }
    let error = path.lock_failed("opening lock", errno);
    match sys::lstat(&path.lock) {
        Ok(info) if info.kind != Kind::Regular => not_regular(path, info.kind).caused_by(errno),
        Ok(info)
            if matches!(errno, Errno::ACCESS | Errno::PERM)
                && info.uid != rustix::process::geteuid().as_raw() =>
        {
            error.with_note(format_args!("owned by {}", describe_user(info.uid)))
        }
        _ => error,
    }
}

pub(crate) fn describe_user(uid: u32) -> String {
    let name = sys::user_name(uid).map(|name| escape(&name) + ", ").unwrap_or_default();
    format!("{name}uid {uid}")
}

fn not_regular(path: &SocketPath, kind: Kind) -> Error {
    path.refuse(Code::Io, format!("opening lock {path}.lock: not a regular file ({kind})"))
}
