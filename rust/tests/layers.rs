//! Imports run one way: a module names only those declared before it, and names them
//! directly, since a re-export would hide where a name comes from.

use std::fs;

#[test]
fn modules_use_only_earlier_ones() {
    for (directory, root) in [("src", "lib"), ("src/sys", "mod")] {
        let root = fs::read_to_string(format!("{directory}/{root}.rs")).unwrap();
        let order: Vec<_> =
            root.lines().filter_map(|l| l.split_once("mod ")?.1.strip_suffix(';')).collect();
        for file in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            let Ok(text) = fs::read_to_string(&file) else { continue };
            // A platform's file is declared under another name, and comes last.
            let earlier = order.split(|name| file.file_stem().unwrap() == *name).next().unwrap();
            let code = text.split("\nmod tests").next().unwrap().lines();
            for line in code.filter(|line| !line.trim().starts_with("//")) {
                for rest in line.split("crate::").skip(1).chain(line.split("super::").skip(1)) {
                    let name = rest.split([':', ';']).next().unwrap();
                    assert!(earlier.contains(&name), "{file:?} may not use {name}: {line}");
                }
            }
        }
    }
}
