//! The transcript, the composer and the slash commands.

use insta::assert_snapshot;
use shuvarie::{Prompt, Reply};

use super::{Folders, fixtures, path_of};
use crate::tui::input::Input;
use crate::tui::theme;

#[test]
fn with_nothing_configured_it_says_what_echo_is_and_stores_nothing() {
    let folders = Folders::new();
    let mut screen = folders.open(None);
    screen.shows("No model is configured").shows("connections.kdl").shows("echo (offline)");
    screen.enter("/tree").shows("there is no session yet").enter("/undo").shows("no prompt");
    screen.type_ahead("half a thought");
    assert!(screen.quit().concat().ends_with("half a thought"));
    assert!(!folders.path("project/.shuvarie").exists());
}

#[test]
fn every_kind_of_node() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::assorted(&folders.store())));
    assert_snapshot!("chat_assorted", screen.resize(80, 34).screen());
    assert!(screen.styled(theme::REASONING).contains("Probably bytes"));
    assert!(screen.styled(theme::NOTABLE).starts_with("let"), "code is highlighted");
    assert_snapshot!("chat_narrow", screen.resize(28, 24).screen());
}

#[test]
fn calls_unfold_and_edits_are_diffs() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::branched(&folders.store())));
    assert_snapshot!("chat_folded", screen.resize(80, 24).screen());
    assert_snapshot!("chat_unfolded", screen.press("Ctrl+O").screen());
    assert!(screen.styled(theme::GOOD).contains("+    retry(3"));
}

#[test]
fn paging_reaches_every_node_in_both_directions() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::long(&folders.store(), 220)));
    for (key, edge) in [("PageUp", "question 0."), ("PageDown", "answer 219.")] {
        let mut seen = screen.screen();
        for _ in 0..90 {
            seen += &screen.press(key).screen();
        }
        screen.shows(edge);
        assert!(
            (0..220)
                .all(|turn| seen.contains(&format!("question {turn}.")) && seen.contains(&format!("answer {turn}.")))
        );
    }
    screen.hides("more below").press("Ctrl+Home").shows("answer 0.").shows("more below");
    screen.press("Ctrl+End").shows("answer 219.").hides("more below");
    screen.press("Ctrl+Home").enter("from afar").shows("answer 219.").shows("  from afar");
}

#[test]
fn a_tall_window_is_filled_and_still_follows_the_end() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::long(&folders.store(), 100)));
    screen.resize(80, 200).shows("question 62.").shows("answer 99.").hides("more below");
}

#[test]
fn a_very_long_paste_is_shown_as_a_token_and_sent_whole() {
    let mut screen = Folders::new().open(None);
    screen.paste(&"x\n".repeat(66_000)).type_ahead("end").points_at("[text 1: 66,000 lines, 132 kB]end").press("Enter");
    assert_eq!(path_of(&screen.newest_session())[0].len(), 132_003);
}

#[test]
fn scrolling_that_outruns_the_pages_is_not_lost() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::long(&folders.store(), 100)));
    // A turn is five rows.
    screen.app.input(Input::Wheel(-5 * 80));
    screen.settle().shows("answer 19.").hides("question 20.");
}

#[test]
fn an_enormous_message_scrolls_row_by_row_and_resumes_where_it_was() {
    let folders = Folders::new();
    let mut session = folders.store().create_session().unwrap();
    session.append(Prompt::new("list")).unwrap();
    session
        .append(Reply::from_text(format!("```\n{}```", (0..30_000).map(|n| format!("row {n}.\n")).collect::<String>())))
        .unwrap();
    let id = session.id();
    drop(session);
    let mut screen = folders.open(Some(id));
    screen.shows("row 29999.").app.input(Input::Wheel(-1000));
    let before = screen.settle().shows("row 29000.").type_ahead("a draft").lines();
    screen.quit();
    assert_eq!(folders.open(Some(id)).lines(), before);
}

#[test]
fn clear_clears_the_screen_and_nothing_else() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::long(&folders.store(), 2)));
    screen.enter("/clear").hides("answer 1.").enter("next").shows("▌ next").hides("answer 1.");
    assert_eq!(path_of(&screen.newest_session()).len(), 6);
    screen.press("PageUp").shows("answer 1.");
}

#[test]
fn undo_redo_and_replay() {
    let mut screen = Folders::new().open(None);
    screen.enter("one").enter("two").enter("three").enter("/replay").shows("branch 2/2");
    assert_eq!(path_of(&screen.newest_session()), ["one", "one", "two", "two", "three", "three"]);
    screen.enter("/undo").points_at("three").hides("▌ three").press("Ctrl+U").enter("/redo").shows("▌ three");
    screen.enter("/undo").enter(" again").shows("branch 3/3");
    assert_eq!(path_of(&screen.newest_session())[4], "three again");
}

#[test]
fn what_is_typed_ahead_goes_to_the_session_that_it_was_typed_for() {
    let folders = Folders::new();
    let mut screen = folders.open(None);
    screen.enter("first").type_ahead("/new second\nqueued one\nqueued two\n");
    let store = folders.store();
    let paths: Vec<_> =
        store.sessions().unwrap().iter().map(|session| path_of(&store.view(session.id).unwrap())).collect();
    assert_eq!(paths, [vec!["queued one", "queued one", "queued two", "queued two"], vec!["first", "first"]]);
    screen.enter("/new SECOND").shows("is taken").shows("▌ queued two");
}

#[test]
fn a_mistyped_command_or_a_refused_prompt_stays_in_the_composer() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::long(&folders.store(), 1)));
    assert_snapshot!("chat_mistyped", screen.resize(80, 12).enter("/sesions").screen());
    folders.write("project/broken.png", "no image");
    screen.press("Ctrl+U").paste("see @broken.png").press("Enter").shows("cannot attach").points_at("see @broken.png");
    assert_eq!(path_of(&screen.newest_session()).len(), 2);
}

#[test]
fn commands_and_paths_complete() {
    let folders = Folders::new();
    folders.write("project/docs/a b.md", "text");
    let mut screen = folders.open(Some(fixtures::long(&folders.store(), 1)));
    assert_snapshot!("chat_completion", screen.resize(80, 14).type_ahead("/re").press("↓").screen());
    screen
        .press("Ctrl+U")
        .type_ahead("/perm")
        .press("Tab")
        .type_ahead("m")
        .press("Tab")
        .type_ahead("y")
        .press("Tab Enter");
    screen.shows("Mode: yolo").type_ahead("see @ftch").press("Tab").type_ahead("@./do").press("Tab Tab");
    screen.points_at("see @src/fetch.rs @./docs/a\\ b.md");
}

#[test]
fn up_goes_through_lines_then_through_every_earlier_prompt() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::long(&folders.store(), 40)));
    screen.type_ahead("a").press("Shift+Enter b Alt+Enter c Ctrl+J d ↑ ↑ ↑").points_at("a");
    screen.press("↑").points_at("question 39.").press("↓").shows("› a\n  b\n  c\n  d\n");
    screen.press(&["↑"; 50].join(" ")).points_at("question 0.");
}

#[test]
fn a_paste_is_never_keys() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::branched(&folders.store())));
    screen.press("Ctrl+T").paste("dy\r").press("Esc").paste("/quit\r\x1b[2Jmore").shows("› /quit\n  more");
    assert!(!screen.app.has_quit());
    assert_eq!(screen.newest_session().info().unwrap().nodes, 12);
}

#[test]
fn export_asks_before_it_overwrites() {
    let folders = Folders::new();
    folders.write("project/keep.md", "mine");
    let kept = || std::fs::read_to_string(folders.path("project/keep.md")).unwrap();
    let mut screen = folders.open(Some(fixtures::branched(&folders.store())));
    screen.enter("/export keep.md").shows("Overwrite this file?").press("n");
    assert_eq!(kept(), "mine");
    screen.enter("/export keep.md").press("y").shows("Exported 6 nodes");
    assert!(kept().contains("Backoff is in"));
    screen
        .enter("/export a b.md --redact")
        .shows("to a b.md")
        .shows("Masked 0")
        .enter("/export --force x")
        .shows("does not take");
    screen.enter("/export nowhere/x.json").shows("No such file").enter("/tree html").shows(".html");
}

#[test]
fn the_total_cost_counts_every_workspace() {
    let folders = Folders::new();
    folders.write("config/config.kdl", "db { global-store #true }");
    folders.write("website/index.html", "");
    let mut reply = shuvarie::Reply::from_text("Restyled");
    reply.model = Some("far-away".to_owned());
    reply.usage = Some(shuvarie::Usage::new(10, 1));
    folders.workspace("website").store_for_writing().unwrap().create_session().unwrap().append(reply).unwrap();
    folders.open(None).enter("/cost total").shows("far-away");
}

#[test]
fn reports_and_settings() {
    let folders = Folders::new();
    folders.write("config/config.kdl", r#"scenes { scene name="Plan" { system-prompts { prelude "Plan first." } } }"#);
    let mut screen = folders.open(Some(fixtures::branched(&folders.store())));
    assert_snapshot!("chat_cost", screen.resize(80, 12).enter("/cost").screen());
    screen.resize(80, 20).enter("/info").shows("12 nodes").enter("/context-window").shows("compacts at").press("Esc");
    screen.enter("/option set --temperature 9").shows("✗").enter("/option set --temperature 0.5");
    screen
        .enter("/option")
        .shows("temperature  0.5")
        .enter("/scene")
        .shows("Plan first.")
        .enter("pl")
        .shows("echo (offline) · Plan");
    screen.enter("/model").points_at("echo").enter("nobody/knows").shows("✗");
    screen.enter("/title Retries").enter("/rename fetch").shows("─ fetch · Retries ─");
    screen.enter("/assisted-by").press("Enter");
    assert_eq!(screen.copied().unwrap(), "Assisted-By: large, small via Shuvarie");
    assert_eq!(screen.enter("/copy").copied().unwrap(), "Backoff is in, and the tests pass.");
    screen.enter("/compact").shows("cannot summarise");
}

#[test]
fn naming_a_session_before_its_first_prompt_keeps_its_denials() {
    let folders = Folders::new();
    let mut screen = folders.open(None);
    screen.enter("/permission deny run_shell").enter("/rename careful").enter("/clear");
    screen.enter("/permission").shows("run_shell: denied").hides("Nothing is granted");
}

#[test]
fn help_lists_commands_and_the_keys_of_the_screen_in_front() {
    let folders = Folders::new();
    let mut screen = folders.open(Some(fixtures::branched(&folders.store())));
    assert_snapshot!("help", screen.enter("/help").screen());
    screen.press("End").shows("Ctrl+Z").press("Esc Ctrl+T ?").shows("switch to the end of this branch");
}

#[test]
fn losing_the_session_is_a_lasting_warning_and_loses_no_prompt() {
    let folders = Folders::new();
    let id = fixtures::long(&folders.store(), 1);
    let mut screen = folders.open(Some(id));
    let rival = folders.store().take_over(id).unwrap();
    screen.enter("too late").shows("Not saving").points_at("too late").press("Esc").shows("Not saving");
    drop(rival);
    screen.press("Ctrl+S Enter").hides("Not saving").press("Enter").shows("▌ too late");
}
