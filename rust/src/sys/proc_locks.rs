//! Finding a lock's holder in /proc/locks, which takes no lock and needs no access.

use std::fs::File;

use rustix::fs::makedev;

use super::unix::{FileId, Holder, restart};

const INITIAL_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

/// Asks for a page at a time, since the table can shift between reads and lose a line.
/// `read_to_string` begins with a read of a few bytes, which splits even a short table.
pub(super) fn read_table() -> Option<String> {
    let (file, mut table, mut page) = (File::open("/proc/locks").ok()?, Vec::new(), [0; 4096]);
    loop {
        match restart(|| rustix::io::read(&file, &mut page)).ok()? {
            0 => return String::from_utf8(table).ok(),
            length => table.extend(&page[..length]),
        }
    }
}

/// Finds the holder of file `id` in the tables that `read` gives. A line proves that the
/// lock is held, but a missing line proves it free only if the table is complete.
///
/// On btrfs, and overlayfs over two filesystems, the table and `stat` disagree about the
/// device. `is_alias` says whether our inode number, with such a device and holder, is our file.
pub(super) fn search(
    id: FileId,
    pidns: Option<u64>,
    read: impl FnMut() -> Option<String>,
    is_alias: impl Fn(u64, Option<u32>) -> bool,
) -> Holder {
    let mut previous = String::new();
    for table in std::iter::from_fn(read).take(4) {
        let found = find_line(&table, id, &is_alias);
        if found != Holder::Nobody {
            return found;
        }
        if pidns != Some(INITIAL_PID_NAMESPACE) {
            break; // the locks of processes that we cannot see are left out
        }
        // A long table comes a page at a time, and can shift between pages.
        if table.len() < 2048 || table == previous {
            return found;
        }
        previous = table;
    }
    Holder::Unknown
}

/// Reads lines like `3: FLOCK  ADVISORY  WRITE 4242 fe:00:131 0 EOF`. A request that is
/// only waiting has `->` before its type.
fn find_line(table: &str, id: FileId, is_alias: impl Fn(u64, Option<u32>) -> bool) -> Holder {
    let inode = format!(":{}", id.inode);
    let mut state = Holder::Nobody;
    for line in table.lines() {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [_, "FLOCK", _, _, pid, file, ..] = fields[..] else { continue };
        let Some(device) = file.strip_suffix(&inode).and_then(parse_device) else { continue };
        let pid = pid.parse().ok().filter(|&pid| pid > 0);
        if device == id.device || is_alias(device, pid) {
            return Holder::Somebody(pid);
        }
        state = Holder::Unknown;
    }
    state
}

fn parse_device(text: &str) -> Option<u64> {
    let (major, minor) = text.split_once(':')?;
    Some(makedev(u32::from_str_radix(major, 16).ok()?, u32::from_str_radix(minor, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search_in(pidns: u64, tables: &[&str]) -> Holder {
        let id = FileId { device: makedev(0xfe, 0), inode: 131 };
        let mut tables = tables.iter().map(|table| table.to_string());
        let is_alias = |device, pid| (device, pid) == (makedev(0, 23), Some(42));
        search(id, Some(pidns), || tables.next(), is_alias)
    }

    #[test]
    fn only_a_granted_flock_on_our_file_is_proof() {
        for (line, want) in [
            ("1: FLOCK  ADVISORY  WRITE 42 fe:00:131 0 EOF", Holder::Somebody(Some(42))),
            ("1: FLOCK  ADVISORY  WRITE 0 fe:00:131 0 EOF", Holder::Somebody(None)),
            ("1: -> FLOCK  ADVISORY  WRITE 42 fe:00:131 0 EOF", Holder::Nobody),
            ("1: POSIX  ADVISORY  WRITE 42 fe:00:131 0 EOF", Holder::Nobody),
            ("1: FLOCK  ADVISORY  WRITE 42 fe:00:1131 0 EOF", Holder::Nobody),
            ("1: FLOCK  ADVISORY  WRITE 42 00:2a:131 0 EOF", Holder::Unknown),
            ("1: FLOCK  ADVISORY  WRITE 42 00:17:131 0 EOF", Holder::Somebody(Some(42))),
            ("1: FLOCK  ADVISORY  WRITE 43 00:17:131 0 EOF", Holder::Unknown),
        ] {
            assert_eq!(search_in(INITIAL_PID_NAMESPACE, &[line]), want, "{line}");
        }
    }

    #[test]
    fn a_table_that_may_be_partial_proves_nothing() {
        let (a, b) = ("a\n".repeat(2000), "b\n".repeat(2000));
        assert_eq!(search_in(7, &[""]), Holder::Unknown);
        assert_eq!(search_in(INITIAL_PID_NAMESPACE, &[]), Holder::Unknown);
        assert_eq!(search_in(INITIAL_PID_NAMESPACE, &[&a, &b, &a, &b, &b]), Holder::Unknown);
        assert_eq!(search_in(INITIAL_PID_NAMESPACE, &[&a, &b, &b]), Holder::Nobody);
    }
}
