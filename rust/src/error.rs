//! Refusals.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use crate::owner::Owner;
use crate::sys::Errno;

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
    /// A bad option, or a misused [`Lock`](crate::Lock).
    InvalidOption,
    /// A system call failed.
    Io,
    /// A guarded listener cannot be repaired.
    Lost,
    /// The kernel cannot vouch for a holder that was to be stopped or replaced.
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

    pub(crate) fn new(code: Code, path: &Path, message: String) -> Self {
        Self { code, message, path: path.to_owned(), owner: None, source: None }
    }

    pub(crate) fn held_by(self, owner: Owner) -> Self {
        Self { message: format!("{self}: {owner}"), ..self }.owned_by(Some(owner))
    }

    pub(crate) fn owned_by(self, owner: Option<Owner>) -> Self {
        Self { owner: owner.map(Box::new), ..self }
    }

    pub(crate) fn in_use(&self) -> bool {
        matches!(self.code, Code::Locked | Code::Live)
    }

    pub(crate) fn is_out_of_room(&self) -> bool {
        let errno = self.source.as_ref().and_then(Errno::from_io_error);
        matches!(errno, Some(Errno::NOSPC | Errno::DQUOT))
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

/// Lets `?` work in a function that returns [`io::Result`].
///
/// [`Code::Locked`] and [`Code::Live`] become [`io::ErrorKind::AddrInUse`], as from a plain
/// `bind`, and a failed system call keeps its kind. The message stays the same, and
/// [`io::Error::downcast`] gives the refusal back.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match (error.code, &error.source) {
            (Code::Locked | Code::Live, _) => io::ErrorKind::AddrInUse,
            (_, Some(source)) => source.kind(),
            (Code::NotSocket, _) => io::ErrorKind::AlreadyExists,
            (Code::InvalidPath | Code::InvalidOption, _) => io::ErrorKind::InvalidInput,
            (Code::Unsupported, _) => io::ErrorKind::Unsupported,
            (Code::Io | Code::Lost, _) => io::ErrorKind::Other,
        };
        Self::new(kind, error)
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

/// The system's words for `errno`, fit for the middle of a sentence.
pub(crate) fn cause(errno: Errno) -> String {
    let text = io::Error::from(errno).to_string();
    let mut cause = text.split(" (os error").next().unwrap_or_default().to_owned();
    if let Some(first) = cause.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    cause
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
