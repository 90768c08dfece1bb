//! Modules import only from the layers below them, so there is no loop and no front end reaches past the host.

use std::path::Path;

use regex::Regex;

/// Each module with all that it uses of `layers`, which it names after `prefix`.
fn imports(folder: &str, prefix: &str, layers: &[&'static str]) -> Vec<(&'static str, &'static str)> {
    let named = Regex::new(&format!(r"{prefix}(?:\{{([^;]*)\}}|(\w+))")).unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let mut found = Vec::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let top = file.path().strip_prefix(&root).unwrap().iter().next().map(Path::new).and_then(Path::file_stem);
        let Some(from) = layers.iter().find(|layer| top.is_some_and(|top| top == **layer)) else { continue };
        if file.path().extension().is_some_and(|extension| extension == "rs") {
            let source = std::fs::read_to_string(file.path()).unwrap();
            for names in named.captures_iter(&source).filter_map(|found| found.get(1).or(found.get(2))) {
                let used = names.as_str().split(',').filter_map(|name| layers.iter().find(|it| **it == name.trim()));
                found.extend(used.map(|to| (*from, *to)));
            }
        }
    }
    found
}

#[track_caller]
fn assert_layered(folder: &str, prefix: &str, layers: &[&'static str]) -> Vec<(&'static str, &'static str)> {
    let found = imports(folder, prefix, layers);
    assert!(found.len() > layers.len());
    let rank = |name| layers.iter().position(|layer| *layer == name);
    for (from, to) in &found {
        assert!(rank(*from) <= rank(*to), "{from} uses {to}, which is above it");
    }
    found
}

#[test]
fn the_program_is_layered() {
    let layers = [
        "cli",
        "tui",
        "acp",
        "mcp",
        "host",
        "agent",
        "explain",
        "provider",
        "logging",
        "workspace",
        "config",
        "project",
        "files",
        "fuzzy",
        "lane",
        "error",
        "display",
    ];
    for (from, to) in assert_layered("src/app", "crate::", &layers) {
        assert!(
            !matches!((from, to), ("cli" | "tui" | "acp" | "mcp", "agent" | "provider")),
            "{from} reaches {to} past the host"
        );
    }
}

#[test]
fn the_store_is_layered() {
    assert_layered("src/store", "crate::store::", &["replica", "upkeep", "search", "write", "read", "rows", "db"]);
}
