//! The owner record, format 1. It is a hint for people; exclusion never rests on it.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{OFlags, ftruncate};
use rustix::io::{pread, pwrite};

use crate::error::escape;
use crate::owner::{Liveness, Owner};
use crate::sys::{self, restart};

const RECORD_MAGIC: &[u8] = b"solosock ";
const RECORD_HEADER: &str = "solosock 1";
const RELEASED_RECORD: &str = "solosock 1\npid=0\n";
const MAX_FORMAT_DIGITS: usize = 9;
const MAX_PID: u64 = i32::MAX as u64;
const MAX_RECORD: usize = 4096;
/// The end of the year 9999.
const MAX_SINCE: u64 = 253_402_300_799;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub pid: u32,
    host: String,
    pub pidns: Option<u64>,
    since: Option<u64>,
    version: String,
}

impl Record {
    pub fn read(file: impl AsFd) -> Option<Self> {
        let mut data = [0; MAX_RECORD];
        let length = restart(|| pread(&file, &mut data, 0)).ok()?;
        Self::parse(&data[..length])
    }

    /// Reads a record without creating or locking its file.
    pub fn peek(lock: &Path) -> Option<Self> {
        Self::read(sys::open(lock, OFlags::RDONLY).ok()?)
    }

    /// The version alone, which costs no look at the owner's process. Empty with no record.
    pub fn peek_version(lock: &Path) -> String {
        Self::peek(lock).map(|record| escape(&record.version)).unwrap_or_default()
    }

    /// Gives nothing for a released record, and for anything malformed.
    fn parse(mut data: &[u8]) -> Option<Self> {
        if data.len() >= MAX_RECORD {
            // A line that was cut short could read as another pid.
            data = &data[..data[..MAX_RECORD].iter().rposition(|&b| b == b'\n')?];
        }
        let mut lines = str::from_utf8(data).ok()?.split('\n').map(trim).filter(|l| !l.is_empty());
        if lines.next()? != RECORD_HEADER {
            return None;
        }
        let (mut pid, mut host, mut pidns, mut since, mut version) = (None, None, None, None, None);
        for line in lines {
            let (key, value) = line.split_once('=')?;
            let value = trim(value);
            let twice = match trim(key) {
                "host" => host.replace(value).is_some(),
                "pid" => pid.replace(number(value, MAX_PID)?).is_some(),
                "pidns" => pidns.replace(number(value, u64::MAX)?).is_some(),
                "since" => since.replace(number(value, MAX_SINCE)?).is_some(),
                "version" => version.replace(value).is_some(),
                _ => false,
            };
            if twice {
                return None;
            }
        }
        let [pid, pidns, since] = [pid, pidns, since].map(|n| n.filter(|&n| n != 0));
        let [host, version] = [host, version].map(|text| text.unwrap_or_default().to_owned());
        Some(Self { pid: pid? as u32, host, pidns, since, version })
    }

    /// Whether we can look the writer's pid up.
    pub fn is_local(&self) -> bool {
        self.is_local_to(sys::HAS_PID_NAMESPACES, sys::pid_namespace(), &sys::hostname())
    }

    /// The host counts only on Linux, since a Mac's name changes with its network.
    fn is_local_to(&self, linux: bool, pidns: Option<u64>, host: &str) -> bool {
        self.pidns == pidns && (!linux || pidns.is_some() && !host.is_empty() && self.host == host)
    }

    /// The owner, unless that is dead.
    pub fn into_holder(self) -> Option<Owner> {
        self.into_owner().into_holder()
    }

    pub fn into_owner(self) -> Owner {
        Owner {
            pid: self.pid,
            host: escape(&self.host),
            since: self.since.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds)),
            version: escape(&self.version),
            liveness: if self.is_local() { Liveness::of(self.pid) } else { Liveness::Unknown },
        }
    }
}

fn trim(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\r'])
}

fn number(text: &str, limit: u64) -> Option<u64> {
    decimal(text, 19).filter(|&n| n <= limit)
}

/// ASCII digits alone; `parse` would take a sign too.
pub(crate) fn decimal(text: &str, max_digits: usize) -> Option<u64> {
    let plain = text.len() <= max_digits && text.bytes().all(|b| b.is_ascii_digit());
    text.parse().ok().filter(|_| plain)
}

// The lock works without a record, so a failure to write one is ignored.

pub(crate) fn write_own(file: BorrowedFd<'_>, since: SystemTime, version: &str) {
    let (pid, host) = (std::process::id(), sys::hostname());
    let pidns = sys::pid_namespace().map(|inode| format!("pidns={inode}\n")).unwrap_or_default();
    let since = since.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let mut text = format!("{RECORD_HEADER}\npid={pid}\nhost={host}\n{pidns}since={since}\n");
    if !version.is_empty() {
        text += &format!("version={version}\n");
    }
    let _ = write(file, text);
}

pub(crate) fn write_released(file: BorrowedFd<'_>) {
    let _ = write(file, RELEASED_RECORD.to_owned());
}

/// Replaces the content if that is ours to replace: the file may be a pid file from
/// before an upgrade, or a link to somebody's data.
fn write(file: BorrowedFd<'_>, text: String) -> sys::Result<()> {
    let info = sys::fstat(file)?;
    if info.links != 1 {
        return Ok(());
    }
    if info.size > 0 {
        let mut head = [0; RECORD_MAGIC.len() + MAX_FORMAT_DIGITS + "\r\n".len()];
        let length = restart(|| pread(file, &mut head, 0))?;
        if !starts_a_record(&head[..length]) {
            return Ok(());
        }
    }
    let mut data = text.into_bytes();
    // Padding costs a fifth of what truncating does, and readers never see it empty.
    if info.size > MAX_RECORD as u64 {
        restart(|| ftruncate(file, 0))?;
    } else {
        data.resize(data.len().max(info.size as usize), b'\n');
    }
    restart(|| pwrite(file, &data, 0)).map(drop)
}

/// Whether `head` begins with the whole first line of a record, in any format.
fn starts_a_record(head: &[u8]) -> bool {
    let Some(rest) = head.strip_prefix(RECORD_MAGIC) else { return false };
    let digits = rest.iter().take_while(|b| b.is_ascii_digit()).count();
    (1..=MAX_FORMAT_DIGITS).contains(&digits)
        && matches!(rest[digits..], [b'\n', ..] | [b'\r', b'\n', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renamed_host_stays_local_except_on_linux() {
        let mac = Record::parse(b"solosock 1\npid=7\nhost=home\n").unwrap();
        assert!(mac.is_local_to(false, None, "office"));
        assert!(!mac.is_local_to(true, None, "home"));
        let linux = Record { pidns: Some(5), ..mac };
        assert!(linux.is_local_to(true, Some(5), "home"));
        assert!(!linux.is_local_to(true, Some(5), "office"));
        assert!(!linux.is_local_to(false, None, "home"));
    }
}
