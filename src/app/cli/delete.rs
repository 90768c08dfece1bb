//! `delete` and `restore`.

use anyhow::Result;
use serde_json::{Value, json};
use shuvarie::{Deletion, Error};

use super::Invocation;
use crate::actions::trash;
use crate::explain::misuse;

/// Move a session, or a node and all below it, to the trash
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie -s scratch delete\n  shuvarie -c delete --node 3fa9")]
pub struct DeleteArgs {
    /// Only this node and all below it
    #[arg(long)]
    node: Option<String>,
}

/// Bring back what was deleted last, here or from the session of -s
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie restore\n  shuvarie -s scratch restore")]
pub struct RestoreArgs {}

pub fn delete(call: &Invocation, args: DeleteArgs) -> Result<()> {
    if !call.names_session() {
        return Err(misuse("`delete` has to be told which session", "add -s ID, or -c for the most recent one"));
    }
    let mut chat = call.resumed()?;
    let session = chat.session_mut()?;
    let deletion = match args.node {
        Some(node) => session.delete_node(session.find_node(&node)?)?,
        None => session.delete()?,
    };
    session.store().sync()?;
    call.report(&as_json(&deletion), format!("{} `shuvarie restore` brings it back.", trash::deleted(&deletion)))
}

pub fn restore(call: &Invocation) -> Result<()> {
    let (store, session) = match call.names_session() {
        true => call.find().map(|(store, id)| (store, Some(id)))?,
        false => (call.workspace.store()?.ok_or(Error::NothingToRestore)?, None),
    };
    let restored = trash::restore(&store, session, None, call.flags.take_over)?;
    call.report(&as_json(&restored), trash::restored(&restored))
}

fn as_json(deletion: &Deletion) -> Value {
    json!({ "session": deletion.session, "node": deletion.node, "nodes": deletion.nodes })
}
