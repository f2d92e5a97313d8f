//! The files in `PATH.queue`. They decide only who tries next, never who holds the path,
//! so a failure here is not reported. A waiter creates a *doorway* file, picks an order, and
//! renames the doorway to a *ticket* with that order. It keeps the file locked and touches it,
//! so an unlocked file has a dead owner, and an old one a hung owner.

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{self, Dir, DirEntry, FlockOperation, Mode, OFlags};

use crate::path::SocketPath;
use crate::record::decimal;
use crate::sys::{self, Errno, FileInfo, Kind, restart};

/// A file untouched for this long has a hung owner.
const HUNG_AFTER: Duration = Duration::from_secs(2);
const MAX_ORDER: u64 = 999_999_999_999_999;

/// The name of a doorway or a ticket. Tickets sort by their place in the queue.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Entry {
    /// `None` for a doorway.
    pub order: Option<u64>,
    token: u128,
    name: String,
}

impl Entry {
    pub fn doorway(token: u128) -> Self {
        Self { order: None, token, name: format!("c.{token:032x}") }
    }

    /// The ticket that this doorway becomes, unless `order` is above `MAX_ORDER`.
    pub fn to_ticket(&self, order: u64) -> Option<Self> {
        let name = format!("t.{order}-{}-{:032x}", std::process::id(), self.token);
        (order <= MAX_ORDER).then_some(Self { order: Some(order), token: self.token, name })
    }

    fn parse(name: &str) -> Option<Self> {
        let (order, token) = match name.split_once('.')? {
            ("c", token) => (None, token),
            ("t", rest) => {
                let (order, rest) = rest.split_once('-')?;
                let (pid, token) = rest.split_once('-')?;
                (Some(decimal(pid, 10).and(decimal(order, 15))?), token)
            }
            _ => return None,
        };
        if token.len() != 32 || !token.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f')) {
            return None;
        }
        Some(Self { order, token: u128::from_str_radix(token, 16).ok()?, name: name.to_owned() })
    }

    pub fn is_ticket(&self) -> bool {
        self.order.is_some()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Queue {
    directory: PathBuf,
}

impl Queue {
    pub fn new(path: &SocketPath) -> Self {
        Self { directory: path.with_suffix(".queue") }
    }

    pub fn path_of(&self, entry: &Entry) -> PathBuf {
        self.directory.join(&entry.name)
    }

    pub fn is_absent(&self) -> bool {
        matches!(sys::lstat(&self.directory), Err(Errno::NOENT))
    }

    pub fn lacks(&self, entry: &Entry) -> bool {
        matches!(sys::lstat(&self.path_of(entry)), Err(Errno::NOENT | Errno::NOTDIR))
    }

    /// Makes the directory if need be. `ENOENT` means that a leaving waiter just removed it.
    pub fn create(&self) -> sys::Result<()> {
        match restart(|| fs::mkdir(&self.directory, Mode::RWXU)) {
            // Restore the search bit, which the umask 0177 of many daemons takes away.
            Ok(()) => _ = restart(|| fs::chmod(&self.directory, Mode::RWXU)),
            Err(Errno::EXIST) => {}
            // Never `ENOENT`: a missing parent is no lost race, and another round would not help.
            Err(_) => return Err(Errno::NOTDIR),
        }
        match sys::lstat(&self.directory)?.kind {
            Kind::Directory => Ok(()),
            _ => Err(Errno::NOTDIR),
        }
    }

    /// Removes the directory, and the files of dead waiters, unless somebody still waits.
    pub fn remove_if_deserted(&self) {
        let rmdir = || restart(|| fs::rmdir(&self.directory));
        if let Err(Errno::NOTEMPTY | Errno::EXIST) = rmdir()
            && let Ok(mut entries) = self.entries()
            && entries.all(|entry| entry.is_ok_and(|entry| !self.is_waiting(&entry)))
        {
            let _ = rmdir();
        }
    }

    /// Lists the well-formed names in order, doorways first. It gives all of them or fails.
    pub fn scan(&self) -> sys::Result<Vec<Entry>> {
        let mut entries = self.entries()?.collect::<sys::Result<Vec<_>>>()?;
        entries.sort_unstable();
        Ok(entries)
    }

    /// The well-formed names, in no order, read only as far as they are asked for.
    fn entries(&self) -> sys::Result<impl Iterator<Item = sys::Result<Entry>>> {
        let directory = Dir::new(sys::open(&self.directory, OFlags::RDONLY | OFlags::DIRECTORY)?)?;
        let parse = |file: DirEntry| Entry::parse(file.file_name().to_str().ok()?);
        Ok(directory.filter_map(move |file| file.map(parse).transpose()))
    }

    /// `None` if the file is gone, or is somebody's file that merely has such a name.
    pub fn stat(&self, entry: &Entry) -> Option<FileInfo> {
        sys::lstat(&self.path_of(entry)).ok().filter(|i| i.kind == Kind::Regular && i.size == 0)
    }

    /// Whether the file has a live owner. One whose owner is dead or hung is removed.
    pub fn is_waiting(&self, entry: &Entry) -> bool {
        self.test(entry, || _ = sys::unlink(&self.path_of(entry)))
    }

    /// Counts live tickets, all of them or those before one, and removes nothing.
    pub fn count_waiting(&self, before: Option<&Entry>) -> usize {
        let tickets = self.scan().into_iter().flatten().filter(Entry::is_ticket);
        tickets.filter(|t| before.is_none_or(|own| t < own) && self.test(t, || ())).count()
    }

    /// Whether the file has a live owner; if not, calls `abandoned` before unlocking it.
    /// Otherwise the creator of a new doorway could lock it just before we remove it.
    fn test(&self, entry: &Entry, abandoned: impl FnOnce()) -> bool {
        // Read the clock before and after the stat, so that a stall of ours cannot make a
        // fresh file look too old or too new.
        let before = now();
        let Some(info) = self.stat(entry) else { return false };
        let limit = HUNG_AFTER.as_secs_f64();
        let hung = info.modified < before - limit || info.modified > now() + limit;
        let file = sys::open(&self.path_of(entry), OFlags::RDONLY);
        let dead = match &file {
            Ok(file) => sys::flock(file, FlockOperation::NonBlockingLockShared).is_ok(),
            Err(Errno::NOENT) => return false,
            Err(_) => false,
        };
        if dead || hung {
            abandoned();
        }
        !(dead || hung)
    }
}

fn now() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_sort_by_number_and_then_by_token() {
        let (low, high) = ("0".repeat(32), "f".repeat(32));
        let names = [format!("t.9-7-{low}"), format!("t.09-1-{high}"), format!("t.10-1-{low}")];
        assert!(names.map(|name| Entry::parse(&name).unwrap()).is_sorted());
    }
}
