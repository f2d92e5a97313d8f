//! A standby that says when its call returned, which a conformance peer does not.

use std::error::Error;
use std::io;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};
use solosock::Options;

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", json!({ "op": "hello", "ok": true }));
    let mut listener = None;
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        match request["path"].as_str() {
            Some(path) => listener = Some(Options::new().wait(path, None)?),
            None => listener.take().ok_or("there is no listener")?.close()?,
        }
        let returned = u64::try_from(UNIX_EPOCH.elapsed()?.as_nanos())?;
        println!("{}", json!({ "op": request["op"], "ok": true, "returned": returned }));
    }
    Ok(())
}
