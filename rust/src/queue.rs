//! The files in `PATH.queue`. They decide only who tries next, never who holds the path,
//! so a failure here is never the caller's.

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{self, Dir, FlockOperation, Mode, OFlags};

use crate::path::SockPath;
use crate::record::decimal;
use crate::sys::{self, Errno, Info, Kind, restart};

/// A file untouched for this long has a hung owner.
const HUNG_AFTER: Duration = Duration::from_secs(2);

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

    /// The ticket that this doorway becomes, unless `order` has too many digits.
    pub fn to_ticket(&self, order: u64) -> Option<Self> {
        Self::parse(&format!("t.{order}-{}-{:032x}", std::process::id(), self.token))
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
    pub fn new(path: &SockPath) -> Self {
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

    /// `ENOENT` means that the last one out has just removed it again.
    pub fn create(&self) -> sys::Result<()> {
        match restart(|| fs::mkdir(&self.directory, Mode::RWXU)) {
            // Daemons on sockets often run under umask 0177, and could not enter it.
            Ok(()) => _ = restart(|| fs::chmod(&self.directory, Mode::RWXU)),
            Err(Errno::EXIST) => {}
            Err(_) => return Err(Errno::NOTDIR),
        }
        match sys::lstat(&self.directory)?.kind {
            Kind::Directory => Ok(()),
            _ => Err(Errno::NOTDIR),
        }
    }

    /// The last one out removes the directory, with whatever dead waiters left in it.
    pub fn remove_if_deserted(&self) {
        let rmdir = || restart(|| fs::rmdir(&self.directory));
        if let Err(Errno::NOTEMPTY | Errno::EXIST) = rmdir()
            && let Ok(mut entries) = self.scan()
            && !entries.any(|entry| self.keeps(&entry))
        {
            let _ = rmdir();
        }
    }

    /// Lists the well-formed names, in no order, reading only as far as it is asked to.
    pub fn scan(&self) -> sys::Result<impl Iterator<Item = Entry> + use<>> {
        let directory = Dir::new(sys::open(&self.directory, OFlags::RDONLY | OFlags::DIRECTORY)?)?;
        let files = directory.map_while(Result::ok);
        Ok(files.filter_map(|file| Entry::parse(file.file_name().to_str().ok()?)))
    }

    /// `None` if the file is gone, or is somebody's file that merely has such a name.
    pub fn stat(&self, entry: &Entry) -> Option<Info> {
        sys::lstat(&self.path_of(entry)).ok().filter(|i| i.kind == Kind::Regular && i.size == 0)
    }

    /// Whether the file has a live owner. One whose owner is dead or hung is removed.
    pub fn keeps(&self, entry: &Entry) -> bool {
        self.test(entry, || _ = sys::unlink(&self.path_of(entry)))
    }

    /// Counts live tickets, all of them or those before one, and removes nothing.
    pub fn count_waiting(&self, before: Option<&Entry>) -> usize {
        let tickets = self.scan().into_iter().flatten().filter(Entry::is_ticket);
        tickets.filter(|t| before.is_none_or(|own| t < own) && self.test(t, || ())).count()
    }

    /// Calls `abandoned` while it still has the file locked. After that, the owner of a
    /// doorway too new to be locked could lock it, and never learn of its removal.
    fn test(&self, entry: &Entry, abandoned: impl FnOnce()) -> bool {
        // The clock is read first, so that a stall of ours cannot age a live file...
        let before = now();
        let Some(info) = self.stat(entry) else { return false };
        // ...and again, so that neither can it put one in the future.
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

    #[test]
    fn other_names_are_not_the_queues() {
        let token = "a".repeat(32);
        for name in [
            format!("c.{token}a"),
            format!("c.+{}", &token[1..]),
            format!("c.{}", token.to_uppercase()),
            format!("t.+1-1-{token}"),
            format!("t.-1-{token}"),
            format!("t.1000000000000000-1-{token}"),
            format!("t.1-10000000000-{token}"),
            format!("x.1-1-{token}"),
        ] {
            assert_eq!(Entry::parse(&name), None);
        }
    }
}
