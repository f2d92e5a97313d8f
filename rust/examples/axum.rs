//! An HTTP daemon that is replaced with no failed request, and holds its lock to the last.
//!
//!     cargo run --example axum --features tokio -- /tmp/hello.sock
//!     cargo run --example axum --features tokio -- /tmp/hello.sock --replace
//!     curl --unix-socket /tmp/hello.sock http://localhost/

use std::error::Error;
use std::pin::Pin;
use std::process::{self, ExitCode};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{env, future, io};

use solosock::tokio::{Listener, take_over};
use solosock::{Lock, Options};
use tokio::io::{AsyncRead, Join, ReadBuf};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

/// How long a shutdown waits for clients that have connected and sent nothing.
const GRACE: Duration = Duration::from_secs(5);

/// Held by whatever may yet bring a first request. Its sender tells when none is left.
type Unheard = Option<watch::Receiver<()>>;

/// What axum accepts from. The listener is shared with the guard.
struct Incoming(Arc<Listener>, Unheard);

impl axum::serve::Listener for Incoming {
    type Io = Join<Reader, OwnedWriteHalf>;
    type Addr = ();

    async fn accept(&mut self) -> (Self::Io, ()) {
        loop {
            match self.0.accept().await.map(|(stream, _)| stream.into_split()) {
                Ok((read, write)) => {
                    return (tokio::io::join(Reader(read, self.1.clone()), write), ());
                }
                Err(closed) if closed.kind() == io::ErrorKind::NotConnected => break,
                Err(error) => eprintln!("accept: {error}"),
            }
            // Out of descriptors, most likely, which can pass.
            sleep(Duration::from_secs(1)).await;
        }
        self.1 = None;
        future::pending().await
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

/// A connection that counts as unheard until its first read.
struct Reader(OwnedReadHalf, Unheard);

impl AsyncRead for Reader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = ready!(Pin::new(&mut self.0).poll_read(context, buffer));
        self.1 = None;
        Poll::Ready(outcome)
    }
}

async fn run() -> Result<(), Box<dyn Error>> {
    let (path, replace) = match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [path] if path != "--replace" => (path.clone(), false),
        [path, flag] if flag == "--replace" => (path.clone(), true),
        _ => return Err("usage: axum PATH [--replace]".into()),
    };
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut signalled = Box::pin(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    });

    // The lock outlives the listener and the requests in hand.
    let lock = if replace {
        tokio::select! {
            lock = take_over(&path, Options::new().replace(true), None) => lock?,
            () = &mut signalled => return Ok(()),
        }
    } else {
        Lock::try_lock(&path)?
    };
    let listener = Arc::new(Listener::from(lock.listen(Options::new())?));
    println!("listening on {path}");

    let (all_heard, unheard) = watch::channel(());
    let incoming = Incoming(Arc::clone(&listener), Some(unheard));
    let stop = async move {
        tokio::select! {
            () = signalled => {}
            Err(lost) = listener.guard_with(|failure| eprintln!("{failure}")) => eprintln!("{lost}"),
        }
        // Hand the socket over first, so that new clients queue for the successor.
        if let Err(error) = listener.close() {
            eprintln!("{error}");
        }
        // axum's shutdown drops every connection that it has read nothing from.
        let _ = timeout(GRACE, all_heard.closed()).await;
    };
    let app = axum::Router::new().fallback(async || format!("hello from pid {}\n", process::id()));
    axum::serve(incoming, app).with_graceful_shutdown(stop).await?;
    Ok(lock.close()?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run().await.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| 0.into())
}
