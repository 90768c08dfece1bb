//! Search by meaning, with vectors made by counting letters.

use shuvarie::{Error, GcOptions, Note, Prompt, Store};

use crate::scratch::{Scratch, reply_with_output, turn};

fn embed(text: &str) -> Vec<f32> {
    ['a', 'b', 'c'].map(|letter| text.matches(letter).count() as f32).to_vec()
}

/// Embeds in batches of two, and returns the passages' text.
fn embed_all(store: &Store, model: &str) -> Vec<String> {
    let (mut texts, mut after) = (Vec::new(), None);
    loop {
        let passages = store.passages_to_embed(model, after.as_ref(), 2).unwrap();
        let Some(last) = passages.last() else { return texts };
        after = Some(last.clone());
        texts.extend(passages.iter().map(|passage| passage.text().to_owned()));
        let vectors: Vec<_> = passages.iter().map(|passage| (passage.clone(), embed(passage.text()))).collect();
        store.put_embeddings(model, &vectors).unwrap();
    }
}

fn nearest(store: &Store, model: &str, text: &str) -> Vec<String> {
    store.search_by_meaning(model, &embed(text), 2).unwrap().into_iter().map(|hit| hit.snippet).collect()
}

#[test]
fn each_node_is_embedded_once_and_the_nearest_come_first() {
    let store = Store::in_memory().unwrap();
    let mut session = store.create_session().unwrap();
    turn(&mut session, "aaaaaaaaaaaac", "bbb");
    turn(&mut session, " ", "abb");
    session.append(Note::new("injected", true)).unwrap();
    session.append(reply_with_output("ccc")).unwrap();
    assert!(store.passages_to_embed("model", None, 0).unwrap().is_empty());
    assert_eq!(embed_all(&store, "model"), ["aaaaaaaaaaaac", "bbb", "abb", "run_shell env\nccc"]);
    assert_eq!(nearest(&store, "model", "b"), ["bbb", "abb"]);

    session.append(Prompt::new("错".repeat(1000))).unwrap();
    assert_eq!(embed_all(&store, "model"), ["错".repeat(400)], "only what is new, and only its start");
}

#[test]
fn vectors_of_another_model_or_length_are_never_compared() {
    let store = Store::in_memory().unwrap();
    turn(&mut store.create_session().unwrap(), "aaa", "bbb");
    embed_all(&store, "old");
    assert_eq!(nearest(&store, "new", "a"), [""; 0]);
    assert_eq!(store.search_by_meaning("old", &[1.0], 5).unwrap(), []);
    assert_eq!(embed_all(&store, "new").len(), 2);
    assert_eq!((nearest(&store, "old", "a").len(), nearest(&store, "new", "a").len()), (0, 2));
}

#[test]
fn a_vector_that_is_not_numbers_is_refused() {
    let store = Store::in_memory().unwrap();
    turn(&mut store.create_session().unwrap(), "aaa", "bbb");
    let passage = store.passages_to_embed("model", None, 1).unwrap().remove(0);
    for vector in [vec![], vec![f32::NAN, 1.0, 1.0], vec![f32::INFINITY, 1.0, 1.0]] {
        assert!(matches!(store.search_by_meaning("model", &vector, 1), Err(Error::Invalid(_))));
        assert!(matches!(store.put_embeddings("model", &[(passage.clone(), vector)]), Err(Error::Invalid(_))));
    }
}

#[test]
fn a_deleted_node_is_not_found_and_gc_erases_its_vector() {
    let scratch = Scratch::new();
    let store = scratch.open();
    let mut session = store.create_session().unwrap();
    let (_, reply) = turn(&mut session, "aaa", "bbb");
    let stale = store.passages_to_embed("model", None, 2).unwrap().remove(1);
    embed_all(&store, "model");
    session.delete_node(reply).unwrap();
    assert_eq!(nearest(&store, "model", "b"), ["aaa"]);

    drop(session);
    store.gc(&GcOptions::default()).unwrap();
    store.put_embeddings("model", &[(stale, embed("bbb"))]).unwrap();
    assert_eq!(scratch.count("embedding"), 1);
}

#[test]
fn what_is_excluded_can_be_hidden_from_a_search_by_meaning() {
    let store = Store::in_memory().unwrap();
    let mut session = store.create_session().unwrap();
    let prompt = session.append(Prompt::new("bbb")).unwrap();
    turn(&mut session, "aab", "aaa");
    embed_all(&store, "model");
    session.exclude(prompt, shuvarie::Exclusion::Whole).unwrap();
    let mut filter = shuvarie::Filter::default();
    filter.hide_excluded = true;
    assert_eq!(nearest(&store, "model", "b"), ["bbb", "aab"]);
    assert_eq!(nearest(&store.filtered(filter), "model", "b"), ["aab", "aaa"]);
}
