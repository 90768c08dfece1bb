//! Records `docs/demo.svg` from the real program, with a scripted model:
//! `cargo test --test tui recording -- --ignored`.

use std::fmt::Write;

use serde_json::json;
use vt100::Color;

use crate::support::{Protocol, Sandbox, Scripted, Server};
use crate::terminal::Terminal;

const COLUMNS: u16 = 88;
const ROWS: u16 = 24;
const CELL_WIDTH: f64 = 8.4;
const CELL_HEIGHT: u16 = 18;
const SECONDS_A_FRAME: f64 = 2.5;
const PALETTE: [&str; 9] =
    ["#1c1f26", "#f07178", "#8fd694", "#e6c36a", "#7aa9f7", "#c699e8", "#6fd0dc", "#d8dee9", "#7d8696"];

/// Each run of cells is placed by itself, so that no font's widths can shift a line.
fn frame(screen: &vt100::Screen) -> String {
    let mut svg = String::new();
    for row in 0..ROWS {
        let cells: Vec<_> = (0..COLUMNS).filter_map(|column| Some((column, screen.cell(row, column)?))).collect();
        let look = |cell: &vt100::Cell| (cell.fgcolor(), cell.bold(), cell.dim(), cell.contents().trim().is_empty());
        for run in cells.chunk_by(|(_, one), (_, next)| look(one) == look(next)) {
            let (color, is_bold, is_dim, is_blank) = look(run[0].1);
            if is_blank {
                continue;
            }
            let fill = match color {
                Color::Idx(index) => PALETTE.get(usize::from(index)).unwrap_or(&PALETTE[7]),
                _ if is_dim => PALETTE[8],
                _ => PALETTE[7],
            };
            let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
            let text = text.replace('&', "&amp;").replace('<', "&lt;");
            let x = f64::from(run[0].0 + 1) * CELL_WIDTH;
            let y = (row + 1) * CELL_HEIGHT + 4;
            let length = run.len() as f64 * CELL_WIDTH;
            let weight = if is_bold { r#" font-weight="bold""# } else { "" };
            write!(svg, r#"<text x="{x:.1}" y="{y}" textLength="{length:.1}" fill="{fill}"{weight}>{text}</text>"#)
                .unwrap();
        }
    }
    svg
}

fn film(frames: &[String]) -> String {
    let width = f64::from(COLUMNS + 2) * CELL_WIDTH;
    let height = (ROWS + 1) * CELL_HEIGHT;
    let length = frames.len() as f64 * SECONDS_A_FRAME;
    let share = 100.0 / frames.len() as f64;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0} {height}" font-family="monospace" font-size="14">
<style>g{{opacity:0;animation:show {length}s step-end infinite}}@keyframes show{{0%{{opacity:1}}{share:.3}%{{opacity:0}}}}</style>
<rect width="100%" height="100%" rx="8" fill="{}"/>
"#,
        PALETTE[0]
    );
    for (number, frame) in frames.iter().enumerate() {
        writeln!(svg, r#"<g style="animation-delay:{}s">{frame}</g>"#, number as f64 * SECONDS_A_FRAME).unwrap();
    }
    svg + "</svg>\n"
}

#[test]
#[ignore = "it rewrites docs/demo.svg"]
fn record_the_readmes_demonstration() {
    let server = Server::start();
    let sandbox = Sandbox::connected(&server, Protocol::Anthropic);
    sandbox.write("fetch.py", "def fetch(url):\n    return get(url)\n");
    sandbox.write("check.sh", "grep -q '2 \\*\\* attempt' fetch.py\n");
    server.respond(|request| {
        let model = request.body["model"].as_str().unwrap();
        let wait = if model == "large" { "2 ** attempt" } else { "1" };
        let body = format!(
            "    for attempt in range(5):\n        if page := get(url):\n            return page\n        sleep({wait})"
        );
        let change = json!({ "path": "fetch.py", "old_string": "    return get(url)", "new_string": body });
        match request.text.contains("tool_result") {
            false => Scripted::says("I'll wait between tries.").call("edit_file", change),
            true => Scripted::empty().pause(if model == "mock" { 0 } else { 2000 }).text("It now tries five times."),
        }
    });
    let mut terminal = Terminal::open(&sandbox, &["--permission-mode", "auto-edit"]);
    terminal.resize(COLUMNS, ROWS);
    let mut frames = Vec::new();
    let mut shoot = |terminal: &mut Terminal| {
        std::thread::sleep(std::time::Duration::from_millis(400));
        frames.push(terminal.look(frame));
    };
    shoot(terminal.send("Add retries to fetch"));
    shoot(terminal.send("\r").wait_for_turn("five times"));
    shoot(terminal.enter("/undo --with-files").wait_for("Restore these files?"));
    terminal.send("y").wait_for("takes that back").control('u');
    shoot(terminal.send("/try --models small,large --check 'sh check.sh' Retry with backoff"));
    shoot(terminal.send("\r").wait_for("Attempts"));
    shoot(terminal.wait_for("passed").wait_until_gone("s stop"));
    shoot(terminal.send("k").wait_for("Restored fetch.py"));
    shoot(terminal.control('t').wait_for("3 branches"));
    assert!(sandbox.read("fetch.py").contains("2 ** attempt"));
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/demo.svg"), film(&frames)).unwrap();
}
