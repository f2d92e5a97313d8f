//! System calls, which know nothing of the protocol. Each platform supplies the same names.

mod unix;
mod users;
mod passing;
mod detach;
#[cfg(target_os = "linux")]
mod proc_files;
#[cfg(target_os = "linux")]
mod proc_locks;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "bsd.rs")]
mod platform;

pub(crate) use {detach::*, passing::*, platform::*, unix::*, users::*};
