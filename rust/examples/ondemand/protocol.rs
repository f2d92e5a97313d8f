//! What the command and its daemon say to each other: one line for each visitor.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::process;

use solosock::tokio::Listener;

#[derive(Default)]
pub struct Greeter {
    visitors: u64,
}

impl Greeter {
    /// Greets one visitor, or gives `false` if the listener has no more. It awaits nothing
    /// after the accept, so cancelling it drops nobody.
    pub async fn greet_next(&mut self, listener: &Listener) -> io::Result<bool> {
        let (stream, _) = match listener.accept().await {
            Err(error) if error.kind() == io::ErrorKind::NotConnected => return Ok(false),
            accepted => accepted?,
        };
        self.visitors += 1;
        let greeting = format!("visitor {} of daemon {}\n", self.visitors, process::id());
        // A new connection has room for a line, and the visitor may have left.
        let _ = stream.into_std()?.write_all(greeting.as_bytes());
        Ok(true)
    }
}

/// Prints the daemon's greeting.
pub fn visit(mut stream: UnixStream) -> io::Result<()> {
    io::copy(&mut stream, &mut io::stdout()).map(drop)
}
