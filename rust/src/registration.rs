//! A socket's entry with the Tokio runtime.

use std::os::fd::RawFd;
use std::task::Waker;
use std::{mem, process};

use tokio::io::unix::AsyncFd;

#[derive(Debug)]
pub(crate) struct Registration {
    pub fd: AsyncFd<RawFd>,
    pub waker: Waker,
    pub pid: u32,
}

impl Registration {
    pub fn withdraw(self) {
        if self.pid == process::id() {
            self.waker.wake();
        } else {
            // Do not deregister: a forked child shares the epoll instance with its parent.
            mem::forget(self);
        }
    }
}
