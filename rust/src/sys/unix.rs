//! The calls and types that every supported system shares.

use std::ffi::c_int;
use std::os::fd::{AsFd, AsRawFd, IntoRawFd, OwnedFd};
use std::path::Path;
use std::{fmt, io};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, FileType, FlockOperation, Mode, OFlags, Stat};
pub(crate) use rustix::io::{Errno, Result, retry_on_intr as restart};

/// The times that touch a file.
pub(crate) const NOW: fs::Timestamps = {
    let now = Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
    fs::Timestamps { last_access: now, last_modification: now }
};

/// Whether a file is locked, and by which pid if the kernel says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Unknown,
    Nobody,
    Somebody(Option<u32>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Regular,
    Directory,
    Symlink,
    Fifo,
    Socket,
    Device,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Regular => "regular file",
            Self::Directory => "directory",
            Self::Symlink => "symlink",
            Self::Fifo => "FIFO",
            Self::Socket => "socket",
            Self::Device => "device",
        })
    }
}

/// The parts of a `stat` that matter here, in the same types on every system.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileInfo {
    pub id: FileId,
    pub kind: Kind,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub links: u64,
    pub size: u64,
    /// Unix seconds.
    pub modified: f64,
}

impl From<Stat> for FileInfo {
    fn from(stat: Stat) -> Self {
        Self {
            id: FileId { device: stat.st_dev as _, inode: stat.st_ino as _ },
            kind: match FileType::from_raw_mode(stat.st_mode) {
                FileType::RegularFile => Kind::Regular,
                FileType::Directory => Kind::Directory,
                FileType::Symlink => Kind::Symlink,
                FileType::Fifo => Kind::Fifo,
                FileType::Socket => Kind::Socket,
                _ => Kind::Device,
            },
            mode: (stat.st_mode & 0o777) as _,
            uid: stat.st_uid,
            gid: stat.st_gid,
            links: stat.st_nlink as _,
            size: stat.st_size as _,
            modified: stat.st_mtime as f64 + stat.st_mtime_nsec as f64 / 1e9,
        }
    }
}

pub(crate) fn lstat(path: &Path) -> Result<FileInfo> {
    restart(|| fs::lstat(path)).map(FileInfo::from)
}

pub(crate) fn fstat(file: impl AsFd) -> Result<FileInfo> {
    restart(|| fs::fstat(&file)).map(FileInfo::from)
}

/// Whether `path` names the file `id`. Absence is an answer, not a failure.
pub(crate) fn leads_to(path: &Path, id: FileId) -> Result<bool> {
    match lstat(path) {
        Err(Errno::NOENT) => Ok(false),
        other => Ok(other?.id == id),
    }
}

/// Follows no symlink, and does not hang on a FIFO. A new file gets mode 0600.
pub(crate) fn open(path: &Path, flags: OFlags) -> Result<OwnedFd> {
    let flags = flags | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    restart(|| fs::openat(fs::CWD, path, flags, Mode::RUSR | Mode::WUSR))
}

/// Gives mode 0700, with the search bit that the umask 0177 of many daemons takes away.
pub(crate) fn mkdir_private(path: &Path) -> Result<()> {
    restart(|| fs::mkdir(path, Mode::RWXU))?;
    let _ = restart(|| fs::chmod(path, Mode::RWXU));
    Ok(())
}

pub(crate) fn flock(file: impl AsFd, operation: FlockOperation) -> Result<()> {
    restart(|| fs::flock(&file, operation))
}

pub(crate) fn unlink(path: &Path) -> Result<()> {
    restart(|| fs::unlinkat(fs::CWD, path, fs::AtFlags::empty()))
}

/// Closes and reports the error, which dropping would hide. It is not repeated after
/// `EINTR`, since the descriptor is gone either way.
pub(crate) fn close(fd: impl Into<OwnedFd>) -> Result<()> {
    // SAFETY: the descriptor is open, and `into_raw_fd` gives up its only owner.
    unsafe { rustix::io::try_close(fd.into().into_raw_fd()) }
}

/// A Unix socket that does not block, and that children do not inherit.
pub(crate) fn socket(kind: rustix::net::SocketType) -> Result<OwnedFd> {
    use rustix::net::{self, AddressFamily};
    #[cfg(not(target_vendor = "apple"))]
    {
        let flags = net::SocketFlags::CLOEXEC | net::SocketFlags::NONBLOCK;
        restart(|| net::socket_with(AddressFamily::UNIX, kind, flags, None))
    }
    // macOS has no SOCK_CLOEXEC, so this is the best that std does there too.
    #[cfg(target_vendor = "apple")]
    {
        let fd = restart(|| net::socket(AddressFamily::UNIX, kind, None))?;
        rustix::io::fcntl_setfd(&fd, rustix::io::FdFlags::CLOEXEC)?;
        rustix::io::ioctl_fionbio(&fd, true)?;
        Ok(fd)
    }
}

/// Listens with the largest backlog: the kernel lowers the number to its maximum.
pub(crate) fn listen(socket: impl AsFd) -> Result<()> {
    restart(|| rustix::net::listen(&socket, i32::MAX))
}

pub(crate) fn is_readable(fd: impl AsFd) -> Result<bool> {
    let now = Timespec::default();
    Ok(restart(|| poll(&mut [PollFd::new(&fd, PollFlags::IN)], Some(&now)))? > 0)
}

/// Reads a socket option that rustix lacks.
///
/// # Safety
///
/// Any bytes must make a valid `T`.
#[cfg_attr(any(target_os = "netbsd", target_os = "openbsd"), allow(dead_code))]
pub(super) unsafe fn socket_option<T>(socket: impl AsFd, level: c_int, name: c_int) -> Result<T> {
    let (mut value, mut size) = (std::mem::MaybeUninit::<T>::zeroed(), size_of::<T>() as _);
    let fd = socket.as_fd().as_raw_fd();
    // SAFETY: the call writes at most `size` bytes, and the caller allows any.
    unsafe {
        check(libc::getsockopt(fd, level, name, value.as_mut_ptr().cast(), &mut size))?;
        Ok(value.assume_init())
    }
}

/// The outcome of a C library call that returns 0 or sets `errno`.
pub(super) fn check(status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(errno_of(io::Error::last_os_error())) }
}

pub(super) fn errno_of(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

pub(crate) fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
