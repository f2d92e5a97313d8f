//! The options, and the validate step.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::error::{Code, Result, escape};
use crate::path::SocketPath;
use crate::sys;

/// One less than the value that tells chown to leave the group as it is.
const MAX_GID: u32 = u32::MAX - 1;
const MAX_VERSION: usize = 256;

/// Sets who may connect to a socket and how to come by it, and then opens it.
///
/// ```
/// use std::os::unix::fs::PermissionsExt;
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("app.sock");
///
/// let listener = solosock::Options::new().mode(0o660).open(&path)?;
/// assert_eq!(path.metadata()?.permissions().mode() & 0o777, 0o660);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    mode: Option<u32>,
    group: Option<String>,
    version: Option<String>,
    pub(crate) replace: bool,
    pub(crate) outdated: Option<Outdated>,
}

/// The predicate of [`Options::replace_if`].
#[derive(Clone)]
pub(crate) struct Outdated(Arc<dyn Fn(&str) -> bool + Send + Sync>);

impl Outdated {
    pub fn test(&self, version: &str) -> bool {
        self.0(version)
    }
}

// `Options` is unwind-safe, and a predicate that is `Sync` already guards whatever it changes.
impl UnwindSafe for Outdated {}
impl RefUnwindSafe for Outdated {}

impl fmt::Debug for Outdated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outdated").finish_non_exhaustive()
    }
}

/// Who may connect, validated and with the defaults filled in.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub mode: u32,
    /// The group as given, and its gid.
    pub group: Option<(String, u32)>,
}

impl Access {
    pub const PRIVATE: Self = Self { mode: 0o600, group: None };
}

impl Options {
    /// Mode 0600: only the socket's owner may connect.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the socket's permission bits, whatever the umask. The default is `0o600`, or
    /// `0o660` with a group. Connecting takes write permission, and the owner must keep
    /// it in order to probe the socket after a crash.
    pub fn mode(mut self, mode: u32) -> Self {
        self.mode = Some(mode);
        self
    }

    /// Sets the socket's group, by name or numeric gid. The empty string means none. A
    /// gid is not looked up, so it works in a container that has no name for it.
    pub fn group(mut self, name_or_gid: impl Into<String>) -> Self {
        self.group = Some(name_or_gid.into());
        self
    }

    /// Puts the daemon's version in the owner record, where others read it as
    /// [`Owner::version`](crate::Owner::version). It is at most 256 bytes, with no control
    /// character and no space at either end. The library never compares versions.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = Some(version.into());
        self
    }

    /// Makes [`wait`](Self::wait) and [`take_over`](Self::take_over) go ahead of every
    /// standby and send the holder `SIGTERM`, refusing where [`stop`](crate::stop()) would.
    /// A call that does not wait refuses this option.
    pub fn replace(mut self, replace: bool) -> Self {
        (self.replace, self.outdated) = (replace, None);
        self
    }

    /// Like [`replace`](Self::replace), but only if the holder's [version](Self::version) is
    /// `outdated`, so that an old daemon never undoes an upgrade. It does not stand by: while a
    /// holder that is not outdated serves, the wait ends with [`Code::Locked`].
    pub fn replace_if(mut self, outdated: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        (self.replace, self.outdated) = (true, Some(Outdated(Arc::new(outdated))));
        self
    }

    /// These options, with whatever they leave unset taken from `base`, except replacing.
    pub(crate) fn or(self, base: Self) -> Self {
        Self {
            mode: self.mode.or(base.mode),
            group: self.group.or(base.group),
            version: self.version.or(base.version),
            ..self
        }
    }

    pub(crate) fn version_text(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    /// The validate step, for what a listener needs beyond a lock. It touches nothing.
    pub(crate) fn validate(&self, path: &SocketPath) -> Result<Access> {
        path.address()?;
        let access = self.access(path)?;
        check_version(path, self.version_text())?;
        Ok(access)
    }

    /// The validate step of a call that does not wait.
    pub(crate) fn validate_immediate(&self, path: &SocketPath) -> Result<Access> {
        let access = self.validate(path)?;
        if self.replace {
            let message = format!("replacing the holder of {path} needs a call that waits");
            return Err(path.refuse(Code::InvalidOption, message));
        }
        Ok(access)
    }

    fn access(&self, path: &SocketPath) -> Result<Access> {
        let group = self.group.as_deref().unwrap_or_default();
        let mode = self.mode.unwrap_or(if group.is_empty() { 0o600 } else { 0o660 });
        let invalid =
            |why| Err(path.refuse(Code::InvalidOption, format!("invalid mode 0{mode:03o}: {why}")));
        if mode > 0o777 {
            return invalid("only the permission bits 0777 may be set");
        }
        if mode & 0o200 == 0 {
            return invalid("the owner needs write permission (0200) to probe the socket");
        }
        if group.is_empty() {
            return Ok(Access { mode, group: None });
        }
        let gid = resolve_group(path, group)?;
        Ok(Access { mode, group: Some((group.to_owned(), gid)) })
    }
}

/// A version must read back from the record as it was given.
fn check_version(path: &SocketPath, version: &str) -> Result<()> {
    if version.len() <= MAX_VERSION
        && !version.contains(char::is_control)
        && version.trim_matches(' ') == version
    {
        return Ok(());
    }
    let message = format!(
        "invalid version \"{}\": use at most {MAX_VERSION} bytes of text, \
         with no control character and no space at either end",
        escape(version)
    );
    Err(path.refuse(Code::InvalidOption, message))
}

fn resolve_group(path: &SocketPath, group: &str) -> Result<u32> {
    let shown = escape(group);
    let invalid =
        |why| path.refuse(Code::InvalidOption, format!("invalid group \"{shown}\": {why}"));
    let gid = if group.bytes().all(|b| b.is_ascii_digit()) {
        group.parse().unwrap_or(u32::MAX)
    } else {
        sys::group_id(group)
            .map_err(|e| path.io_error(format!("looking up group \"{shown}\""), e))?
            .ok_or_else(|| invalid("no such group; give an existing name or a numeric gid"))?
    };
    if gid > MAX_GID {
        return Err(invalid("a gid must be between 0 and 4294967294"));
    }
    Ok(gid)
}
