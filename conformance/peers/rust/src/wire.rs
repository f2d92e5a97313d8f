//! Requests and replies as JSON.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use solosock::{Options, Owner};

/// The fields of a reply, which are those of a refusal in the `Err`.
pub type Reply = Result<Value, Value>;

pub fn send(op: &Value, reply: Reply) {
    let ok = reply.is_ok();
    let (Ok(mut fields) | Err(mut fields)) = reply;
    fields["op"] = op.as_str().unwrap_or_default().into();
    fields["ok"] = ok.into();
    // If the suite has gone, the end of standard input follows.
    let _ = io::stdout().write_all(format!("{fields}\n").as_bytes());
}

pub fn text<'a>(request: &'a Value, key: &str) -> Result<&'a str, Value> {
    request[key].as_str().ok_or_else(|| confusion(format!("{key} must be a string")))
}

fn number<T: TryFrom<u64>>(request: &Value, key: &str) -> Result<Option<T>, Value> {
    let Some(value) = request.get(key) else { return Ok(None) };
    let number = value.as_u64().and_then(|n| n.try_into().ok());
    number.map(Some).ok_or_else(|| confusion(format!("{key} is not a number in range")))
}

pub fn millis(request: &Value, key: &str) -> Result<Option<Duration>, Value> {
    Ok(number(request, key)?.map(Duration::from_millis))
}

pub fn options(request: &Value) -> Result<Options, Value> {
    let mut options = Options::new();
    if let Some(mode) = number(request, "mode")? {
        options = options.mode(mode);
    }
    if request.get("group").is_some() {
        options = options.group(text(request, "group")?);
    }
    if request.get("version").is_some() {
        options = options.version(text(request, "version")?);
    }
    Ok(match outdated(request) {
        Some(outdated) => options.replace_if(outdated),
        None => options.replace(request["replace"] == true),
    })
}

pub fn outdated(request: &Value) -> Option<impl Fn(&str) -> bool + use<>> {
    let below = request["below"].as_str()?.to_owned();
    Some(move |version: &str| version < below.as_str())
}

pub fn refusal(error: solosock::Error) -> Value {
    let fields = json!({ "code": error.code().to_string(), "message": error.to_string() });
    with_owner(fields, error.owner())
}

pub fn confusion(message: impl ToString) -> Value {
    json!({ "code": "peer", "message": message.to_string() })
}

pub fn with_owner(mut fields: Value, owner: Option<&Owner>) -> Value {
    if let Some(owner) = owner {
        let since = owner.since.and_then(|since| since.duration_since(UNIX_EPOCH).ok());
        fields["owner"] = json!({
            "pid": owner.pid,
            "host": owner.host,
            "since": since.unwrap_or_default().as_secs(),
            "version": owner.version,
            "liveness": owner.liveness.to_string(),
        });
    }
    fields
}
