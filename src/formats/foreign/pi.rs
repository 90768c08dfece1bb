//! pi: JSONL that is a tree already, in which labels and settings are entries too. Version 1 is a plain chain.
//!
//! pi gives every entry a fresh id when it upgrades a file, so nodes here are named by content and place.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::blocks::{self, Loose};
use super::{Beside, Draft, Gaps, Lines};
use crate::{
    FileChange, Note, OriginReason, Part, Purpose, Reply, ReplyState, Summary, TitleSource, ToolStatus, Usage,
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
}

pub fn read(records: Lines, _: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    let mut draft = Draft::new("pi");
    let (mut placed, mut index_of) = (Vec::<Placed>::new(), HashMap::<String, usize>::new());
    let mut seen = HashSet::new();
    for (line, entry) in records {
        if entry["id"].string().is_some_and(|id| !seen.insert((id, entry["timestamp"].time()))) {
            gaps.at(line, "it repeats an earlier entry, and was left out");
            continue;
        }
        let named = |key: &str| index_of.get(entry[key].as_str()?).map(|&index| placed[index]);
        match named("parentId") {
            Some(parent) => draft.leaf = parent.node,
            None if entry["parentId"].is_string() => {
                gaps.at(line, "its parent is missing, so it follows whatever came before it");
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
            "label" => {
                if let Some(target) = named("targetId").and_then(|target| target.node) {
                    draft.nodes[target].label = entry["label"].string();
                }
            }
            _ => draft.note(None, at, blocks::unknown(&entry).unwrap_or_default()),
        }
        index_of.extend(entry["id"].string().map(|id| (id, placed.len())));
        placed.push(Placed { node: draft.leaf, next });
    }
    vec![draft]
}

fn header(draft: &mut Draft, header: &Value) {
    (draft.id, draft.folder, draft.created_at) =
        (header["id"].string(), header["cwd"].string(), header["timestamp"].time());
    // The file that it was forked from is named `<time>_<id>.jsonl`.
    let parent = Path::new(header["parentSession"].or(&header["branchedFrom"]).str()).file_stem();
    let parent = parent.and_then(|stem| stem.to_str()?.rsplit_once('_'));
    draft.origin = parent.map(|(_, id)| (id.to_owned(), OriginReason::Fork));
}

fn message(draft: &mut Draft, message: &Value, at: Option<Timestamp>, place: (&Gaps, u64)) {
    let (content, at) = (&message["content"], at.or_else(|| message["timestamp"].time()));
    match message["role"].str() {
        "user" => drop(draft.push(None, at, blocks::prompt(content))),
        "assistant" => {
            let reply = reply(message);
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
    let counts = &message["usage"];
    let (cached, cache_write) = (counts["cacheRead"].count(), counts["cacheWrite"].count());
    let (input, cost) = (counts["input"].count() + cached + cache_write, blocks::cost(&counts["cost"]["total"]));
    let usage = Usage { input, cached, cache_write, output: counts["output"].count(), reasoning: 0, cost };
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
