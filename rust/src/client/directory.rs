//! Whether a daemon needs the client's working directory.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

/// Whether an argument or a variable of `command` may be a path relative to this directory.
pub(super) fn may_depend_on_directory(command: &Command) -> bool {
    let mut variables: HashMap<OsString, OsString> = env::vars_os().collect();
    for (key, value) in command.get_envs() {
        variables.insert(key.to_owned(), value.unwrap_or_default().to_owned());
    }
    // A shell sets `_` to the command as it was typed, which is nothing that the daemon needs.
    variables.remove(OsStr::new("_"));
    let mut searched = variables.get(OsStr::new("PATH")).into_iter().flat_map(env::split_paths);
    let program = Path::new(command.get_program());
    let after_equals = |argument| <[u8]>::splitn(argument, 2, |&b| b == b'=').skip(1);
    let arguments = || command.get_args().map(OsStr::as_bytes);
    searched.any(|directory| is_relative_file(&directory.join(program)))
        || arguments()
            .chain(arguments().flat_map(after_equals))
            .chain(variables.values().map(|value| value.as_bytes()))
            .any(is_relative_path)
}

/// Whether `text` names a file here, or one that could be made in a directory here.
fn is_relative_path(text: &[u8]) -> bool {
    let path = |bytes| Path::new(OsStr::from_bytes(bytes));
    let parent = text.iter().rposition(|&b| b == b'/').map(|slash| path(&text[..slash]));
    is_relative_file(path(text)) || parent.is_some_and(|dir| dir.is_relative() && dir.is_dir())
}

fn is_relative_file(path: &Path) -> bool {
    path.is_relative() && path.symlink_metadata().is_ok()
}
