//! The active path as a Markdown transcript, and the tree as a Markdown list.

use std::io::{self, Write};
use std::sync::LazyLock;

use pulldown_cmark::{Event, Tag};
use regex::{Captures, Regex};

use super::{arguments, describe, gist, left_out, minute, or_untitled, parse_markdown, printable, speaker};
use crate::formats::export::{Job, Written};
use crate::formats::tree_rows;
use crate::{Attachment, Content, Node, Part, Result, SessionView, ToolCall, ToolStatus};

/// An escape that is there already, or what starts a tag, a link's target or its definition.
static LIVE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\.|<[A-Za-z/!?]|\][(:]").expect("the pattern is valid"));

/// Every branch as a nested list, with the active path in bold.
pub fn tree_markdown(session: &SessionView) -> Result<String> {
    let outline = session.outline()?;
    let mut list = format!("# {}\n\n", inline(or_untitled(&session.info()?.title)));
    for row in tree_rows(&outline) {
        let entry = &outline[row.index];
        // Each branch is an item of its own, or two side branches would read as one.
        if row.starts_branch {
            list += &format!("{}- *branch*\n", "  ".repeat(row.indent - 1));
        }
        let indent = "  ".repeat(row.indent);
        let kind = if entry.active { format!("**{}**", entry.kind) } else { entry.kind.to_string() };
        list += &format!("{indent}- `{}` {kind}: {}", entry.id.short(), inline(gist(entry)));
        if entry.cut {
            list += " *(cut)*";
        }
        if let Some(label) = &entry.label {
            list += &format!(" *(label: {})*", inline(label));
        }
        list.push('\n');
    }
    Ok(list)
}

pub fn write(job: &mut Job, out: &mut impl Write) -> Written {
    let info = &job.frozen.info;
    writeln!(out, "# {}\n", inline(or_untitled(&job.title())))?;
    writeln!(out, "Session `{}`, started {}.", info.id, minute(info.created_at))?;
    let mut last_heading = String::new();
    let exclusions = job.session.exclusions()?;
    job.each(|node| {
        let heading =
            heading(&node) + &exclusions.of(node.id).map(|it| format!(" *({})*", left_out(it))).unwrap_or_default();
        // The steps of one turn read as one answer.
        if heading != last_heading || node.content.as_reply().is_none() {
            writeln!(out, "\n## {heading}")?;
        }
        last_heading = heading;
        Ok(body(&node.content, out)?)
    })
}

fn heading(node: &Node) -> String {
    let mut heading = speaker(&node.content).to_owned();
    if let Some(model) = node.content.as_reply().and_then(|reply| reply.model.as_ref()) {
        heading += &format!(" ({})", inline(model));
    }
    if let Some(label) = &node.label {
        heading += &format!(": {}", inline(label));
    }
    heading
}

fn body(content: &Content, out: &mut impl Write) -> io::Result<()> {
    let reply = match content {
        Content::Reply(reply) => reply,
        other => {
            let text = other.text();
            block(out, &if matches!(other, Content::Note(_)) { fenced("text", &text) } else { prose(&text) })?;
            return other.attachments().into_iter().try_for_each(|attachment| attached(attachment, out));
        }
    };
    for part in &reply.parts {
        match part {
            Part::Text(text) => block(out, &prose(text))?,
            Part::Reasoning(thought) if thought.text.trim().is_empty() => {}
            Part::Reasoning(thought) => {
                let quoted = prose(&thought.text).replace('\n', "\n> ");
                let quote = format!("> *Reasoning*\n>\n> {quoted}");
                // Tabs count differently inside a quote, which can turn code back into prose.
                block(out, &if is_inert(&quote) { quote } else { fenced("text", &thought.text) })?;
            }
            Part::Call(call) => tool_call(call, out)?,
            Part::Media(media) => attached(media, out)?,
        }
    }
    match &reply.cut_reason {
        _ if !content.is_cut() => Ok(()),
        Some(reason) => block(out, &format!("*Cut short: {}*", inline(reason))),
        None => block(out, "*Cut short.*"),
    }
}

fn tool_call(call: &ToolCall, out: &mut impl Write) -> io::Result<()> {
    let result = &call.result;
    let status = if result.status == ToolStatus::Ok { String::new() } else { format!(" ({})", result.status) };
    block(out, &format!("**Tool:** {}{status}", inline(&call.name)))?;
    block(out, &fenced("text", &arguments(call)))?;
    block(out, &fenced("text", &result.output))?;
    if let Some(change) = &result.change {
        block(out, &fenced("diff", &change.diff))?;
    }
    result.attachments.iter().try_for_each(|attachment| attached(attachment, out))
}

fn attached(attachment: &Attachment, out: &mut impl Write) -> io::Result<()> {
    block(out, &format!("*Attached: {}*", inline(&describe(attachment))))
}

pub(super) fn block(out: &mut impl Write, text: &str) -> io::Result<()> {
    if text.is_empty() { Ok(()) } else { writeln!(out, "\n{text}") }
}

/// Text on one line, with nothing in it that Markdown would act on.
pub(super) fn inline(text: &str) -> String {
    let text = printable(text);
    let mut escaped = String::with_capacity(text.len());
    let mut characters = text.trim().chars().peekable();
    while let Some(character) = characters.next() {
        let inside_word =
            escaped.ends_with(char::is_alphanumeric) && characters.peek().is_some_and(|next| next.is_alphanumeric());
        if "\\`*[]<&~#".contains(character) || character == '_' && !inside_word {
            escaped.push('\\');
        }
        escaped.push(if character == '\n' { ' ' } else { character });
    }
    escaped
}

/// A code block whose fence is longer than any inside it.
pub(super) fn fenced(language: &str, text: &str) -> String {
    let text = printable(text);
    if text.trim().is_empty() {
        return String::new();
    }
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_matches('\n'))
}

/// Markdown that keeps its emphasis, lists and code, while its links, images and HTML become the text they were.
pub(super) fn prose(text: &str) -> String {
    let text = printable(text);
    let text = text.trim_start_matches('\n').trim_end();
    if !text.contains(['<', '[', '`', '~']) {
        return text.to_owned();
    }
    let defuse = |text| {
        LIVE.replace_all(text, |found: &Captures| match found[0].split_at(1) {
            ("<", rest) => format!("\\<{rest}"),
            ("]", rest) => format!("]\\{rest}"),
            _ => found[0].to_owned(),
        })
    };
    let (mut defused, mut copied) = (String::with_capacity(text.len()), 0);
    for (event, span) in parse_markdown(text).into_offset_iter() {
        if matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))) && span.start >= copied {
            defused.extend([&defuse(&text[copied..span.start]), &text[span.clone()]]);
            copied = span.end;
        }
    }
    defused += &defuse(&text[copied..]);
    // A reply can be cut inside a code block. Whatever else would spill over is shown as it was written.
    let closed = format!("{defused}\n```");
    [defused, closed].into_iter().find(|candidate| is_inert(candidate)).unwrap_or_else(|| fenced("markdown", text))
}

/// Whether `markdown` holds no link, image or HTML, and leaves what follows it alone.
fn is_inert(markdown: &str) -> bool {
    let followed = format!("{markdown}\n\n***");
    let mut last = None;
    let parser = parse_markdown(&followed);
    let defines_links = parser.reference_definitions().iter().next().is_some();
    let is_live = |event: &Event| {
        matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }))
    };
    !defines_links && !parser.into_iter().any(|event| is_live(last.insert(event))) && last == Some(Event::Rule)
}
