use std::borrow::Cow;
use std::io::{self, Write};

use anyhow::Result;
use shuvarie::{Agent, SessionInfo, Timestamp};

use super::Invocation;
use super::output::{self, FAINT};
use crate::display;
use crate::fuzzy::{self, Fuzzy};
use crate::host::filters::Filters;
use crate::host::json;

const TITLE_COLUMNS: usize = 60;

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
    let sessions =
        store.map(|store| if args.trash { store.trashed_sessions() } else { store.sessions() }).transpose()?;
    let sessions = sessions.unwrap_or_default();
    let chosen: Vec<&SessionInfo> = match args.query.join(" ") {
        query if query.trim().is_empty() => sessions.iter().collect(),
        query if sessions.iter().any(|session| session.source_id.as_ref() == Some(&query)) => {
            sessions.iter().filter(|session| session.source_id.as_ref() == Some(&query)).collect()
        }
        query => Fuzzy::new(&query)
            .rank(sessions.iter().map(fuzzy::session_text))
            .into_iter()
            .map(|index| &sessions[index])
            .collect(),
    };
    call.workspace.left_behind().iter().for_each(output::notice);
    if call.flags.json {
        return output::json_array(chosen.iter().map(|session| Ok(json::session(session, call.workspace.project()))));
    }
    if chosen.is_empty() {
        output::notice(if sessions.is_empty() && args.filters == Filters::default() {
            "No sessions."
        } else {
            "No session matches."
        });
        return Ok(());
    }

    let now = Timestamp::now();
    let table = display::table(&chosen.iter().map(|session| row(session, now, args.all)).collect::<Vec<_>>());
    let Some(columns) = output::columns() else { return Ok(writeln!(io::stdout(), "{table}")?) };
    let fitted = table.lines().map(|line| {
        let (id, rest) = line.split_once(' ').unwrap_or((line, ""));
        format!("{} {}", output::paint(FAINT, id), display::shorten(rest, columns.saturating_sub(id.len() + 1)))
    });
    output::line(fitted.collect::<Vec<_>>().join("\n"))
}

fn row(session: &SessionInfo, now: Timestamp, shows_folder: bool) -> [Cow<'static, str>; 8] {
    let title = display::clean_line(if session.title.is_empty() { "(empty)" } else { &session.title });
    let folder = session.workspace.as_ref().filter(|_| shows_folder);
    [
        session.id.short().into(),
        display::age(session.updated_at, now).into(),
        display::count(session.nodes, "node").into(),
        if session.source == Agent::Shuvarie { "" } else { session.source.as_str() }.into(),
        if session.holder.is_some() { "in use" } else { "" }.into(),
        session.name.as_deref().map(display::clean_line).unwrap_or_default().into(),
        if folder.is_some() { display::shorten(&title, TITLE_COLUMNS).into_owned() } else { title }.into(),
        folder.map(|folder| display::clean_line(&folder.to_string_lossy())).unwrap_or_default().into(),
    ]
}
