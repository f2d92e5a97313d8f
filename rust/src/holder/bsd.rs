//! macOS and the BSDs do not say who holds an flock, so the socket's peer must be the
//! process that the record names.

use rustix::net::{SocketType, connect};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::doubt::Doubt;
use crate::path::SocketPath;
use crate::record::Record;
use crate::sys::{self, Errno, FileId, Holder, restart};

pub(super) struct Process {
    pub pid: u32,
    number: Pid,
    lock: FileId,
}

impl Process {
    pub fn pin(path: &SocketPath, lock: FileId, _pid: Option<u32>) -> Result<Self, Doubt> {
        let pid = Record::peek(&path.lock).filter(Record::is_local).ok_or(Doubt::Unseen)?.pid;
        if pid == std::process::id() {
            return Err(Doubt::ThisProcess);
        }
        if serving_pid(path).ok_or(Doubt::Unseen)? != pid {
            return Err(Doubt::Foreign);
        }
        let number = pid.try_into().ok().and_then(Pid::from_raw).ok_or(Doubt::Unseen)?;
        test_kill_process(number).map_err(|e| Doubt::Unexamined(pid, e))?;
        Ok(Self { pid, number, lock })
    }

    pub fn has_let_go(&self, path: &SocketPath) -> bool {
        test_kill_process(self.number) == Err(Errno::SRCH)
            || sys::find_holder(&path.lock, self.lock) == Holder::Nobody
            || Record::peek(&path.lock).is_some_and(|record| record.pid != self.pid)
    }

    pub fn signal(&self, signal: Signal) -> sys::Result<()> {
        kill_process(self.number, signal)
    }
}

fn serving_pid(path: &SocketPath) -> Option<u32> {
    let (address, socket) = (path.address().ok()?, sys::socket(SocketType::STREAM).ok()?);
    restart(|| connect(&socket, &address)).ok()?;
    sys::peer_pid(&socket)
}
