//! The shapes that `--json` prints. Scripts rely on them: keys may be added, and never renamed or removed.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};
use shuvarie::{
    Agent, Attachment, Content, Delta, Exclusion, Exclusions, Node, Part, ReplyState, SessionId, SessionInfo,
    Timestamp, ToolCall, Usage, files,
};

use super::reports::describe;
use super::{Audience, Event};

#[derive(Serialize)]
pub struct SessionEntry<'a> {
    id: SessionId,
    name: Option<&'a str>,
    title: &'a str,
    workspace: std::borrow::Cow<'a, str>,
    created_at: Timestamp,
    updated_at: Timestamp,
    nodes: u64,
    bytes: u64,
    model: Option<&'a str>,
    source: Agent,
    source_id: Option<&'a str>,
    in_use: bool,
    trashed: bool,
}

/// `work_dir` is the workspace of every session in a project's own store.
pub fn session<'a>(session: &'a SessionInfo, work_dir: &'a Path) -> SessionEntry<'a> {
    SessionEntry {
        id: session.id,
        name: session.name.as_deref(),
        title: &session.title,
        workspace: session.workspace.as_deref().unwrap_or(work_dir).to_string_lossy(),
        created_at: session.created_at,
        updated_at: session.updated_at,
        nodes: session.nodes,
        bytes: session.bytes,
        model: session.model.as_deref(),
        source: session.source,
        source_id: session.source_id.as_deref(),
        in_use: session.holder.is_some(),
        trashed: session.trashed,
    }
}

pub fn node(node: &Node, exclusions: &Exclusions) -> Value {
    let reply = node.content.as_reply();
    let thoughts = reply.iter().flat_map(|reply| &reply.parts).filter_map(|part| match part {
        Part::Reasoning(thought) if !thought.text.is_empty() => Some(thought.text.as_str()),
        _ => None,
    });
    let mut entry = json!({
        "id": node.id,
        "parent": node.parent,
        "kind": node.content.kind(),
        "created_at": node.created_at,
        "text": node.content.text(),
        "interrupted": node.content.is_cut(),
        "model": reply.and_then(|reply| reply.model.as_ref()),
        "label": node.label,
        "excluded": exclusions.of(node.id) == Some(Exclusion::Whole),
        "results_excluded": exclusions.of(node.id) == Some(Exclusion::Results),
        "tool_calls": node.content.calls().map(call).collect::<Value>(),
        "attachments": node.content.attachments().into_iter().map(attachment).collect::<Value>(),
    });
    let more = match &node.content {
        Content::Prompt(_) => json!({}),
        Content::Reply(reply) => json!({
            "open": reply.state == ReplyState::Open,
            "cut_reason": reply.cut_reason,
            "provider": reply.provider,
            "scene": reply.scene,
            "reasoning": thoughts.collect::<Vec<_>>().join("\n\n"),
            "usage": reply.usage.as_ref().map(usage),
            "duration_ms": reply.duration_ms,
        }),
        Content::Summary(summary) => json!({ "kept": summary.kept }),
        Content::Note(note) => json!({ "in_context": note.in_context, "details": note.details }),
    };
    extend(&mut entry, more);
    entry
}

/// Adds the keys of one object to another.
pub fn extend(object: &mut Value, more: Value) {
    if let (Value::Object(object), Value::Object(more)) = (object, more) {
        object.extend(more);
    }
}

pub fn call(call: &ToolCall) -> Value {
    json!({
        "id": call.id,
        "name": call.name,
        // What is not JSON is given as the text that it is.
        "arguments": serde_json::from_str(&call.arguments).unwrap_or_else(|_| Value::from(call.arguments.as_str())),
        "result": call.result.status.is_final().then_some(&call.result.output),
        "status": call.result.status,
        "file": call.result.change.as_ref().map(|change| &change.path),
        "worker": call.result.details.as_ref().map(|details| &details["worker"]),
    })
}

pub fn usage(usage: &Usage) -> Value {
    json!({ "input_tokens": usage.input, "cached_tokens": usage.cached, "output_tokens": usage.output, "cost": usage.cost })
}

fn attachment(attachment: &Attachment) -> Value {
    json!({ "name": attachment.name, "media_type": attachment.media_type, "size": attachment.size, "sha256": attachment.hash })
}

pub fn restore(report: &files::Report) -> Value {
    let conflict = |file: &files::Conflict| json!({ "path": file.path.to_string_lossy(), "reason": file.reason, "diff": file.diff });
    let git =
        |remark: &files::GitRemark| json!({ "folder": remark.folder.to_string_lossy(), "command": remark.command });
    json!({
        "applied": report.applied,
        "changed": report.changed.iter().map(restored).collect::<Value>(),
        "skipped": skipped(&report.skipped),
        "conflicts": report.conflicts.iter().map(conflict).collect::<Value>(),
        "unrecorded": report.unrecorded,
        "gone": paths(&report.gone),
        "git": report.git.iter().map(git).collect::<Value>(),
    })
}

pub fn restored(file: &files::Restored) -> Value {
    let mut entry = json!({ "path": file.path.to_string_lossy(), "action": file.action, "merged": file.merged });
    for (key, is_so) in [("forced", file.forced), ("marked", file.marked)] {
        if is_so {
            entry[key] = true.into();
        }
    }
    entry
}

pub fn paths(paths: &[PathBuf]) -> Value {
    paths.iter().map(|path| path.to_string_lossy()).collect()
}

pub fn changes(changes: &files::Changes) -> Value {
    let file = |file: &files::ChangedFile| json!({ "path": file.path.to_string_lossy(), "status": file.status, "mixed": file.mixed });
    let files: Value = changes.files.iter().map(file).collect();
    json!({ "files": files, "skipped": skipped(&changes.skipped), "unrecorded": changes.unrecorded })
}

pub fn skipped(paths: &[files::Skipped]) -> Value {
    paths.iter().map(|file| json!({ "path": file.path.to_string_lossy(), "reason": file.reason })).collect()
}

/// The lines that `run --json` prints for an event: each one's type, and its other keys.
pub fn events(event: &Event) -> Vec<(&'static str, Value)> {
    let message = describe::remark(event, Audience::CommandLine);
    let line = match event {
        Event::Streamed(deltas) => return deltas.iter().filter_map(delta).collect(),
        Event::InAttempt(attempt, event) => {
            let mut lines = events(event);
            lines.iter_mut().for_each(|(_, fields)| fields["attempt"] = json!(attempt));
            return lines;
        }
        Event::Requesting | Event::Moved | Event::Progress { .. } | Event::Attempts(_) => return Vec::new(),
        Event::Session(_) => ("start", json!({})),
        Event::Appended(node) => {
            (node.content.kind().as_str(), json!({ "node": node.id, "text": node.content.text() }))
        }
        Event::Opened(node) => {
            ("reply_start", json!({ "node": node.id, "model": node.content.as_reply().map(|reply| &reply.model) }))
        }
        Event::Denied { call, subject, .. } => {
            ("denied", json!({ "message": message, "name": call.name, "subject": subject, "id": call.id }))
        }
        Event::CallStarted(call) => ("tool_start", json!({ "id": call.id, "name": call.name })),
        Event::CallOutput(call, text) => ("tool_output", json!({ "id": call.id, "text": text })),
        Event::CallFinished(finished) => ("tool_result", call(finished)),
        Event::Sealed(node) => ("reply_end", json!({ "node": node.id, "interrupted": node.content.is_cut() })),
        Event::Retrying { attempt, most, wait, .. } => {
            let wait_ms = wait.as_millis() as u64;
            ("retry", json!({ "message": message, "attempt": attempt, "max_retries": most, "wait_ms": wait_ms }))
        }
        Event::Compacting => ("compacting", json!({ "message": message })),
        Event::FilesRestored(report) => ("restore", restore(report)),
        Event::Titled(title) => ("title", json!({ "title": title })),
        Event::Notice(_) => ("notice", json!({ "message": message })),
        Event::Warning(_) => ("warning", json!({ "message": message })),
    };
    vec![line]
}

fn delta(delta: &Delta) -> Option<(&'static str, Value)> {
    match delta {
        Delta::Text(text) => Some(("text", json!({ "text": text }))),
        Delta::Reasoning(text) => Some(("reasoning", json!({ "text": text }))),
        Delta::Usage(counted) => Some(("usage", usage(counted))),
        Delta::Call(made) => Some(("tool_call", call(made))),
        _ => None,
    }
}
