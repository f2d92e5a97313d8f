//! The options, and the validate step.

use std::path::Path;

use crate::error::{Code, Result, escape};
use crate::path::SocketPath;
use crate::sys;

/// One less than the value that tells chown to leave the group as it is.
const MAX_GID: u32 = u32::MAX - 1;

/// Sets who may connect to a socket, and then opens it.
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
    group: String,
}

/// Options that are validated, with their defaults filled in.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub mode: u32,
    /// The group as given, and its gid.
    pub group: Option<(String, u32)>,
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
        self.group = name_or_gid.into();
        self
    }

    /// The validate step: checks the path, the mode and the group, and touches nothing.
    pub(crate) fn validate(self, path: &Path) -> Result<(SocketPath, Access)> {
        let path = SocketPath::new(path)?;
        self.access(&path).map(|access| (path, access))
    }

    /// Checks what a listener needs beyond a lock: the path's length, the mode and the group.
    pub(crate) fn access(self, path: &SocketPath) -> Result<Access> {
        path.address()?;
        let mode = self.mode.unwrap_or(if self.group.is_empty() { 0o600 } else { 0o660 });
        let invalid =
            |why| Err(path.refuse(Code::InvalidOption, format!("invalid mode 0{mode:03o}: {why}")));
        if mode > 0o777 {
            return invalid("only the permission bits 0777 may be set");
        }
        if mode & 0o200 == 0 {
            return invalid("the owner needs write permission (0200) to probe the socket");
        }
        if self.group.is_empty() {
            return Ok(Access { mode, group: None });
        }
        let gid = resolve_group(path, &self.group)?;
        Ok(Access { mode, group: Some((self.group, gid)) })
    }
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
