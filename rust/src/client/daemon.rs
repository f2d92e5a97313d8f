//! The daemon's process: starting it detached, and learning why it exited.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{env, io, thread};

use super::directory::may_depend_on_directory;
use crate::backoff::random;
use crate::error::escape;
use crate::path::SocketPath;
use crate::sys;

/// How many bytes of a failed daemon's output go into the error.
const MAX_TAIL: u64 = 1024;

/// It is never killed. Dropping it leaves a thread to reap it.
pub(super) struct Daemon {
    /// `None` only while it is dropped.
    child: Option<Child>,
    pub pid: u32,
    pub started: Instant,
    output: Option<File>,
}

impl Daemon {
    /// The defaults go in before `configure` runs, since a `Command` does not tell what was set
    /// and runs its hooks in the order given.
    pub fn start(
        path: &SocketPath,
        program: &Path,
        configure: impl FnOnce(&mut Command) -> io::Result<&mut Command>,
    ) -> io::Result<Self> {
        let is_searched_for = !program.as_os_str().as_encoded_bytes().contains(&b'/');
        let program = if is_searched_for { program.to_owned() } else { path::absolute(program)? };
        let output = unnamed_file().ok();
        let stream =
            || output.as_ref().map_or(Ok(Stdio::null()), |f| f.try_clone().map(Stdio::from));
        let mut command = Command::new(program);
        command.stdin(Stdio::null()).stdout(stream()?).stderr(stream()?);
        // SAFETY: both calls are fit to run between fork and exec.
        unsafe {
            command.pre_exec(|| {
                sys::disinherit_descriptors();
                sys::unblock_signals()
            })
        };
        let command = configure(&mut command)?;
        if command.get_current_dir().is_none()
            && path.given.is_absolute()
            && !may_depend_on_directory(command)
        {
            command.current_dir("/");
        }
        // SAFETY: the call is fit to run between fork and exec.
        let child = unsafe { command.pre_exec(sys::lead_session) }.spawn().map_err(|error| {
            let program = escape(&command.get_program().to_string_lossy());
            io::Error::new(error.kind(), format!("running \"{program}\": {}", words(&error)))
        })?;
        Ok(Self { pid: child.id(), child: Some(child), started: Instant::now(), output })
    }

    pub fn is_running(&mut self) -> bool {
        self.exit().is_none()
    }

    /// The status is lost if the program ignores `SIGCHLD`, or reaps all its children itself.
    fn exit(&mut self) -> Option<io::Result<ExitStatus>> {
        self.child.as_mut()?.try_wait().transpose()
    }

    /// The error for a daemon that has exited.
    pub fn failure(&mut self, path: &SocketPath) -> io::Error {
        let status = self.exit().and_then(Result::ok);
        let how = match status.map(|status| (status, status.code())) {
            None => "before it served".to_owned(),
            Some((_, Some(0))) => "with status 0 before it served; check that it listens on this \
                                   path, and does not fork into the background"
                .to_owned(),
            Some((_, Some(code))) => format!("before it served: exit status {code}"),
            // The status displays as "signal: 9 (SIGKILL)", or with no name if it has none.
            Some((status, None)) => match status.to_string().split(['(', ')']).nth(1) {
                Some(name) => format!("before it served: signal: {name}"),
                None => format!("before it served: {status}"),
            },
        };
        let tail = self.tail().filter(|tail| !tail.is_empty());
        let wrote = tail.map(|tail| format!("; it wrote: {tail}")).unwrap_or_default();
        io::Error::other(format!("the daemon for {path} exited {how}{wrote}"))
    }

    fn tail(&self) -> Option<String> {
        let (file, mut tail) = (self.output.as_ref()?, [0; MAX_TAIL as usize]);
        let offset = file.metadata().ok()?.len().saturating_sub(MAX_TAIL);
        let length = file.read_at(&mut tail, offset).ok()?;
        Some(escape(String::from_utf8_lossy(&tail[..length]).trim()))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if self.is_running()
            && let Some(mut child) = self.child.take()
        {
            let reaper = thread::Builder::new().name("solosock-reaper".to_owned());
            let _ = reaper.spawn(move || child.wait());
        }
    }
}

/// Unlike a pipe, a file needs no reader, so the daemon can write to it once the client is gone.
fn unnamed_file() -> io::Result<File> {
    let name = env::temp_dir().join(format!("solosock-{:016x}", random()));
    let file = File::options().read(true).append(true).create_new(true).mode(0o600).open(&name)?;
    fs::remove_file(name)?;
    Ok(file)
}

/// A failed system call in the words of every other message, and any other error as it is.
fn words(error: &io::Error) -> String {
    sys::Errno::from_io_error(error).map_or_else(|| error.to_string(), crate::error::cause)
}
