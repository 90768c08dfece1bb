//! Search, and reading what it finds.

use insta::assert_snapshot;

use super::{Folders, fixtures, path_of};
use crate::tui::theme;

#[test]
fn hits_come_while_typing() {
    let folders = Folders::new();
    fixtures::library(&folders.store());
    let mut screen = folders.open(None);
    assert_snapshot!("search_empty", screen.resize(60, 6).enter("/search").screen());
    assert_snapshot!("search", screen.resize(90, 16).type_ahead("flak").screen());
    assert!(screen.styled(theme::MATCH).contains("flaky"));
    assert_snapshot!("search_narrow", screen.resize(36, 6).screen());
    screen.resize(80, 16).type_ahead("y \" AND").shows("Nothing has all").press("Ctrl+S").shows("no embedding model");
}

#[test]
fn a_hit_is_read_without_moving_the_leaf_until_that_is_asked_for() {
    let folders = Folders::new();
    let session = folders.store().view(fixtures::branched(&folders.store())).unwrap();
    let before = (session.leaf().unwrap(), session.info().unwrap());
    let mut screen = folders.open(None);
    assert_snapshot!("viewer", screen.resize(90, 10).enter("/search waits").press("Enter").screen());
    screen.press("Home").shows("▌ Add retries").press("End").shows("retry_delay");
    assert_eq!((session.leaf().unwrap(), session.info().unwrap()), before);
    screen.press("f").shows("Type a prompt");
    assert_eq!(path_of(&session).last().unwrap(), "It now waits a second.");
}

#[test]
fn a_hit_in_a_tool_result_is_unfolded() {
    let folders = Folders::new();
    fixtures::branched(&folders.store());
    folders.open(None).enter("/search running").press("Enter").shows("read-only").shows("│ running 4 tests");
}
