use std::io::Write;

use anyhow::Result;
use serde_json::json;
use shuvarie::{Agent, Hit, Timestamp};

use crate::cli::output::{self, CAUTION, FAINT, STRONG, paint};
use crate::cli::{Invocation, signals};
use crate::display::{self, Cleaner};
use crate::host::Interrupt;
use crate::host::filters::Filters;
use crate::host::reports::describe;
use crate::host::reports::semantic::Embedder;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie search busy timeout
  shuvarie search retry --source codex --file src/fetch.rs
  shuvarie search -- --force                  a query that starts with a dash
  shuvarie search --semantic why we chose WAL")]
pub struct Args {
    /// Words that must all be there; case and accents are ignored, and nothing is syntax
    #[arg(required = true)]
    query: Vec<String>,
    /// In the global store, every project's sessions
    #[arg(long)]
    all: bool,
    /// Search by meaning, with the model that `embedding` names in config.kdl
    #[arg(long)]
    semantic: bool,
    /// The most results
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    filters: Filters,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let embedder = args.semantic.then(|| Embedder::of(&call.workspace)).transpose()?;
    let store = call.workspace.store()?.map(|store| if args.all { store.within(None) } else { store });
    let mut filter = args.filters.to_filter(&call.workspace);
    filter.session = call.names_session().then(|| call.find()).transpose()?.map(|(_, session)| session);
    let store = store.map(|store| if call.names_session() { store.within(None) } else { store }.filtered(filter));
    let query = args.query.join(" ");
    let hits = match (store, embedder) {
        (None, _) => Vec::new(),
        (Some(store), None) => store.search(&query, args.limit)?,
        (Some(store), Some(embedder)) => {
            let interrupt = Interrupt::default();
            signals::fire(interrupt.clone())?;
            let spinner = output::spinner("Embedding");
            embedder.catch_up(&store, &interrupt, |done| spinner.set_position(done))?;
            embedder.search(&store, &query, args.limit, &interrupt)?
        }
    };
    if call.flags.json {
        return output::json_array(hits.iter().map(|hit| {
            Ok(json!({
                "session": hit.session.id, "node": hit.node, "snippet": hit.snippet, "kind": hit.kind,
                "title": hit.session.title, "in_title": hit.in_title,
                "source": hit.session.source, "created_at": hit.created_at, "score": hit.score,
                "highlights": hit.highlights.iter().map(|bytes| [bytes.start, bytes.end]).collect::<Vec<_>>(),
            }))
        }));
    }
    if hits.is_empty() {
        output::notice("No matches.");
    }
    let (mut out, now) = (output::styled(), Timestamp::now());
    for group in describe::by_session(hits).chunk_by(|one, next| one.session.id == next.session.id) {
        let session = &group[0].session;
        let title = display::clean_line(session.name.as_ref().unwrap_or(&session.title));
        let source = if session.source == Agent::Shuvarie { String::new() } else { format!(" · {}", session.source) };
        let facts = format!("session {}{source}", session.id.short());
        writeln!(out, "{}  {}", paint(STRONG, display::shorten(&title, 50)), paint(FAINT, facts))?;
        for hit in group {
            let place =
                format!("{} {} · {}", describe::found_in(hit), hit.node.short(), display::age(hit.created_at, now));
            writeln!(out, "  {}  {}", paint(FAINT, place), highlighted(hit))?;
        }
    }
    Ok(out.flush()?)
}

fn highlighted(hit: &Hit) -> String {
    let (mut line, mut cleaner, mut from) = (String::new(), Cleaner::default(), 0);
    for bytes in &hit.highlights {
        line += &cleaner.next(&hit.snippet[from..bytes.start]);
        line += &paint(CAUTION.bold(), cleaner.next(&hit.snippet[bytes.clone()]));
        from = bytes.end;
    }
    line + &cleaner.next(&hit.snippet[from..])
}
