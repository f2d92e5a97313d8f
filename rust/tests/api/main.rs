//! What is particular to the Rust API. The protocol itself is the conformance suite's job.
//!
//! Nothing here starts a process, which would hold the other tests' descriptors until it
//! execs: such tests are in process.rs.

mod handover;
mod ownership;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "tokio")]
mod tasks;
mod threads;
mod values;
