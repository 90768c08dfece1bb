//! An export is the session as it was when it began, or an error, whatever happens meanwhile.

use std::io::{self, Write};

use shuvarie::formats::{self, ExportOptions, Format};
use shuvarie::{Error, GcOptions, NodeId, Prompt, Reply, Session, Store, Summary};

use crate::helpers::*;

/// Runs `change` when the first bytes arrive, which is long before the last node is read.
struct Meddler<F>(Option<F>, Vec<u8>);

impl<F: FnOnce()> Write for Meddler<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(change) = self.0.take() {
            change();
        }
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn erase(mut session: Session, node: NodeId) {
    session.delete_node(node).unwrap();
    let store = session.store().clone();
    drop(session);
    store.gc(&GcOptions::default()).unwrap();
}

#[test]
#[ignore = "slow"]
fn slow_no_change_cuts_an_export_short() {
    type Change = fn(Session, NodeId);
    let changes: [(Change, bool); 4] = [
        (|mut session, node| drop(session.delete_node(node).unwrap()), true),
        (
            |mut session, node| {
                session.fork(node).unwrap();
                session.append(Prompt::new("other")).unwrap();
            },
            true,
        ),
        (
            |mut session, _| {
                session.append(Prompt::new("more")).unwrap();
                session.rename(Some("later")).unwrap();
            },
            true,
        ),
        (erase, false),
    ];
    for format in [Format::Json, Format::Markdown, Format::Html] {
        for (change, succeeds) in changes {
            let folder = tempfile::tempdir().unwrap();
            let mut session = Store::open(folder.path()).unwrap().create_session().unwrap();
            // Twice what an export reads ahead.
            let third =
                (0..90).map(|_| session.append(Prompt::new("x".repeat(100_000))).unwrap()).collect::<Vec<_>>()[2];
            let view = Store::open(folder.path()).unwrap().view(session.id()).unwrap();
            let before = export(&view, format);
            let mut options = ExportOptions::default();
            options.format = format;
            let mut out = Meddler(Some(|| change(session, third)), Vec::new());
            let exported = formats::export(&view, &mut out, &options);
            if succeeds {
                assert!(exported.is_ok() && out.1 == before.as_bytes(), "{format:?}");
            } else {
                assert!(matches!(exported, Err(Error::Changed(_))), "{format:?}: {exported:?}");
            }
        }
    }
}

#[test]
fn a_path_is_the_one_that_was_active_when_it_was_asked_for() {
    let mut session = store().create_session().unwrap();
    let ids: Vec<NodeId> = (0..600).map(|_| session.append(Reply::from_text("step")).unwrap()).collect();
    let path = session.path();
    session.delete_node(ids[1]).unwrap();
    assert_eq!(path.map(|node| node.unwrap().id).collect::<Vec<_>>(), ids);
}

#[test]
fn every_node_keeps_its_parent_across_pages_branches_and_gaps() {
    let mut session = store().create_session().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut ids = Vec::new();
    for step in 0..1200 {
        if step > 0 && random.u8(..8) == 0 {
            session.fork(ids[random.usize(..ids.len())]).unwrap();
        }
        if random.u8(..100) == 0 {
            let unwanted = session.append(Reply::from_text("a gap")).unwrap();
            session.delete_node(unwanted).unwrap();
        }
        ids.push(session.append(Reply::from_text("step ".repeat(step % 100))).unwrap());
    }
    let one_by_one: Vec<_> = ids.iter().map(|id| session.node(*id).unwrap()).collect();
    assert_eq!(nodes(&session), one_by_one);
    assert_round_trips(&session);
}

#[test]
fn summaries_that_keep_everything_do_not_square_a_snapshot() {
    let size = |rounds| {
        let mut session = store().create_session().unwrap();
        let first = session.append(Prompt::new("first")).unwrap();
        for _ in 0..rounds {
            session.append(Reply::from_text("x".repeat(2000))).unwrap();
            session.append(Summary::new("so far", Some(first))).unwrap();
        }
        export(&session, Format::Json).len()
    };
    assert!(size(400) < 4 * size(100));
}

#[test]
fn half_an_emoji_costs_a_snapshot_one_character() {
    let mut session = store().create_session().unwrap();
    session.append(Prompt::new(format!("a HALF b {} \u{1f600}", "x".repeat(300_000)))).unwrap();
    let text = nodes(&read(export(&session, Format::Json).replace("HALF", r"\ud83d")))[0].content.text().into_owned();
    assert!(text.starts_with("a \u{fffd} b") && text.ends_with('\u{1f600}'));
}

#[test]
fn text_cannot_be_reversed_in_a_transcript_or_a_page() {
    let mut session = store().create_session().unwrap();
    session.append(Prompt::new("a\u{202e}b\u{2067}c")).unwrap();
    for format in [Format::Markdown, Format::Html] {
        assert!(export(&session, format).contains("abc"));
    }
}
