//! Imports run one way: a module names only those declared before it, and names them
//! directly, since a re-export would hide where a name comes from.

use std::fs;
use std::path::Path;

#[test]
fn modules_use_only_earlier_ones() {
    check(Path::new("src"), "lib.rs", None);
}

/// `outer` is what `crate::` may name, if `directory` is a module's and not the crate's.
fn check(directory: &Path, root: &str, outer: Option<&[&str]>) {
    let root = fs::read_to_string(directory.join(root)).unwrap();
    let order: Vec<_> =
        root.lines().filter_map(|l| l.split_once("mod ")?.1.strip_suffix(';')).collect();
    for file in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        // A platform's file is declared under another name, and comes last.
        let earlier = order.split(|name| file.file_stem().unwrap() == *name).next().unwrap();
        if file.is_dir() {
            check(&file, "mod.rs", Some(earlier));
            continue;
        }
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("\nmod tests").next().unwrap().lines();
        for line in code.filter(|line| !line.trim().starts_with("//")) {
            for (prefix, allowed) in [("crate::", outer.unwrap_or(earlier)), ("super::", earlier)] {
                for rest in line.split(prefix).skip(1) {
                    let name = rest.split([':', ';']).next().unwrap();
                    assert!(allowed.contains(&name), "{file:?} may not use {name}: {line}");
                }
            }
        }
    }
}
