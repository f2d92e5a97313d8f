//! What /proc tells about a file that /proc/locks lists under another device than `stat` gives.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{OFlags, makedev};

use super::unix::{FileId, open};

/// The device of the mount that has `path`, from a line like `36 35 0:23 / /mnt rw`.
pub(super) fn mount_device(path: &Path) -> Option<u64> {
    let file = open(path, OFlags::PATH).ok()?;
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_raw_fd())).ok()?;
    let mount = info.lines().find_map(|line| line.strip_prefix("mnt_id:"))?.trim();
    // The names of mount points need not be UTF-8.
    let mounts = fs::read("/proc/self/mountinfo").ok()?;
    let mounts = String::from_utf8_lossy(&mounts);
    let line = mounts.lines().find(|line| line.split(' ').next() == Some(mount))?;
    let (major, minor) = line.split(' ').nth(2)?.split_once(':')?;
    Some(makedev(major.parse().ok()?, minor.parse().ok()?))
}

/// False only if the descriptors of `pid` can be listed and none leads to the file `id`.
pub(super) fn may_have_open(pid: u32, id: FileId) -> bool {
    let Ok(descriptors) = fs::read_dir(format!("/proc/{pid}/fd")) else { return true };
    let mut files = descriptors.filter_map(|entry| fs::metadata(entry.ok()?.path()).ok());
    files.any(|file| FileId { device: file.dev(), inode: file.ino() } == id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::fstat;

    #[test]
    fn procfs_has_the_device_of_its_mount() {
        let path = Path::new("/proc/self/mountinfo");
        assert_eq!(mount_device(path), Some(path.metadata().unwrap().dev()));
    }

    #[test]
    fn the_same_inode_on_another_device_is_another_file() {
        let file = tempfile::tempfile().unwrap();
        let (pid, id) = (std::process::id(), fstat(&file).unwrap().id);
        assert!(may_have_open(pid, id));
        assert!(!may_have_open(pid, FileId { device: u64::MAX, ..id }));
        assert!(may_have_open(u32::MAX, id), "nothing is known of an unlisted process");
    }
}
