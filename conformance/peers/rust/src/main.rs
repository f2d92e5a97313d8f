//! The Rust peer of the conformance suite: see conformance/peer-protocol.md.
//!
//! Only an async wait can be abandoned, so a wait without `timeoutMs` runs on Tokio, as do
//! the accept and guard of its listener. Everything else uses the blocking API.

mod server;

use std::io::{self, BufRead, Write};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use solosock::{Lock, Options, Owner};
use tokio::sync::watch;

use server::{AnyListener, Server, block_on};

/// The fields of a reply, which are those of a refusal in the `Err`.
type Reply = Result<Value, Value>;

#[derive(Default)]
struct Peer {
    lock: Mutex<Option<Lock>>,
    server: Mutex<Option<Arc<Server>>>,
    /// Earlier locks, which dropping would release.
    earlier: Mutex<Vec<Lock>>,
    /// The refusal from the latest guard's latest failed check.
    guard_failure: Mutex<Option<watch::Receiver<Value>>>,
    /// Each async wait has a receiver, and drops it once it has left the queue.
    ending: watch::Sender<bool>,
}

fn main() {
    let peer = Arc::new(Peer::default());
    send(&json!("hello"), Ok(json!({ "pid": std::process::id() })));
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let request: Value = serde_json::from_str(&line).unwrap_or_default();
        match request["op"].as_str() {
            Some("wait" | "wait-lock") => {
                let (peer, ending) = (Arc::clone(&peer), peer.ending.subscribe());
                thread::spawn(move || {
                    if let Some(reply) = peer.wait(&request, ending).transpose() {
                        send(&request["op"], reply);
                    }
                });
            }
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
    fn handle(&self, request: &Value) -> Reply {
        match text(request, "op")? {
            "open" => {
                let listener = options(request)?.open(text(request, "path")?).map_err(refusal)?;
                self.serve(request, AnyListener::Blocking(listener))
            }
            "close" => self.server()?.close().map(|()| json!({})).map_err(refusal),
            "lock" => self.hold(Lock::try_lock(text(request, "path")?).map_err(refusal)?),
            "listen" => {
                let options = options(request)?;
                let listener = self.with_lock(|lock| lock.listen(options))?;
                self.serve(request, AnyListener::Blocking(listener))
            }
            "clear-stale" => Ok(json!({ "removed": self.with_lock(Lock::clear_stale)? })),
            "unlock" => {
                if let Ok(server) = self.server() {
                    server.hang_up();
                }
                self.with_lock(Lock::close).map(|()| json!({}))
            }
            "inspect" => {
                let status = solosock::inspect(text(request, "path")?).map_err(refusal)?;
                let (socket, lock) = (status.socket.to_string(), status.lock.to_string());
                let fields = json!({ "socket": socket, "lock": lock, "waiters": status.waiters });
                Ok(with_owner(fields, status.owner.as_ref()))
            }
            "chdir" => {
                std::env::set_current_dir(text(request, "path")?).map_err(confusion)?;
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
        let listens = request["op"] == "wait";
        if let Some(timeout) = number(request, "timeoutMs")?.map(Duration::from_millis) {
            drop(ending);
            return Ok(Some(if listens {
                let listener = options.wait(path, Some(timeout)).map_err(refusal)?;
                self.serve(request, AnyListener::Blocking(listener))?
            } else {
                self.hold(Lock::wait(path, Some(timeout)).map_err(refusal)?)?
            }));
        }
        let wait = async {
            if listens {
                let listener = solosock::tokio::Listener::wait(path, options, None).await;
                self.serve(request, AnyListener::Async(listener.map_err(refusal)?))
            } else {
                self.hold(solosock::tokio::wait_lock(path, None).await.map_err(refusal)?)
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
        let replaced_stale = listener.replaced_stale();
        let name = request["name"].as_str().unwrap_or_default();
        *self.server.lock().unwrap() = Some(Server::start(listener, name));
        Ok(json!({ "replacedStale": replaced_stale }))
    }

    fn hold(&self, lock: Lock) -> Reply {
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
        self.ending.send_replace(true);
        if !self.ending.is_closed() {
            block_on(self.ending.closed());
        }
        if let Ok(server) = self.server() {
            let _ = server.close();
        }
        let _ = self.with_lock(Lock::close);
    }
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

fn send(op: &Value, reply: Reply) {
    let ok = reply.is_ok();
    let (Ok(mut fields) | Err(mut fields)) = reply;
    fields["op"] = op.as_str().unwrap_or_default().into();
    fields["ok"] = ok.into();
    // If the suite has gone, the end of standard input follows.
    let _ = io::stdout().write_all(format!("{fields}\n").as_bytes());
}

fn text<'a>(request: &'a Value, key: &str) -> Result<&'a str, Value> {
    request[key].as_str().ok_or_else(|| confusion(format!("{key} must be a string")))
}

fn number<T: TryFrom<u64>>(request: &Value, key: &str) -> Result<Option<T>, Value> {
    let Some(value) = request.get(key) else { return Ok(None) };
    let number = value.as_u64().and_then(|n| n.try_into().ok());
    number.map(Some).ok_or_else(|| confusion(format!("{key} is not a number in range")))
}

fn options(request: &Value) -> Result<Options, Value> {
    let mut options = Options::new();
    if let Some(mode) = number(request, "mode")? {
        options = options.mode(mode);
    }
    if request.get("group").is_some() {
        options = options.group(text(request, "group")?);
    }
    Ok(options)
}

fn refusal(error: solosock::Error) -> Value {
    let fields = json!({ "code": error.code().to_string(), "message": error.to_string() });
    with_owner(fields, error.owner())
}

fn confusion(message: impl ToString) -> Value {
    json!({ "code": "peer", "message": message.to_string() })
}

fn with_owner(mut fields: Value, owner: Option<&Owner>) -> Value {
    if let Some(owner) = owner {
        let since = owner.since.and_then(|since| since.duration_since(UNIX_EPOCH).ok());
        fields["owner"] = json!({
            "pid": owner.pid,
            "host": owner.host,
            "since": since.unwrap_or_default().as_secs(),
            "liveness": owner.liveness.to_string(),
        });
    }
    fields
}
