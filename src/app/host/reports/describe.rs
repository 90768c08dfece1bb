//! Sessions, outcomes and events, in words.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use shuvarie::{Deletion, Exclusion, Hit, SessionId, SessionView, ToolCall, ToolStatus};

use crate::agent::{ContextReport, Event, Fullness};
use crate::display::{self, Table, count, grouped};
use crate::host::{Moved, Options, Status, Weight};
use crate::provider::WindowSource;
use crate::workspace::Workspace;

/// Two columns, leaving out the rows that have no value.
fn facts<const N: usize>(rows: [(&str, Option<String>); N]) -> String {
    let row = |(name, value): (&str, Option<String>)| Some([name.to_owned(), display::clean_line(&value?)]);
    Table::from_iter(rows.into_iter().filter_map(row)).to_string()
}

/// The command that resumes a session from the folder this process was started in.
pub fn resume_command(session: SessionId, workspace: &Workspace) -> String {
    let is_here = Path::new(".").canonicalize().is_ok_and(|here| {
        here == workspace.dir() || here.starts_with(workspace.project()) && workspace.project() != workspace.dir()
    });
    let folder = display::clean_line(&workspace.dir().to_string_lossy());
    match shlex::try_quote(&folder) {
        Ok(folder) if !is_here => format!("shuvarie -s {session} {folder}"),
        _ => format!("shuvarie -s {session}"),
    }
}

/// This counts the branches, which reads the whole skeleton.
pub fn info(session: &SessionView, workspace: &Workspace) -> Result<String> {
    let info = session.info()?;
    let depth = session.last(1)?.first().map_or(0, |leaf| u64::from(leaf.depth) + 1);
    let size =
        format!("{}, {}; {} on the active path", count(info.nodes, "node"), display::size(info.bytes), grouped(depth));
    let origin = info.origin.map(|origin| {
        let at = origin.node.map(|node| format!(" at {}", node.short())).unwrap_or_default();
        format!("{} of {}{at}", origin.reason, origin.session)
    });
    let source = session.meta()?.unwrap_or_default()["source"].take();
    let ran_in = source["folder"].as_str().map(|folder| format!(", where it ran in {folder}")).unwrap_or_default();
    let called = info
        .source_id
        .as_ref()
        .filter(|id| **id != info.id.to_string())
        .map(|id| format!(" ({id})"))
        .unwrap_or_default();
    let imported = source["format"].as_str().map(|agent| format!("from {agent}{called}{ran_in}"));
    let chosen = Options::from_stored(session.options()?).model;
    let chosen = chosen.filter(|chosen| info.model.as_ref().is_some_and(|last| !chosen.ends_with(last.as_str())));
    let state = match (info.trashed, session.turn_is_cut()?) {
        (true, _) => Some("in the trash"),
        (_, true) if info.holder.is_none() => Some("its last turn was cut"),
        _ => None,
    };
    Ok(facts([
        ("id", Some(info.id.to_string())),
        ("name", info.name),
        ("title", Some(info.title).filter(|title| !title.is_empty())),
        ("folder", Some(info.workspace.as_deref().unwrap_or(workspace.project()).display().to_string())),
        ("imported", imported),
        ("model", info.model),
        ("next model", chosen),
        ("created", Some(display::time(info.created_at))),
        ("updated", Some(display::time(info.updated_at))),
        ("size", Some(size)),
        ("branches", Some(grouped(session.branches()?))),
        ("origin", origin),
        ("state", state.map(str::to_owned)),
        ("held by", info.holder.map(|holder| holder.to_string())),
    ]))
}

pub fn context(report: &ContextReport) -> String {
    let source = match report.window_source {
        WindowSource::Configuration => "from the configuration",
        WindowSource::Server => "as the server reports it",
        WindowSource::Catalogue => "from the catalogue",
        WindowSource::Fallback => "a guess; set it under `models` in config.kdl",
    };
    let (size, percent) = (report.breakdown, Fullness { tokens: report.tokens, window: report.window }.percent());
    let some = |tokens: u64| (tokens > 0).then(|| grouped(tokens));
    let files: Vec<String> = report.instruction_files.iter().map(|file| file.display().to_string()).collect();
    facts([
        ("model", Some(report.model.clone())),
        ("window", Some(format!("{} tokens ({source})", grouped(report.window.into())))),
        ("next request", Some(format!("about {} tokens, {percent}% of the window", grouped(report.tokens)))),
        ("  system prompt", some(size.system)),
        ("  tools", some(size.tools)),
        ("  summary", some(size.summary)),
        ("  messages", some(size.messages).map(|tokens| format!("{tokens} in {}", count(report.nodes as u64, "node")))),
        ("  tool results", some(size.tool_results)),
        ("  attachments", some(size.attachments)),
        ("  correction", (size.correction != 0).then(|| format!("{:+} by the provider's last count", size.correction))),
        ("not counted", (report.nodes_not_counted > 0).then(|| count(report.nodes_not_counted, "older node"))),
        ("compacts at", Some(format!("{} tokens", grouped(report.compacts_at)))),
        ("instructions", Some(if files.is_empty() { "none".to_owned() } else { files.join(", ") })),
    ])
}

/// The options that are set, and the model and scene that apply whether they are or not.
pub fn options(status: &Status) -> String {
    let options = &status.options;
    let or_default = |set: &Option<String>, default: Option<String>| {
        set.clone().or(default.map(|default| format!("{default} (default)")))
    };
    let switch = |on: Option<bool>| on.map(|on| if on { "on" } else { "off" }.to_owned());
    let extra = options
        .extra
        .iter()
        .map(|(key, value)| format!("{key}={}", value.as_str().map_or_else(|| Value::to_string(value), str::to_owned)));
    facts([
        ("model", or_default(&options.model, status.model.clone()).or(Some("none".to_owned()))),
        ("scene", or_default(&options.scene, status.scene.clone())),
        ("temperature", options.temperature.map(|value| value.to_string())),
        ("max-tokens", options.max_tokens.map(|value| value.to_string())),
        ("top-p", options.top_p.map(|value| value.to_string())),
        ("frequency-penalty", options.frequency_penalty.map(|value| value.to_string())),
        ("template", options.template.clone()),
        ("stream", switch(options.stream)),
        ("save-media", switch(options.save_media)),
        ("media-dir", options.media_dir.as_ref().map(|folder| folder.display().to_string())),
        ("included-tools", options.included_tools.clone()),
        ("option", Some(extra.collect::<Vec<_>>().join(" ")).filter(|extra| !extra.is_empty())),
    ])
}

/// The prose of these replies. One that was cut goes on in the next without a break.
pub fn answer(nodes: &[shuvarie::Node]) -> String {
    let mut answer = String::new();
    for reply in nodes.iter().filter_map(|node| node.content.as_reply()) {
        answer += &reply.text();
        if reply.state == shuvarie::ReplyState::Complete && !answer.is_empty() {
            answer = format!("{}\n\n", answer.trim_end());
        }
    }
    answer.trim().to_owned()
}

/// The tool and what it was called on, with its status unless that is success.
pub fn call(call: &ToolCall) -> String {
    let line = format!("{} {}", call.name, call.subject());
    display::clean_line(&match call.result.status {
        ToolStatus::Ok | ToolStatus::Pending | ToolStatus::Running => line.trim_end().to_owned(),
        status => format!("{} ({status})", line.trim_end()),
    })
}

/// `the session 1a2b3c4d (12 nodes)`, or `3 nodes from 5e6f7a8b down`.
fn what(deletion: &Deletion) -> String {
    let nodes = display::count(deletion.nodes, "node");
    match deletion.node {
        Some(top) => format!("{nodes} from {} down", top.short()),
        None => format!("the session {} ({nodes})", deletion.session.short()),
    }
}

pub fn new_end(moved: &Moved) -> String {
    match (&moved.prompt, moved.leaf) {
        (Some(prompt), _) => {
            format!("The path now ends before \"{}\".", display::shorten(&display::clean_line(prompt), 60))
        }
        (None, Some(leaf)) => format!("The path now ends on {}.", leaf.short()),
        (None, None) => "The path is now empty.".to_owned(),
    }
}

pub fn deleted(deletion: &Deletion) -> String {
    format!("Moved {} to the trash.", what(deletion))
}

pub fn restored(deletion: &Deletion) -> String {
    let lost_name = deletion.lost_name.as_ref().map(|name| format!(" Another session has taken its name, \"{name}\"."));
    format!("Restored {}.{}", what(deletion), lost_name.unwrap_or_default())
}

/// What an event has to say to people, if it is no part of the conversation.
pub fn remark(event: &Event) -> Option<String> {
    match event {
        Event::Retrying { reason, attempt, most, wait } => {
            let wait = display::duration(wait.as_millis() as u64);
            Some(format!("{reason}. Retrying in {wait} ({attempt} of {most})."))
        }
        Event::Denied { call, rule, .. } => Some(format!("Denied {} by the rule \"{rule}\".", self::call(call))),
        Event::FilesRestored(report) if report.applied => Some(super::files::restored(report)),
        Event::Compacting => Some("Compacting session history…".to_owned()),
        Event::Notice(message) | Event::Warning(message) => Some(message.clone()),
        _ => None,
    }
}

/// The nodes that take most of the next request, a line each.
pub fn heaviest(report: &ContextReport) -> Vec<String> {
    let line = |weight: &Weight| {
        format!("{:>7}  {}  {:6}  {}", grouped(weight.tokens), weight.node.short(), weight.kind, weight.preview)
    };
    report.heaviest.iter().map(line).collect()
}

pub fn exclusion(exclusion: Exclusion) -> &'static str {
    if exclusion == Exclusion::Results { "output excluded" } else { "excluded" }
}

/// What a hit's snippet is from.
pub fn found_in(hit: &Hit) -> String {
    if hit.in_title { "title".to_owned() } else { hit.kind.to_string() }
}

/// Each session's hits together, where its best one stood.
pub fn by_session(mut hits: Vec<Hit>) -> Vec<Hit> {
    let mut places = HashMap::new();
    for (place, hit) in hits.iter().enumerate() {
        places.entry(hit.session.id).or_insert(place);
    }
    hits.sort_by_key(|hit| places[&hit.session.id]);
    hits
}
