//! The smallest daemon: it greets each client, and needs no cleaning up after a crash.
//!
//!     cargo run --example hello -- /tmp/hello.sock
//!     curl --unix-socket /tmp/hello.sock http://localhost/

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::process::{self, ExitCode};

fn run() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: hello SOCKET")?;
    let listener = solosock::open_listener(&path)?;
    println!("listening on {path}");
    loop {
        let (mut stream, _) = listener.accept()?;
        // The request ends at its first empty line.
        BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
        if let Err(error) =
            write!(stream, "HTTP/1.0 200 OK\r\n\r\nhello from pid {}\n", process::id())
        {
            eprintln!("answering a client: {error}");
        }
    }
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| 0.into())
}
