//! The session picker.

use insta::assert_snapshot;

use super::{Folders, fixtures};
use crate::tui::screens::is_elsewhere;
use crate::tui::theme;

#[test]
fn typing_filters_best_first_and_enter_resumes() {
    let folders = Folders::new();
    fixtures::library(&folders.store());
    let mut screen = folders.open(None);
    assert_snapshot!("picker", screen.resize(90, 16).enter("/sessions").screen());
    assert_snapshot!("picker_narrow", screen.resize(34, 8).screen());
    screen.resize(90, 16).type_ahead("re").points_at("Rewrite").shows("2/3").type_ahead("le");
    assert!(screen.points_at("修复").styled(theme::MATCH.fg(ratatui::style::Color::Reset)).contains("rele"));
    screen
        .type_ahead("zz")
        .shows("No name or title matches")
        .press("Enter Ctrl+U")
        .enter("flaky")
        .shows("Done: fix the flaky");
}

#[test]
fn keys_typed_before_the_list_has_come_are_not_lost() {
    let folders = Folders::new();
    fixtures::library(&folders.store());
    folders.open(None).type_ahead("/sessions\nflaky\n").shows("Type a prompt").shows("Done: fix the flaky");
}

#[test]
fn with_no_store_and_with_a_damaged_one() {
    let folders = Folders::new();
    assert_snapshot!(
        "picker_empty",
        folders.open(None).resize(70, 6).press("Ctrl+S Ctrl+D Ctrl+D Ctrl+R Enter").screen()
    );
    folders.write("project/.shuvarie/data.db", &"not a database ".repeat(500));
    folders.open(None).press("Ctrl+S").shows("is damaged").shows("check --repair").hides("no sessions here yet");
}

#[test]
fn renaming_in_place() {
    let folders = Folders::new();
    let [_, second, _] = fixtures::library(&folders.store());
    let mut screen = folders.open(None);
    screen.press("Ctrl+S ↓ Ctrl+R").points_at("Name:").enter("PARSER").shows("is taken");
    screen.press("Ctrl+R").enter("upload").points_at("upload · Fix the flaky");
    assert_eq!(folders.store().find("upload").unwrap(), second);
}

#[test]
fn deleting_takes_two_presses_and_can_be_undone() {
    let folders = Folders::new();
    let [first, ..] = fixtures::library(&folders.store());
    let mut screen = folders.open(Some(first));
    screen.press("Ctrl+S ↓ Ctrl+D").points_at("Ctrl+D again deletes 2 nodes").press("↓ Ctrl+D Esc").shows("3/3");
    screen.press("↑ Ctrl+D Ctrl+D").shows("2/2").points_at("修复");
    screen.press("↑ Ctrl+D Ctrl+D").shows("1/1").press("Esc").hides("lexer").enter("/restore").enter("/restore");
    assert_eq!(folders.store().sessions().unwrap().len(), 3);
}

#[test]
fn each_session_keeps_its_own_draft_and_is_let_go_when_it_is_left() {
    let folders = Folders::new();
    let [first, ..] = fixtures::library(&folders.store());
    let mut screen = folders.open(Some(first));
    screen.type_ahead("for the lexer").press("Ctrl+S ↓ Enter").hides("for the lexer");
    drop(folders.store().resume(first).unwrap());
    screen.press("Ctrl+S").enter("lexer").points_at("for the lexer").press("Ctrl+S Ctrl+O").hides("lexer");
}

#[test]
fn the_global_store_widens_and_opens_another_workspace_in_a_tab() {
    let folders = Folders::new();
    folders.write("config/config.kdl", "db { global-store #true }");
    folders.write("website/index.html", "");
    fixtures::aged(&folders.store(), 900, None, "An old one here");
    let other =
        fixtures::aged(&folders.workspace("website").store_for_writing().unwrap(), 2, None, "Restyle the header").id();
    let mut screen = folders.open(None);
    screen.press("Ctrl+S").shows("An old one").hides("Restyle");
    assert_snapshot!("picker_all_workspaces", screen.resize(100, 6).press("Tab").screen());
    screen.resize(100, 16).enter("header").shows("[2 website: Restyle");
    assert_eq!(folders.store().view(other).unwrap().info().unwrap().workspace, Some(folders.path("website")));
}

#[test]
fn a_holder_with_our_process_id_on_another_host_is_elsewhere() {
    let folders = Folders::new();
    let session = folders.store().create_session().unwrap();
    let mut info = session.info().unwrap();
    assert!(!is_elsewhere(&info));
    info.holder.as_mut().unwrap().host += "-container";
    assert!(is_elsewhere(&info));
}
