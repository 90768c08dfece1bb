use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::args::Cli;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(shuvarie completions bash)
  shuvarie completions zsh > ~/.zfunc/_shuvarie
  shuvarie completions fish > ~/.config/fish/completions/shuvarie.fish")]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args) -> Result<()> {
    // Through a buffer, since the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "shuvarie", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
