//! The slash commands: their table, and telling one from a prompt.

use anyhow::Result;
use shuvarie::SessionView;

use super::words::{self, Excluding};
use super::{Command, OptionChange, recipes};
use crate::display;
use crate::error::misuse;
use crate::workspace::Workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slash {
    Tree,
    Sessions,
    Search,
    New,
    Undo,
    Redo,
    Replay,
    Continue,
    Restore,
    Files,
    Changes,
    Blame,
    Exclude,
    Include,
    Pick,
    Amend,
    Sync,
    Compact,
    Model,
    Scene,
    Option,
    Permission,
    Mcp,
    Title,
    GenTitle,
    Rename,
    Info,
    Cost,
    ContextWindow,
    AssistedBy,
    Copy,
    Export,
    HandOver,
    Discover,
    Clear,
    NewTab,
    CloseTab,
    Help,
    Quit,
}

impl Slash {
    /// The command that it stands for, if that needs nothing looked up.
    pub fn command(self, arguments: &str) -> Result<Option<Command>> {
        let given = Some(arguments.to_owned()).filter(|given| !given.is_empty());
        Ok(match self {
            Self::Continue => Some(Command::Continue),
            Self::Compact => Some(Command::Compact(given)),
            Self::GenTitle => Some(Command::DraftTitle),
            Self::Restore => Some(Command::Restore { session: None, take_over: false }),
            Self::Title => given.map(Command::Title),
            Self::Rename => Some(Command::Rename { session: None, name: given }),
            Self::Model => given.map(OptionChange::model).map(Command::Options),
            Self::Scene => given.map(OptionChange::scene).map(Command::Options),
            Self::Option => OptionChange::parse(arguments)?.map(Command::Options),
            _ => None,
        })
    }

    /// For `/exclude`, `/include` and `/amend`, which name a node of `session`.
    pub fn command_on(self, session: &SessionView, arguments: &str) -> Result<Command> {
        match self {
            Self::Exclude => words::parse::<Excluding>("/exclude", arguments)?.command(session),
            Self::Include => Ok(Command::Exclude(session.find_node(arguments)?, None)),
            _ => {
                let usage = || misuse("/amend needs the new text", "use /amend NODE TEXT");
                let (node, text) = arguments.split_once(char::is_whitespace).ok_or_else(usage)?;
                Ok(Command::Amend(session.find_node(node)?, text.trim().to_owned()))
            }
        }
    }
}

pub struct Spec {
    pub command: Slash,
    /// The first is the one that is listed.
    pub names: &'static [&'static str],
    /// As help shows them: empty if it takes none, and in brackets if they may be left out.
    pub arguments: &'static str,
    pub help: &'static str,
}

impl Spec {
    pub fn usage(&self) -> String {
        format!("/{} {}", self.names[0], self.arguments).trim_end().to_owned()
    }

    pub fn needs_arguments(&self) -> bool {
        !self.arguments.is_empty() && !self.arguments.starts_with('[')
    }
}

macro_rules! commands {
    ($($command:ident $($name:literal)|+, $arguments:literal, $help:literal;)+) => {
        &[$(Spec { command: Slash::$command, names: &[$($name),+], arguments: $arguments, help: $help }),+]
    };
}

pub const ALL: &[Spec] = commands! {
    Tree "tree", "[markdown|html]", "browse the branches, or give them as text or a page";
    Sessions "sessions" | "resume", "[QUERY]", "pick a session to resume";
    Search "search", "[QUERY]", "search every session and branch";
    New "new", "[NAME]", "start a session with the same model and options";
    Undo "undo", "[--with-files]", "take back the last prompt, to edit it";
    Redo "redo", "[--with-files]", "reverse an undo, a replay or a fork";
    Replay "replay", "[-m MODEL]", "run the last prompt again on a new branch; it takes --with-files too";
    Continue "continue", "", "go on with a turn that was cut";
    Restore "restore", "", "bring back the branch or session deleted last";
    Files "files", "[COMMAND]", "show which files are out of step, or: restore, undo, checkout NODE DIR";
    Changes "changes" | "diff", "[NODE [NODE]]", "show what the agent changed: in all, in one turn, or between two nodes";
    Blame "blame", "PATH[:LINE]", "go to the prompt that wrote a line";
    Exclude "exclude", "NODE [--results]", "leave a message, or its tool output, out of what the model gets";
    Include "include", "NODE", "give the model an excluded message again";
    Pick "pick", "NODE [FLAGS]", "copy a turn here; it takes --from SESSION and --summarize";
    Amend "amend", "NODE TEXT", "reword a message on a new branch, keeping what followed";
    Sync "sync", "[REMOTE]", "exchange sessions with your other machines";
    Compact "compact", "[INSTRUCTION]", "summarise older history now";
    Model "model", "[MODEL]", "switch model";
    Scene "scene", "[NAME]", "switch system prompt";
    Option "option" | "session-option", "[CHANGE]", "show inference options, or: set FLAGS, reset";
    Permission "permission" | "permissions", "[CHANGE]", "show grants, or: mode, grant, deny, clear";
    Mcp "mcp", "[reconnect [SERVER]]", "show the MCP servers, or start them afresh";
    Title "title", "TEXT", "set the session's title";
    GenTitle "gen-title", "", "have the model draft a title";
    Rename "rename", "NAME", "give the session a name to resume it by";
    Info "info", "", "show the session's id, size and times";
    Cost "cost", "[total]", "show what this session, or all of them, cost";
    ContextWindow "context-window" | "context", "", "show what the next request holds";
    AssistedBy "assisted-by", "", "show a commit trailer that names the models";
    Copy "copy", "", "copy the last answer";
    Export "export", "[--redact] [PATH]", "write the session to a .json, .md or .html file";
    HandOver "hand-over", "AGENT", "give this branch to claude-code, codex, pi or opencode";
    Discover "discover", "", "import this project's sessions from other agents' folders";
    Clear "clear", "", "clear the screen, but not the context; /new starts afresh";
    NewTab "newtab", "[PATH]", "open a tab, here or in another folder";
    CloseTab "closetab", "", "close this tab";
    Help "help", "", "list the commands and keys";
    Quit "quit" | "exit", "", "quit";
};

#[derive(Debug, PartialEq, Eq)]
pub enum Typed<'a> {
    Prompt(&'a str),
    /// A command, and whether the model gets its output.
    Shell(&'a str, bool),
    Command(Slash, &'a str),
}

/// As [`parse`], but one of the user's own commands is a prompt.
pub fn parse_in<'a>(workspace: &Workspace, text: &'a str) -> Result<Typed<'a>> {
    parse(text).or_else(|mistake| recipes::called(text, workspace).map(|_| Typed::Prompt(text)).ok_or(mistake))
}

/// Refuses what looks like a command and is none, so that a slip of the finger never reaches the model.
pub fn parse(text: &str) -> Result<Typed<'_>> {
    if let Some(command) = text.strip_prefix('!') {
        let kept_out = command.strip_prefix('!');
        return match kept_out.unwrap_or(command).trim() {
            "" => Err(misuse("! needs a command", "use !COMMAND, or !!COMMAND to keep its output from the model")),
            command => Ok(Typed::Shell(command, kept_out.is_none())),
        };
    }
    let Some(rest) = text.strip_prefix('/') else {
        return Ok(Typed::Prompt(text.strip_prefix(' ').filter(|text| text.starts_with(['/', '!'])).unwrap_or(text)));
    };
    let (word, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    // A path, or a comment in pasted code.
    if word.contains(['/', '.', '*']) {
        return Ok(Typed::Prompt(text));
    }
    let (name, arguments) = (word.to_lowercase(), arguments.trim());
    let Some(spec) = ALL.iter().find(|spec| spec.names.contains(&name.as_str())) else {
        let advice =
            nearest(&name).map_or("/help lists the commands.".to_owned(), |near| format!("did you mean /{near}?"));
        let message = format!("/{} is not a command", display::shorten(word, 40));
        return Err(misuse(message, format!("{advice} To send it as a prompt, start with a space")));
    };
    match (arguments.is_empty(), spec.arguments.is_empty()) {
        (true, _) if spec.needs_arguments() => {
            Err(misuse(format!("/{name} needs more"), format!("use {}", spec.usage())))
        }
        (false, true) => {
            Err(misuse(format!("/{name} takes nothing after it"), "to send it as a prompt, start with a space"))
        }
        _ => Ok(Typed::Command(spec.command, arguments)),
    }
}

fn nearest(word: &str) -> Option<&'static str> {
    let word = &word[..word.floor_char_boundary(40)];
    let names = ALL.iter().flat_map(|spec| spec.names);
    let scored = names.map(|name| (strsim::jaro_winkler(word, name), *name)).filter(|(likeness, _)| *likeness > 0.75);
    scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::explain;
    use crate::host::Permissions;

    #[test]
    fn commands_are_told_from_prompts() {
        assert_eq!(parse("/Title  A  plan \n").unwrap(), Typed::Command(Slash::Title, "A  plan"));
        assert_eq!(parse("/exit").unwrap(), Typed::Command(Slash::Quit, ""));
        assert_eq!(parse(" /quit").unwrap(), Typed::Prompt("/quit"));
        for prompt in ["/usr/bin/env fails", "// a comment", "/* another */", "  indented", "a /tree"] {
            assert_eq!(parse(prompt).unwrap(), Typed::Prompt(prompt));
        }
    }

    #[test]
    fn a_mistake_is_held_back_with_advice() {
        let cases = [
            ("/sesions", "did you mean /sessions?"),
            ("/udno", "did you mean /undo?"),
            ("/zzz", "/help lists"),
            ("/rename", "use /rename NAME"),
            ("/help that", "start with a space"),
        ];
        for (typed, advice) in cases {
            let hint = explain(&parse(typed).unwrap_err()).hint.unwrap();
            assert!(hint.contains(advice), "{typed}: {hint}");
        }
    }

    #[test]
    fn mutated_commands_never_panic_and_never_lose_text() {
        let mut seeds: Vec<String> = ALL.iter().map(Spec::usage).collect();
        seeds.extend(["/option set --top-p 0.5 --option 'a=b c'", "/permission grant run_shell"].map(str::to_owned));
        let strays = ['/', ' ', '\n', '\0', '\x1b', '"', '\'', '\\', '-', '=', 'İ', '語', '\u{301}', '\u{2028}', '👩'];
        let (_folder, workspace) = Workspace::scratch("");
        let permissions = Permissions::new(&workspace);
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..20_000 {
            let mut characters: Vec<char> = seeds[random.usize(..seeds.len())].chars().collect();
            for _ in 0..random.usize(1..5) {
                let at = random.usize(..=characters.len());
                match random.u8(..4) {
                    0 => characters.truncate(at),
                    1 => characters.extend_from_within(at..),
                    2 if at < characters.len() => _ = characters.remove(at),
                    _ => characters.insert(at, strays[random.usize(..strays.len())]),
                }
            }
            let typed: String = characters.into_iter().collect();
            match parse(&typed) {
                Ok(Typed::Prompt(prompt)) => assert_eq!(prompt.trim(), typed.trim()),
                Ok(Typed::Shell(..)) => panic!("{typed:?}"),
                Ok(Typed::Command(command, arguments)) => {
                    assert!(typed.starts_with('/') && typed.trim_end().ends_with(arguments), "{typed:?}");
                    let refusal = match command {
                        Slash::Option => OptionChange::parse(arguments).err(),
                        Slash::Permission => permissions.command(arguments, &["run_shell".to_owned()]).err(),
                        _ => None,
                    };
                    assert!(refusal.is_none_or(|error| explain(&error).hint.is_some()), "{typed:?}");
                }
                Err(error) => assert!(typed.starts_with('/') && !explain(&error).message.contains('\x1b'), "{typed:?}"),
            }
        }
    }
}
