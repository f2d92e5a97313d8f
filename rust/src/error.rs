//! Refusals.

use std::fmt::{self, Write};
use std::io;
use std::path::{Path, PathBuf};

use crate::Owner;
use crate::path::SockPath;
use crate::sys::{Errno, Kind};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of refusal an [`Error`] is.
///
/// It displays as the string that every implementation uses, such as `not-socket`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Code {
    /// Another instance holds the lock.
    Locked,
    /// Some process has a socket bound at the path.
    Live,
    /// Another kind of file is at the path.
    NotSocket,
    /// The path cannot be used.
    InvalidPath,
    /// A bad mode or group, or a misused [`Lock`](crate::Lock).
    InvalidOption,
    /// A system call failed.
    Io,
    /// A guarded listener cannot be repaired.
    Lost,
    /// The platform lacks something. No system that this crate builds on does.
    Unsupported,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Locked => "locked",
            Self::Live => "live",
            Self::NotSocket => "not-socket",
            Self::InvalidPath => "invalid-path",
            Self::InvalidOption => "invalid-option",
            Self::Io => "io",
            Self::Lost => "lost",
            Self::Unsupported => "unsupported",
        })
    }
}

/// A refusal.
///
/// Its message names the step, the path and the cause. Where a system call failed,
/// [`source`](std::error::Error::source) is that call's [`io::Error`].
#[derive(Debug)]
pub struct Error {
    code: Code,
    message: String,
    path: PathBuf,
    owner: Option<Box<Owner>>,
    source: Option<io::Error>,
}

impl Error {
    /// The kind of refusal.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The socket path, as the caller spelled it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// For [`Code::Locked`], the holder if it is known.
    pub fn owner(&self) -> Option<&Owner> {
        self.owner.as_deref()
    }

    pub(crate) fn in_use(&self) -> bool {
        matches!(self.code, Code::Locked | Code::Live)
    }

    pub(crate) fn caused_by(mut self, errno: Errno) -> Self {
        self.source = Some(errno.into());
        self
    }

    pub(crate) fn with_context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    pub(crate) fn with_note(mut self, note: impl fmt::Display) -> Self {
        self.message = format!("{} ({note})", self.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_ref()?)
    }
}

impl SockPath {
    pub(crate) fn refuse(&self, code: Code, message: String) -> Error {
        Error { code, message, path: self.given.clone(), owner: None, source: None }
    }

    /// A failed system call: `what`, and then the system's words for `errno`.
    pub(crate) fn io_error(&self, what: String, errno: Errno) -> Error {
        let text = io::Error::from(errno).to_string();
        let mut cause = text.split(" (os error").next().unwrap_or_default().to_owned();
        if let Some(first) = cause.get_mut(..1) {
            first.make_ascii_lowercase();
        }
        self.refuse(Code::Io, format!("{what}: {cause}")).caused_by(errno)
    }

    pub(crate) fn failed(&self, step: &str, errno: Errno) -> Error {
        self.io_error(format!("{step} {self}"), errno)
    }

    pub(crate) fn lock_failed(&self, step: &str, errno: Errno) -> Error {
        self.io_error(format!("{step} {self}.lock"), errno)
    }

    pub(crate) fn invalid(&self, reason: impl fmt::Display) -> Error {
        let path = escape(&self.to_string());
        self.refuse(Code::InvalidPath, format!("invalid socket path \"{path}\": {reason}"))
    }

    pub(crate) fn locked(&self, owner: Option<Owner>) -> Error {
        let mut message = format!("{self} is in use by another instance (lock {self}.lock held)");
        let owner = owner.and_then(Owner::into_holder);
        if let Some(owner) = &owner {
            let _ = write!(message, ": {owner}");
        }
        Error { owner: owner.map(Box::new), ..self.refuse(Code::Locked, message) }
    }

    pub(crate) fn live(&self) -> Error {
        self.refuse(Code::Live, format!("{self} is in use by another process"))
    }

    pub(crate) fn not_socket(&self, kind: Kind) -> Error {
        let mut message = format!("refusing to remove {self}: not a socket ({kind})");
        if kind == Kind::Directory {
            message += "; a container bind mount creates one when its source is missing, \
                        so mount the parent directory instead";
        }
        self.refuse(Code::NotSocket, message)
    }

    pub(crate) fn lost(&self, why: &str) -> Error {
        self.refuse(Code::Lost, format!("{self} was lost: {why}"))
    }
}

/// The outcome of two steps that both had to run, with neither failure dropped.
pub(crate) fn join(first: Result<()>, second: Result<()>) -> Result<()> {
    match (first, second) {
        (Err(mut first), Err(second)) => {
            first.message = format!("{first}\n{second}");
            Err(first)
        }
        (first, second) => first.and(second),
    }
}

/// Makes control characters visible, so that text from a file or a configuration
/// cannot drive the terminal that shows it.
pub(crate) fn escape(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' | '\n' | '\r' => shown.extend(c.escape_default()),
            _ if c.is_control() => shown += &format!("\\x{:02x}", u32::from(c)),
            _ => shown.push(c),
        }
    }
    shown
}
