//! The manual lists what the tables hold.

use crate::host::table::SLASH_COMMANDS;
use crate::tui::keys::Scope;

const MANUAL: &str = include_str!("../../../../docs/interface.md");

fn table(heading: &str, column: &str, rows: impl Iterator<Item = (String, &'static str)>) -> String {
    let rows: String = rows.map(|(term, help)| format!("| `{}` | {help} |\n", term.replace('|', "\\|"))).collect();
    format!("{heading}\n\n| {column} | does |\n|---|---|\n{rows}")
}

#[test]
fn the_manual_ends_with_every_command_and_the_main_keys() {
    let commands = table("## Slash commands", "command", SLASH_COMMANDS.iter().map(|spec| (spec.usage(), spec.help)));
    let keys = [Scope::Chat, Scope::Permission, Scope::Tree, Scope::Attempts, Scope::Everywhere].map(|scope| {
        let bindings = scope.bindings().iter().map(|binding| (binding.names(), binding.help));
        table(&format!("### {}", scope.title()), "key", bindings)
    });
    let expected = format!("{commands}\n## Keys\n\n{}", keys.join("\n"));
    assert!(MANUAL.ends_with(&expected), "docs/interface.md should end with:\n{expected}<end>");
}
