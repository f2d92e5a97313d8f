//! What /proc tells about open files, beyond the lock table.

use std::fs;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{OFlags, makedev};

use super::unix::{FileId, Result, errno_of, open};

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

/// False only if the descriptors of `pid` can be followed and none leads to the file `id`.
pub(super) fn may_have_open(pid: u32, id: FileId) -> bool {
    let Ok(descriptors) = fs::read_dir(format!("/proc/{pid}/fd")) else { return true };
    // CAP_DAC_READ_SEARCH lists another user's descriptors, but does not follow them.
    let is_hidden =
        |link| fs::metadata(link).is_err_and(|e| e.kind() == ErrorKind::PermissionDenied);
    descriptors.flatten().any(|entry| is_link_to(&entry.path(), id) || is_hidden(entry.path()))
}

/// Whether `pid` has a descriptor with an exclusive flock on the file `id`. `None` if it has
/// no descriptors at all, as while it exits.
pub(crate) fn holds_flock(pid: u32, id: FileId) -> Result<Option<bool>> {
    let (links, mut holds) = (format!("/proc/{pid}/fd"), None);
    for entry in fs::read_dir(format!("/proc/{pid}/fdinfo")).map_err(errno_of)? {
        let entry = entry.map_err(errno_of)?;
        let info = match fs::read(entry.path()) {
            Err(e) if e.kind() == ErrorKind::NotFound => continue, // closed meanwhile
            info => info.map_err(errno_of)?,
        };
        let is_locked = String::from_utf8_lossy(&info).lines().any(|line| {
            let fields: Vec<&str> = line.split_whitespace().collect();
            matches!(fields[..], ["lock:", _, "FLOCK", _, "WRITE", ..])
        });
        if is_locked && is_link_to(&Path::new(&links).join(entry.file_name()), id) {
            return Ok(Some(true));
        }
        holds = Some(false);
    }
    Ok(holds)
}

/// Whether `pid` has begun to exit. Its name in the `stat` line may contain anything.
pub(crate) fn is_exiting(pid: u32) -> bool {
    const PF_EXITING: u32 = 4;
    let stat = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let stat = String::from_utf8_lossy(&stat);
    let flags = stat.rsplit_once(')').and_then(|(_, rest)| rest.split_whitespace().nth(6));
    flags.and_then(|flags| flags.parse::<u32>().ok()).is_some_and(|flags| flags & PF_EXITING != 0)
}

/// False if /proc is another PID namespace's, whose numbers name other processes here.
pub(crate) fn proc_has_our_pids() -> bool {
    fs::read_link("/proc/self").is_ok_and(|pid| pid == Path::new(&std::process::id().to_string()))
}

fn is_link_to(link: &Path, id: FileId) -> bool {
    fs::metadata(link).is_ok_and(|file| FileId { device: file.dev(), inode: file.ino() } == id)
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
