//! Excluding, picking and amending.

use shuvarie::formats::{self, ExportOptions, ImportOptions, Importer, Source};
use shuvarie::{
    Exclusion, Filter, NodeId, Prompt, Reply, Session, SessionView, Store, Summary, ToolCall, ToolResult, ToolStatus,
    Usage,
};

fn turn(session: &mut Session, word: &str) -> [NodeId; 2] {
    let mut call = ToolCall::new("1", "grep", "{}");
    call.result = ToolResult::new(ToolStatus::Ok, format!("output of {word}"));
    let mut reply = Reply::from_text(word.to_uppercase());
    reply.parts.push(call.into());
    reply.usage = Some(Usage::new(10, 1));
    [session.append(Prompt::new(word)).unwrap(), session.append(reply).unwrap()]
}

fn with_turns<const N: usize>(words: [&str; N]) -> (Session, [[NodeId; 2]; N]) {
    let mut session = Store::in_memory().unwrap().create_session().unwrap();
    let turns = words.map(|word| turn(&mut session, word));
    (session, turns)
}

fn sent(session: &SessionView) -> String {
    let context = session.context(u64::MAX).unwrap();
    let nodes = context.summary.iter().chain(&context.nodes);
    nodes.map(|node| node.content.text().into_owned()).collect::<Vec<_>>().join(" ")
}

fn requests(session: &SessionView) -> u64 {
    session.spending().unwrap().iter().map(|row| row.requests).sum()
}

#[test]
fn an_exclusion_holds_through_every_move_up_its_branch() {
    let moves: [fn(&mut Session, NodeId); 5] = [
        |session, _| drop(session.undo().unwrap()),
        |session, _| _ = session.replay().unwrap(),
        |session, last| _ = session.fork(last).unwrap(),
        |session, last| drop(session.delete_node(last).unwrap()),
        |session, last| *session = session.fork_session(Some(last)).unwrap(),
    ];
    for make_move in moves {
        let (mut session, [_, bad, last]) = with_turns(["a", "bad", "c"]);
        assert_eq!(session.exclude(bad[0], Exclusion::Whole).unwrap(), bad);
        assert_eq!(sent(&session), "a A c C");
        make_move(&mut session, last[0]);
        turn(&mut session, "d");
        assert!(["a A d D", "a A c d D"].contains(&sent(&session).as_str()), "{}", sent(&session));
        session.include(bad[0]).unwrap();
        assert!(sent(&session).starts_with("a A bad BAD"));
        assert_eq!(session.store().check().unwrap(), []);
    }
}

#[test]
fn other_branches_are_as_they_were_and_going_back_and_forth_adds_nothing() {
    let (mut session, [first, other]) = with_turns(["a", "b"]);
    session.undo().unwrap();
    let own = turn(&mut session, "c");
    session.exclude(first[0], Exclusion::Whole).unwrap();
    session.fork(other[1]).unwrap();
    assert_eq!(sent(&session), "a A b B");
    assert_eq!(sent(&session.fork_session(Some(own[1])).unwrap()), "c C");
    session.fork(own[1]).unwrap();
    assert_eq!(sent(&session), "c C");

    for _ in 0..3 {
        session.undo().unwrap();
        session.redo().unwrap();
    }
    assert_eq!(session.info().unwrap().nodes, 8);
    assert!(session.exclude(other[0], Exclusion::Whole).is_err());
}

#[test]
fn an_excluded_last_turn_is_not_replayed_and_an_excluded_summary_gives_back_what_it_stood_for() {
    let (mut session, [_, bad]) = with_turns(["a", "bad"]);
    session.exclude(bad[0], Exclusion::Whole).unwrap();
    session.replay().unwrap();
    assert_eq!(sent(&session), "a");

    let summary = session.append(Summary::new("gist", None)).unwrap();
    assert_eq!(sent(&session), "gist");
    session.exclude(summary, Exclusion::Whole).unwrap();
    assert_eq!(sent(&session), "a");
}

#[test]
fn excluded_results_leave_the_context_and_a_search_that_asks_for_that() {
    let (mut session, [first, _]) = with_turns(["a", "b"]);
    assert_eq!(session.exclude(first[0], Exclusion::Results).unwrap(), [first[1]]);
    let context = format!("{:?}", session.context(u64::MAX).unwrap());
    assert!(!context.contains("output of a") && context.contains("output of b") && sent(&session) == "a A b B");

    let mut filter = Filter::default();
    filter.hide_excluded = true;
    assert_eq!(session.store().search("grep output", 9).unwrap().len(), 2);
    assert_eq!(session.store().filtered(filter).search("grep output of", 9).unwrap().len(), 1);
}

#[test]
fn a_snapshot_carries_exclusions_and_only_then_needs_a_newer_reader() {
    let (mut session, [first, _]) = with_turns(["a", "b"]);
    let snapshot = |session: &SessionView| {
        let mut snapshot = Vec::new();
        formats::export(session, &mut snapshot, &ExportOptions::default()).unwrap();
        String::from_utf8(snapshot).unwrap()
    };
    assert!(snapshot(&session).contains(r#""version":1"#));
    session.exclude(first[0], Exclusion::Whole).unwrap();
    assert!(snapshot(&session).contains(r#""version":2"#));

    let other = Store::in_memory().unwrap();
    let source = Source::from_reader("a", snapshot(&session).as_bytes()).unwrap();
    Importer::new(&other, &ImportOptions::default()).import(source, |_, _| {}).remove(0).unwrap();
    assert_eq!(sent(&other.view(session.id()).unwrap()), "b B");
}

#[test]
fn a_pick_copies_one_turn_bills_nothing_and_is_reversed_by_redo() {
    let (mut session, [_, wanted, _]) = with_turns(["a", "b", "c"]);
    session.fork(wanted[0]).unwrap();
    turn(&mut session, "d");
    let own = SessionView::clone(&session);
    session.pick(&own, wanted[1]).unwrap();
    assert_eq!((sent(&session).as_str(), requests(&session)), ("a A d D b B", 4));
    session.redo().unwrap();
    assert_eq!(sent(&session), "a A d D");

    let mut other = own.store().create_session().unwrap();
    other.pick(&own, wanted[0]).unwrap();
    assert_eq!((sent(&other).as_str(), requests(&other)), ("b B", 0));
}

#[test]
fn an_amendment_keeps_what_followed_with_its_summaries_and_exclusions() {
    let (mut session, [first, second, third]) = with_turns(["a", "b", "c"]);
    let summary = session.append(Summary::new("gist", Some(second[0]))).unwrap();
    session.exclude(third[0], Exclusion::Whole).unwrap();
    for (node, expected) in [(first[0], "gist b B"), (second[1], "gist b new"), (summary, "new b B")] {
        session.amend(node, "new").unwrap();
        assert_eq!((sent(&session).as_str(), requests(&session)), (expected, 3));
        assert_eq!(session.path().map(|node| node.unwrap().content.calls().count()).sum::<usize>(), 3);
        session.redo().unwrap();
        assert_eq!(sent(&session), "gist b B");
    }
    assert!(session.amend(first[0], " ").is_err());
    assert_eq!(session.store().check().unwrap(), []);
}
