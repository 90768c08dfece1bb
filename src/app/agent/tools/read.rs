//! `read_file`.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use anyhow::{Result, bail};
use serde::Deserialize;
use shuvarie::{ToolResult, ToolStatus};

use super::built_in::BuiltIn;
use super::seen::{self, Extent};
use super::{ToolContext, parse};
use crate::agent::context::media;
use crate::agent::permissions::Target;
use crate::{display, files};

/// As git does, a NUL this early marks a file as binary, whichever lines are asked for.
const SNIFFED_BYTES: u64 = 8000;

pub const READ_FILE: BuiltIn = BuiltIn {
    name: "read_file",
    description: "Read a text file, an image or a PDF.",
    parameters: &[
        ("path", "string", ""),
        ("offset", "integer", "First line, from 1"),
        ("limit", "integer", "Most lines"),
    ],
    required: 1,
    plan: |arguments, context| {
        let Arguments { path, offset, limit } = parse(arguments)?;
        context.reading(&path, move |target, context| {
            match media::is_media(&target.real, &*context.access_to(target)) {
                true => read_media(target, context),
                false => read_lines(target, offset.unwrap_or(1).max(1), limit.unwrap_or(usize::MAX).max(1), context),
            }
        })
    },
};

#[derive(Deserialize)]
struct Arguments {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

fn read_media(target: &Target, context: &ToolContext) -> Result<ToolResult> {
    let attachment = media::attach(&target.real, &*context.access_to(target), &context.interrupt)?;
    let described =
        format!("{} ({}, {}) is attached.", target.shown, attachment.media_type, display::size(attachment.size));
    let mut result = ToolResult::new(ToolStatus::Ok, described);
    result.attachments.push(attachment);
    Ok(result)
}

/// Reads no more of the file than it has to, however large that is.
fn read_lines(target: &Target, first: usize, most: usize, context: &ToolContext) -> Result<ToolResult> {
    // Before it is read, so that a change meanwhile counts as one that the model has not seen.
    let whole = seen::content(&target.real, context.workspace());
    let not_text = "it is not text, an image or a PDF";
    let mut decoded = files::decoded(context.access_to(target).open(&target.real)?);
    let mut start = Vec::new();
    decoded.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start)?;
    if start.contains(&0) {
        bail!(not_text);
    }
    let mut file = BufReader::new(start.as_slice().chain(decoded));
    for skipped in 0..first - 1 {
        if file.skip_until(b'\n')? == 0 {
            bail!("it has only {}", display::count(skipped as u64, "line"));
        }
        if context.interrupt.is_fired() {
            return Ok(ToolResult::new(ToolStatus::Killed, ""));
        }
    }
    let mut bytes = Vec::new();
    let mut lines = 0;
    let mut within_limit = file.by_ref().take(context.output_limit() as u64);
    while lines < most && within_limit.read_until(b'\n', &mut bytes)? > 0 {
        lines += 1;
    }
    if bytes.contains(&0) {
        bail!(not_text);
    }
    let goes_on = !file.fill_buf()?.is_empty();
    let mut remark = String::new();
    let mut is_cut = false;
    if goes_on && !bytes.ends_with(b"\n") {
        // The limit fell inside a line. The next read starts with that line, unless it alone is too long.
        match bytes.iter().rposition(|byte| *byte == b'\n') {
            Some(last_end) => {
                bytes.truncate(last_end + 1);
                lines -= 1;
            }
            None => {
                bytes.truncate(context.workspace().secrets().safe_end(&bytes));
                is_cut = true;
                remark = format!("\n[Line {first} is cut here; a command such as `cut -c` can read the rest.]\n");
            }
        }
    }
    if goes_on {
        remark += &format!("[The file goes on. Read further with offset={}.]", first + lines);
    }
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    let mut result = ToolResult::new(ToolStatus::Ok, context.workspace().secrets().mask(text + &remark));
    if let Some(whole) = whole {
        let text = seen::fingerprint(&whole, context.workspace());
        let count = files::text_of(whole.as_slice(), u64::MAX)?.lines().count();
        let read = first - 1..first - 1 + if is_cut { 0 } else { lines };
        let shown = unclipped(read, &result.output, remark.len(), context.result_chars);
        let extent = context.seen.extent(&target.real, text).unwrap_or(Extent::Unread).with(shown, count);
        context.seen.note(&target.real, (text, extent), context.workspace(), &mut result);
    }
    Ok(result)
}

/// Those of the lines `read` that a request holds whole. It keeps half of `most_chars` from each end of the `output`.
fn unclipped(read: Range<usize>, output: &str, remark_bytes: usize, most_chars: usize) -> [Range<usize>; 2] {
    if output.chars().count() <= most_chars {
        return [read, 0..0];
    }
    let at_start = output.chars().take(most_chars / 2).filter(|character| *character == '\n').count();
    let text = &output[..output.len() - remark_bytes];
    let end = text.chars().rev().take((most_chars / 2).saturating_sub(remark_bytes));
    let at_end = end.skip(1).filter(|character| *character == '\n').count();
    [read.start..read.end.min(read.start + at_start), read.start.max(read.end.saturating_sub(at_end))..read.end]
}
