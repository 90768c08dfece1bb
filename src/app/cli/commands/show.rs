use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use shuvarie::{Error, Node, NodeId, ReplyState, SessionView, Store};

use super::transcript::{self, Written};
use crate::cli::{Invocation, output};
use crate::host::json;

const FOLLOW_EVERY: Duration = Duration::from_millis(50);
/// How much `--follow` starts with, and how much it reads at a time.
const FOLLOW_NODES: usize = 30;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie show --last 4
  shuvarie -s refactor show --follow  watch a session that is open elsewhere")]
pub struct Args {
    /// Only the turn that this node is in, on any branch
    #[arg(conflicts_with_all = ["last", "follow"])]
    node: Option<String>,
    /// Only the last N nodes
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    /// Go on printing as the session grows, until its holder lets it go; with --json, one finished node a line
    #[arg(short, long)]
    follow: bool,
}

pub fn run(call: &Invocation, args: Args) -> Result<()> {
    let mut session = call.view()?;
    if let Some(node) = args.node.as_deref().filter(|_| !call.names_session())
        && matches!(session.find_node(node), Err(Error::UnknownNode(_)))
        && let Some(other) = session_with(node, session.store())?
    {
        output::notice(format!("That is in the session {}.", other.id().short()));
        session = other;
    }
    if session.info()?.trashed {
        output::notice("This session is in the trash.");
    }
    if args.follow {
        return follow(&session, args.last.unwrap_or(FOLLOW_NODES), call.flags.json);
    }
    let named = args.node.as_deref().map(|node| session.find_node(node)).transpose()?;
    let exclusions = named.map_or_else(|| session.exclusions(), |node| session.exclusions_at(node))?;
    let nodes: Box<dyn Iterator<Item = shuvarie::Result<Node>>> = match (named, args.last) {
        (Some(node), _) => Box::new(session.turn(node)?.into_iter().map(Ok)),
        (_, Some(count)) => Box::new(session.last(count)?.into_iter().map(Ok)),
        _ => Box::new(session.path()),
    };
    if call.flags.json {
        return output::json_array(nodes.map(|node| Ok(json::node(&node?, &exclusions))));
    }
    let mut out = output::styled();
    for node in nodes {
        let node = node?;
        transcript::write(&mut out, &node, exclusions.of(node.id))?;
    }
    out.flush()?;
    if args.node.is_none() && session.leaf()?.is_none() {
        output::notice("The active path is empty. `shuvarie tree` shows any other branches.");
    }
    Ok(())
}

/// The most recent session that has `node`, which a search may have printed.
fn session_with(node: &str, store: &Store) -> Result<Option<SessionView>> {
    let mut sessions = store.sessions_with_workers()?.into_iter().filter_map(|session| store.view(session.id).ok());
    Ok(sessions.find(|session| session.find_node(node).is_ok()))
}

fn follow(session: &SessionView, count: usize, as_json: bool) -> Result<()> {
    let start = |count| -> Result<Option<NodeId>> {
        Ok(session.last(count)?.first().map_or(session.leaf()?, |first| first.parent))
    };
    // The last node that is wholly printed, and how far the one after it has got.
    let (mut done, mut growing) = (start(count)?, None::<(NodeId, Written)>);
    let (mut was_held, mut out) = (false, output::styled());
    loop {
        let is_held = session.info()?.holder.is_some();
        let page = match done {
            Some(node) if !session.is_active(node)? => {
                output::notice("The session has moved to another branch.");
                done = start(2)?;
                growing = None;
                continue;
            }
            Some(node) => session.after(node, FOLLOW_NODES)?,
            None => session.first(FOLLOW_NODES)?,
        };
        for node in &page {
            let open = node.content.as_reply().filter(|reply| reply.state == ReplyState::Open);
            if as_json && open.is_none() {
                writeln!(out, "{}", output::json_text(&json::node(node, &session.exclusions()?))?)?;
            } else if !as_json && open.is_none_or(|reply| !reply.parts.is_empty()) {
                growing.take_if(|(id, _)| *id != node.id);
                growing.get_or_insert_with(|| (node.id, Written::default())).1.write_more(&mut out, node)?;
            }
            done = if open.is_none() { Some(node.id) } else { done };
        }
        out.flush()?;
        if page.len() < FOLLOW_NODES {
            if was_held && !is_held {
                return Ok(());
            }
            std::thread::sleep(FOLLOW_EVERY);
        }
        was_held |= is_held;
    }
}
