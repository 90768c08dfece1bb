//! Writing a snapshot in one pass. Calls wait in a temporary file, and `session` comes once the leaf
//! has its number.

use std::collections::HashMap;
use std::io::{self, BufWriter, Seek, Write};

use serde::Serialize;

use super::wire::{EXTRAS_VERSION, EXTRAS_VERSION_WITHOUT_MARKS, FORMAT, Scroll, Session, SessionExtras};
use super::{json, message};
use crate::formats::export::redact::Redactor;
use crate::formats::export::{Job, Written};
use crate::formats::import::input::{self, Spool};
use crate::{Content, Error, NodeId, Result, SessionView, Summary};

/// How much of a summary's kept tail is repeated as text.
const TAIL_BYTES: u64 = 1 << 20;

/// The items of an array that comes later in the file.
struct Waiting {
    text: BufWriter<Spool>,
    is_empty: bool,
}

impl Waiting {
    fn new() -> Self {
        Self { text: BufWriter::with_capacity(128 << 10, input::spool()), is_empty: true }
    }

    fn push(&mut self, item: &impl Serialize) -> Result<()> {
        json::item(&mut self.text, std::mem::take(&mut self.is_empty), item).map_err(input::spool_error)
    }

    fn write_as(self, key: &str, out: &mut impl Write) -> Written {
        let mut text = self.text.into_inner().map_err(|failure| input::spool_error(failure.into_error()))?;
        text.rewind().map_err(input::spool_error)?;
        write!(out, ",\n\"{key}\":[")?;
        io::copy(&mut io::BufReader::with_capacity(256 << 10, text), out)?;
        Ok(out.write_all(b"]")?)
    }
}

fn write_ledger(session: &SessionView, end: i64, out: &mut impl Write) -> Written {
    out.write_all(b",\n\"shuvarie_ledger\":[")?;
    let (mut cursor, mut is_first) = (0, true);
    while let page = session.ledger_page(&mut cursor, end)?
        && !page.is_empty()
    {
        page.iter().try_for_each(|spend| json::item(out, std::mem::take(&mut is_first), spend))?;
    }
    Ok(out.write_all(b"]")?)
}

pub fn write(job: &mut Job, out: &mut impl Write) -> Written {
    let session = job.session;
    let frozen = job.frozen;
    let info = frozen.info.clone();
    let mut extras = SessionExtras {
        version: if frozen.has_marks { EXTRAS_VERSION } else { EXTRAS_VERSION_WITHOUT_MARKS },
        title_source: info.title_source,
        name: info.name,
        origin: info.origin,
        options: frozen.options.clone(),
        meta: frozen.meta.clone(),
        redo: frozen.redo.clone(),
        place: frozen.place.clone(),
    };
    let redactor = &mut job.redactor;
    extras.name.iter_mut().chain([&mut extras.place.draft]).for_each(|text| redactor.text(text));
    redactor.value(extras.options.as_mut());
    redactor.value(extras.meta.as_mut());
    // The tail repeats nodes whose secrets are counted where they stand.
    let mut uncounted = Redactor::new(redactor.is_on());

    write!(out, "{{\"format\":{FORMAT}")?;
    json::member(out, "shuvarie", &extras)?;
    out.write_all(b",\n\"messages\":[")?;
    let mut numbers = HashMap::new();
    let mut all_calls = Waiting::new();
    let (mut provider, mut scene, mut anchor) = (None, None, None);
    // Many summaries that each keep a long tail would make the file grow by the square. So the tails together may be
    // only a few times as long as the nodes, apart from the one that the active path's context needs.
    let keeps_results = !job.options.no_tool_output;
    let mut tail_room = TAIL_BYTES as i64;
    job.each(|node| {
        let (id, number) = (node.id, numbers.len() as u64 + 1);
        let parent =
            node.parent.map(|parent| numbers.get(&parent).copied().ok_or(Error::Changed(info.id))).transpose()?;
        tail_room += 2 * node.content.text_bytes() as i64;
        if let Some(reply) = node.content.as_reply() {
            provider.clone_from(&reply.provider);
            scene.clone_from(&reply.scene);
        }
        if let Some(place) = extras.place.anchor.filter(|place| place.node == id) {
            anchor = Some((node.depth.into(), place.row.into()));
        }
        let has_tail = matches!(node.content, Content::Summary(Summary { kept: Some(_), .. }));
        let (mut message, calls) = message::from_node(session.store(), node, number, parent)?;
        if has_tail && keeps_results && (tail_room > 0 || frozen.last_summary == Some(id)) {
            let tail = tail(session, id, &mut uncounted)?;
            tail_room -= tail.len() as i64;
            message.content += &tail;
        }
        json::item(out, number == 1, &message)?;
        calls.iter().try_for_each(|call| all_calls.push(call))?;
        numbers.insert(id, number);
        Ok(())
    })?;
    out.write_all(b"]")?;
    all_calls.write_as("tool_calls", out)?;
    write_ledger(session, frozen.ledger_end, out)?;

    let leaf_id = frozen.leaf.and_then(|leaf| numbers.get(&leaf).copied());
    let header = Session {
        id: info.id,
        title: job.title(),
        provider,
        model: info.model,
        scene,
        leaf_id: Some(leaf_id.unwrap_or_default()),
        created_at: Some(info.created_at.as_millisecond()),
        updated_at: Some(info.updated_at.as_millisecond()),
    };
    json::member(out, "session", &header)?;
    json::member(out, "scroll", &Scroll { sticky: anchor.is_none(), anchor })?;
    Ok(out.write_all(b"}\n")?)
}

/// The nodes that a summary keeps, as text: Shuvarie 0.5 drops everything above a summary from the context.
fn tail(session: &SessionView, summary: NodeId, redactor: &mut Redactor) -> Result<String> {
    let mut text = "\n\nThe latest messages, word for word:".to_owned();
    let context = match session.clipped_context(Some(summary), TAIL_BYTES, usize::MAX) {
        Err(Error::UnknownNode(_)) => return Err(Error::Changed(session.id())),
        context => context?,
    };
    for mut node in context.nodes {
        redactor.node(&mut node);
        let speaker = if node.content.as_reply().is_some() { "Assistant" } else { "User" };
        text += &format!("\n\n{speaker}: {}", node.content.text());
        for call in node.content.calls() {
            text += &format!("\n\nTool call {} {}\n{}", call.name, call.arguments, call.result.output);
        }
    }
    Ok(text)
}
