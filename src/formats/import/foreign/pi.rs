//! pi: JSONL that is a tree already, in which labels and settings are entries too. Version 1 is a plain chain.
//!
//! pi gives every entry a fresh id when it upgrades a file, so nodes here are named by content and place.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::blocks::{self, Fingerprint, Loose};
use super::{Beside, Draft, Gaps, Lines};
use crate::{
    Agent, Content, Exclusion, FileChange, Kind, Note, OriginReason, Part, Purpose, Reply, ReplyState, Summary,
    TitleSource, ToolStatus, Usage,
};

pub fn recognises(record: &Value) -> bool {
    record["type"] == "session" && record["id"].is_string()
        || record["type"] == "message" && record["message"]["role"].is_string()
}

/// Where an entry went.
#[derive(Clone, Copy)]
struct Placed {
    /// The node that it became, or else the one above it.
    node: Option<usize>,
    /// The first node made from it or from a later entry.
    next: usize,
    is_result: bool,
}

pub fn read(records: Lines, _: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    let mut draft = Draft::new(Agent::Pi);
    let mut placed: Vec<Placed> = Vec::new();
    let mut index_of: HashMap<Fingerprint, usize> = HashMap::new();
    let mut seen = HashSet::new();
    for (line, entry) in records {
        if entry["id"].string().is_some_and(|id| !seen.insert(Fingerprint::of((id, entry["timestamp"].time())))) {
            gaps.at(line, "it repeats an earlier entry, and was left out");
            continue;
        }
        let named = |key: &str| index_of.get(&Fingerprint::of(entry[key].as_str()?)).map(|&index| placed[index]);
        match named("parentId") {
            Some(parent) => draft.leaf = parent.node,
            None if entry["parentId"].is_string() => {
                gaps.missing_parent(line);
            }
            None if entry.get("parentId").is_some() => draft.leaf = None,
            None => {}
        }
        let (next, at) = (draft.nodes.len(), entry["timestamp"].time());
        match entry["type"].str() {
            "session" if draft.id.is_none() => header(&mut draft, &entry),
            "session_info" => draft.title = entry["name"].string().map(|name| (name, TitleSource::User)),
            "message" => message(&mut draft, &entry["message"], at, (gaps, line)),
            "compaction" => {
                let by_index =
                    entry["firstKeptEntryIndex"].as_u64().and_then(|index| placed.get(index as usize).copied());
                let summary = draft.push(None, at, Summary::new(entry["summary"].str(), None));
                draft.nodes[summary].kept = named("firstKeptEntryId").or(by_index).map(|kept| kept.next);
            }
            // It tells of the branch that was left, and replaces nothing above it.
            "branch_summary" => {
                let text = format!("A branch that was left behind:\n\n{}", entry["summary"].str());
                draft.note(None, at, Note::new(text, true));
            }
            "custom_message" => draft.note(None, at, blocks::note(&entry["content"], true)),
            "context_edit" => {
                if let Some(Placed { node: Some(target), is_result, .. }) =
                    named("targetId").filter(|target| target.is_result || target.node == Some(target.next))
                {
                    let mark = draft.push(None, at, Note::new("pi took a message out of the context.", false));
                    draft.nodes[mark].excludes =
                        Some((target, if is_result { Exclusion::Results } else { Exclusion::Whole }));
                }
                draft.note(None, at, blocks::note(&entry["replacement"]["content"], true));
            }
            "label" => {
                if let Some(target) = named("targetId").and_then(|target| target.node) {
                    draft.nodes[target].label = entry["label"].string();
                }
            }
            _ => draft.note(None, at, blocks::unknown(&entry).unwrap_or_default()),
        }
        index_of.extend(entry["id"].string().map(|id| (Fingerprint::of(id), placed.len())));
        // A reply has paid for itself. Summaries, tools and warming a cache use a model too.
        let counts = entry["usage"].or(&entry["message"]["usage"]);
        if counts.is_object() && entry["message"]["role"] != "assistant" {
            let last =
                draft.nodes.iter().rposition(|node| node.kind == Kind::Reply).map(|last| draft.contents.get(last));
            let last = last.as_deref().and_then(Content::as_reply);
            let by = Reply {
                provider: entry["provider"].string().or_else(|| last?.provider.clone()),
                model: entry["model"].string().or_else(|| last?.model.clone()),
                ..Reply::default()
            };
            let purpose = if entry["summary"].is_string() { Purpose::Summary } else { Purpose::Reply };
            draft.spend(&format!("{} {} {counts}", entry["type"], entry["timestamp"]), at, purpose, &by, usage(counts));
        }
        placed.push(Placed { node: draft.leaf, next, is_result: entry["message"]["role"] == "toolResult" });
    }
    vec![draft]
}

fn header(draft: &mut Draft, header: &Value) {
    draft.id = header["id"].string();
    draft.folder = header["cwd"].string();
    draft.created_at = header["timestamp"].time();
    // The file that it was forked from is named `<time>_<id>.jsonl`.
    let parent = Path::new(header["parentSession"].or(&header["branchedFrom"]).str()).file_stem();
    let parent = parent.and_then(|stem| stem.to_str()?.rsplit_once('_'));
    draft.origin = parent.map(|(_, id)| (id.to_owned(), OriginReason::Fork));
}

fn message(draft: &mut Draft, message: &Value, at: Option<Timestamp>, place: (&Gaps, u64)) {
    let (content, at) = (&message["content"], at.or_else(|| message["timestamp"].time()));
    match message["role"].str() {
        "user" => {
            let prompt = blocks::prompt(content);
            if prompt.text.is_empty() {
                place.0.unless_blank(place.1, message);
            }
            draft.push(None, at, prompt);
        }
        "assistant" => {
            let reply = reply(message);
            if reply.parts.is_empty() {
                place.0.unless_blank(place.1, message);
            }
            let usage = reply.usage.unwrap_or_default();
            let key = format!("{} {} {} {}", message["timestamp"], at.unwrap_or_default(), usage.input, usage.output);
            draft.spend(&key, at, Purpose::Reply, &reply, usage);
            draft.push(None, at, reply);
        }
        "toolResult" => {
            let (id, result) = (message["toolCallId"].json_text(), blocks::result(content, message["isError"] == true));
            match message["details"]["diff"].as_str().and_then(|diff| Some((diff, draft.awaited(&id)?))) {
                Some((diff, call)) => {
                    call.result = result;
                    call.result.change = Some(FileChange::new(call.subject(), diff));
                }
                None => draft.answer(&id, result, at, place),
            }
        }
        "bashExecution" => {
            let mut text = format!("$ {}\n{}", message["command"].str(), message["output"].str());
            if let Some(code) = message["exitCode"].as_i64().filter(|code| *code != 0) {
                text += &format!("\n(exit {code})");
            }
            draft.note(None, at, Note::new(text.trim_end(), message["excludeFromContext"] != true));
        }
        role => draft.note(None, at, blocks::note(content, matches!(role, "custom" | "hookMessage"))),
    }
}

fn reply(message: &Value) -> Reply {
    let origin = message["api"].str().split('-').next().filter(|api| !api.is_empty()).unwrap_or("unknown");
    let usage = usage(&message["usage"]);
    let mut reply = Reply {
        parts: blocks::blocks(&message["content"]).iter().filter_map(|block| blocks::part(block, origin)).collect(),
        provider: message["provider"].string(),
        model: message["model"].string(),
        usage: Some(usage).filter(|usage| *usage != Usage::default()),
        ..Reply::default()
    };
    let reason = match message["stopReason"].str() {
        "length" => "it reached the output limit",
        "aborted" => "interrupted",
        "error" => "the request failed",
        _ => return reply,
    };
    reply.state = ReplyState::Cut;
    reply.cut_reason = Some(message["errorMessage"].string().unwrap_or_else(|| reason.to_owned()));
    // pi runs no call of such a reply.
    for part in &mut reply.parts {
        if let Part::Call(call) = part {
            call.result.status = ToolStatus::Pending;
        }
    }
    reply
}

fn usage(counts: &Value) -> Usage {
    let cached = counts["cacheRead"].count();
    let cache_write = counts["cacheWrite"].count();
    let input = counts["input"].count() + cached + cache_write;
    Usage {
        input,
        cached,
        cache_write,
        output: counts["output"].count(),
        reasoning: 0,
        cost: blocks::cost(&counts["cost"]["total"]),
    }
}
