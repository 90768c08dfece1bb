//! Tabs.

use super::{Folders, fixtures};

#[test]
fn each_tab_has_its_own_workspace_draft_and_grants() {
    let folders = Folders::new();
    folders.write("website/index.html", "");
    let [first, ..] = fixtures::library(&folders.store());
    let mut screen = folders.open(Some(first));
    screen.hides("[1 ").enter("/closetab").shows("only tab").enter("/newtab ../nowhere").shows("is not a folder");
    screen
        .enter("/permission mode yolo")
        .enter("/newtab ../website")
        .shows(" 1 project: parser [2 website]")
        .hides("yolo");
    screen.enter("hello").press("Ctrl+S").shows("1/1").hides("lexer").press("Esc").type_ahead("unsent");
    screen.press("Alt+1").shows("yolo").hides("unsent").press("Alt+←").points_at("unsent").press("Alt+9 Alt+→");
    screen.enter("/closetab").hides("[1 ").points_at("unsent");
    drop(folders.store().resume(first).unwrap());
    assert_eq!(screen.quit().iter().filter(|line| line.contains("shuvarie -s")).count(), 2);
}

#[test]
fn choosing_a_session_that_another_tab_has_goes_to_that_tab() {
    let folders = Folders::new();
    let [first, ..] = fixtures::library(&folders.store());
    let mut screen = folders.open(Some(first));
    screen.enter("/newtab").press("Ctrl+S").points_at("in a tab").press("Ctrl+D").shows("cannot delete");
    screen.press("Enter").shows("[1 project: parser]");
}
