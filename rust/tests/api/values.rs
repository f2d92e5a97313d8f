use std::error::Error;
use std::time::UNIX_EPOCH;
use std::{fs, io};

use serde_json::{Value, json};
use solosock::{Code, Options, inspect, open_listener};

use crate::support::scratch;

fn owner_of(record: &[u8]) -> Value {
    let (_dir, path) = scratch();
    fs::write(path.with_extension("lock"), record).unwrap();
    inspect(&path).unwrap().owner.map_or(Value::Null, |owner| {
        let since = owner.since.unwrap_or(UNIX_EPOCH).duration_since(UNIX_EPOCH).unwrap();
        json!({ "pid": owner.pid, "host": owner.host, "since": since.as_secs() })
    })
}

#[test]
fn records_read_as_the_shared_vectors_say() {
    let vectors: Vec<Value> =
        serde_json::from_str(include_str!("../../../spec/records.json")).unwrap();
    assert!(!vectors.is_empty());
    for vector in vectors {
        let text = vector["text"].as_str().unwrap();
        assert_eq!(owner_of(text.as_bytes()), vector["owner"], "{}", vector["name"]);
    }
}

#[test]
fn records_that_json_cannot_spell() {
    assert_eq!(owner_of(b"solosock 1\npid=7\nhost=\xff\n"), Value::Null);
    // The 4096th byte falls in the middle of the pid.
    let cut = format!("solosock 1{}pid=4242\n", "\n".repeat(4080));
    assert_eq!(owner_of(cut.as_bytes()), Value::Null);
    let long = format!("solosock 1\npid=7\n{}", "x".repeat(5000));
    assert_eq!(owner_of(long.as_bytes())["pid"], 7);
}

#[test]
fn the_systems_error_is_the_source() {
    let (dir, _) = scratch();
    let path = dir.path().join("missing/s");
    let error = open_listener(&path).unwrap_err();
    assert_eq!((error.code(), error.path()), (Code::InvalidPath, path.as_path()));
    let source: &io::Error = error.source().unwrap().downcast_ref().unwrap();
    assert_eq!(source.kind(), io::ErrorKind::NotFound);
}

#[test]
fn a_nul_never_reaches_the_c_library() {
    let (dir, path) = scratch();
    assert_eq!(open_listener(dir.path().join("s\0x")).unwrap_err().code(), Code::InvalidPath);
    let error = Options::new().group("daemon\0x").open(&path).unwrap_err();
    assert!(error.to_string().starts_with(r#"invalid group "daemon\x00x": no such"#), "{error}");
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
}

// macOS filesystems take only UTF-8 names.
#[cfg(target_os = "linux")]
#[test]
fn a_path_need_not_be_utf8() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};
    let (dir, _) = scratch();
    let path = dir.path().join(OsStr::from_bytes(b"caf\xe9"));
    let _listener = open_listener(&path).unwrap();
    assert!(path.exists() && path.with_extension("lock").exists());
    assert_eq!(open_listener(&path).unwrap_err().path(), path);
}
