//! An HTTP daemon that keeps its lock through a graceful shutdown.
//!
//!     cargo run --example axum --features tokio -- /tmp/hello.sock
//!     curl --unix-socket /tmp/hello.sock http://localhost/

use std::error::Error;
use std::process::{self, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use axum::{Router, routing::get};
use solosock::{Lock, Options, tokio::Listener};
use tokio::net::UnixStream;
use tokio::signal::unix::{SignalKind, signal};

/// What axum accepts from. The listener is shared with the guard.
struct Incoming(Arc<Listener>);

impl axum::serve::Listener for Incoming {
    type Io = UnixStream;
    type Addr = ();

    async fn accept(&mut self) -> (UnixStream, ()) {
        loop {
            match self.0.accept().await {
                Ok((stream, _)) => return (stream, ()),
                Err(error) => eprintln!("accept: {error}"),
            }
            // Out of descriptors, most likely, which can pass.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn local_addr(&self) -> std::io::Result<()> {
        Ok(())
    }
}

async fn run() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: axum SOCKET")?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;

    // axum drops its listener before it finishes the requests in hand. This outlives both.
    let lock = Lock::try_lock(&path)?;
    let listener = Arc::new(Listener::from(lock.listen(Options::new())?));
    println!("listening on {path}");

    let incoming = Incoming(Arc::clone(&listener));
    let stop = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Err(lost) = listener.guard_with(|failure| eprintln!("{failure}")) => eprintln!("{lost}"),
        }
    };
    let hello = get(async || format!("hello from pid {}\n", process::id()));
    axum::serve(incoming, Router::new().route("/", hello)).with_graceful_shutdown(stop).await?;
    Ok(lock.close()?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run().await.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| 0.into())
}
