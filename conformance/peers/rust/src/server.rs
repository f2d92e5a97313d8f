//! Serving on a listener of either kind.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use solosock::Error;
use tokio::runtime::{Builder, Runtime};

/// The runtime starts on first use, so that a blocking open runs beside nothing else.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
    RUNTIME.block_on(future)
}

pub enum AnyListener {
    Blocking(solosock::Listener),
    Async(solosock::tokio::Listener),
}

impl AnyListener {
    /// Whether it replaced a stale socket, and whether it was inherited.
    pub fn origin(&self) -> (bool, bool) {
        match self {
            Self::Blocking(listener) => (listener.replaced_stale(), listener.inherited()),
            Self::Async(listener) => (listener.replaced_stale(), listener.inherited()),
        }
    }

    fn accept(&self) -> io::Result<UnixStream> {
        match self {
            Self::Blocking(listener) => Ok(listener.accept()?.0),
            Self::Async(listener) => {
                let stream = block_on(listener.accept())?.0.into_std()?;
                stream.set_nonblocking(false)?;
                Ok(stream)
            }
        }
    }
}

pub struct Server {
    listener: AnyListener,
    connections: Mutex<Vec<Weak<UnixStream>>>,
    accepting: Mutex<Option<JoinHandle<()>>>,
}

impl Server {
    pub fn start(listener: AnyListener, name: &str) -> Arc<Self> {
        let server =
            Arc::new(Self { listener, connections: Mutex::default(), accepting: Mutex::default() });
        let (running, greeting) = (Arc::clone(&server), format!("{name}\n"));
        *server.accepting.lock().unwrap() = Some(thread::spawn(move || running.run(&greeting)));
        server
    }

    fn run(&self, greeting: &str) {
        loop {
            match self.listener.accept() {
                Ok(mut stream) => {
                    // Greet before anybody can hang up. A new connection has room for it.
                    let _ = stream.write_all(greeting.as_bytes());
                    let stream = Arc::new(stream);
                    let mut connections = self.connections.lock().unwrap();
                    connections.retain(|connection| connection.strong_count() > 0);
                    connections.push(Arc::downgrade(&stream));
                    thread::spawn(move || echo(&stream));
                }
                Err(e) if e.kind() == io::ErrorKind::NotConnected => return,
                // Out of descriptors, most likely, which can pass.
                Err(_) => thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    pub fn guard(&self, on_failure: impl FnMut(Error)) -> Result<(), Error> {
        match &self.listener {
            AnyListener::Blocking(listener) => listener.guard_with(on_failure),
            AnyListener::Async(listener) => block_on(listener.guard_with(on_failure)),
        }
    }

    pub fn hang_up(&self) {
        for connection in self.connections.lock().unwrap().drain(..).filter_map(|c| c.upgrade()) {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }

    pub fn close(&self) -> Result<(), Error> {
        self.end_by(|| match &self.listener {
            AnyListener::Blocking(listener) => listener.close(),
            AnyListener::Async(listener) => listener.close(),
        })
    }

    /// Calls `close`, which must close the listener, and leaves no connection open.
    pub fn end_by<T>(&self, close: impl FnOnce() -> T) -> T {
        self.hang_up();
        let outcome = close();
        self.await_last_accept();
        self.hang_up();
        outcome
    }

    pub fn drain(&self) -> Result<(), Error> {
        let outcome = match &self.listener {
            AnyListener::Blocking(listener) => listener.drain(),
            AnyListener::Async(listener) => listener.drain(),
        };
        self.await_last_accept();
        outcome
    }

    fn await_last_accept(&self) {
        if let Some(thread) = self.accepting.lock().unwrap().take() {
            thread.join().unwrap();
        }
    }
}

fn echo(mut stream: &UnixStream) -> io::Result<()> {
    let mut buffer = [0; 4096];
    loop {
        match stream.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => stream.write_all(&buffer[..length])?,
            // gVisor interrupts a read when the process is stopped and continued.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
