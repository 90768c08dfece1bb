//! The search index, as it grows, is merged and has nodes erased from it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use shuvarie::{Error, GcOptions, NodeId, Prompt, Store};

use crate::scratch::{Scratch, assert_sound, reply_with_output};

fn hits(store: &Store, query: &str) -> BTreeSet<NodeId> {
    store.search(query, 100_000).unwrap().into_iter().map(|hit| hit.node).collect()
}

/// Of a vocabulary that fills several pages, with many words that start alike.
fn word(random: &mut Rng) -> String {
    let rarity = random.u32(1..14);
    format!("wo{}", random.u32(..1 << rarity))
}

#[test]
fn it_finds_just_what_reading_every_node_would() {
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let store = Store::in_memory().unwrap();
        let mut session = store.create_session().unwrap();
        let mut kept: BTreeMap<NodeId, Vec<String>> = BTreeMap::new();
        for _ in 0..25 {
            for _ in 0..random.usize(1..40) {
                let words: Vec<String> = (0..random.usize(..60)).map(|_| word(&mut random)).collect();
                session.set_leaf(None).unwrap();
                let node = if random.bool() {
                    session.append(Prompt::new(words.join(" ")))
                } else {
                    session.append(reply_with_output(&words.join("\n")))
                };
                kept.insert(node.unwrap(), words);
            }
            if random.u8(..4) == 0 {
                for (node, _) in kept.extract_if(.., |_, _| random.u8(..3) == 0) {
                    session.delete_node(node).unwrap();
                }
                let id = session.id();
                drop(session);
                store.gc(&GcOptions::default()).unwrap();
                session = store.resume(id).unwrap();
            }

            let (whole, prefix) = (word(&mut random), word(&mut random));
            let having = |wanted: &dyn Fn(&[String]) -> bool| -> BTreeSet<NodeId> {
                kept.iter().filter(|(_, words)| wanted(words)).map(|(node, _)| *node).collect()
            };
            let has_prefix = |words: &[String]| words.iter().any(|word| word.starts_with(&prefix));
            assert_eq!(hits(&store, &format!("{whole} ")), having(&|words| words.contains(&whole)), "seed {seed}");
            assert_eq!(hits(&store, &prefix), having(&has_prefix), "seed {seed}");
            let both = having(&|words| words.contains(&whole) && has_prefix(words));
            assert_eq!(hits(&store, &format!("{whole} {prefix}")), both, "seed {seed}");
        }
        assert_sound(&store);
    }
}

#[test]
fn indexing_after_every_turn_leaves_few_segments() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    for number in 0..300 {
        session.append(Prompt::new(format!("needle {}", "hay ".repeat(300 - number)))).unwrap();
        session.store().update_index(|_, _| {}).unwrap();
    }
    assert!(scratch.count("segment") <= 10, "{}", scratch.count("segment"));
    assert_eq!(hits(session.store(), "needle").len(), 300);
}

#[test]
fn bodies_at_and_past_a_segments_reach_are_found_and_erased() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut nodes = Vec::new();
    let mut session = store.create_session().unwrap();
    for body in [1, 16_384, 16_385, 32_768, 1_i64 << 40] {
        scratch.tamper(&format!("UPDATE sqlite_sequence SET seq = {} WHERE name = 'body'", body - 1));
        nodes.push(session.append(reply_with_output(&format!("needle only{body}x"))).unwrap());
    }
    assert_eq!(hits(&store, "needle"), BTreeSet::from_iter(nodes.clone()));
    assert_eq!(scratch.count("segment"), 3);
    assert!(scratch.index_holds("only16384x") && scratch.index_holds("only32768x"));

    session.delete_node(nodes[1]).unwrap();
    drop(session);
    store.gc(&GcOptions::default()).unwrap();
    assert!(!scratch.index_holds("only16384x") && !scratch.index_holds("only32768x"));
    assert_eq!(hits(&store, "needle"), BTreeSet::from([nodes[0]]));
    assert_sound(&store);
}

#[test]
fn a_damaged_index_is_reported_and_never_stops_new_words_for_good() {
    for damage in [
        "UPDATE segment SET first = 2",
        "UPDATE segment SET first = 9223372036854775807",
        "UPDATE segment SET first = -9223372036854775808, bytes = -1",
        "UPDATE word_page SET data = x'00'",
    ] {
        let scratch = Scratch::new();
        let mut session = scratch.open().create_session().unwrap();
        session.append(Prompt::new("old")).unwrap();
        session.append(Prompt::new("older")).unwrap();
        session.store().update_index(|_, _| {}).unwrap();
        scratch.tamper(damage);

        let node = session.append(Prompt::new("a needle among other words")).unwrap();
        match session.store().search("needle", 5) {
            Ok(found) => assert_eq!(found.iter().map(|hit| hit.node).collect::<Vec<_>>(), [node], "{damage}"),
            Err(error) => assert!(matches!(error, Error::Damaged { .. }), "{damage}: {error}"),
        }
        session.store().repair().unwrap();
        assert_eq!(hits(session.store(), "old").len(), 2, "{damage}");
    }
}
