//! `info`: a session's id, size, times and holder.

use anyhow::Result;
use serde_json::json;
use shuvarie::SessionView;
use shuvarie::files::RecordSize;

use crate::display::{self, count, grouped};
use crate::host::query::{Read, Reading};
use crate::host::reports::describe::facts;
use crate::host::{Options, Outcome, Parsed, json};
use crate::workspace::Workspace;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie -s refactor info")]
pub struct Info {}

pub fn parse(_: &str) -> Result<Parsed> {
    Parsed::query(Info {})
}

impl Read for Info {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let session = reading.session()?;
        let (info, branches) = (session.info()?, session.branches()?);
        let recorded = reading.workspace().files(session.store())?.size_of(session)?;
        let mut entry = json!(json::session(&info, reading.workspace().project()));
        let holder = info.holder.map(|holder| json!({ "pid": holder.pid, "host": holder.host, "since": holder.since }));
        let more = json!({
            "leaf": session.leaf()?,
            "branches": branches,
            "interrupted": session.turn_is_cut()?,
            "origin": info.origin,
            "holder": holder,
            "record": { "steps": recorded.steps, "bytes": recorded.bytes },
        });
        json::extend(&mut entry, more);
        Ok(Outcome::of(entry).report("Session", describe(session, branches, recorded, reading.workspace())?))
    }
}

fn describe(session: &SessionView, branches: u64, recorded: RecordSize, workspace: &Workspace) -> Result<String> {
    let info = session.info()?;
    let depth = session.last(1)?.first().map_or(0, |leaf| u64::from(leaf.depth) + 1);
    let size =
        format!("{}, {}; {} on the active path", count(info.nodes, "node"), display::size(info.bytes), grouped(depth));
    let origin = info.origin.map(|origin| {
        let at = origin.node.map(|node| format!(" at {}", node.short())).unwrap_or_default();
        format!("{} of {}{at}", origin.reason, origin.session)
    });
    let source = &session.meta()?.unwrap_or_default()["source"];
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
        ("branches", Some(grouped(branches))),
        (
            "files",
            (recorded.steps > 0)
                .then(|| format!("{}, {}", count(recorded.steps, "step"), display::size(recorded.bytes))),
        ),
        ("origin", origin),
        ("state", state.map(str::to_owned)),
        ("held by", info.holder.map(|holder| holder.to_string())),
    ]))
}
