//! The slash commands that an editor offers, and what its user means by a prompt.

use agent_client_protocol_schema::v1 as acp;
use anyhow::Result;

use crate::host::commands::send::SendPrompt;
use crate::host::slash::{self, Typed};
use crate::host::table::SLASH_COMMANDS;
use crate::host::{Audience, Enclosed, Parsed, custom_commands};
use crate::workspace::Workspace;

pub fn available(workspace: &Workspace) -> Vec<acp::AvailableCommand> {
    let command = |name: &str, help: &str, hint: &str| {
        let input = (!hint.is_empty()).then(|| acp::UnstructuredCommandInput::new(hint));
        acp::AvailableCommand::new(name, help).input(input.map(acp::AvailableCommandInput::Unstructured))
    };
    let ours = SLASH_COMMANDS.iter().filter(|slash| slash.is_offered_to(Audience::Editor));
    let ours = ours.map(|slash| command(slash.names[0], slash.help, slash.arguments));
    let is_free = |name: &str| !SLASH_COMMANDS.iter().any(|slash| slash.names.contains(&name));
    let own = custom_commands::all(workspace).into_iter().filter(|custom| is_free(&custom.name));
    ours.chain(own.map(|custom| command(&custom.name, &custom.description(), "[ARGUMENTS]"))).collect()
}

pub fn meaning(workspace: &Workspace, text: &str, enclosed: Vec<Enclosed>) -> Result<Parsed> {
    match slash::recognise_in(workspace, text)? {
        Typed::Slash(slash, arguments) => Ok(match slash.parse(arguments, Audience::Editor)? {
            Parsed::Command(command) => Parsed::Command(command.enclosing(enclosed)),
            parsed => parsed,
        }),
        // An editor has a terminal of its own, so `!` is text here.
        Typed::Shell(..) | Typed::Prompt(_) => {
            Ok(Parsed::Command(SendPrompt { enclosed, ..SendPrompt::new(text) }.into()))
        }
    }
}
