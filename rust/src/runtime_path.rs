//! Choosing a socket path in a directory that is this user's alone.

use std::env;
use std::path::{Component, Path, PathBuf};

use rustix::process::geteuid;

use crate::error::{Code, Error, Result, escape};
use crate::lockfile::describe_user;
use crate::path::SocketPath;
use crate::sys::{self, Errno, Kind};

/// Why a candidate was not chosen.
enum Unfit {
    /// The reason lasts, so every run goes on to the same next candidate.
    PassOver(Error),
    /// Going on could give two runs a daemon each.
    Refuse(Error),
}

/// Returns a short socket path for `app`, in a directory that is this user's alone. It is the
/// first of these that is set, short enough and usable, in every language:
///
/// 1. `$XDG_RUNTIME_DIR/app/app.sock`
/// 2. `$TMPDIR/app-UID/app.sock`
/// 3. `/tmp/app-UID/app.sock`
///
/// It creates the directory with mode 0700, and refuses one that somebody else owns or can
/// write to. The answer depends on the environment, so cron and a login shell can get different
/// ones: a daemon with state should also hold a [`Lock`](crate::Lock) beside that state.
pub fn runtime_path(app: &str) -> Result<PathBuf> {
    if matches!(app, "" | "." | "..") || app.contains(|c: char| c.is_control() || "/\\".contains(c))
    {
        let app = escape(app);
        let message =
            format!("invalid application name \"{app}\": give a plain file name such as myapp");
        return Err(Error::new(Code::InvalidOption, Path::new(""), message));
    }
    let (name, shared) = (format!("{app}.sock"), format!("{app}-{}", geteuid().as_raw()));
    let variable = |key| env::var_os(key).map(PathBuf::from).filter(|dir| dir.is_absolute());
    let candidates = [("XDG_RUNTIME_DIR", app, true), ("TMPDIR", &shared, false)];
    for (key, directory, is_private) in candidates {
        let Some(base) = variable(key).map(|base| clean(&base)) else { continue };
        let socket = base.join(directory).join(&name);
        if socket.as_os_str().len() > sys::MAX_ADDRESS {
            continue;
        }
        match prepare(&socket, is_private.then_some(&base)) {
            Ok(()) => return Ok(socket),
            Err(Unfit::PassOver(_)) => {}
            Err(Unfit::Refuse(error)) => return Err(error),
        }
    }
    let socket = Path::new("/tmp").join(shared).join(name);
    prepare(&socket, None).map_err(|(Unfit::PassOver(error) | Unfit::Refuse(error))| error)?;
    Ok(socket)
}

/// Removes `.`, `..` and doubled slashes from an absolute path, without following symlinks.
fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = cleaned.pop(),
            name => cleaned.push(name),
        }
    }
    cleaned
}

/// Makes the socket's directory, in a `base` that must be private too if one is given.
fn prepare(socket: &Path, base: Option<&Path>) -> Result<(), Unfit> {
    let path = SocketPath::new(socket).map_err(Unfit::Refuse)?;
    path.address().map_err(Unfit::PassOver)?;
    if let Some(base) = base {
        make_private(&path, base, true)?;
    }
    make_private(&path, socket.parent().unwrap_or(socket), false)
}

/// Creates `directory` if need be, and checks that it is ours alone. A base is the user's own
/// setting, so it may be a symlink, and is another user's after `su`.
fn make_private(path: &SocketPath, directory: &Path, is_base: bool) -> Result<(), Unfit> {
    let shown = directory.display();
    let info = match sys::mkdir_private(directory) {
        Ok(()) | Err(Errno::EXIST) if is_base => sys::lstat(&directory.join(".")),
        Ok(()) | Err(Errno::EXIST) => sys::lstat(directory),
        Err(errno) => Err(errno),
    };
    let info = info.map_err(|errno| {
        let error = path.io_error(format!("creating directory {shown}"), errno);
        match errno {
            Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::NOENT | Errno::NOTDIR => {
                Unfit::PassOver(error)
            }
            _ => Unfit::Refuse(error),
        }
    })?;
    let reason = if info.kind != Kind::Directory {
        format!("\"{shown}\" is not a directory ({})", info.kind)
    } else if info.uid != geteuid().as_raw() {
        let owner = describe_user(info.uid);
        let reason = format!("directory \"{shown}\" is somebody else's (owned by {owner})");
        if is_base {
            return Err(Unfit::PassOver(path.invalid(reason)));
        }
        reason
    } else if info.mode & 0o022 != 0 {
        format!("others can write to directory \"{shown}\" (mode 0{:03o}); make it 0700", info.mode)
    } else {
        return Ok(());
    };
    Err(Unfit::Refuse(path.invalid(reason)))
}
