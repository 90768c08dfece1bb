//! Claude Code: JSONL in which each line names its parent. A subagent's run is in the same file or in one of its own.

mod line;
mod queue;
mod thread;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::Path;

use serde_json::{Value, json};

use self::line::{Body, Line};
use self::queue::Queue;
use self::thread::{Context, Thread};
use super::blocks::{Fingerprint, Loose};
use super::spill_vec::SpillVec;
use super::{Beside, Draft, Gaps, Lines, WORKER};
use crate::formats::import::input;
use crate::formats::parents_first::parents_first;
use crate::{Agent, OriginReason, TitleSource};

const FORMAT: Agent = Agent::ClaudeCode;

const SAVED_OUTPUT_BYTES: u64 = 4 << 20;

pub fn recognises(record: &Value) -> bool {
    record["uuid"].is_string() && record["sessionId"].is_string() && record["type"].is_string()
}

/// A subagent's lines carry the id of the session that started it.
fn worker_id(session: &str, agent: &str) -> String {
    format!("{session}/{agent}")
}

#[derive(Default)]
struct Log {
    lines: SpillVec<Line>,
    /// Each line's parent, and whether that is the end of what a compaction replaced.
    parents: Vec<Option<(Fingerprint, bool)>>,
    index_of: HashMap<Fingerprint, usize>,
    queue: Queue,
    /// The id of the main conversation's latest line.
    latest: Option<String>,
    session: String,
    folder: Option<String>,
    custom_title: Option<String>,
    drafted_title: Option<String>,
    /// Titles, each with the line that it describes, which is often in another file.
    summaries: Vec<(String, String)>,
}

pub fn read(records: Lines, beside: &Beside) -> Vec<Draft> {
    let gaps = records.gaps;
    let mut log = Log::default();
    records.for_each(|(number, record)| log.take(number, &record, gaps, beside));
    log.queue.report_waiting(gaps);
    let mut threads = log.threads(gaps).into_iter();
    if let Err(error) = std::mem::take(&mut log.lines).ensure_whole() {
        gaps.refuse(error);
    }
    let Some(main) = threads.next() else { return Vec::new() };

    let summary = log.summaries.into_iter().rfind(|(_, line)| log.index_of.contains_key(&Fingerprint::of(line)));
    log.index_of = HashMap::new();
    let drafted = log.drafted_title.or(summary.map(|(title, _)| title)).map(|title| (title, TitleSource::Model));
    let command = main.command.clone().map(|command| (command, TitleSource::Prompt));
    let mut main = main.finish();
    main.title = log.custom_title.map(|title| (title, TitleSource::User)).or(drafted).or(command);
    main.id = Some(log.session.clone());
    main.folder = log.folder.clone();

    let described = beside.stem().and_then(|stem| beside.json(&format!("{stem}.meta.json"))["description"].string());
    let mut workers: Vec<Draft> = threads.map(Thread::finish).collect();
    for worker in &mut workers {
        worker.title = described.clone().map(|title| (title, TitleSource::Model));
        worker.origin = Some((log.session.clone(), OriginReason::Worker));
        worker.folder = log.folder.clone();
    }
    link_inline_workers(&mut main, &workers);
    std::iter::once(main).chain(workers).collect()
}

/// Where a line went.
#[derive(Clone, Copy)]
struct Placed {
    thread: usize,
    node: Option<usize>,
    /// Below a compaction's boundary: the first node that it keeps.
    kept: Option<usize>,
}

impl Log {
    fn take(&mut self, number: u64, record: &Value, gaps: &Gaps, beside: &Beside) {
        match record["type"].str() {
            "custom-title" => self.custom_title = record["customTitle"].string(),
            "ai-title" => self.drafted_title = record["aiTitle"].string(),
            "summary" => self.summaries.extend(record["summary"].string().zip(record["leafUuid"].string())),
            "queue-operation" => {
                let line = self.queue.operate(number, record, self.latest.as_deref());
                return line.map_or((), |line| self.add(line));
            }
            // Copies of what was sent, which the other lines hold.
            kind if kind.starts_with("api-request") && record["uuid"].is_null() => return,
            _ => {}
        }
        let Some(mut line) = Line::read(number, record) else { return gaps.unless_blank(number, &record["message"]) };
        if line.body.is_blank() {
            gaps.unless_blank(number, &record["message"]);
        }
        if let Body::User(user) = &mut line.body {
            user.results.iter_mut().for_each(|(_, result)| fetch_saved(&mut result.output, beside));
        }

        // A resumed file starts with lines of the session that it came from, so the last id is its own.
        if let Some(session) = record["sessionId"].as_str().filter(|session| *session != self.session) {
            session.clone_into(&mut self.session);
        }
        self.folder = self.folder.take().or_else(|| record["cwd"].string());
        self.queue.saw(record, &line);
        if !line.is_sidechain {
            self.latest = Some(line.uuid.clone());
        }
        self.add(line);
    }

    fn add(&mut self, line: Line) {
        if let Entry::Vacant(entry) = self.index_of.entry(Fingerprint::of(&line.uuid)) {
            entry.insert(self.lines.len());
            self.parents.push(line.parent.as_ref().map(|parent| (Fingerprint::of(parent), line.follows_compaction)));
            self.lines.push(line);
        }
    }

    /// The main conversation, then each subagent's. A child may have been written before its parent.
    fn threads(&mut self, gaps: &Gaps) -> Vec<Thread> {
        let parents = std::mem::take(&mut self.parents).into_iter().enumerate().map(|(index, parent)| {
            let (parent, follows_compaction) = parent?;
            self.index_of.get(&parent).copied().filter(|parent| !follows_compaction || *parent < index)
        });
        let parents: Vec<Option<usize>> = parents.collect();
        let mut placed: Vec<Option<Placed>> = vec![None; parents.len()];
        let (mut threads, mut workers) = (vec![Thread::new()], HashMap::new());
        // The latest line of the main conversation, and of a subagent's.
        let mut latest: [Option<Placed>; 2] = [None; 2];
        for index in parents_first(parents.len(), 0..parents.len(), |index| parents[index]) {
            let line = &mut self.lines.take(index);
            if self.queue.repeats(line) {
                continue;
            }
            let mut above = parents[index].and_then(|parent| placed[parent]);
            if above.is_none() && (line.parent.is_some() || line.follows_compaction) {
                above = latest[usize::from(line.is_sidechain)];
                if !line.follows_compaction {
                    gaps.missing_parent(line.number);
                }
            }
            let above = above.filter(|above| (above.thread != 0) == line.is_sidechain);
            let thread = match above {
                Some(above) => above.thread,
                None if !line.is_sidechain => 0,
                None => {
                    let id = worker_id(&self.session, line.agent.as_ref().unwrap_or(&line.uuid));
                    *workers.entry(id.clone()).or_insert_with(|| {
                        threads.push(Thread::new());
                        let index = threads.len() - 1;
                        threads[index].draft.id = Some(id);
                        index
                    })
                }
            };
            let kept = match &line.body {
                Body::Boundary(head) => {
                    let head = head.as_ref().and_then(|head| placed[*self.index_of.get(&Fingerprint::of(head))?]);
                    head.filter(|head| head.thread == thread).and_then(|head| head.node)
                }
                _ => above.and_then(|above| above.kept),
            };
            let is_summary = matches!(line.body, Body::Summary(_));
            let context = Context { session: &self.session, kept, gaps };
            let node = threads[thread].add(line, above.and_then(|above| above.node), context);
            placed[index] = Some(Placed { thread, node, kept: kept.filter(|_| !is_summary) });
            latest[usize::from(line.is_sidechain)] = placed[index];
        }
        threads
    }
}

/// Nothing names the call that started a subagent in the same file, but its first text is that call's prompt.
fn link_inline_workers(main: &mut Draft, workers: &[Draft]) {
    if workers.is_empty() {
        return;
    }
    let mut by_opening: HashMap<String, Vec<_>> = HashMap::new();
    for worker in workers.iter().rev().filter(|worker| !worker.nodes.is_empty()) {
        let opening = worker.contents.get(0).text().into_owned();
        by_opening.entry(opening).or_default().extend(worker.id.as_ref().map(|id| worker.session_id(id)));
    }
    for index in 0..main.nodes.len() {
        let mut links = Vec::new();
        for (place, call) in
            main.contents.get(index).calls().enumerate().filter(|(_, call)| call.result.details.is_none())
        {
            let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
            let worker = arguments["prompt"].as_str().and_then(|prompt| by_opening.get_mut(prompt.trim())?.pop());
            links.extend(worker.map(|worker| (place, worker)));
        }
        for (place, worker) in links {
            if let Some(call) = main.reply(index).and_then(|reply| reply.calls_mut().nth(place)) {
                call.result.details = Some(json!({ WORKER: worker }));
            }
        }
    }
}

/// Large output is kept in a file, of which the log has the start. Its path may be another machine's, and is not
/// trusted: only a plain file of that name in the session's own folder is read.
fn fetch_saved(output: &mut String, beside: &Beside) {
    let saved = || {
        let (_, path) = output.strip_prefix("<persisted-output>")?.split_once("saved to: ")?;
        let name = path.lines().next()?.trim().rsplit(['/', '\\']).next()?;
        let log = beside.0?;
        let of_worker = log.ancestors().find(|folder| folder.ends_with("subagents")).and_then(Path::parent);
        let folder = of_worker.map_or_else(|| log.with_extension(""), Path::to_owned).join("tool-results");
        let file = folder.join(name);
        let found = file.symlink_metadata().ok()?;
        let is_plain = found.is_file() && found.len() <= SAVED_OUTPUT_BYTES && !folder.is_symlink();
        is_plain.then(|| input::read_file(&file).ok())?
    };
    if let Some(saved) = saved() {
        *output = String::from_utf8_lossy(&saved).into_owned();
    }
}
