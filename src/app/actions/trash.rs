//! Deleting and restoring, whether or not the session is the one in hand.

use anyhow::Result;
use shuvarie::{Deletion, Error, Session, SessionId, Store};

use crate::display;

/// Brings back what was last deleted from `session`, or from the whole workspace.
/// `held` is the session that the caller has, which is used if the deletion was from that one.
pub fn restore(
    store: &Store,
    session: Option<SessionId>,
    held: Option<&mut Session>,
    take_over: bool,
) -> Result<Deletion> {
    let id = match session {
        Some(id) => id,
        None => store.last_deleted()?.ok_or(Error::NothingToRestore)?,
    };
    let restored = match held.filter(|held| held.id() == id) {
        _ if store.view(id)?.info()?.trashed => store.restore_session(id)?,
        Some(held) => held.restore()?,
        None if take_over => store.take_over(id)?.restore()?,
        None => store.resume(id)?.restore()?,
    };
    store.sync()?;
    Ok(restored)
}

/// `the session 1a2b3c4d (12 nodes)`, or `3 nodes from 5e6f7a8b down`.
fn what(deletion: &Deletion) -> String {
    let nodes = display::count(deletion.nodes, "node");
    match deletion.node {
        Some(top) => format!("{nodes} from {} down", top.short()),
        None => format!("the session {} ({nodes})", deletion.session.short()),
    }
}

pub fn deleted(deletion: &Deletion) -> String {
    format!("Moved {} to the trash.", what(deletion))
}

pub fn restored(deletion: &Deletion) -> String {
    let lost_name = deletion.lost_name.as_ref().map(|name| format!(" Another session has taken its name, \"{name}\"."));
    format!("Restored {}.{}", what(deletion), lost_name.unwrap_or_default())
}
