//! Every way of reading a session, beside what the model says it should give.

use std::collections::BTreeSet;

use fastrand::Rng;
use shuvarie::{Content, Context, Node, NodeId, ReplyState, SessionView};

use super::invent::WORDS;
use crate::model::Model;
use crate::scratch::path_of;

#[track_caller]
pub fn nodes(found: &[Node], expected: &[NodeId], model: &Model) {
    assert_eq!(found.iter().map(|node| node.id).collect::<Vec<_>>(), expected);
    for node in found {
        let entry = model.entry(node.id);
        assert_eq!((node.parent, &node.content, &node.label), (entry.parent, &entry.content, &entry.label));
        assert_eq!(node.depth as usize, model.path_to(entry.parent).len());
    }
}

pub fn path_and_totals(view: &SessionView, model: &Model) {
    assert_eq!(view.leaf().unwrap(), model.leaf);
    nodes(&path_of(view), &model.path(), model);
    let info = view.info().unwrap();
    assert_eq!((info.nodes, info.bytes), (model.visible().len() as u64, model.bytes()));
}

pub fn everything(view: &SessionView, model: &Model, rng: &mut Rng) {
    whole_tree(view, model);
    pages(view, model, rng.usize(1..5));
    context(&view.context(u64::MAX).unwrap(), model, model.leaf);
    turn(view, model);
    ledger(view, model);
    search(view, model, rng.choice(WORDS).unwrap());
    let visible = model.visible();
    for _ in 0..visible.len().min(4) {
        around(view, model, *rng.choice(&visible).unwrap(), *rng.choice(&visible).unwrap());
    }
}

fn whole_tree(view: &SessionView, model: &Model) {
    let (visible, path) = (model.visible(), model.path());
    let all: Vec<Node> = view.nodes().collect::<Result<_, _>>().unwrap();
    nodes(&all, &visible, model);
    for attachment in all.iter().flat_map(|node| node.content.attachments()) {
        assert_eq!(view.store().attachment(attachment).unwrap(), Some(vec![attachment.name.parse().unwrap(); 100]));
    }

    let outline = view.outline().unwrap();
    assert_eq!(outline.len(), all.len());
    for (entry, node) in outline.iter().zip(&all) {
        assert_eq!((entry.id, entry.parent.map(|parent| outline[parent].id)), (node.id, node.parent));
        assert_eq!((entry.kind, entry.cut), (node.content.kind(), node.content.is_cut()));
        assert_eq!((entry.active, entry.label.as_deref()), (path.contains(&node.id), node.label.as_deref()));
        assert_eq!(entry.calls().count(), node.content.calls().count());
    }
    assert_eq!(view.children(None).unwrap(), model.children(None));
    let tips = visible.iter().filter(|id| all.iter().all(|node| node.parent != Some(**id)));
    assert_eq!(view.branches().unwrap(), tips.count() as u64);
}

fn pages(view: &SessionView, model: &Model, size: usize) {
    let (mut upwards, mut page) = (Vec::new(), view.last(size).unwrap());
    while let Some(top) = page.first().map(|node| node.id) {
        assert!(page.len() <= size);
        upwards.splice(..0, page);
        page = view.before(top, size).unwrap();
    }
    nodes(&upwards, &model.path(), model);

    let (mut downwards, mut page) = (Vec::new(), view.first(size).unwrap());
    while let Some(bottom) = page.last().map(|node| node.id) {
        assert!(page.len() <= size);
        downwards.extend(page);
        page = view.after(bottom, size).unwrap();
    }
    nodes(&downwards, &model.path(), model);
}

fn around(view: &SessionView, model: &Model, id: NodeId, other: NodeId) {
    let (is_active, below) = (model.path().contains(&id), model.newest_below(id));
    assert_eq!(view.is_active(id).unwrap(), is_active);
    assert_eq!(view.find_node(&id.short()).unwrap(), id);
    assert_eq!(view.children(Some(id)).unwrap(), model.children(Some(id)));
    assert_eq!(view.tip(id).unwrap(), below.last().copied().unwrap_or(id));
    nodes(&view.before(id, usize::MAX).unwrap(), &model.path_to(model.entry(id).parent), model);
    if !is_active {
        nodes(&view.after(id, usize::MAX).unwrap(), &below, model);
    }
    let shared = model.path_to(Some(id)).into_iter().rfind(|above| model.path_to(Some(other)).contains(above));
    assert_eq!(view.common_ancestor(id, other).unwrap(), shared);
    context(&view.clipped_context(Some(id), u64::MAX, usize::MAX).unwrap(), model, Some(id));

    let (whole, clipped) = (model.context(Some(id)).1, view.clipped_context(Some(id), 100, usize::MAX).unwrap());
    nodes(&clipped.nodes, &whole[whole.len() - clipped.nodes.len()..], model);
    assert!(clipped.omitted as usize >= whole.len() - clipped.nodes.len());
}

fn context(found: &Context, model: &Model, end: Option<NodeId>) {
    let (summary, seen) = model.context(end);
    assert_eq!((found.summary.as_ref().map(|node| node.id), found.omitted), (summary, 0));
    nodes(&found.nodes, &seen, model);
}

fn turn(view: &SessionView, model: &Model) {
    let is_cut = model.path().into_iter().rev().find_map(|id| match &model.entry(id).content {
        Content::Prompt(_) => Some(true),
        Content::Reply(reply) => Some(reply.state != ReplyState::Open && reply.awaits_continuation()),
        _ => None,
    });
    assert_eq!(view.turn_is_cut().unwrap(), is_cut.unwrap_or(false));
}

fn ledger(view: &SessionView, model: &Model) {
    let found = view.store().spending(&Default::default()).unwrap();
    assert_eq!(found, view.spending().unwrap());
    let (rows, spent) = (found.iter(), model.ledger.iter());
    assert_eq!(rows.clone().map(|row| row.requests).sum::<u64>(), spent.len() as u64);
    assert_eq!(
        rows.clone().map(|row| row.usage.input).sum::<u64>(),
        spent.clone().map(|usage| usage.input).sum::<u64>()
    );
    assert_eq!(rows.filter_map(|row| row.usage.cost).sum::<f64>(), spent.filter_map(|usage| usage.cost).sum::<f64>());
}

fn search(view: &SessionView, model: &Model, word: &str) {
    let has_word = |id: &NodeId| {
        let content = &model.entry(*id).content;
        content.text().contains(word)
            || content.calls().any(|call| call.arguments.contains(word) || call.result.output.contains(word))
    };
    let found: BTreeSet<NodeId> = view.store().search(word, 1000).unwrap().iter().map(|hit| hit.node).collect();
    assert_eq!(found, model.visible().into_iter().filter(has_word).collect());
}
