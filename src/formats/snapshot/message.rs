//! One node to a message with its calls, and back.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use std::mem::take;

use super::wire::{self, AttachmentKind, Call, Leftovers, Message, NodeExtras, Request, Role, Segment};
use crate::limits::ATTACHMENT_BYTES;
use crate::store::load::Record;
use crate::{
    Attachment, BlobHash, Content, FileChange, Node, NodeId, Note, Part, Prompt, Reasoning, Reply, ReplyState, Result,
    Store, Summary, ToolCall, ToolResult, ToolStatus, Usage,
};

/// In a result's details: the keys of a format-1 call that have no field here.
const LEFTOVERS: &str = "format_1";
/// In a node's meta: the sums over a format-1 turn. Its `usage` is that of the last request, which sizes the context.
const TURN_USAGE: &str = "turn_usage";

/// Writes `node` as the message numbered `id`, with its calls.
pub fn from_node(store: &Store, node: Node, id: u64, parent_id: Option<u64>) -> Result<(Message, Vec<Call>)> {
    let Node { id: node_id, created_at, mut content, label, meta, .. } = node;
    let attachments = content.attachments().into_iter().zip(0..).map(|(attachment, seq)| {
        Ok(wire::Attachment {
            seq,
            kind: if attachment.is_image() { AttachmentKind::Image } else { AttachmentKind::Document },
            name: attachment.name.clone(),
            media_type: attachment.media_type.clone(),
            size: attachment.size,
            sha256: attachment.hash,
            content_base64: store.attachment(attachment)?.map(|bytes| BASE64_STANDARD.encode(bytes)),
        })
    });
    let reply = content.as_reply();
    let last = reply.and_then(|reply| reply.usage).unwrap_or_default();
    let turn = meta.as_ref().and_then(|meta| Usage::deserialize(meta.get(TURN_USAGE)?).ok()).unwrap_or(last);
    let mut message = Message {
        id,
        parent_id,
        seq: id - 1,
        role: Role::Assistant,
        content: String::new(),
        reasoning: Vec::new(),
        text_segments: Vec::new(),
        interrupted: content.is_cut(),
        summary: false,
        input_tokens: turn.input,
        output_tokens: turn.output,
        total_tokens: turn.input.saturating_add(turn.output),
        cached_input_tokens: turn.cached,
        reasoning_tokens: turn.reasoning,
        cost: turn.cost.filter(|cost| cost.is_finite()).unwrap_or_default(),
        request: Request {
            input_tokens: last.input,
            output_tokens: last.output,
            total_tokens: last.input.saturating_add(last.output),
            cached_input_tokens: last.cached,
            reasoning_tokens: last.reasoning,
        },
        model_code: reply.and_then(|reply| reply.model.clone()),
        scene: reply.and_then(|reply| reply.scene.clone()),
        duration_ms: reply.and_then(|reply| reply.duration_ms),
        attachments: attachments.collect::<Result<_>>()?,
        shuvarie: None,
    };
    let mut calls = Vec::new();
    match &mut content {
        Content::Prompt(prompt) => {
            message.role = Role::User;
            message.content = take(&mut prompt.text);
        }
        Content::Note(note) => {
            message.role = Role::System;
            message.content = take(&mut note.text);
        }
        // With a kept tail, `content` gets more than the summary, so the exact text stays where it is.
        Content::Summary(Summary { text, kept }) => {
            message.summary = true;
            message.content = if kept.is_some() { text.clone() } else { take(text) };
        }
        Content::Reply(reply) => calls = move_text_out(reply, &mut message),
    }
    message.shuvarie = Some(NodeExtras { id: node_id, at: created_at, label, meta, content });
    Ok((message, calls))
}

/// Moves a reply's long strings into format 1's keys.
fn move_text_out(reply: &mut Reply, message: &mut Message) -> Vec<Call> {
    message.content = reply.text().into_owned();
    let mut calls = Vec::new();
    for part in &mut reply.parts {
        let after_tool = calls.len() as u64;
        match part {
            Part::Text(text) => message.text_segments.push(Segment { after_tool, text: take(text), duration_ms: None }),
            Part::Reasoning(Reasoning { text, duration_ms, .. }) => {
                let duration_ms = Some(duration_ms.unwrap_or_default());
                message.reasoning.push(Segment { after_tool, text: take(text), duration_ms });
            }
            Part::Call(call) => calls.push(Call { message_id: message.id, seq: after_tool, ..move_call_out(call) }),
            Part::Media(_) => {}
        }
    }
    if calls.is_empty() && message.text_segments.len() == 1 {
        message.text_segments.clear();
    }
    calls
}

fn move_call_out(call: &mut ToolCall) -> Call {
    let result = &mut call.result;
    let mut wire = Call {
        name: take(&mut call.name),
        args_json: take(&mut call.arguments),
        output: take(&mut result.output),
        ok: result.status == ToolStatus::Ok,
        killed: matches!(result.status, ToolStatus::Killed | ToolStatus::Unknown | ToolStatus::NotRun),
        duration_ms: result.duration_ms.unwrap_or_default(),
        ..Call::default()
    };
    if let Some(mut leftovers) =
        result.details.as_ref().and_then(|all| Leftovers::deserialize(all.get(LEFTOVERS)?).ok())
    {
        let stderr = leftovers.remove("stderr").unwrap_or_default();
        if let Some(stdout) = wire.output.strip_suffix(&stderr).filter(|_| !stderr.is_empty()) {
            let stdout = stdout.strip_suffix('\n').unwrap_or(stdout);
            if with_stderr(stdout.to_owned(), &stderr) == wire.output {
                wire.output = stdout.to_owned();
                wire.stderr = stderr;
            }
        }
        wire.worker = leftovers.remove("worker");
        wire.file_change_json = leftovers.remove("file_change_json").unwrap_or_default();
        wire.original_content = leftovers.remove("original_content");
        wire.new_content = leftovers.remove("new_content");
        result.details.take_if(|details| Some(&*details) == details_of(&wire).as_ref());
    }
    wire
}

/// The model should see both streams, and the same text every time.
fn with_stderr(mut output: String, stderr: &str) -> String {
    if !output.is_empty() && !stderr.is_empty() {
        output.push('\n');
    }
    output + stderr
}

fn details_of(call: &Call) -> Option<Value> {
    let unless_empty = |text| Some(text).filter(|text: &&String| !text.is_empty());
    let keys = [
        ("stderr", unless_empty(&call.stderr)),
        ("worker", call.worker.as_ref()),
        ("file_change_json", unless_empty(&call.file_change_json)),
        ("original_content", call.original_content.as_ref()),
        ("new_content", call.new_content.as_ref()),
    ];
    let leftovers: Leftovers = keys.into_iter().filter_map(|(key, text)| Some((key.into(), text?.clone()))).collect();
    (!leftovers.is_empty()).then(|| json!({ LEFTOVERS: leftovers }))
}

/// The bytes of a message's attachments, each checked against its hash.
pub fn attachments(message: &mut Message) -> Result<Vec<Attachment>, String> {
    message.attachments.sort_by_key(|attachment| attachment.seq);
    let decode = |attachment: wire::Attachment| {
        let wire::Attachment { name, media_type, size, sha256: hash, content_base64, .. } = attachment;
        let bytes = content_base64.map(|text| BASE64_STANDARD.decode(text)).transpose();
        match bytes.map_err(|error| format!("the attachment {name:?} is not base64: {error}"))? {
            Some(bytes) if bytes.len() as u64 > ATTACHMENT_BYTES => {
                Err(format!("the attachment {name:?} is larger than the limit of {} MiB", ATTACHMENT_BYTES >> 20))
            }
            Some(bytes) if BlobHash::of(&bytes) != hash => {
                Err(format!("the attachment {name:?} does not match its sha256"))
            }
            bytes => {
                let size = bytes.as_ref().map_or(size, |bytes| bytes.len() as u64);
                Ok(Attachment { name, media_type, size, hash, bytes: bytes.map(Into::into) })
            }
        }
    };
    take(&mut message.attachments).into_iter().map(decode).collect()
}

/// Reads a message, with its calls in order, as the node `id`.
pub fn to_record(
    mut message: Message,
    mut calls: Vec<Call>,
    session: &wire::Session,
    (id, parent): (NodeId, Option<NodeId>),
) -> Result<Record, String> {
    let attachments = attachments(&mut message)?;
    let Some(NodeExtras { at, label, meta, mut content, .. }) = message.shuvarie.take() else {
        let turn = message.usage();
        let content = plain(message, calls, attachments, session);
        let meta = turn.filter(|turn| content.as_reply().is_some_and(|reply| reply.usage != Some(*turn)));
        let meta = meta.map(|turn| json!({ TURN_USAGE: turn }));
        return Ok(Record { id, parent, created_at: None, content, label: None, meta });
    };
    if fill(&mut content, &mut message, &mut calls) {
        for move_text_out in content.attachments_mut() {
            move_text_out.bytes =
                attachments.iter().find(|full| full.hash == move_text_out.hash).and_then(|full| full.bytes.clone());
        }
    } else {
        // Someone has edited the file, and format 1's keys are the ones that they could see.
        content = plain(message, calls, attachments, session);
    }
    Ok(Record { id, parent, created_at: Some(at), content, label, meta })
}

/// Puts the long strings back, unless the message no longer has the shape of `content`.
fn fill(content: &mut Content, message: &mut Message, calls: &mut Vec<Call>) -> bool {
    match (content, message.role, message.summary) {
        (Content::Summary(Summary { kept: Some(_), .. }), _, true) => {}
        (Content::Summary(Summary { text, .. }), _, true)
        | (Content::Prompt(Prompt { text, .. }), Role::User, false)
        | (Content::Note(Note { text, .. }), Role::System, false) => *text = take(&mut message.content),
        (Content::Reply(reply), Role::Assistant, false) => {
            let count = |is: fn(&Part) -> bool| reply.parts.iter().filter(|part| is(part)).count();
            let texts = match message.text_segments.len() {
                0 => usize::from(!message.content.is_empty() || count(|part| matches!(part, Part::Text(_))) == 1),
                segments => segments,
            };
            if count(|part| matches!(part, Part::Text(_))) != texts
                || count(|part| matches!(part, Part::Reasoning(_))) != message.reasoning.len()
                || count(|part| matches!(part, Part::Call(_))) != calls.len()
            {
                return false;
            }
            let mut texts = message.text_segments.drain(..).map(|segment| segment.text);
            let (mut thoughts, mut calls) = (message.reasoning.drain(..), calls.drain(..));
            for part in &mut reply.parts {
                match part {
                    Part::Text(text) => *text = texts.next().unwrap_or_else(|| take(&mut message.content)),
                    Part::Reasoning(block) => block.text = thoughts.next().unwrap_or_default().text,
                    Part::Call(call) => fill_call(call, calls.next().unwrap_or_default()),
                    Part::Media(_) => {}
                }
            }
        }
        _ => return false,
    }
    true
}

fn fill_call(call: &mut ToolCall, wire: Call) {
    call.result.details = call.result.details.take().or_else(|| details_of(&wire));
    call.name = wire.name;
    call.arguments = wire.args_json;
    call.result.output = with_stderr(wire.output, &wire.stderr);
}

/// A message as Shuvarie 0.5 wrote it.
fn plain(message: Message, calls: Vec<Call>, attachments: Vec<Attachment>, session: &wire::Session) -> Content {
    match message.role {
        _ if message.summary => Summary::new(message.content, None).into(),
        Role::User => Prompt { text: message.content, expanded: None, remark: None, attachments }.into(),
        Role::System => Note { attachments, ..Note::new(message.content, true) }.into(),
        Role::Assistant => plain_reply(message, calls, attachments, session).into(),
    }
}

fn plain_reply(mut message: Message, calls: Vec<Call>, attachments: Vec<Attachment>, session: &wire::Session) -> Reply {
    let usage = match message.request {
        Request { input_tokens: 0, output_tokens: 0, .. } => message.usage(),
        Request { input_tokens: input, output_tokens: output, cached_input_tokens, reasoning_tokens, .. } => {
            let (cached, reasoning, cost) =
                (cached_input_tokens, reasoning_tokens, message.usage().and_then(|all| all.cost));
            Some(Usage { input, cached, cache_write: 0, output, reasoning, cost })
        }
    };
    if message.text_segments.is_empty() && !message.content.is_empty() {
        message.text_segments.push(Segment { after_tool: u64::MAX, text: message.content, duration_ms: None });
    }
    // The sort is stable, so after each call reasoning comes first, then prose, then the next call.
    let thoughts = message.reasoning.into_iter().map(|Segment { after_tool, text, duration_ms }| {
        (after_tool, Part::Reasoning(Reasoning { text, signature: None, duration_ms }))
    });
    let texts = message.text_segments.into_iter().map(|segment| (segment.after_tool, Part::Text(segment.text)));
    let mut parts: Vec<_> = thoughts.chain(texts).chain((0..).zip(calls.into_iter().map(plain_call))).collect();
    parts.sort_by_key(|(after_tool, _)| *after_tool);
    Reply {
        parts: parts.into_iter().map(|(_, part)| part).chain(attachments.into_iter().map(Part::Media)).collect(),
        state: if message.interrupted { ReplyState::Cut } else { ReplyState::Complete },
        provider: session.provider.clone(),
        model: message.model_code.or_else(|| session.model.clone()),
        scene: message.scene,
        usage,
        duration_ms: message.duration_ms,
        ..Reply::default()
    }
}

fn plain_call(wire: Call) -> Part {
    let status = match wire {
        Call { killed: true, .. } => ToolStatus::Killed,
        Call { ok: true, .. } => ToolStatus::Ok,
        _ => ToolStatus::Error,
    };
    let (change, duration_ms) = (file_change(&wire.file_change_json), Some(wire.duration_ms));
    let mut call =
        ToolCall { result: ToolResult { status, change, duration_ms, ..ToolResult::default() }, ..ToolCall::default() };
    fill_call(&mut call, wire);
    call.into()
}

/// An edit comes as marked lines, and a write as the file's whole text before and after.
fn file_change(json: &str) -> Option<FileChange> {
    let change: Value = serde_json::from_str(json).ok()?;
    let text = |value: &'_ Value| value.as_str().unwrap_or_default().to_owned();
    let mut lines: Vec<(char, String)> = Vec::new();
    for line in change["diff"].as_array().into_iter().flatten() {
        let sign = match line["kind"].as_str() {
            Some("Add") => '+',
            Some("Remove") => '-',
            _ => ' ',
        };
        lines.push((sign, text(&line["text"]).trim_end_matches('\n').to_owned()));
    }
    if lines.is_empty() {
        for (sign, key) in [('-', "original"), ('+', "content")] {
            lines.extend(text(&change[key]).lines().map(|line| (sign, line.to_owned())));
        }
    }
    let range = |other: char, key: &str| {
        let count = lines.iter().filter(|(sign, _)| *sign != other).count();
        let first = change["diff"].as_array().into_iter().flatten().find_map(|line| line[key].as_u64());
        format!("{},{count}", first.unwrap_or(u64::from(count > 0)))
    };
    let mut diff = format!("@@ -{} +{} @@\n", range('+', "old_line"), range('-', "new_line"));
    diff.extend(lines.iter().map(|(sign, line)| format!("{sign}{line}\n")));
    Some(FileChange::new(change["path"].as_str()?, if lines.is_empty() { String::new() } else { diff }))
}
