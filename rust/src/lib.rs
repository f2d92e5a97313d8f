//! The only listener on a Unix socket path, or a refusal that harmed nothing.
//!
//! Removing a socket before binding can cut off a daemon that is running; not removing it
//! means that a crash needs cleaning up by hand. This crate takes a kernel lock on
//! `PATH.lock` first, and removes a socket only if nobody has it bound. The Go and
//! TypeScript libraries of the same name speak the same protocol, so any of the three
//! excludes, and takes over from, any other.
//!
//! ```
//! use std::io::Write;
//! # let dir = tempfile::tempdir()?;
//! # let path = dir.path().join("app.sock");
//!
//! let listener = solosock::open_listener(&path)?;
//!
//! let refusal = solosock::open_listener(&path).unwrap_err();
//! assert_eq!(refusal.code(), solosock::Code::Locked);
//! assert_eq!(refusal.owner().unwrap().pid, std::process::id());
//!
//! # let client = std::os::unix::net::UnixStream::connect(&path)?;
//! let (mut stream, _) = listener.accept()?;
//! stream.write_all(b"hello\n")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | set a mode or group | [`Options`] |
//! | hold the path for longer than the socket, or with no socket | [`Lock`] |
//! | stand by until the path is free | [`Options::wait`], [`Lock::wait`] |
//! | restart with no failed request | [`Options::replace`], [`Options::take_over`] |
//! | start or upgrade a daemon on demand | [`client`], [`runtime_path()`] |
//! | exit when idle, and drop no client | [`Listener::drain`] |
//! | end whoever has the path | [`stop()`] |
//! | survive the deletion of the socket or the lock file | [`Listener::guard`] |
//! | find out who has the path | [`inspect`] |
//! | do these on Tokio | the module `tokio`, with the feature of that name |
//!
//! The guarantees assume one host, a filesystem with working `flock`, and a directory that
//! untrusted users cannot write.

#[cfg(not(any(
    target_os = "linux",
    target_os = "macos",
    target_os = "freebsd",
    target_os = "netbsd",
    target_os = "openbsd",
)))]
compile_error!("solosock supports Linux, macOS, FreeBSD, NetBSD and OpenBSD");

// Lowest layer first. A module may use only those above it here; tests/layers.rs checks that.
mod sys;
mod backoff;
mod owner;
mod error;
mod path;
mod options;
mod record;
mod lockfile;
mod stale;
#[cfg(feature = "tokio")]
mod registration;
mod socket;
mod bind;
mod entry;
mod queue;
mod handover;
mod state;
mod closing;
mod guard;
mod listener;
mod lock;
mod holder;
mod stop;
mod replacer;
mod ticket;
mod place;
mod watch;
mod waiter;
mod wait;
mod inspect;
mod runtime_path;
pub mod client;
#[cfg(feature = "tokio")]
pub mod tokio;
#[cfg(test)]
mod staged;

pub use error::{Code, Error};
pub use inspect::{LockState, SocketState, Status, inspect};
pub use listener::{Listener, open_listener};
pub use lock::Lock;
pub use options::Options;
pub use owner::{Liveness, Owner};
pub use runtime_path::runtime_path;
pub use stop::{Kill, stop};
