use std::error::Error;
use std::os::unix::net::UnixListener;
use std::time::Duration;
use std::{fs, io};

use solosock::{Code, Lock, Options, inspect, open_listener};

use crate::support::scratch;

fn pid_in(record: &[u8]) -> Option<u32> {
    let (_dir, path) = scratch();
    fs::write(path.with_extension("lock"), record).unwrap();
    Some(inspect(&path).unwrap().owner?.pid)
}

#[test]
fn records_that_json_cannot_spell() {
    assert_eq!(pid_in(b"solosock 1\npid=7\nhost=\xff\n"), None);
    // The 4096th byte falls in the middle of the pid.
    let cut = format!("solosock 1{}pid=4242\n", "\n".repeat(4080));
    assert_eq!(pid_in(cut.as_bytes()), None);
    let long = format!("solosock 1\npid=7\n{}", "x".repeat(5000));
    assert_eq!(pid_in(long.as_bytes()), Some(7));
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
fn a_refusal_converts_to_the_io_error_that_bind_would_give() {
    use io::ErrorKind::{AddrInUse, AlreadyExists, InvalidInput, NotFound};
    let (dir, locked) = scratch();
    let [live, file, missing] = ["live", "file", "missing/s"].map(|name| dir.path().join(name));
    let _holders = (Lock::try_lock(&locked).unwrap(), UnixListener::bind(&live).unwrap());
    fs::write(&file, "").unwrap();
    for (path, kind) in [
        (locked, AddrInUse),
        (live, AddrInUse),
        (file, AlreadyExists),
        (missing, NotFound),
        ("".into(), InvalidInput),
    ] {
        for outcome in [open_listener(&path), Options::new().wait(&path, Some(Duration::ZERO))] {
            let refusal = outcome.unwrap_err();
            let (code, message) = (refusal.code(), refusal.to_string());
            let error = io::Error::from(refusal);
            assert_eq!((error.kind(), error.to_string()), (kind, message));
            assert_eq!(error.downcast::<solosock::Error>().unwrap().code(), code);
        }
    }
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

#[test]
fn options_with_a_predicate_are_a_plain_value() {
    use std::panic::{RefUnwindSafe, UnwindSafe};
    fn copy<T: Clone + Default + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>(value: &T) -> T {
        value.clone()
    }
    let (_dir, path) = scratch();
    let options = Options::new().replace_if(|version| version < "2");
    assert_eq!(copy(&options).open(&path).unwrap_err().code(), Code::InvalidOption);
    let _holder = copy(&options).replace(false).version("2").open(&path).unwrap();
    assert_eq!(options.wait(&path, None).unwrap_err().owner().unwrap().version, "2");
}
