//! `--help`, with the commands under the headings that the manual has.

use anyhow::Result;
use clap::builder::StyledStr;
use clap::builder::styling::Styles;

use super::output::{self, paint};

/// Each heading, with the first of its commands in the order of [`Command`](super::args::Command).
const GROUPS: [(&str, &str); 8] = [
    ("Talk to the model", "run"),
    ("Find and read", "list"),
    ("Go back and branch", "undo"),
    ("Files", "files"),
    ("Shape what the model gets", "exclude"),
    ("Name and delete", "title"),
    ("Share and connect", "export"),
    ("Upkeep", "check"),
];

pub fn print(help: &StyledStr) -> Result<()> {
    output::line(grouped(help).join("\n"))
}

/// clap has one heading for all commands.
fn grouped(help: &StyledStr) -> Vec<String> {
    let (plain, styled) = (help.to_string(), help.ansi().to_string());
    let is_of_program = plain.contains(&format!("Commands:\n  {} ", GROUPS[0].1));
    let mut lines: Vec<String> = Vec::new();
    for (plain, styled) in plain.lines().zip(styled.lines()) {
        let group = GROUPS.iter().find(|(_, first)| is_of_program && plain.starts_with(&format!("  {first} ")));
        if let Some((heading, _)) = group {
            lines.extend(lines.last().is_some_and(|last| !last.is_empty()).then(String::new));
            lines.push(paint(*Styles::default().get_header(), format!("{heading}:")));
        }
        if !(is_of_program && plain == "Commands:") {
            lines.push(styled.to_owned());
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::GROUPS;
    use crate::cli::args::Cli;

    #[test]
    fn each_command_is_under_the_heading_that_the_manual_has_it_under() {
        let manual = include_str!("../../../docs/commands.md");
        let mut heading = "";
        for command in Cli::command().get_subcommands().map(clap::Command::get_name) {
            heading = GROUPS.iter().find(|(_, first)| *first == command).map_or(heading, |(heading, _)| heading);
            let (_, section) = manual.split_once(&format!("\n### {heading}\n")).unwrap();
            let section = section.split("\n##").next().unwrap();
            assert!(section.contains(&format!("| `{command}")), "{command} is not under \"{heading}\"");
        }
    }
}
