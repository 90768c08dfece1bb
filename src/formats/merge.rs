//! Fitting another agent's session to what an earlier import of it left in the store.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::foreign::Sealed;
use crate::store::load::Record;
use crate::{Content, Error, NodeId, Part, Reply, Result, SessionId, SessionView, Store, ToolStatus};

/// In the meta of a session whose source has no id: its last node when it was first imported.
const ENDED_ON: &str = "ended_on";

pub fn prepare(store: &Store, session: &mut Sealed) -> Result<()> {
    if let Some(spare_id) = session.spare_id {
        choose_id(store, session, spare_id)?;
    }
    stored(store, session.header.id)?.map_or(Ok(()), |view| catch_up(&view, session))
}

fn stored(store: &Store, id: SessionId) -> Result<Option<SessionView>> {
    match store.view(id) {
        Err(Error::UnknownSession(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// A conversation without an id is known by how it opens, so that it can grow. But two that both open with "hi" are
/// not branches of one: unless one is the start of the other, the second gets an id from all of its content.
fn choose_id(store: &Store, session: &mut Sealed, spare_id: SessionId) -> Result<()> {
    let Some(last) = session.records.last().map(|record| record.id) else { return Ok(()) };
    if let Some(view) = stored(store, session.header.id)? {
        let meta = view.meta()?.unwrap_or_default();
        let ended_on = meta["source"][ENDED_ON].as_str().and_then(|id| id.parse::<NodeId>().ok());
        if !session.records.iter().any(|record| Some(record.id) == ended_on) && view.node(last).is_err() {
            session.header.id = spare_id;
        }
    }
    session.header.meta.get_or_insert_default()["source"][ENDED_ON] = json!(last);
    Ok(())
}

/// A file that was imported while its agent was at work may since have added to a reply: a result, or more calls.
/// A stored node never changes, so what it lacks becomes a further reply below it, and the history goes on from there.
fn catch_up(view: &SessionView, session: &mut Sealed) -> Result<()> {
    let have: HashSet<NodeId> = view.outline()?.into_iter().map(|entry| entry.id).collect();
    let ends = open_ends(session.records.iter().filter(|record| have.contains(&record.id)));
    let (mut records, mut moved) = (Vec::new(), HashMap::new());
    for mut record in std::mem::take(&mut session.records) {
        record.parent = record.parent.map(|parent| moved.get(&parent).copied().unwrap_or(parent));
        if !have.contains(&record.id) {
            records.push(record);
            continue;
        }
        let (Content::Reply(mut reply), Some(&end)) = (record.content, ends.get(&record.id)) else { continue };
        let last_note = view.node(end)?;
        let (mut tip, mut next) = ((last_note.depth, last_note.id), record.id);
        while have.contains(&next) {
            let stored = view.node(next)?;
            let had = stored.content.as_reply().map_or(&[][..], |stored| &stored.parts);
            let mut alike: HashMap<_, Vec<&Part>> = HashMap::new();
            for part in had {
                alike.entry(call_of(part)).or_default().push(part);
            }
            reply
                .parts
                .retain(|part| !alike.get(&call_of(part)).is_some_and(|had| had.iter().any(|had| covers(had, part))));
            (tip, next) = (tip.max((stored.depth, next)), NodeId::derived(&[&next.0, b"rest"]));
        }
        if reply.parts.is_empty() {
            moved.insert(end, tip.1);
        } else {
            let content = Reply { usage: None, ..reply }.into();
            records.push(Record { id: next, parent: Some(tip.1), content, label: None, ..record });
            moved.insert(end, next);
        }
    }
    session.header.leaf = session.header.leaf.map(|leaf| moved.get(&leaf).copied().unwrap_or(leaf));
    session.records = records;
    Ok(())
}

/// The nodes that nothing but notes followed, each with the last of those notes, or with itself.
fn open_ends<'a>(stored: impl Iterator<Item = &'a Record>) -> HashMap<NodeId, NodeId> {
    let (mut ends, mut owners) = (HashMap::new(), HashMap::new());
    for record in stored {
        let owner = record.parent.map(|parent| owners.get(&parent).copied().unwrap_or(parent));
        if !matches!(record.content, Content::Note(_)) {
            owner.and_then(|owner| ends.remove(&owner));
            ends.insert(record.id, record.id);
        } else if let Some(owner) = owner {
            owners.insert(record.id, owner);
            ends.entry(owner).and_modify(|end| *end = record.id);
        }
    }
    ends
}

/// A call can be covered only by one with the same id.
fn call_of(part: &Part) -> Option<String> {
    match part {
        Part::Call(call) => Some(call.id.clone()),
        _ => None,
    }
}

/// Whether `part` says nothing that `had` does not.
fn covers(had: &Part, part: &Part) -> bool {
    let is_open = |status| matches!(status, ToolStatus::Unknown | ToolStatus::NotRun);
    match (had, part) {
        (Part::Text(had), Part::Text(text)) => had.starts_with(text),
        (Part::Reasoning(had), Part::Reasoning(thought)) => had.text.starts_with(&thought.text),
        (Part::Call(had), Part::Call(call)) => {
            (&had.id, &had.name) == (&call.id, &call.name)
                && (!is_open(had.result.status) || is_open(call.result.status))
        }
        _ => had == part,
    }
}
