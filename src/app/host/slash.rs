//! Reading what the user types: a prompt, a command for the shell, or a slash command.

use anyhow::Result;

use super::commands::{option, tree};
use super::table::SLASH_COMMANDS;
use super::{Audience, Command, Query, custom_commands};
use crate::display;
use crate::error::misuse;
use crate::workspace::Workspace;

/// A row of the [`table`](super::table) that can be typed.
pub struct Slash {
    /// The first is the one that is listed.
    pub names: &'static [&'static str],
    /// As help shows them: empty if it takes none, and in brackets if they may be left out.
    pub arguments: &'static str,
    pub help: &'static str,
    pub(super) parse: fn(&str) -> Result<Parsed>,
    pub(super) offered: Availability,
}

#[derive(PartialEq)]
pub(super) enum Availability {
    Everywhere,
    /// It is about screens, or may change to another session, which is an editor's own business.
    InTerminal,
}

pub enum Typed<'a> {
    Prompt(&'a str),
    /// A command, and whether the model gets its output.
    Shell(&'a str, bool),
    /// With its arguments.
    Slash(&'static Slash, &'a str),
}

/// What a slash command asks for.
pub enum Parsed {
    Command(Command),
    Query(Query),
    /// Only the interface gets these.
    Screen(Screen),
}

/// What the interface does by itself.
pub enum Screen {
    Tree,
    Sessions { query: String },
    Search { query: String },
    Models,
    Scenes,
    Help,
    Clear,
    NewTab { folder: String },
    CloseTab,
    Quit,
}

impl Parsed {
    pub(super) fn command(command: impl Into<Command>) -> Result<Self> {
        Ok(Self::Command(command.into()))
    }

    pub(super) fn query(query: impl Into<Query>) -> Result<Self> {
        Ok(Self::Query(query.into()))
    }
}

impl Slash {
    pub fn usage(&self) -> String {
        format!("/{} {}", self.names[0], self.arguments).trim_end().to_owned()
    }

    pub fn needs_arguments(&self) -> bool {
        !self.arguments.is_empty() && !self.arguments.starts_with('[')
    }

    pub fn is_offered_to(&self, audience: Audience) -> bool {
        audience == Audience::Interface || self.offered == Availability::Everywhere
    }

    pub fn parse(&self, arguments: &str, audience: Audience) -> Result<Parsed> {
        if !self.is_offered_to(audience) {
            return Err(misuse("that command works only in the terminal", "close this session, and resume it there"));
        }
        match (self.parse)(arguments)? {
            Parsed::Screen(Screen::Tree) if audience != Audience::Interface => Parsed::query(tree::TreeAsText),
            Parsed::Screen(Screen::Models | Screen::Scenes) if audience != Audience::Interface => {
                Parsed::query(option::ShowOptions)
            }
            parsed => Ok(parsed),
        }
    }
}

/// As [`recognise`], but one of the user's own commands is a prompt.
pub fn recognise_in<'a>(workspace: &Workspace, text: &'a str) -> Result<Typed<'a>> {
    // The space has to stay, or the command would be filled in after all.
    if text.strip_prefix(' ').is_some_and(|rest| custom_commands::called(rest, workspace).is_some()) {
        return Ok(Typed::Prompt(text));
    }
    recognise(text)
        .or_else(|mistake| custom_commands::called(text, workspace).map(|_| Typed::Prompt(text)).ok_or(mistake))
}

/// Refuses what looks like a command and is none, so that a slip of the finger never reaches the model.
pub fn recognise(text: &str) -> Result<Typed<'_>> {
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
    let Some(slash) = SLASH_COMMANDS.iter().find(|slash| slash.names.contains(&name.as_str())) else {
        let advice =
            nearest(&name).map_or("/help lists the commands.".to_owned(), |near| format!("did you mean /{near}?"));
        let message = format!("/{} is not a command", display::shorten(word, 40));
        return Err(misuse(message, format!("{advice} To send it as a prompt, start with a space")));
    };
    match (arguments.is_empty(), slash.arguments.is_empty()) {
        (true, _) if slash.needs_arguments() => {
            Err(misuse(format!("/{name} needs more"), format!("use {}", slash.usage())))
        }
        (false, true) => {
            Err(misuse(format!("/{name} takes nothing after it"), "to send it as a prompt, start with a space"))
        }
        _ => Ok(Typed::Slash(slash, arguments)),
    }
}

fn nearest(word: &str) -> Option<&'static str> {
    let word = &word[..word.floor_char_boundary(40)];
    let names = SLASH_COMMANDS.iter().flat_map(|slash| slash.names);
    let scored = names.map(|name| (strsim::jaro_winkler(word, name), *name)).filter(|(likeness, _)| *likeness > 0.75);
    scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explain::explain;

    #[test]
    fn commands_are_told_from_prompts() {
        let command = |typed| match recognise(typed).unwrap() {
            Typed::Slash(slash, arguments) => (slash.names[0], arguments),
            Typed::Prompt(prompt) => ("a prompt", prompt),
            Typed::Shell(command, _) => ("the shell", command),
        };
        assert_eq!(command("/Title  A  plan \n"), ("title", "A  plan"));
        assert_eq!(command("/exit"), ("quit", ""));
        assert_eq!(command(" /quit"), ("a prompt", "/quit"));
        for prompt in ["/usr/bin/env fails", "// a comment", "/* another */", "  indented", "a /tree"] {
            assert_eq!(command(prompt), ("a prompt", prompt));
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
            let hint = explain(&recognise(typed).err().unwrap()).hint.unwrap();
            assert!(hint.contains(advice), "{typed}: {hint}");
        }
    }

    #[test]
    fn no_name_is_taken_twice_and_an_editor_gets_no_screen() {
        let mut names = std::collections::HashSet::new();
        for slash in SLASH_COMMANDS {
            assert!(slash.names.iter().all(|name| names.insert(name)), "{}", slash.usage());
            assert!(!matches!(slash.parse("", Audience::Editor), Ok(Parsed::Screen(_))), "{}", slash.usage());
        }
    }

    #[test]
    fn mutated_commands_never_panic_and_never_lose_text() {
        let mut seeds: Vec<String> = SLASH_COMMANDS.iter().map(Slash::usage).collect();
        seeds.extend(["/option set --top-p 0.5 --option 'a=b c'", "/permission grant run_shell"].map(str::to_owned));
        let strays = ['/', ' ', '\n', '\0', '\x1b', '"', '\'', '\\', '-', '=', 'İ', '語', '\u{301}', '\u{2028}', '👩'];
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
            match recognise(&typed) {
                Ok(Typed::Prompt(prompt)) => assert_eq!(prompt.trim(), typed.trim()),
                Ok(Typed::Shell(..)) => panic!("{typed:?}"),
                Ok(Typed::Slash(slash, arguments)) => {
                    assert!(typed.starts_with('/') && typed.trim_end().ends_with(arguments), "{typed:?}");
                    let refusal = slash.parse(arguments, Audience::Interface).err().map(|error| explain(&error));
                    assert!(refusal.is_none_or(|refusal| !refusal.message.contains('\x1b')), "{typed:?}");
                }
                Err(error) => assert!(typed.starts_with('/') && !explain(&error).message.contains('\x1b'), "{typed:?}"),
            }
        }
    }
}
