//! `list_dir`, `grep` and `glob`. They honour ignore files, and follow no link.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use ignore::{DirEntry, WalkBuilder};
use serde::Deserialize;
use shuvarie::{ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::{Bench, Target, parse};
use crate::{display, files};

const MOST_LINES: usize = 2000;
const MATCH_COLUMNS: usize = 400;
const LONGEST_LINE_BYTES: usize = 64 << 20;

pub const LIST_DIR: BuiltIn = BuiltIn {
    name: "list_dir",
    description: "List a folder.",
    parameters: &[("path", "string", "")],
    required: 0,
    plan: |arguments, bench| {
        let Folder { path } = parse(arguments)?;
        bench.reading(&path, |target, bench| {
            fs::read_dir(&target.real)?;
            let mut listing = Listing::new(bench);
            let named = |entry: DirEntry| {
                let mark = entry.file_type().map_or("", |kind| {
                    if kind.is_dir() {
                        "/"
                    } else if kind.is_symlink() {
                        "@"
                    } else {
                        ""
                    }
                });
                format!("{}{mark}", entry.file_name().to_string_lossy())
            };
            walk(target, Some(1), bench).filter(|entry| entry.depth() == 1).all(|entry| listing.add(named(entry)));
            Ok(listing.finish("The folder is empty."))
        })
    },
};

pub const GREP: BuiltIn = BuiltIn {
    name: "grep",
    description: "Search files for a regular expression.",
    parameters: &[
        ("pattern", "string", ""),
        ("path", "string", ""),
        ("glob", "string", "Only these files"),
        ("ignore_case", "boolean", ""),
    ],
    required: 1,
    plan: |arguments, bench| {
        let Search { pattern, path, glob, ignore_case } = parse(arguments)?;
        let mut builder = RegexMatcherBuilder::new();
        // `$` matches before either line end, and lines still split at LF as the searcher expects.
        builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
        let matcher = builder.case_insensitive(ignore_case).build(&pattern).context("the pattern is wrong")?;
        let only = glob.as_deref().map(name_matcher).transpose()?;
        bench.reading(&path, move |target, bench| {
            let mut searcher = SearcherBuilder::new();
            let mut searcher =
                searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LONGEST_LINE_BYTES)).build();
            let mut listing = Listing::new(bench);
            for file in matching_files(target, only.as_ref(), bench)?.filter(|file| !files::is_store_file(file.path()))
            {
                let name = bench.shown(file.path());
                let found = Lossy(|line, text| {
                    let text = bench.workspace.secrets().mask(text.trim_end());
                    Ok(listing.add(format!("{name}:{line}:{}", display::shorten(&text, MATCH_COLUMNS))))
                });
                // One file that cannot be read should not hide the matches in the others.
                let _unreadable = searcher.search_path(&matcher, file.path(), found);
                if listing.is_full {
                    break;
                }
            }
            Ok(listing.finish("No matches."))
        })
    },
};

pub const GLOB: BuiltIn = BuiltIn {
    name: "glob",
    description: "Find files by name, such as src/**/*.rs.",
    parameters: &[("pattern", "string", ""), ("path", "string", "")],
    required: 1,
    plan: |arguments, bench| {
        let Search { pattern, path, .. } = parse(arguments)?;
        let only = name_matcher(
            pattern.strip_prefix(&format!("{}/", bench.target(&path)?.real.display())).unwrap_or(&pattern),
        )?;
        bench.reading(&path, move |target, bench| {
            let mut listing = Listing::new(bench);
            matching_files(target, Some(&only), bench)?.all(|file| listing.add(bench.shown(file.path())));
            Ok(listing.finish("No files match."))
        })
    },
};

#[derive(Deserialize)]
struct Folder {
    #[serde(default)]
    path: String,
}

#[derive(Deserialize)]
struct Search {
    pattern: String,
    #[serde(default)]
    path: String,
    #[serde(alias = "include")]
    glob: Option<String>,
    #[serde(default)]
    ignore_case: bool,
}

/// A pattern without a slash matches at any depth, as in an ignore file.
fn name_matcher(pattern: &str) -> Result<GlobMatcher> {
    let pattern =
        if pattern.contains('/') { pattern.trim_start_matches("./").to_owned() } else { format!("**/{pattern}") };
    Ok(GlobBuilder::new(&pattern).literal_separator(true).build().context("the glob is wrong")?.compile_matcher())
}

fn walk<'a>(target: &Target, depth: Option<usize>, bench: &'a Bench) -> impl Iterator<Item = DirEntry> + use<'a> {
    let mut walker = WalkBuilder::new(&target.real);
    walker.hidden(false).require_git(false).max_depth(depth).sort_by_file_name(Ord::cmp);
    walker.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".shuvarie");
    let interrupt = bench.interrupt;
    walker.build().flatten().take_while(move |_| !interrupt.is_fired())
}

fn matching_files(
    target: &Target,
    only: Option<&GlobMatcher>,
    bench: &Bench,
) -> Result<impl Iterator<Item = DirEntry>> {
    let root = if fs::metadata(&target.real)?.is_dir() {
        &target.real
    } else {
        target.real.parent().unwrap_or(Path::new("/"))
    };
    Ok(walk(target, None, bench).filter(move |entry| {
        let is_wanted =
            only.is_none_or(|only| entry.path().strip_prefix(root).is_ok_and(|relative| only.is_match(relative)));
        is_wanted && entry.file_type().is_some_and(|kind| kind.is_file())
    }))
}

/// Lines of output, up to a limit.
struct Listing<'a> {
    bench: &'a Bench<'a>,
    text: String,
    lines: usize,
    is_full: bool,
}

impl<'a> Listing<'a> {
    fn new(bench: &'a Bench<'a>) -> Self {
        Self { bench, text: String::new(), lines: 0, is_full: false }
    }

    /// Returns whether there was room.
    fn add(&mut self, line: String) -> bool {
        self.is_full = self.lines == MOST_LINES || self.text.len() + line.len() > self.bench.output_limit();
        if !self.is_full {
            self.lines += 1;
            self.text.extend([&line, "\n"]);
        }
        !self.is_full
    }

    fn finish(mut self, if_empty: &str) -> ToolResult {
        if self.bench.interrupt.is_fired() {
            return ToolResult::new(ToolStatus::Killed, self.text);
        }
        if self.is_full {
            self.text += &format!("[Stopped after {} lines. Narrow the search.]", self.lines);
        }
        ToolResult::new(ToolStatus::Ok, if self.text.is_empty() { if_empty } else { &self.text })
    }
}
