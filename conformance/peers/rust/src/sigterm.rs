//! Waiting for `SIGTERM` on a thread, so that no handler interrupts the library's calls.

use std::{mem, ptr, thread};

/// Runs `action` at the first `SIGTERM`; later ones stay blocked. Call it before any other
/// thread starts, since threads inherit the signal mask.
pub fn on_first(action: impl FnOnce() + Send + 'static) {
    // SAFETY: a signal set is plain data, and each call gets a valid pointer to it.
    let set = unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGTERM);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, ptr::null_mut());
        set
    };
    thread::spawn(move || {
        // SAFETY: both pointers are valid.
        while unsafe { libc::sigwait(&set, &mut 0) } != 0 {}
        action();
    });
}
