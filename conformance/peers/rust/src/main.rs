//! The Rust peer of the conformance suite: see conformance/peer-protocol.md.
//!
//! Only an async wait can be abandoned, so a wait or stop without `timeoutMs` runs on Tokio,
//! as do the accept and guard of its listener. Everything else uses the blocking API.

mod client;
mod server;
mod sigterm;
mod wire;

use std::io::{self, BufRead};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, process, thread};

use serde_json::{Value, json};
use solosock::{Kill, Liveness, Lock};
use tokio::sync::watch;

use server::{AnyListener, Server, block_on};
use wire::{Reply, confusion, millis, options, refusal, send, text, with_owner};

/// How many times an ending peer looks for a blocking wait that is about to return.
const ARRIVAL_ROUNDS: usize = 1000;

#[derive(Default)]
struct Peer {
    lock: Mutex<Option<Lock>>,
    server: Mutex<Option<Arc<Server>>>,
    /// The latest listener made from `lock`, which closes with it.
    locks_server: Mutex<Option<Arc<Server>>>,
    /// Earlier locks, which dropping would release.
    earlier: Mutex<Vec<Lock>>,
    /// The refusal from the latest guard's latest failed check.
    guard_failure: Mutex<Option<watch::Receiver<Value>>>,
    /// Each async wait has a receiver, and drops it once it has left the queue.
    ending: watch::Sender<bool>,
    /// The path of each blocking wait. The wait has a reference too, for as long as it runs.
    blocking_waits: Mutex<Vec<Arc<str>>>,
    /// Held for each request and for ending, so that neither cuts the other short.
    busy: Mutex<()>,
}

fn main() {
    let peer = Arc::new(Peer::default());
    let terminated = Arc::clone(&peer);
    sigterm::on_first(move || terminated.end());
    if let Some(request) = env::args().nth(1) {
        peer.run_as_daemon(&serde_json::from_str(&request).unwrap_or_default());
    }
    let claims = ["access", "lock", "record", "codes", "queue", "guard", "handover", "client"];
    send(&json!("hello"), Ok(json!({ "pid": process::id(), "claims": claims })));
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let request: Value = serde_json::from_str(&line).unwrap_or_default();
        let _busy = peer.busy.lock().unwrap();
        match request["op"].as_str() {
            Some("wait" | "wait-lock" | "take-over") => {
                let (peer, ending) = (Arc::clone(&peer), peer.ending.subscribe());
                thread::spawn(move || {
                    if let Some(reply) = peer.wait(&request, ending).transpose() {
                        send(&request["op"], reply);
                    }
                });
            }
            Some("stop") => _ = thread::spawn(move || send(&request["op"], stop(&request))),
            Some("dial") => _ = thread::spawn(move || send(&request["op"], client::dial(&request))),
            Some("guard") => {
                let (server, (failure, receiver)) = (peer.server(), watch::channel(Value::Null));
                *peer.guard_failure.lock().unwrap() = Some(receiver);
                thread::spawn(move || send(&request["op"], guard(server, failure)));
            }
            Some("guard-failure") => {
                let failure = peer.guard_failure.lock().unwrap().clone();
                thread::spawn(move || send(&request["op"], guard_failure(failure)));
            }
            _ => send(&request["op"], peer.handle(&request)),
        }
    }
    peer.end();
}

impl Peer {
    /// Serves until `SIGTERM` ends the process.
    fn run_as_daemon(&self, request: &Value) -> ! {
        let refusal = if request["op"] == "wait" {
            self.wait(request, self.ending.subscribe()).err()
        } else {
            let _busy = self.busy.lock().unwrap();
            self.handle(request).err()
        };
        if let Some(refusal) = refusal {
            eprintln!("{}", refusal["message"].as_str().unwrap_or_default());
            process::exit(1);
        }
        loop {
            thread::park();
        }
    }

    fn handle(&self, request: &Value) -> Reply {
        match text(request, "op")? {
            "open" => {
                let listener = options(request)?.open(text(request, "path")?).map_err(refusal)?;
                self.serve(request, AnyListener::Blocking(listener))
            }
            "close" => self.server()?.close().map(|()| json!({})).map_err(refusal),
            "drain" => self.server()?.drain().map(|()| json!({})).map_err(refusal),
            "lock" => self.hold(Lock::try_lock(text(request, "path")?).map_err(refusal)?),
            "listen" => {
                let options = options(request)?;
                let listener = self.with_lock(|lock| lock.listen(options))?;
                let reply = self.serve(request, AnyListener::Blocking(listener));
                *self.locks_server.lock().unwrap() = self.server().ok();
                reply
            }
            "clear-stale" => Ok(json!({ "removed": self.with_lock(Lock::clear_stale)? })),
            "unlock" => {
                if let Ok(server) = self.server() {
                    server.hang_up();
                }
                self.unlock()
            }
            "inspect" => {
                let status = solosock::inspect(text(request, "path")?).map_err(refusal)?;
                let (socket, lock) = (status.socket.to_string(), status.lock.to_string());
                let (waiters, heir) = (status.waiters, status.heir.unwrap_or(0));
                let fields =
                    json!({ "socket": socket, "lock": lock, "waiters": waiters, "heir": heir });
                Ok(with_owner(fields, status.owner.as_ref()))
            }
            "runtime-path" => {
                let path = solosock::runtime_path(text(request, "app")?).map_err(refusal)?;
                Ok(json!({ "path": path.to_string_lossy() }))
            }
            "chdir" => {
                env::set_current_dir(text(request, "path")?).map_err(confusion)?;
                Ok(json!({}))
            }
            op => Err(confusion(format!("unknown op {op:?}"))),
        }
    }

    /// Gives `None` for a wait that was abandoned.
    fn wait(
        &self,
        request: &Value,
        mut ending: watch::Receiver<bool>,
    ) -> Result<Option<Value>, Value> {
        let (path, options) = (text(request, "path")?, options(request)?);
        let op = text(request, "op")?;
        if let timeout @ Some(_) = millis(request, "timeoutMs")? {
            let running = Arc::from(path);
            self.blocking_waits.lock().unwrap().push(Arc::clone(&running));
            drop(ending);
            let reply = match op {
                "wait" => {
                    let listener = options.wait(path, timeout).map_err(refusal)?;
                    self.serve(request, AnyListener::Blocking(listener))
                }
                "take-over" => self.hold(options.take_over(path, timeout).map_err(refusal)?),
                _ => self.hold(Lock::wait(path, timeout).map_err(refusal)?),
            };
            return reply.map(Some);
        }
        let wait = async {
            use solosock::tokio::{Listener, take_over, wait_lock};
            match op {
                "wait" => {
                    let listener = Listener::wait(path, options, None).await.map_err(refusal)?;
                    self.serve(request, AnyListener::Async(listener))
                }
                "take-over" => self.hold(take_over(path, options, None).await.map_err(refusal)?),
                _ => self.hold(wait_lock(path, None).await.map_err(refusal)?),
            }
        };
        block_on(async {
            tokio::select! {
                reply = wait => reply.map(Some),
                _ = ending.wait_for(|&ending| ending) => Ok(None),
            }
        })
    }

    fn serve(&self, request: &Value, listener: AnyListener) -> Reply {
        let (replaced_stale, inherited) = listener.origin();
        let name = request["name"].as_str().unwrap_or_default();
        *self.server.lock().unwrap() = Some(Server::start(listener, name));
        Ok(json!({ "replacedStale": replaced_stale, "inherited": inherited }))
    }

    fn unlock(&self) -> Reply {
        let close = || self.with_lock(Lock::close).map(|()| json!({}));
        let server = self.locks_server.lock().unwrap().clone();
        server.map_or_else(close, |server| server.end_by(close))
    }

    fn hold(&self, lock: Lock) -> Reply {
        *self.locks_server.lock().unwrap() = None;
        self.earlier.lock().unwrap().extend(self.lock.lock().unwrap().replace(lock));
        Ok(json!({}))
    }

    fn server(&self) -> Result<Arc<Server>, Value> {
        self.server.lock().unwrap().clone().ok_or_else(|| confusion("there is no listener"))
    }

    fn with_lock<T>(
        &self,
        call: impl FnOnce(&Lock) -> Result<T, solosock::Error>,
    ) -> Result<T, Value> {
        let lock = self.lock.lock().unwrap();
        call(lock.as_ref().ok_or_else(|| confusion("there is no lock"))?).map_err(refusal)
    }

    fn end(&self) {
        let _busy = self.busy.lock().unwrap();
        self.ending.send_replace(true);
        if !self.ending.is_closed() {
            block_on(self.ending.closed());
        }
        // A blocking wait may have just taken the path, which must be closed like any other.
        for _ in 0..ARRIVAL_ROUNDS {
            let waits = self.blocking_waits.lock().unwrap();
            let is_arriving = waits.iter().any(|path| Arc::strong_count(path) > 1 && holds(path));
            if let Ok(server) = self.server() {
                let _ = server.close();
            }
            let _ = self.unlock();
            self.earlier.lock().unwrap().iter().for_each(|lock| _ = lock.close());
            if !is_arriving {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
        process::exit(0);
    }
}

fn holds(path: &str) -> bool {
    let owner = solosock::inspect(path).ok().and_then(|status| status.owner);
    owner.is_some_and(|owner| owner.pid == process::id() && owner.liveness == Liveness::Alive)
}

fn stop(request: &Value) -> Reply {
    let path = text(request, "path")?;
    let kill = millis(request, "killAfterMs")?.map_or(Kill::Never, Kill::After);
    let stopped = match millis(request, "timeoutMs")? {
        None => block_on(solosock::tokio::stop(path, kill, None)),
        timeout => solosock::stop(path, kill, timeout),
    };
    stopped.map(|()| json!({})).map_err(refusal)
}

fn guard(server: Result<Arc<Server>, Value>, failure: watch::Sender<Value>) -> Reply {
    server?.guard(|error| _ = failure.send_replace(refusal(error))).map_err(refusal)?;
    Ok(json!({}))
}

fn guard_failure(failure: Option<watch::Receiver<Value>>) -> Reply {
    let mut failure = failure.ok_or_else(|| confusion("there is no guard"))?;
    let latest = block_on(failure.wait_for(Value::is_object));
    Err(latest.map_err(|_| confusion("the guard ended with no failed check"))?.clone())
}
