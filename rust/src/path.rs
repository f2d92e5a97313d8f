//! The socket path: its validation, its spellings, and the errors that name it.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rustix::net::SocketAddrUnix;

use crate::error::{Code, Error, Result, cause, escape};
use crate::sys::{self, Errno, MAX_ADDRESS};

const GIVE_FILE_PATH: &str = "give a file path such as /run/app/app.sock";

/// A validated socket path, fixed against later changes of directory. It displays as
/// the caller spelled it.
#[derive(Clone, Debug, Default)]
pub(crate) struct SocketPath {
    pub given: PathBuf,
    pub socket: PathBuf,
    pub lock: PathBuf,
    /// What a relative path was relative to.
    cwd: PathBuf,
}

impl SocketPath {
    /// Checks everything but the length, which matters only once there is a socket.
    pub fn new(given: &Path) -> Result<Self> {
        let mut path = Self { given: given.to_owned(), ..Self::default() };
        if let Some(reason) = misspelling(&given.to_string_lossy()) {
            return Err(path.invalid(reason));
        }
        if given.is_relative() {
            path.cwd = working_directory().map_err(|e| path.failed("resolving", e))?;
        }
        path.socket = path.cwd.join(given);
        path.lock = path.with_suffix(".lock");
        Ok(path)
    }

    pub fn with_suffix(&self, suffix: &str) -> PathBuf {
        // Allocated once, since this is on the way of every dial.
        let mut name = OsString::with_capacity(self.socket.as_os_str().len() + suffix.len());
        name.extend([self.socket.as_os_str(), suffix.as_ref()]);
        name.into()
    }

    /// The path of another socket, whose name is this one's and then `suffix`.
    pub fn beside(&self, suffix: &str) -> Self {
        let mut path = Self { socket: self.with_suffix(suffix), ..self.clone() };
        path.given.as_mut_os_string().push(suffix);
        path.lock = path.with_suffix(".lock");
        path
    }

    /// The name to bind or connect to. It prefers the absolute one: systemd-tmpfiles
    /// spares a live socket only if it was bound that way.
    pub fn address(&self) -> Result<SocketAddrUnix> {
        let length = self.given.as_os_str().len();
        let name = if self.socket.as_os_str().len() <= MAX_ADDRESS {
            &self.socket
        } else if length > MAX_ADDRESS {
            return Err(self.invalid(format_args!(
                "it is {length} bytes long and the limit is {MAX_ADDRESS}; use a shorter one"
            )));
        } else if working_directory().is_ok_and(|cwd| cwd == self.cwd) {
            &self.given
        } else {
            return Err(self.invalid(
                "it fits only as a relative path, and the working directory has changed",
            ));
        };
        SocketAddrUnix::new(name).map_err(|e| self.failed("resolving", e))
    }

    /// The socket's directory as the caller spelled it.
    pub fn directory(&self) -> String {
        match self.to_string().rsplit_once('/') {
            None => ".",
            Some(("", _)) => "/",
            Some((directory, _)) => directory,
        }
        .to_owned()
    }

    pub fn refuse(&self, code: Code, message: String) -> Error {
        Error::new(code, &self.given, message)
    }

    /// A failed system call: `what`, and then the system's words for `errno`.
    pub fn io_error(&self, what: String, errno: Errno) -> Error {
        self.refuse(Code::Io, format!("{what}: {}", cause(errno))).caused_by(errno)
    }

    pub fn failed(&self, step: &str, errno: Errno) -> Error {
        self.io_error(format!("{step} {self}"), errno)
    }

    pub fn lock_failed(&self, step: &str, errno: Errno) -> Error {
        self.io_error(format!("{step} {self}.lock"), errno)
    }

    pub fn invalid(&self, reason: impl fmt::Display) -> Error {
        let path = escape(&self.to_string());
        self.refuse(Code::InvalidPath, format!("invalid socket path \"{path}\": {reason}"))
    }
}

impl fmt::Display for SocketPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.given.display().fmt(f)
    }
}

fn working_directory() -> Result<PathBuf, Errno> {
    let name = sys::restart(|| rustix::process::getcwd(Vec::new()))?;
    let cwd = PathBuf::from(OsString::from_vec(name.into_bytes()));
    // Outside the process's root, Linux answers "(unreachable)/...".
    if cwd.is_absolute() { Ok(cwd) } else { Err(Errno::NOENT) }
}

fn misspelling(text: &str) -> Option<String> {
    Some(if text.is_empty() {
        format!("it is empty; {GIVE_FILE_PATH}")
    } else if let Some(control) = text.matches(char::is_control).next() {
        format!("it contains the control character {}; remove it", escape(control))
    } else if text.starts_with('@') {
        format!("an abstract socket has no file to lock; {GIVE_FILE_PATH}")
    } else if text.starts_with("unix:/") && text != "unix://" {
        let plain = text.strip_prefix("unix://").unwrap_or(&text["unix:".len()..]);
        format!("it is a URL; give the plain path \"{plain}\"")
    } else if text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme)) {
        format!("it is a URL; {GIVE_FILE_PATH}")
    } else if text.ends_with('/') {
        "it ends in a separator; name the socket, not its directory".to_owned()
    } else {
        return None;
    })
}

fn is_scheme(text: &str) -> bool {
    text.len() > 1
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}
