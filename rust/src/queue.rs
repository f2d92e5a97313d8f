//! The files in `PATH.queue`. They decide only who tries next, never who holds the path,
//! so a failure here is not reported. A waiter creates a *doorway* file, picks an order, and
//! renames the doorway to a *ticket* with that order. It keeps the file locked and touches it,
//! so an unlocked file has a dead owner, and an old one a hung owner. An heir also listens at
//! an *address*, a socket named after its ticket.

use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use rustix::fs::{self, Dir, DirEntry, FlockOperation, OFlags};

use crate::entry::{Entry, is_address};
use crate::path::SocketPath;
use crate::sys::{self, Errno, FileInfo, Kind, restart};

/// A file untouched for this long has a hung owner.
pub(crate) const HUNG_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(crate) struct Queue {
    path: SocketPath,
    directory: PathBuf,
}

impl Queue {
    pub fn new(path: &SocketPath) -> Self {
        Self { path: path.clone(), directory: path.with_suffix(".queue") }
    }

    pub fn path_of(&self, entry: &Entry) -> PathBuf {
        self.directory.join(&entry.name)
    }

    pub fn address_of(&self, ticket: &Entry) -> SocketPath {
        self.path.beside(&format!(".queue/{}", ticket.address()))
    }

    pub fn is_directory(&self) -> bool {
        sys::lstat(&self.directory).is_ok_and(|info| info.kind == Kind::Directory)
    }

    pub fn is_absent(&self) -> bool {
        matches!(sys::lstat(&self.directory), Err(Errno::NOENT))
    }

    pub fn lacks(&self, entry: &Entry) -> bool {
        matches!(sys::lstat(&self.path_of(entry)), Err(Errno::NOENT | Errno::NOTDIR))
    }

    /// Makes the directory if need be. `ENOENT` means that a leaving waiter just removed it.
    pub fn create(&self) -> sys::Result<()> {
        match sys::mkdir_private(&self.directory) {
            Ok(()) | Err(Errno::EXIST) => {}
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
            && let Ok(mut entries) = self.names(Entry::parse)
            && entries.all(|entry| entry.is_ok_and(|entry| !self.is_waiting(&entry)))
        {
            let _ = self.remove_orphans();
            let _ = rmdir();
        }
    }

    /// Removes addresses that have no ticket, which versions that know no heirs leave behind.
    /// A ticket is older than its address, so a scan made afterwards cannot miss it.
    fn remove_orphans(&self) -> sys::Result<()> {
        let addresses = self.names(|name| is_address(name).then(|| name.to_owned()))?;
        let mut orphans = addresses.collect::<sys::Result<Vec<_>>>()?;
        if !orphans.is_empty() {
            let tickets = self.scan()?;
            orphans.retain(|name| tickets.iter().all(|ticket| ticket.address() != *name));
        }
        orphans.iter().for_each(|name| self.remove_address(name));
        Ok(())
    }

    fn remove_address(&self, name: &str) {
        if self.has_socket(name) {
            let _ = sys::unlink(&self.directory.join(name));
        }
    }

    fn has_socket(&self, name: &str) -> bool {
        sys::lstat(&self.directory.join(name)).is_ok_and(|info| info.kind == Kind::Socket)
    }

    /// Lists the well-formed names in order, doorways first. It gives all of them or fails.
    pub fn scan(&self) -> sys::Result<Vec<Entry>> {
        let mut entries = self.names(Entry::parse)?.collect::<sys::Result<Vec<_>>>()?;
        entries.sort_unstable();
        Ok(entries)
    }

    /// The names that `parse` accepts, in no order, read only as far as they are asked for.
    fn names<T>(
        &self,
        parse: fn(&str) -> Option<T>,
    ) -> sys::Result<impl Iterator<Item = sys::Result<T>>> {
        let directory = Dir::new(sys::open(&self.directory, OFlags::RDONLY | OFlags::DIRECTORY)?)?;
        let parse = move |file: DirEntry| parse(file.file_name().to_str().ok()?);
        Ok(directory.filter_map(move |file| file.map(parse).transpose()))
    }

    /// `None` if the file is gone, or is somebody's file that merely has such a name.
    pub fn stat(&self, entry: &Entry) -> Option<FileInfo> {
        sys::lstat(&self.path_of(entry)).ok().filter(|i| i.kind == Kind::Regular && i.size == 0)
    }

    /// Whether the file has a live owner. One whose owner is dead or hung is removed.
    pub fn is_waiting(&self, entry: &Entry) -> bool {
        self.test(entry, || {
            if entry.is_ticket() {
                self.remove_address(&entry.address());
            }
            let _ = sys::unlink(&self.path_of(entry));
        })
    }

    /// The tickets that have a live owner, in order. It removes nothing.
    pub fn waiting(&self) -> impl Iterator<Item = Entry> {
        self.scan().into_iter().flatten().filter(|e| e.is_ticket() && self.test(e, || ()))
    }

    /// How many are waiting, and the pid of the first if that is an heir.
    pub fn census(&self) -> (usize, Option<u32>) {
        let tickets: Vec<_> = self.waiting().collect();
        let heir = tickets.first().filter(|first| self.has_socket(&first.address()));
        (tickets.len(), heir.and_then(Entry::pid))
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
