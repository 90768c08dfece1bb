//! Sessions, outcomes and events, in words.

use std::collections::HashMap;
use std::path::Path;

use shuvarie::{Exclusion, Hit, SessionId, ToolCall, ToolStatus};

use crate::agent::{ContextReport, Event, Fullness};
use crate::display::{self, Table, count, grouped};
use crate::host::{Audience, Weight};
use crate::provider::WindowSource;
use crate::workspace::Workspace;

/// Two columns, leaving out the rows that have no value.
pub fn facts<const N: usize>(rows: [(&str, Option<String>); N]) -> String {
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

pub const WAITING: &str = "Waiting for the model";
pub const COMPACTING: &str = "Compacting session history…";

/// What an event has to say to people, if it is no part of the conversation.
pub fn remark(event: &Event, audience: Audience) -> Option<String> {
    match event {
        Event::Retrying { reason, attempt, most, wait } => {
            let wait = display::duration(wait.as_millis() as u64);
            Some(format!("{reason}. Retrying in {wait} ({attempt} of {most})."))
        }
        Event::Denied { call, rule, .. } => Some(format!("Denied {} by the rule \"{rule}\".", self::call(call))),
        Event::FilesRestored(report) if report.applied => {
            Some([vec![super::files::restored(report)], super::files::what_stays(report, audience)].concat().join("\n"))
        }
        Event::InAttempt(attempt, event) => {
            remark(event, audience).map(|remark| format!("Attempt {attempt}: {remark}"))
        }
        Event::Compacting => Some(COMPACTING.to_owned()),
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
