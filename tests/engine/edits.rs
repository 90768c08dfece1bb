//! Several changes in one transaction.

use shuvarie::{Delta, Edit, Error, Kind, Note, Prompt, Reply, Summary};

use crate::scratch::{Scratch, assert_sound, texts, turn};

#[test]
fn an_edit_of_many_moves_is_one_step_for_redo() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    let (first, answer) = turn(&mut session, "one", "two");
    let (second, _) = turn(&mut session, "three", "four");

    let mut edit = Edit::new();
    edit.fork(first);
    edit.append(Prompt::new("another root"));
    edit.fork(second);
    let note = edit.append(Note::new("aside", true));
    edit.set_label(note, Some(" kept\nhere "));
    edit.append(Summary::new("so far", Some(note)));
    session.edit(edit).unwrap();

    assert_eq!(texts(&session), ["one", "two", "aside", "so far"]);
    assert_eq!(session.find_node("kept here").unwrap(), note);
    assert_eq!(session.node(note).unwrap().parent, Some(answer));
    session.redo().unwrap();
    assert_eq!(texts(&session), ["one", "two", "three", "four"]);
    assert!(matches!(session.redo(), Err(Error::NothingToRedo)));
    assert_sound(session.store());
}

#[test]
fn an_edit_that_is_refused_at_its_last_change_changes_nothing() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    let (first, answer) = turn(&mut session, "one", "two");
    session.open_reply(Reply::default()).unwrap();

    let mut edit = Edit::new();
    edit.fork(first);
    edit.append(Prompt::new("elsewhere"));
    edit.append(Summary::new("keeps a node of another branch", Some(answer)));
    assert!(matches!(session.edit(edit), Err(Error::Invalid(_))));

    session.stream(&[Delta::Text("still open".into())]).unwrap();
    assert_eq!(texts(&session), ["one", "two", "still open"]);
    assert_eq!(session.info().unwrap().nodes, 3);
    assert!(matches!(session.redo(), Err(Error::NothingToRedo)));
}

#[test]
fn the_first_prompt_of_an_edit_gives_the_title_and_ends_redo() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    session.append(Note::new("before", false)).unwrap();
    session.set_leaf(None).unwrap();

    let mut edit = Edit::new();
    edit.append(Prompt::new("first"));
    edit.append(Prompt::new("second"));
    session.edit(edit).unwrap();
    assert_eq!(session.info().unwrap().title, "first");
    assert!(matches!(session.redo(), Err(Error::NothingToRedo)));
}

#[test]
fn a_new_session_arrives_with_its_summary() {
    let scratch = Scratch::new();
    let mut session = scratch.open().create_session().unwrap();
    turn(&mut session, "one", "two");
    let (second, _) = turn(&mut session, "three", "four");

    let fork = session.fork_session_with_summary(Some(second), "so far").unwrap();
    assert_eq!(texts(&fork), ["one", "two", "so far"]);
    assert_eq!(fork.last(1).unwrap()[0].content.kind(), Kind::Summary);
    assert_eq!(fork.context(u64::MAX).unwrap().nodes, []);
    assert_sound(session.store());
}
