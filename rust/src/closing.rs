//! The sequences that close and drain.

use rustix::net::{Shutdown, shutdown};

use crate::bind::{close_socket, remove, unbind};
use crate::error::{Result, join};
use crate::handover::hand_over;
use crate::lockfile::LockFile;
use crate::socket::Socket;
use crate::state::{Listening, Phase, Shared, State};

impl Shared {
    /// Hands the socket over or removes it, and then releases the lock, so that the next
    /// holder finds the path ready. Every step runs even if an earlier one fails.
    pub fn close(&self, state: &mut State) -> Result<()> {
        let ended = self.end_listener(state);
        let closed = match state.spare.take() {
            Some(socket) if self.offer(&socket, &state.file) => close_socket(&self.path, socket),
            Some(socket) => unbind(&self.path, socket).map(drop),
            None => Ok(()),
        };
        let released = state.file.take().map_or(Ok(()), |file| file.release(&self.path));
        state.watcher = None;
        join(join(ended, closed), released)
    }

    /// Closes the listener and keeps the lock. A socket that an heir was offered stays as the
    /// spare, so that we can listen again, or remove it should the heir leave.
    pub fn close_listener(&self, state: &mut State) -> Result<()> {
        let ended = self.end_listener(state);
        let unwanted = state.spare.take_if(|socket| !self.offer(socket, &state.file));
        join(ended, unwanted.map_or(Ok(()), |socket| unbind(&self.path, socket).map(drop)))
    }

    /// Hands the socket over or removes its name, and keeps it open and the lock held.
    pub fn drain(&self, state: &mut State) -> Result<()> {
        let Some(listening) = &mut state.listening else { return Ok(()) };
        self.wake_all(listening);
        // A forked child leaves the socket to its parent.
        if listening.socket.is_forked() || self.offer(&listening.socket, &state.file) {
            listening.phase = Phase::HandedOver;
            return Ok(());
        }
        remove(&self.path, &listening.socket)
            .inspect_err(|_| listening.phase = Phase::Abandoned)?;
        listening.phase = Phase::Draining;
        // On Linux this refuses a connect that found the name just before the unlink.
        let _ = shutdown(&listening.socket, Shutdown::Read);
        Ok(())
    }

    /// Ends the listener, if there is one. Its socket becomes the spare unless draining has
    /// dealt with its name.
    fn end_listener(&self, state: &mut State) -> Result<()> {
        let Some(mut listening) = state.listening.take() else { return Ok(()) };
        self.wake_all(&mut listening);
        for socket in listening.retired {
            let _ = socket.close();
        }
        if matches!(listening.phase, Phase::Draining | Phase::Abandoned) {
            return close_socket(&self.path, listening.socket);
        }
        state.spare = Some(listening.socket);
        Ok(())
    }

    fn offer(&self, socket: &Socket, lock: &Option<LockFile>) -> bool {
        lock.as_ref().is_some_and(|lock| hand_over(&self.path, socket, lock.id))
    }

    /// Wakes every accept and guard. They look again only when the caller unlocks the state.
    fn wake_all(&self, listening: &mut Listening) {
        listening.socket.wake_all();
        self.closed.notify_all();
        if let Some(waker) = listening.on_close.take() {
            waker.wake();
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let _ = self.close(&mut self.state());
    }
}
