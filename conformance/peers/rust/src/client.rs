//! The `dial` request.

use std::io::{self, BufRead, BufReader};
use std::process::Command;

use serde_json::{Value, json};
use solosock::client;

use crate::wire::{Reply, confusion, millis, outdated, refusal, text};

pub fn dial(request: &Value) -> Reply {
    let (path, timeout) = (text(request, "path")?, millis(request, "timeoutMs")?);
    let words: Option<Vec<String>> =
        serde_json::from_value(request["daemon"].clone()).map_err(confusion)?;
    let mut reply = json!({});
    let stream = match (words.as_deref(), outdated(request)) {
        (None, _) => client::dial(path, timeout),
        (Some([]), _) => return Err(confusion("daemon is empty")),
        (Some([program, arguments @ ..]), None) => {
            client::dial_or_start(path, program, configure(request, arguments), timeout)
        }
        (Some([program, arguments @ ..]), Some(outdated)) => {
            let configure = configure(request, arguments);
            let upgraded = client::dial_or_upgrade(path, program, configure, outdated, timeout);
            upgraded.map(|(stream, outcome)| {
                reply["outcome"] = json!(outcome.to_string());
                stream
            })
        }
    };
    let line = BufReader::new(stream.map_err(failure)?).lines().next();
    let line = line.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()));
    reply["greeting"] = line.map_err(failure)?.into();
    Ok(reply)
}

fn configure(
    request: &Value,
    arguments: &[String],
) -> impl FnOnce(&mut Command) -> io::Result<&mut Command> {
    move |daemon| {
        if let Some(directory) = request["dir"].as_str() {
            daemon.current_dir(directory);
        }
        Ok(daemon.args(arguments))
    }
}

fn failure(error: io::Error) -> Value {
    let other = |error: io::Error| json!({ "code": "io", "message": error.to_string() });
    error.downcast().map_or_else(other, refusal)
}
