//! Dependencies among the back end's folders point one way.

use std::fs;
use std::path::Path;

/// A module may name those of earlier layers. The stages share one layer, and so cannot name each other.
const LAYERS: &[&[&str]] = &[
    &["arch", "clif", "code", "error", "options", "parallel"],
    &["unit"],
    &["abi", "debug", "pass"],
    &["translate", "optimize", "expand", "compile", "link"],
    &["pipeline"],
    &["jit", "object", "listing"],
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

/// The code of a file or folder, without comments and tests.
fn code(path: &Path) -> String {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        return entries.filter(|path| !path.ends_with("tests")).map(|path| code(&path)).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()
}

#[test]
fn no_module_names_one_beside_or_above_it() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let own = path.file_stem().unwrap().to_str().unwrap();
        // The foundations describe each other's types.
        let Some(level) = layer(own).map(|level| level.max(1)) else {
            assert_eq!(own, "lib", "it has no layer");
            continue;
        };
        for rest in code(&path).split("crate::").skip(1) {
            let names = match rest.strip_prefix('{') {
                Some(list) => list.split('}').next().unwrap(),
                None => rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap(),
            };
            for name in names.split(',').map(str::trim).filter(|&name| name != own) {
                assert!(layer(name).is_none_or(|other| other < level), "{own} names {name}");
            }
        }
    }
}
