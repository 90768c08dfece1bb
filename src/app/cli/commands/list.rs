use std::io::{self, Write};

use anyhow::Result;
use shuvarie::{Agent, SessionInfo, Store, Timestamp};

use crate::cli::Invocation;
use crate::cli::output::{self, FAINT};
use crate::display::{self, Table};
use crate::fuzzy::{self, Fuzzy};
use crate::host::filters::Filters;
use crate::host::json;

const COLUMNS: usize = 8;
const TITLE_WIDTH: usize = 60;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie list
  shuvarie list parser bug  match titles and names, fuzzily
  shuvarie list --source codex --since 7d
  shuvarie list --trash")]
pub struct Args {
    /// Letters of a title or a name
    query: Vec<String>,
    /// In the global store, every project's sessions
    #[arg(long)]
    all: bool,
    /// The deleted sessions instead
    #[arg(long)]
    trash: bool,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let store = call.workspace.store()?.map(|store| if args.all { store.within(None) } else { store });
    let store = store.map(|store| store.filtered(args.filters.to_filter(&call.workspace)));
    call.workspace.left_behind().iter().for_each(output::notice);
    let read = |store: Store| if args.trash { store.trashed_sessions() } else { store.sessions() };
    let sessions = store.map(read).transpose()?.unwrap_or_default();
    let chosen = matching(&sessions, &args.query.join(" ")).into_iter().map(|index| &sessions[index]);
    if call.flags.json {
        return output::json_array(chosen.map(|session| Ok(json::session(session, call.workspace.project()))));
    }

    let now = Timestamp::now();
    let table = Table::from_iter(chosen.map(|session| row(session, now, args.all)));
    if table.is_empty() {
        let has_none = sessions.is_empty() && args.filters == Filters::default();
        output::notice(if has_none { "No sessions." } else { "No session matches." });
    }
    Ok(print(&table)?)
}

/// The places of the sessions that match, best first. The id that another agent gave a session matches it alone.
fn matching(sessions: &[SessionInfo], query: &str) -> Vec<usize> {
    let places = 0..sessions.len();
    if query.trim().is_empty() {
        return places.collect();
    }
    let by_id: Vec<usize> = places.filter(|index| sessions[*index].source_id.as_deref() == Some(query)).collect();
    if by_id.is_empty() { Fuzzy::new(query).rank(sessions.iter().map(fuzzy::session_text)) } else { by_id }
}

/// In a terminal each line is cut to fit, and its id is faint.
fn print(table: &Table<COLUMNS>) -> io::Result<()> {
    let (mut out, columns) = (output::styled(), output::columns());
    for line in table.lines() {
        let (id, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let rest = columns.map_or(rest.into(), |columns| display::shorten(rest, columns.saturating_sub(id.len() + 1)));
        writeln!(out, "{FAINT}{id}{FAINT:#} {rest}")?;
    }
    out.flush()
}

fn row(session: &SessionInfo, now: Timestamp, shows_folder: bool) -> [String; COLUMNS] {
    let title = display::clean_line(if session.title.is_empty() { "(empty)" } else { &session.title });
    let folder = session.workspace.as_ref().filter(|_| shows_folder);
    [
        session.id.short(),
        display::age(session.updated_at, now),
        display::count(session.nodes, "node"),
        if session.source == Agent::Shuvarie { "" } else { session.source.as_str() }.to_owned(),
        if session.holder.is_some() { "in use" } else { "" }.to_owned(),
        session.name.as_deref().map(display::clean_line).unwrap_or_default(),
        if folder.is_some() { display::shorten(&title, TITLE_WIDTH).into_owned() } else { title },
        folder.map(|folder| display::clean_line(&folder.to_string_lossy())).unwrap_or_default(),
    ]
}
