//! Fitting another agent's session to what an earlier import of it left in the store.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::foreign::{ParsedSession, READER, Stub};
use crate::store::imports::Known;
use crate::store::revise::Revision;
use crate::{Content, NodeId, Result, SessionId, SessionView, Store};

/// In the meta of a session whose source has no id: its last node when it was first imported.
const ENDED_ON: &str = "ended_on";

pub fn prepare(store: &Store, session: &mut ParsedSession) -> Result<()> {
    if let Some(spare_id) = session.spare_id {
        choose_id(store, session, spare_id)?;
    }
    store.view_if_known(session.header.id)?.map_or(Ok(()), |view| catch_up(&view, session))
}

/// A conversation without an id is known by how it opens, so that it can grow. But two that both open with "hi" are
/// not branches of one: unless one is the start of the other, the second gets an id from all of its content.
fn choose_id(store: &Store, session: &mut ParsedSession, spare_id: SessionId) -> Result<()> {
    let Some(last) = session.stubs.last().map(|stub| stub.id) else { return Ok(()) };
    if let Some(view) = store.view_if_known(session.header.id)? {
        let meta = view.meta()?.unwrap_or_default();
        let ended_on = meta["source"][ENDED_ON].as_str().and_then(|id| id.parse::<NodeId>().ok());
        if !session.stubs.iter().any(|stub| Some(stub.id) == ended_on) && view.node(last).is_err() {
            session.header.id = spare_id;
        }
    }
    session.header.meta.get_or_insert_default()["source"][ENDED_ON] = json!(last);
    Ok(())
}

/// If the session is a copy that was handed to another agent, keeps only what that agent added, below where it left.
pub fn take_back(store: &Store, session: &mut ParsedSession) -> Result<()> {
    let begins = session.stubs.first().and_then(|stub| stub.created_at);
    let Some(handed) = store.handover(session.fact("id").unwrap_or_default(), begins)? else { return Ok(()) };
    if store.view_if_known(handed.session)?.is_none() {
        return Ok(());
    }
    let is_copied = |stub: &Stub| stub.created_at.is_some_and(|at| handed.times.contains(&at.as_millisecond()));
    let copied: HashSet<NodeId> = session.stubs.iter().filter(|stub| is_copied(stub)).map(|stub| stub.id).collect();
    let left_at = |node: NodeId| if copied.contains(&node) { handed.node } else { node };
    session.stubs.retain(|stub| !copied.contains(&stub.id));
    for stub in &mut session.stubs {
        stub.parent = Some(stub.parent.map_or(handed.node, left_at));
        stub.kept = stub.kept.filter(|kept| !copied.contains(kept));
    }
    let header = &mut session.header;
    header.id = handed.session;
    header.leaf = header.leaf.map(left_at);
    header.title = None;
    session.is_returning = true;
    Ok(())
}

/// The id of the version of a node that follows this one.
fn next_version(id: NodeId) -> NodeId {
    NodeId::derived(&[&id.0, b"again"])
}

/// The file may now say more of a node than it did: a result has come, or this release reads what an earlier one lost.
/// A stored node never changes, so it gets a new version beside it, and all below it does too.
fn catch_up(view: &SessionView, session: &mut ParsedSession) -> Result<()> {
    let (nodes, erased) = view.known()?;
    let known: HashMap<NodeId, &Known> = nodes.iter().map(|node| (node.id, node)).collect();
    let erased: HashSet<NodeId> = erased.into_iter().collect();
    let exists = |id: &NodeId| known.contains_key(id) || erased.contains(id);
    let mut renamed: HashMap<NodeId, NodeId> = HashMap::new();
    let mut successors = Vec::new();
    for stub in &mut session.stubs {
        let current = |id: NodeId| renamed.get(&id).copied().unwrap_or(id);
        let (own, own_parent) = (stub.id, stub.parent);
        stub.parent = own_parent.map(current);
        stub.kept = stub.kept.map(current);
        stub.excludes = stub.excludes.map(|(node, how)| (current(node), how));
        stub.id =
            std::iter::successors(Some(own), |id| Some(next_version(*id))).take_while(exists).last().unwrap_or(own);
        if let Some(stored) = known.get(&stub.id).filter(|stored| !stored.is_trashed) {
            let mut content = session.contents.get(stub.index).into_owned();
            if let Content::Reply(reply) = &mut content {
                reply.settle();
            }
            let says_more = (content.text_bytes(), !content.is_cut()) > (stored.bytes, !stored.is_cut);
            if says_more || stub.parent != own_parent && stub.parent != stored.parent {
                stub.id = next_version(stored.id);
                successors.push((stored.id, stub.id));
            }
        }
        if stub.id != own {
            renamed.insert(own, stub.id);
        }
    }
    let header = &mut session.header;
    header.leaf = header.leaf.map(|leaf| renamed.get(&leaf).copied().unwrap_or(leaf));

    let source = &view.meta()?.unwrap_or_default()["source"];
    let moves_leaf = session.is_sequel && header.leaf.is_some_and(|leaf| !exists(&leaf));
    // Release 0.6.0 made a root of a sequel, which is still there when the first file has been put right.
    let has_loose_sequel =
        moves_leaf && nodes.iter().filter(|node| node.parent.is_none() && !node.is_trashed).count() > 1;
    let was_misread = has_loose_sequel || source["format"].is_string() && source[READER].is_null();
    let corrects = was_misread && !session.is_returning;
    // What it misread as branches or roots of their own can be told only where the whole file could be read.
    let is_all_suspect = corrects && session.warnings.is_empty();
    let stale = stale(&nodes, &session.stubs, &successors, is_all_suspect);

    header.revision = Revision { stale, successors, moves_leaf, corrects };
    Ok(())
}

/// The tops of the subtrees that hold nothing but former readings of the file. The user's own nodes keep theirs.
fn stale(nodes: &[Known], stubs: &[Stub], successors: &[(NodeId, NodeId)], is_all_suspect: bool) -> Vec<NodeId> {
    let replaced: HashSet<NodeId> = successors.iter().map(|(old, _)| *old).collect();
    if replaced.is_empty() && !is_all_suspect {
        return Vec::new();
    }
    let mut needed: HashSet<NodeId> = stubs.iter().flat_map(|stub| [Some(stub.id), stub.parent]).flatten().collect();
    let times: HashSet<_> = stubs.iter().filter_map(|stub| stub.created_at).collect();
    for node in nodes.iter().rev().filter(|node| !node.is_trashed) {
        let is_from_file = replaced.contains(&node.id) || times.contains(&node.created_at);
        if needed.contains(&node.id) || !is_from_file {
            needed.extend(node.parent.into_iter().chain([node.id]));
        }
    }
    let is_top =
        |node: &&Known| !needed.contains(&node.id) && node.parent.is_none_or(|parent| needed.contains(&parent));
    let tops = nodes.iter().filter(|node| !node.is_trashed).filter(is_top);
    tops.map(|node| node.id).filter(|top| is_all_suspect || replaced.contains(top)).collect()
}

/// Moves the session that release 0.6.0 made of the same file to the trash, unless something has been added to it.
pub fn trash_misread(store: &Store, mut misread: ParsedSession) -> Result<Option<String>> {
    if let Some(spare_id) = misread.spare_id {
        choose_id(store, &mut misread, spare_id)?;
    }
    let Some(view) = store.view_if_known(misread.header.id)? else { return Ok(None) };
    let info = view.info()?;
    let from_file: HashSet<NodeId> = misread.stubs.iter().map(|stub| stub.id).collect();
    if info.trashed || info.holder.is_some() || !view.outline()?.iter().all(|node| from_file.contains(&node.id)) {
        return Ok(None);
    }
    store.resume(info.id)?.delete()?;
    Ok(Some(format!("an earlier import misread it as session {}, which is now in the trash", info.id.short())))
}

/// Whether an import would make the session, and how many nodes it would add.
pub fn count_new(store: &Store, session: &ParsedSession) -> Result<(bool, u64)> {
    let known = store.view_if_known(session.header.id)?.map(|view| view.known()).transpose()?;
    let is_new = known.is_none();
    let (nodes, erased) = known.unwrap_or_default();
    let had: HashSet<NodeId> = nodes.iter().map(|node| node.id).chain(erased).collect();
    Ok((is_new, session.stubs.iter().filter(|stub| !had.contains(&stub.id)).count() as u64))
}
