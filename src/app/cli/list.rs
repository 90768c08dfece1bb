use std::borrow::Cow;
use std::io::{self, BufWriter, Write};

use anyhow::Result;
use shuvarie::{Agent, SessionInfo, Store, Timestamp};

use super::Invocation;
use super::output::{self, FAINT};
use crate::display::{self, Table};
use crate::fuzzy::{self, Fuzzy};
use crate::host::filters::Filters;
use crate::host::json;

const COLUMNS: usize = 8;
const TITLE_WIDTH: usize = 60;
const WRITE_BYTES: usize = 32 << 10;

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
    if call.flags.json {
        let mut sessions = Vec::new();
        visit_chosen(store.as_ref(), &args, |session| sessions.push(session))?;
        return output::json_array(sessions.iter().map(|session| Ok(json::session(session, call.workspace.project()))));
    }

    let now = Timestamp::now();
    let mut table = Table::default();
    let left_out = visit_chosen(store.as_ref(), &args, |session| table.push(row(&session, now, args.all)))?;
    if table.is_empty() {
        let has_none = left_out == 0 && args.filters == Filters::default();
        output::notice(if has_none { "No sessions." } else { "No session matches." });
        return Ok(());
    }
    Ok(print(&table)?)
}

/// Visits the sessions that `args` ask for, in the order to show them. Returns how many the query left out.
fn visit_chosen(store: Option<&Store>, args: &Args, mut visit: impl FnMut(SessionInfo)) -> Result<usize> {
    let Some(store) = store else { return Ok(0) };
    let query = args.query.join(" ");
    if query.trim().is_empty() && !args.trash {
        store.for_each_session(visit)?;
        return Ok(0);
    }
    let sessions = if args.trash { store.trashed_sessions()? } else { store.sessions()? };
    let chosen = matching(&sessions, &query);
    for index in &chosen {
        visit(sessions[*index].clone());
    }
    Ok(sessions.len() - chosen.len())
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
    let Some(columns) = output::columns() else {
        let mut out = BufWriter::with_capacity(WRITE_BYTES, io::stdout().lock());
        table.write_lines(|line| writeln!(out, "{line}"))?;
        return out.flush();
    };
    let mut out = output::styled();
    table.write_lines(|line| {
        let (id, rest) = line.split_once(' ').unwrap_or((line, ""));
        writeln!(out, "{FAINT}{id}{FAINT:#} {}", display::shorten(rest, columns.saturating_sub(id.len() + 1)))
    })?;
    out.flush()
}

fn row(session: &SessionInfo, now: Timestamp, shows_folder: bool) -> [Cow<'static, str>; COLUMNS] {
    let title = display::clean_line(if session.title.is_empty() { "(empty)" } else { &session.title });
    let folder = session.workspace.as_ref().filter(|_| shows_folder);
    [
        session.id.short().into(),
        display::age(session.updated_at, now).into(),
        display::count(session.nodes, "node").into(),
        if session.source == Agent::Shuvarie { "" } else { session.source.as_str() }.into(),
        if session.holder.is_some() { "in use" } else { "" }.into(),
        session.name.as_deref().map(display::clean_line).unwrap_or_default().into(),
        if folder.is_some() { display::shorten(&title, TITLE_WIDTH).into_owned() } else { title }.into(),
        folder.map(|folder| display::clean_line(&folder.to_string_lossy())).unwrap_or_default().into(),
    ]
}
