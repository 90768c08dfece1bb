//! `list_dir`, `grep` and `glob`. They honour ignore files, and follow no link.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use grep_regex::RegexMatcherBuilder;
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use serde::Deserialize;
use shuvarie::{ToolResult, ToolStatus, disk};

use super::built_in::BuiltIn;
use super::{ToolContext, parse};
use crate::agent::permissions::Target;
use crate::config::rules::Pattern;
use crate::provider::Interrupt;
use crate::{display, files};

const MOST_LINES: usize = 2000;
const LONGEST_PATTERN_BYTES: usize = 10_000;
const MATCH_COLUMNS: usize = 400;
const LONGEST_LINE_BYTES: usize = 64 << 20;

pub const LIST_DIR: BuiltIn = BuiltIn {
    name: "list_dir",
    description: "List a folder.",
    parameters: &[("path", "string", "")],
    required: 0,
    plan: |arguments, context| {
        let Folder { path } = parse(arguments)?;
        context.reading(&path, |target, context| {
            let mut listing = Listing::new(context);
            for entry in files::walk(&target.real, 1, context.workspace.project())? {
                let mark = match entry.file_type {
                    kind if kind.is_dir() => "/",
                    kind if kind.is_symlink() => "@",
                    _ => "",
                };
                if !listing.add(format!("{}{mark}", entry.path.file_name().unwrap_or_default().to_string_lossy())) {
                    break;
                }
            }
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
    plan: |arguments, context| {
        let Search { pattern, path, glob, ignore_case } = parse(arguments)?;
        if pattern.len() > LONGEST_PATTERN_BYTES {
            bail!("the pattern is longer than the limit of {LONGEST_PATTERN_BYTES} bytes");
        }
        let mut builder = RegexMatcherBuilder::new();
        // `$` matches before either line end, and lines still split at LF as the searcher expects.
        builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
        let matcher = builder.case_insensitive(ignore_case).build(&pattern).context("the pattern is wrong")?;
        let only = glob.as_deref().map(name_matcher).transpose()?;
        context.reading(&path, move |target, context| {
            let mut searcher = SearcherBuilder::new();
            let mut searcher =
                searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LONGEST_LINE_BYTES)).build();
            let mut listing = Listing::new(context);
            let mut passed_over = Vec::new();
            for path in matching_files(target, only.as_ref(), context)? {
                // A file that the call names has had its question.
                if path != target.real && disk::is_secret(&path) && !may_read(&path, context) {
                    passed_over.push(context.shown(&path));
                    continue;
                }
                // One file that cannot be read should not hide the matches in the others.
                let Ok(file) = disk::open(&path) else { continue };
                let name = context.shown(&path);
                let found = Lossy(|line, text| {
                    let text = context.workspace.secrets().mask(text.trim_end());
                    Ok(listing.add(format!("{name}:{line}:{}", display::shorten(&text, MATCH_COLUMNS))))
                });
                let _unreadable = searcher.search_reader(&matcher, Interruptible(file, &context.interrupt), found);
                if listing.is_full {
                    break;
                }
            }
            let mut result = listing.finish("No matches.");
            if !passed_over.is_empty() {
                let names = display::shorten(&passed_over.join(", "), MATCH_COLUMNS).into_owned();
                result.output +=
                    &format!("\n[Secret files were not searched: {names}. Name one as the path to ask the user.]");
            }
            Ok(result)
        })
    },
};

pub const GLOB: BuiltIn = BuiltIn {
    name: "glob",
    description: "Find files by name, such as src/**/*.rs.",
    parameters: &[("pattern", "string", ""), ("path", "string", "")],
    required: 1,
    plan: |arguments, context| {
        let Search { pattern, path, .. } = parse(arguments)?;
        let only = match pattern.strip_prefix(&format!("{}/", context.target(&path)?.real.display())) {
            Some(inside) => name_matcher(&format!("./{inside}"))?,
            None => name_matcher(&pattern)?,
        };
        context.reading(&path, move |target, context| {
            let mut listing = Listing::new(context);
            matching_files(target, Some(&only), context)?.all(|file| listing.add(context.shown(&file)));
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
    glob: Option<String>,
    #[serde(default)]
    ignore_case: bool,
}

/// A pattern without a slash matches at any depth, as in an ignore file.
fn name_matcher(pattern: &str) -> Result<Pattern> {
    let pattern =
        if pattern.contains('/') { pattern.trim_start_matches("./").to_owned() } else { format!("**/{pattern}") };
    Pattern::new(&pattern, true).map_err(|why| anyhow!("the glob is wrong: {why}"))
}

/// The regular files at or under `target` that may be read without a question of their own.
fn matching_files(
    target: &Target,
    only: Option<&Pattern>,
    context: &ToolContext,
) -> Result<impl Iterator<Item = PathBuf>> {
    let is_folder = fs::metadata(&target.real)?.is_dir();
    let root = if is_folder { &target.real } else { target.real.parent().unwrap_or(Path::new("/")) };
    let inside = is_folder
        .then(|| files::walk(root, usize::MAX, context.workspace.project()))
        .transpose()?
        .into_iter()
        .flatten();
    let inside = inside.take_while(|_| !context.interrupt.is_fired()).filter(|entry| entry.file_type.is_file());
    let files = inside.map(|entry| entry.path).chain(target.real.is_file().then(|| target.real.clone()));
    Ok(files.filter(move |file| {
        let is_wanted = only.is_none_or(|only| file.strip_prefix(root).is_ok_and(|relative| only.matches(relative)));
        is_wanted && !context.permissions.hides(file, &target.real)
    }))
}

fn may_read(path: &Path, context: &ToolContext) -> bool {
    context.to_read(path).is_ok_and(|file| !file.is_secret || context.permissions.opens(file))
}

/// A file that ends early at an interrupt.
struct Interruptible<'a>(fs::File, &'a Interrupt);

impl Read for Interruptible<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_fired() { Ok(0) } else { self.0.read(buffer) }
    }
}

/// Lines of output, up to a limit.
struct Listing<'a> {
    context: &'a ToolContext,
    text: String,
    lines: usize,
    is_full: bool,
}

impl<'a> Listing<'a> {
    fn new(context: &'a ToolContext) -> Self {
        Self { context, text: String::new(), lines: 0, is_full: false }
    }

    /// Returns whether there was room.
    fn add(&mut self, line: String) -> bool {
        self.is_full = self.lines == MOST_LINES || self.text.len() + line.len() > self.context.output_limit();
        if !self.is_full {
            self.lines += 1;
            self.text.extend([&line, "\n"]);
        }
        !self.is_full
    }

    fn finish(mut self, if_empty: &str) -> ToolResult {
        if self.context.interrupt.is_fired() {
            return ToolResult::new(ToolStatus::Killed, self.text);
        }
        if self.is_full {
            self.text += &format!("[Stopped after {} lines. Narrow the search.]", self.lines);
        }
        ToolResult::new(ToolStatus::Ok, if self.text.is_empty() { if_empty } else { &self.text })
    }
}
