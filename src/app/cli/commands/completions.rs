use std::collections::BTreeSet;
use std::io::{self, Write};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::args::Cli;
use crate::cli::{Invocation, output};
use crate::display;
use crate::host::Options;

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
    /// For the script itself: print what a flag can take.
    #[arg(long, hide = true)]
    pub values: Option<Values>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Values {
    Sessions,
    Models,
}

const RECENT_SESSIONS: usize = 50;

// A name may have come with an import, so no shell is left to expand it.
const BASH: &str = r#"
_shuvarie_values() {
    local kind value
    case "$3" in
        -s | --session | --resume) kind=sessions ;;
        -m | --model) kind=models ;;
        *) _shuvarie "$@"; return ;;
    esac
    COMPREPLY=()
    while IFS= read -r value; do
        [[ $value == "$2"* ]] && COMPREPLY+=("$(printf %q "$value")")
    done < <("$1" completions bash --values "$kind" 2>/dev/null)
}
complete -F _shuvarie_values -o bashdefault -o default shuvarie
"#;
const ZSH: &str = r#"
_shuvarie_values() { compadd -- ${(f)"$(shuvarie completions zsh --values $1 2>/dev/null)"} }
"#;
const FISH: &str = "
complete -c shuvarie -s s -l session -l resume -x -a '(shuvarie completions fish --values sessions 2>/dev/null)'
complete -c shuvarie -s m -l model -x -a '(shuvarie completions fish --values models 2>/dev/null)'
";

pub fn run(args: &Args) -> Result<()> {
    // Through a buffer, since the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "shuvarie", &mut script);
    let script = String::from_utf8(script)?;
    let script = match args.shell {
        Shell::Bash => script + BASH,
        Shell::Fish => script + FISH,
        Shell::Zsh => script
            .replacen('\n', ZSH, 1)
            .replace(":ID:_default", ":ID:{_shuvarie_values sessions}")
            .replace("MODEL:_default", "MODEL:{_shuvarie_values models}"),
        _ => script,
    };
    Ok(io::stdout().write_all(script.as_bytes())?)
}

/// No server is asked: the models are those that are configured, and those of recent sessions.
pub fn values(call: &Invocation, args: &Args) -> Result<()> {
    let store = call.workspace.store()?;
    let sessions = store.as_ref().map(|store| store.sessions()).transpose()?.unwrap_or_default();
    let recent = sessions.into_iter().take(RECENT_SESSIONS);
    let values: BTreeSet<String> = match args.values {
        Some(Values::Models) => {
            let used = recent.filter_map(|session| {
                Options::from_stored(store.as_ref()?.view(session.id).ok()?.options().ok()?).model
            });
            let config = call.workspace.config();
            used.chain(config.models.keys().cloned())
                .chain(config.connections.active_model.clone())
                .chain(["echo".to_owned()])
                .collect()
        }
        _ => recent.flat_map(|session| session.name.into_iter().chain([session.id.short()])).collect(),
    };
    values.iter().try_for_each(|value| output::line(display::clean_line(value)))
}
