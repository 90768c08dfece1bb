//! Finding words.

use shuvarie::{Delta, Note, Prompt, Reply, Store, Summary, ToolCall};

use crate::scratch::{Scratch, assert_sound, noise, reply_with_output, turn};

fn store_of(prompts: &[&str]) -> Store {
    let store = Store::in_memory().unwrap();
    let mut session = store.create_session().unwrap();
    prompts.iter().for_each(|text| _ = session.append(Prompt::new(*text)).unwrap());
    store
}

/// Each hit's snippet, with its highlights in brackets.
fn found(store: &Store, query: &str) -> Vec<String> {
    let bracketed = |hit: shuvarie::Hit| {
        let mut snippet = hit.snippet;
        for range in hit.highlights.iter().rev() {
            snippet.insert(range.end, ']');
            snippet.insert(range.start, '[');
        }
        snippet
    };
    store.search(query, 20).unwrap().into_iter().map(bracketed).collect()
}

#[test]
fn words_are_found_in_any_script_and_inside_identifiers() {
    let store = store_of(&[
        "请修复parser错误",
        "foo-bar::baz()",
        "Écriture à Łódź",
        "parseHttpHeader",
        "テストが失敗する",
        "ОШИБКА 🦀",
    ]);
    for (query, expected) in [
        ("parser", "请修复[parser]错误"),
        ("错误", "请修复parser[错误]"),
        ("修", "请[修]复parser错误"),
        ("foo-bar", "[foo]-[bar]::baz()"),
        ("ECRITURE lodz", "[Écriture] à [Łódź]"),
        ("header", "parseHttp[Header]"),
        ("parsehttp", "[parseHttpHeader]"),
        ("失敗", "テストが[失敗]する"),
        ("ошибка", "[ОШИБКА] 🦀"),
        ("🦀", "ОШИБКА [🦀]"),
    ] {
        assert_eq!(found(&store, query), [expected], "{query}");
    }
    for absent in ["误错", "foo qux", "ecrit ", "ba"] {
        assert_eq!(found(&store, absent), [""; 0], "{absent}");
    }
}

#[test]
fn no_query_is_a_syntax_error() {
    let store = store_of(&["this AND that, NEAR prose: \"quoted\""]);
    for query in ["AND", "NEAR(this that)", "prose:this", "\"quoted", "-this", "^this", "this*", "{this}"] {
        assert_eq!(found(&store, query).len(), 1, "{query}");
    }
    let pieces = [
        "\"", "'", "*", "(", ")", ":", " ", "OR", "\0", "\u{301}", "\u{FF02}", "ﷺ", "½", "ǅ", "错", "İ", "\u{FE0F}",
        "a",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let text: String = (0..rng.usize(..8)).map(|_| rng.choice(pieces).unwrap()).collect();
        let hits = found(&store_with(&store, &text), &text);
        assert!(!hits.is_empty() || !text.chars().any(char::is_alphanumeric), "{text:?} does not find itself");
    }
    assert_eq!(found(&store, &noise(1, 1 << 20)), [""; 0]);
    assert_sound(&store);
}

/// `store`, keeping to a new workspace whose one node is `text`.
fn store_with(store: &Store, text: &str) -> Store {
    let store = store.within(Some(fastrand::u64(..).to_string().as_ref()));
    store.create_session().unwrap().append(Prompt::new(text)).unwrap();
    store
}

#[test]
fn search_covers_every_kind_and_branch_and_a_reply_in_progress() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    turn(&mut session, "needle asked", "needle answered");
    session.undo().unwrap();
    session.append(Summary::new("needle summarised", None)).unwrap();
    session.append(Note::new("needle noted", false)).unwrap();
    session.append(reply_with_output(&format!("{} needle", noise(1, 100_000)))).unwrap();
    session.open_reply(Reply::default()).unwrap();
    session.stream(&[Delta::Call(ToolCall::new("id", "grep", r#"{"pattern":"line\nneedle"}"#))]).unwrap();
    session.finish_reply().unwrap();
    session.open_reply(Reply::from_text("nee")).unwrap();
    session.stream(&[Delta::Text("dle streaming".into())]).unwrap();

    let hits = found(&scratch.open(), "needle");
    assert_eq!(hits.len(), 7, "{hits:?}");
    assert!(hits.iter().all(|hit| hit.contains("[needle]") && hit.len() < 250), "{hits:?}");
}

#[test]
fn a_phrase_outranks_scattered_words_and_prose_outranks_any_amount_of_output() {
    let store = store_of(&["the lock file", "file a bug about the lock"]);
    assert_eq!(found(&store, "lock file"), ["the [lock] [file]", "[file] a bug about the [lock]"]);

    let mut session = store.create_session().unwrap();
    (0..600).for_each(|_| _ = session.append(reply_with_output("lock file")).unwrap());
    assert_eq!(found(&store, "lock file")[0], "the [lock] [file]");
}

#[test]
fn indexing_from_several_connections_at_once_indexes_each_node_once() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    (0..200).for_each(|number| _ = turn(&mut session, &format!("needle n{number}"), &noise(number, 10_000)));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(scratch.open().search("needle", 1000).unwrap().len(), 200));
        }
    });
    assert_sound(session.store());
}

#[test]
fn the_best_match_wins_however_many_newer_ones_there_are() {
    let store = shuvarie::Store::in_memory().unwrap();
    let mut session = store.create_session().unwrap();
    let padded = |text: &str| shuvarie::Prompt::new(format!("{text} {}", "and so on ".repeat(70)));
    let phrase = session.append(padded("the busy timeout")).unwrap();
    let repeated = session.append(padded("quince, quince and quince")).unwrap();
    let short = session.append(shuvarie::Prompt::new("medlar")).unwrap();
    for _ in 0..1000 {
        session.append(padded("a timeout of medlar when quince is busy")).unwrap();
    }
    for (query, best) in [("busy timeout", phrase), ("quince", repeated), ("medlar", short)] {
        assert_eq!(store.search(query, 5).unwrap()[0].node, best, "{query}");
    }
}
