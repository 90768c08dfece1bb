//! `man`.

use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

use crate::cli::args::Cli;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  shuvarie man | man -l -
  shuvarie man > ~/.local/share/man/man1/shuvarie.1")]
pub struct Args {}

/// One page, with a section for each command.
pub fn run() -> Result<()> {
    let program = Cli::command();
    let mut page = Vec::new();
    let whole = Man::new(program.clone());
    whole.render_title(&mut page)?;
    whole.render_name_section(&mut page)?;
    whole.render_synopsis_section(&mut page)?;
    whole.render_options_section(&mut page)?;
    examples(&program, &mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    for command in program.get_subcommands() {
        section(command, "shuvarie", &mut page)?;
    }
    Ok(io::stdout().write_all(&page)?)
}

fn section(command: &clap::Command, parent: &str, page: &mut Vec<u8>) -> Result<()> {
    let name = format!("{parent} {}", command.get_name());
    let mut alone = command.clone().bin_name(&name).disable_help_flag(true).disable_help_subcommand(true);
    alone.build();
    writeln!(
        page,
        ".SS \"{}\"",
        escaped(alone.render_usage().to_string().trim_start_matches("Usage: ").lines().next().unwrap_or(&name))
    )?;
    writeln!(page, "{}", escaped(&command.get_about().map(ToString::to_string).unwrap_or_default()))?;
    let mut options = Vec::new();
    Man::new(alone.clone()).render_options_section(&mut options)?;
    for line in String::from_utf8(options)?.lines().filter(|line| !line.starts_with(".SH")) {
        writeln!(page, "{line}")?;
    }
    examples(&alone, page)?;
    alone.get_subcommands().try_for_each(|inner| section(inner, &name, page))
}

/// They keep their lines, which filling would run together.
fn examples(command: &clap::Command, page: &mut Vec<u8>) -> io::Result<()> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    writeln!(page, ".PP\n.nf\n{}\n.fi", escaped(&text))
}

fn escaped(text: &str) -> String {
    let lines: Vec<String> =
        text.lines().map(|line| format!("\\&{}", line.replace('\\', "\\e").replace('-', "\\-"))).collect();
    lines.join("\n")
}
