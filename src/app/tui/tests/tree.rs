//! The tree, and comparing branches.

use insta::assert_snapshot;

use super::{Driver, Folders, fixtures, path_of};
use crate::tui::theme;

fn tree() -> Driver {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::branched(&folders.store())));
    screen.resize(100, 18).enter("/tree");
    screen
}

#[test]
fn it_opens_on_the_leaf_and_previews_the_selection() {
    let mut screen = tree();
    assert_snapshot!("tree", screen.screen());
    assert_snapshot!("tree_on_a_call", screen.press("↑ ↑").screen());
    assert_snapshot!("tree_narrow", screen.resize(36, 20).screen());
}

#[test]
fn a_chat_without_branches_is_not_indented() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::long(&folders.store(), 50)));
    screen.press("Ctrl+T").shows("\n  ● question 49.").press("g").shows("\n› ● question 0.");
}

#[test]
fn a_session_with_no_nodes_and_a_filter_with_no_match() {
    let mut screen = Folders::new().open(None);
    assert_snapshot!("tree_empty", screen.resize(60, 6).enter("/new blank").press("Ctrl+T d c Enter z .").screen());
    assert_snapshot!("tree_no_match", tree().resize(60, 6).type_ahead("/zebra").screen());
}

#[test]
fn folding_filtering_and_prompts_only() {
    let mut screen = tree();
    assert_snapshot!("tree_prompts_only", screen.press("Tab p").screen());
    assert_snapshot!("tree_folded", screen.press("p z").screen());
    assert_snapshot!("tree_filtered", screen.type_ahead("/FIVE it").screen());
    assert!(screen.styled(theme::MATCH).contains("five"));
    screen.press("Esc").points_at("Five seconds").press("←").points_at("Make it five").shows("▸ 1 more");
    screen.press("←").points_at("fixed delay").press("→").shows("configurable").press(".").points_at("← leaf");
}

#[test]
fn jumps_stop_at_branch_points_and_labels() {
    let mut screen = tree();
    screen.press("g ↓ l").enter("start").press("G [").points_at("exponential").press("[").points_at("configurable");
    screen.press("[ [ [").points_at("[start] I'll read").press("]").points_at("fixed delay");
    assert!(screen.newest_session().find_node("start").is_ok());
}

#[test]
fn enter_forks_before_a_prompt_and_on_anything_else() {
    let mut screen = tree();
    screen.press("[ Enter").points_at("Use exponential backoff").shows("wrote src/fetch.rs");
    assert_eq!(path_of(&screen.newest_session()).len(), 3);
    screen.press("Ctrl+T").type_ahead("/read_file\n\n").hides("exponential");
    assert_eq!(path_of(&screen.newest_session()).last().unwrap(), "I'll read it first.");
}

#[test]
fn switching_and_forking_into_a_session() {
    let mut screen = tree();
    screen.type_ahead("/fixed\nb").shows("It reads retry_delay").shows("branch 2/2");
    let original = screen.newest_session().id();
    screen.press("Ctrl+T g ↓ f").shows("Forked into the new session");
    assert_ne!(screen.newest_session().id(), original);
    assert_eq!(path_of(&screen.newest_session()).len(), 2);
}

#[test]
fn deleting_asks_then_selects_the_parent_and_can_be_undone() {
    let mut screen = tree();
    assert_snapshot!("tree_delete", screen.press("[ d").screen());
    screen.press("n").shows("12 nodes").press("d y").points_at("Which delay").points_at("← leaf").shows("9 nodes");
    screen.press("u").shows("12 nodes").press("Esc").shows("Backoff is in");
    screen.press("Ctrl+T [ [ d y").points_at("It now waits").press("Esc").enter("/restore").shows("Restored 2 nodes");
    assert_eq!(path_of(&screen.newest_session()).len(), 6);
}

#[test]
fn branches_compare_side_by_side() {
    let mut screen = tree();
    assert_snapshot!("compare", screen.press("[ [ c").screen());
    assert_snapshot!("compare_narrow", screen.resize(40, 12).screen());
    screen.resize(100, 18).press("Esc m [ c").shows("after the reply “It now waits").press("Enter");
    assert_eq!(path_of(&screen.newest_session()).last().unwrap(), "Five seconds it is.");
}

#[test]
fn a_long_branch_can_be_read_to_its_end_in_a_comparison() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::long(&folders.store(), 200)));
    screen.press("Ctrl+T g Enter").enter(" again").press("Ctrl+T g c").shows("they part at the start");
    screen.press("End").shows("answer 199.").press("Home").shows("answer 0.");
}

#[test]
fn copying_a_call_takes_its_output() {
    assert_eq!(tree().press("↑ y").copied().unwrap(), "running 4 tests\nall passed\n");
}
