//! `list_dir`, `grep` and `glob`. They honour ignore files, and follow no link.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use grep_matcher::Matcher;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::sinks::Lossy;
use grep_searcher::{BinaryDetection, SearcherBuilder};
use serde::Deserialize;
use shuvarie::{ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::{ToolContext, parse};
use crate::agent::commands::with_line;
use crate::agent::permissions::Target;
use crate::config::rules::Pattern;
use crate::display;
use crate::file_access::{Entry, Kind};
use crate::provider::Interrupt;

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
            for entry in context.workspace().access().walk(&target.real, 1, context.workspace().project())? {
                if entry.is_ignored {
                    listing.pass_over(&entry);
                    continue;
                }
                let mark = match entry.kind {
                    Kind::Folder => "/",
                    Kind::Link => "@",
                    Kind::File | Kind::Special => "",
                };
                if !listing.add(format!("{}{mark}", entry.path.file_name().unwrap_or_default().to_string_lossy())) {
                    break;
                }
            }
            let if_empty = if listing.ignored.is_empty() { "The folder is empty." } else { "" };
            Ok(listing.finish(if_empty))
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
            let access = context.access_to(target);
            for entry in matching_files(target, only.as_ref(), context)? {
                if entry.is_ignored {
                    // Among matches, a file's name would read as one.
                    match entry.kind {
                        Kind::Folder => _ = listing.pass_over(&entry),
                        _ => listing.unsearched += 1,
                    }
                    continue;
                }
                let path = entry.path;
                // A file that the call names has had its question.
                if path != target.real
                    && context.workspace().access().leads_to_secret(&path)
                    && !may_read(&path, context)
                {
                    passed_over.push(context.shown(&path));
                    continue;
                }
                // One file that cannot be read should not hide the matches in the others.
                let Ok(file) = access.open(&path) else { continue };
                let name = context.shown(&path);
                let found = Lossy(|line, text| {
                    let text = context.workspace().secrets().mask(text.trim_end());
                    let found = matcher.find(text.as_bytes()).ok().flatten().map_or(0, |found| found.start());
                    Ok(listing.add(format!("{name}:{line}:{}", around(&text, found))))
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
            matching_files(target, Some(&only), context)?.all(|entry| match entry.is_ignored {
                true => listing.pass_over(&entry),
                false => listing.add(context.shown(&entry.path)),
            });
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

fn name_matcher(pattern: &str) -> Result<Pattern> {
    Pattern::for_files(pattern).map_err(|why| anyhow!("the glob is wrong: {why}"))
}

/// As much of a line as is shown, with what starts at `found` in it.
fn around(line: &str, found: usize) -> String {
    let is_far = line.len() > MATCH_COLUMNS && found > MATCH_COLUMNS / 2;
    let start = if is_far { line.floor_char_boundary(found - MATCH_COLUMNS / 4) } else { 0 };
    format!("{}{}", if is_far { "…" } else { "" }, display::shorten(&line[start..], MATCH_COLUMNS))
}

/// The regular files at or under `target` that may be read without a question of their own, and the ignored folders.
fn matching_files(
    target: &Target,
    only: Option<&Pattern>,
    context: &ToolContext,
) -> Result<impl Iterator<Item = Entry>> {
    let access = context.workspace().access();
    let kind = access.facts(&target.real)?.kind;
    let root = if kind == Kind::Folder { &target.real } else { target.real.parent().unwrap_or(Path::new("/")) };
    let entries = match kind {
        Kind::Folder => access.walk(root, usize::MAX, context.workspace().project())?,
        _ => Box::new(std::iter::once(Entry { path: target.real.clone(), kind, is_ignored: false })),
    };
    Ok(entries.take_while(|_| !context.interrupt.is_fired()).filter(move |entry| {
        let is_named =
            || only.is_none_or(|only| entry.path.strip_prefix(root).is_ok_and(|relative| only.matches(relative)));
        let is_wanted = entry.kind == Kind::File && is_named() || entry.kind == Kind::Folder && entry.is_ignored;
        is_wanted && !context.setup.permissions.hides(&entry.path, &target.real)
    }))
}

fn may_read(path: &Path, context: &ToolContext) -> bool {
    context.to_read(path).is_ok_and(|file| !file.is_secret || context.setup.permissions.opens(file))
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
    ignored: Vec<String>,
    /// Ignored files that are only counted.
    unsearched: u64,
}

impl<'a> Listing<'a> {
    fn new(context: &'a ToolContext) -> Self {
        Self { context, text: String::new(), lines: 0, is_full: false, ignored: Vec::new(), unsearched: 0 }
    }

    /// Notes something that an ignore file hides. There is always room for that.
    fn pass_over(&mut self, entry: &Entry) -> bool {
        self.ignored.push(self.context.shown(&entry.path) + if entry.kind == Kind::Folder { "/" } else { "" });
        true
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
        if self.text.is_empty() {
            self.text += if_empty;
        }
        self.ignored.extend((self.unsearched > 0).then(|| display::count(self.unsearched, "file")));
        if !self.ignored.is_empty() {
            let names = display::shorten(&self.ignored.join(", "), MATCH_COLUMNS).into_owned();
            self.text = with_line(
                self.text,
                &format!("[Left out, as ignored: {names}. Name one as the path to look into it.]"),
            );
        }
        ToolResult::new(ToolStatus::Ok, self.text)
    }
}
