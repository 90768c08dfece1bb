//! One page with the tree beside the transcript.
//!
//! Every node is an `<article>`, flat and in the order of appending, so any path reads in order once the rest is
//! hidden, and depth costs nothing. The active path shows without the script, which only switches branches.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use pulldown_cmark::{Event, Tag, TagEnd};
use sha2::{Digest, Sha256};

use super::{arguments, describe, gist, left_out, minute, or_untitled, parse_markdown, printable, speaker};
use crate::formats::export::{Job, Written};
use crate::formats::tree_rows;
use crate::store::FrozenView;
use crate::{Attachment, Content, Kind, Node, NodeId, OutlineEntry, Part, Result, Store, ToolCall, ToolStatus};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// In a long session the browser lays out only the groups, of this many nodes or rows, that are near the screen.
const GROUP: usize = 200;
const LONG_FROM: u64 = 2000;

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{{ script_hash|safe }}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{{ title }}</title>
<style>
{{ self::STYLE|safe }}</style>
</head>
<body{% if long %} class="long"{% endif %}>
<header><h1>{{ title }}</h1><p>{{ facts }}</p><button id="theme" type="button" hidden>Light / dark</button></header>
<main><section>
"#
)]
struct Top {
    title: String,
    facts: String,
    script_hash: String,
    long: bool,
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<article id="n{{ id }}" class="{{ kind }}{% if continues %} continues{% endif %}"
{%- if let Some(parent) = parent %} data-parent="n{{ parent }}"{% endif %}{% if !active %} hidden{% endif %}>
<h2>{{ speaker }}{% if let Some(label) = label %} <mark>{{ label }}</mark>{% endif %} <small>{{ facts }}</small></h2>
{% for block in blocks %}
{%- match block %}
{%- when Block::Prose(html) %}<div class="prose">{{ html|safe }}</div>
{%- when Block::Typed(text) %}<div class="typed">{{ text }}</div>
{%- when Block::Image { name, media_type, base64 } %}<img alt="{{ name }}" src="data:{{ media_type }};base64,{{ base64|safe }}">
{%- when Block::Aside(text) %}<p class="aside">{{ text }}</p>
{%- when Block::Folded { name, subject, failure, texts } %}<details><summary><b>{{ name }}</b>
{%- if let Some(failure) = failure %} <em>{{ failure }}</em>{% endif %} {{ subject }}</summary>
{%- for text in texts %}<pre>
{{ text }}</pre>{% endfor %}</details>
{%- endmatch %}
{% endfor %}</article>
"#
)]
struct Article<'a> {
    id: NodeId,
    parent: Option<NodeId>,
    kind: Kind,
    active: bool,
    /// Whether it is a further step of the reply above it.
    continues: bool,
    speaker: &'static str,
    label: Option<Cow<'a, str>>,
    facts: String,
    blocks: Vec<Block>,
}

enum Block {
    Prose(String),
    Typed(String),
    Image { name: String, media_type: &'static str, base64: String },
    Aside(String),
    Folded { name: String, subject: String, failure: Option<ToolStatus>, texts: Vec<String> },
}

#[derive(Template)]
#[template(
    ext = "html",
    source = r##"<a href="#n{{ entry.id }}" class="{{ entry.kind }}{% if entry.active %} on{% endif %}{% if starts_branch %} fork{% endif %}"
{%- if indent > 0 %} style="--indent:{{ indent }}"{% endif %}>
{%- if let Some(label) = entry.label %}<mark>{{ self::printable(label) }}</mark> {% endif %}{{ self::printable(self::gist(entry)) }}</a>
"##
)]
struct Row<'a> {
    entry: &'a OutlineEntry,
    indent: usize,
    starts_branch: bool,
}

pub fn write(job: &mut Job, out: &mut impl Write) -> Written {
    let session = job.session;
    let FrozenView { info, active, .. } = job.frozen;
    let only_path = job.options.active_path;
    let top = Top {
        title: clean(or_untitled(&job.title())),
        facts: format!("{} · {}", minute(info.created_at), info.id),
        script_hash: BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
        long: info.nodes >= LONG_FROM,
    };
    top.write_into(out)?;

    // The tree is drawn from the nodes as they are written: a stored preview may hold part of a secret.
    let mut outline: Vec<OutlineEntry> = Vec::new();
    let mut indexes = HashMap::new();
    let exclusions = session.exclusions()?;
    job.each(|node| {
        let entry = OutlineEntry {
            id: node.id,
            parent: node.parent.and_then(|parent| indexes.get(&parent).copied()),
            kind: node.content.kind(),
            cut: node.content.is_cut(),
            active: only_path || active.contains(&node.id),
            label: node.label.as_deref().map(Into::into),
            lines: OutlineEntry::lines_of(&node.content).into(),
        };
        let continues = entry.kind == Kind::Reply && entry.parent.is_some_and(|at| outline[at].kind == Kind::Reply);
        next_group(outline.len(), out)?;
        let exclusion = exclusions.of(node.id);
        let mut article = article(session.store(), &node, entry.active, continues && exclusion.is_none())?;
        article.facts.extend(exclusion.map(|exclusion| format!(" · {}", left_out(exclusion))));
        article.write_into(out)?;
        indexes.insert(node.id, outline.len());
        outline.push(entry);
        Ok(())
    })?;

    out.write_all(b"</section></main>\n<nav aria-label=\"Tree\"><section>\n")?;
    for (count, row) in tree_rows(&outline).into_iter().enumerate() {
        next_group(count, out)?;
        Row { entry: &outline[row.index], indent: row.indent, starts_branch: row.starts_branch }.write_into(out)?;
    }
    Ok(write!(out, "</section></nav>\n<script>{SCRIPT}</script>\n</body>\n</html>\n")?)
}

fn next_group(count: usize, out: &mut impl Write) -> std::io::Result<()> {
    if count > 0 && count.is_multiple_of(GROUP) { out.write_all(b"</section><section>\n") } else { Ok(()) }
}

fn article<'a>(store: &Store, node: &'a Node, active: bool, continues: bool) -> Result<Article<'a>> {
    let mut blocks = Vec::new();
    let mut facts = minute(node.created_at);
    match &node.content {
        Content::Prompt(prompt) => blocks.push(Block::Typed(clean(prompt.text.trim()))),
        Content::Summary(summary) => blocks.push(prose(&summary.text)),
        Content::Note(note) => blocks.push(folded_text("", &note.text)),
        Content::Reply(reply) => {
            facts = reply.model.iter().map(|model| clean(model)).chain([facts]).collect::<Vec<_>>().join(" · ");
            for part in &reply.parts {
                match part {
                    Part::Text(text) => blocks.push(prose(text)),
                    Part::Reasoning(thought) if thought.text.trim().is_empty() => {}
                    Part::Reasoning(thought) => blocks.push(folded_text("reasoning", &thought.text)),
                    Part::Call(call) => blocks.push(folded_call(call)),
                    Part::Media(_) => {}
                }
            }
            if node.content.is_cut() {
                let reason = reply.cut_reason.as_ref().map(|reason| format!(": {}", clean(reason)));
                blocks.push(Block::Aside(format!("Cut short{}", reason.unwrap_or_default())));
            }
        }
    }
    for attachment in node.content.attachments() {
        blocks.push(attached(store, attachment)?);
    }
    Ok(Article {
        id: node.id,
        parent: node.parent,
        kind: node.content.kind(),
        active,
        continues: continues && node.label.is_none(),
        speaker: speaker(&node.content),
        label: node.label.as_deref().map(printable),
        facts,
        blocks,
    })
}

fn clean(text: &str) -> String {
    printable(text).into_owned()
}

fn folded_text(name: &str, text: &str) -> Block {
    let text = clean(text.trim());
    let subject = crate::tree::text::one_line(&text, 120);
    Block::Folded { name: name.to_owned(), subject, failure: None, texts: vec![text] }
}

fn folded_call(call: &ToolCall) -> Block {
    let result = &call.result;
    let (arguments, diff) = (arguments(call), result.change.as_ref().map_or("", |change| &change.diff));
    Block::Folded {
        name: clean(&call.name),
        subject: clean(&call.subject()),
        failure: Some(result.status).filter(|status| *status != ToolStatus::Ok),
        texts: [&arguments, result.output.as_str(), diff]
            .into_iter()
            .filter(|text| !text.is_empty())
            .map(clean)
            .collect(),
    }
}

fn attached(store: &Store, attachment: &Attachment) -> Result<Block> {
    if let Some(media_type) = attachment.common_image_type()
        && let Some(bytes) = store.attachment(attachment)?
    {
        return Ok(Block::Image { name: clean(&attachment.name), media_type, base64: BASE64_STANDARD.encode(bytes) });
    }
    Ok(Block::Aside(format!("Attached: {}", clean(&describe(attachment)))))
}

/// Rendered Markdown, in which links, images and HTML are shown as they were written.
fn prose(text: &str) -> Block {
    let text = printable(text);
    let mut written_to = 0;
    let events = parse_markdown(&text).into_offset_iter().filter_map(|(event, span)| match event {
        Event::Start(Tag::Link { .. } | Tag::Image { .. }) if span.start >= written_to => {
            written_to = span.end;
            Some(Event::Text(text[span].into()))
        }
        Event::End(TagEnd::Link | TagEnd::Image) => None,
        Event::Start(Tag::HtmlBlock) => Some(Event::Html("<pre>".into())),
        Event::End(TagEnd::HtmlBlock) => Some(Event::Html("</pre>".into())),
        Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough) if span.end < written_to => None,
        Event::End(_) => Some(event),
        _ if span.start < written_to => None,
        Event::Html(html) | Event::InlineHtml(html) => Some(Event::Text(html)),
        Event::SoftBreak => Some(Event::HardBreak),
        other => Some(other),
    });
    let mut html = String::with_capacity(text.len() + 16);
    pulldown_cmark::html::push_html(&mut html, events);
    // An entity can spell a control character.
    Block::Prose(clean(&html))
}
