//! Modules import only from the layers below them, so there is no loop and no front end reaches past the host.

use std::path::Path;

use regex::Regex;

/// The paths that a `use` tree or a plain path stands for, as in `a::{b, c::{d}}`.
fn paths(tree: &str) -> Vec<String> {
    let Some((stem, branches)) = tree.split_once('{') else { return vec![tree.trim().to_owned()] };
    let mut depth = 0;
    let ends_branch = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth < 0 || depth == 0 && character == ','
    };
    let branches: Vec<&str> = branches.split(ends_branch).filter(|branch| !branch.trim().is_empty()).collect();
    branches.into_iter().flat_map(paths).map(|path| format!("{}{path}", stem.trim())).collect()
}

/// What the source of `module` names in its own crate, each from the crate's root.
fn named_in(source: &str, module: &[&str]) -> Vec<String> {
    let named = Regex::new(r"use ((?:crate|super)::[^;]+);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let from_root = |path: String| {
        let up = path.split("::").take_while(|step| *step == "super").count();
        let start = if up == 0 { &[] } else { &module[..module.len().saturating_sub(up)] };
        start.iter().copied().chain(path.split("::").skip(up.max(1))).collect::<Vec<_>>().join("::")
    };
    let trees = named.captures_iter(source).filter_map(|found| found.get(1).or(found.get(2)));
    trees.flat_map(|tree| paths(tree.as_str())).map(from_root).collect()
}

/// Each of `layers` with all that it uses of them. They are the modules in `folder`, whose path is `prefix`.
fn imports(folder: &str, prefix: &str, layers: &[&'static str]) -> Vec<(&'static str, &'static str)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let layer_of = |path: &str| {
        let top = path.strip_prefix(prefix)?.split("::").next()?;
        layers.iter().copied().find(|layer| *layer == top)
    };
    let mut found = Vec::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let Some(name) = file.path().strip_prefix(&root).unwrap().to_str().unwrap().strip_suffix(".rs") else {
            continue;
        };
        let module = format!("{prefix}{}", name.trim_end_matches("/mod").replace('/', "::"));
        let source = std::fs::read_to_string(file.path()).unwrap();
        let named = named_in(&source, &module.split("::").collect::<Vec<_>>());
        found.extend(named.iter().filter_map(|path| layer_of(&module).zip(layer_of(path))));
    }
    found
}

#[test]
fn every_way_to_name_a_module_is_seen() {
    let source = "use crate::{agent::{Chat, Turn}, host}; use super::super::provider::Model; crate::config::load()";
    assert_eq!(
        named_in(source, &["cli", "args"]),
        ["agent::Chat", "agent::Turn", "host", "provider::Model", "config::load"]
    );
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
        "sandbox",
        "supervisor",
        "explain",
        "provider",
        "logging",
        "workspace",
        "config",
        "project",
        "file_access",
        "files",
        "fuzzy",
        "job_thread",
        "error",
        "display",
    ];
    for (from, to) in assert_layered("src/app", "", &layers) {
        assert!(
            !matches!((from, to), ("cli" | "tui" | "acp" | "mcp", "agent" | "provider")),
            "{from} reaches {to} past the host"
        );
    }
}

#[test]
fn the_store_is_layered() {
    assert_layered("src/store", "store::", &["replica", "upkeep", "search", "write", "read", "rows", "db"]);
}
