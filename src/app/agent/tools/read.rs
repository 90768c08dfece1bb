//! `read_file`.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail};
use serde::Deserialize;
use shuvarie::{ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::{Bench, Target, parse};
use crate::agent::media;
use crate::{display, files};

pub const READ_FILE: BuiltIn = BuiltIn {
    name: "read_file",
    description: "Read a text file, an image or a PDF.",
    parameters: &[
        ("path", "string", ""),
        ("offset", "integer", "First line, from 1"),
        ("limit", "integer", "Most lines"),
    ],
    required: 1,
    plan: |arguments, bench| {
        let Arguments { path, offset, limit } = parse(arguments)?;
        bench.reading(&path, move |target, bench| match media::is_media(&target.real) {
            true => read_media(target, bench),
            false => read_lines(target, offset.unwrap_or(1).max(1), limit.unwrap_or(usize::MAX).max(1), bench),
        })
    },
};

#[derive(Deserialize)]
struct Arguments {
    #[serde(alias = "file_path")]
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

fn read_media(target: &Target, bench: &Bench) -> Result<ToolResult> {
    let attachment = media::attach(&target.real, bench.interrupt)?;
    let described =
        format!("{} ({}, {}) is attached.", target.shown, attachment.media_type, display::size(attachment.size));
    let mut result = ToolResult::new(ToolStatus::Ok, described);
    result.attachments.push(attachment);
    Ok(result)
}

/// Reads no more of the file than it has to, however large that is.
fn read_lines(target: &Target, first: usize, most: usize, bench: &Bench) -> Result<ToolResult> {
    let mut file = BufReader::new(files::decoded(files::open(&target.real)?));
    if file.fill_buf()?.contains(&0) {
        bail!("it is not text, an image or a PDF");
    }
    for skipped in 0..first - 1 {
        if file.skip_until(b'\n')? == 0 {
            bail!("it has only {}", display::count(skipped as u64, "line"));
        }
        if bench.interrupt.is_fired() {
            return Ok(ToolResult::new(ToolStatus::Killed, ""));
        }
    }
    let (mut bytes, mut lines) = (Vec::new(), 0);
    let mut within_limit = file.by_ref().take(bench.output_limit() as u64);
    while lines < most && within_limit.read_until(b'\n', &mut bytes)? > 0 {
        lines += 1;
    }
    let mut text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    if !file.fill_buf()?.is_empty() {
        let separator = if text.ends_with('\n') { "" } else { "\n" };
        text += &format!("{separator}[The file goes on. Read further with offset={}.]", first + lines);
    }
    Ok(ToolResult::new(ToolStatus::Ok, text))
}
