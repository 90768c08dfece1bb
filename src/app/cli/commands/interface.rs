//! Opening the interface.

use std::io::{self, IsTerminal};

use anyhow::Result;

use crate::cli::Invocation;
use crate::cli::args::Cli;
use crate::error::failure;
use crate::host::commands::resume::Resume;
use crate::host::commands::send::SendPrompt;
use crate::host::{Audience, OptionChange, last_model};
use crate::tui::{self, Start};

pub fn open(mut cli: Cli) -> Result<()> {
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let words = cli.work_dir.take_if(|dir| has_terminal && !dir.exists() && dir.to_string_lossy().contains(' '));
    let is_folder_named = cli.work_dir.is_some();
    let prompt = cli.prompt.take().or(words.map(|words| words.to_string_lossy().into_owned()));
    let mut start = Vec::from_iter(cli.pick_session.then_some(Start::PickSession));
    let mut call = Invocation::new(cli)?;
    call.audience = Audience::Interface;
    if !has_terminal || call.workspace.environment().get("TERM") == Some("dumb") {
        return Err(failure("the interface needs a terminal", "in a script or a pipe, use `shuvarie run PROMPT`"));
    }

    let session = call.names_session().then(|| call.view()?.info().map_err(anyhow::Error::from)).transpose()?;
    let home = session
        .as_ref()
        .and_then(|session| session.workspace.as_ref())
        .filter(|home| *home != call.workspace.project());
    let is_moving = home.is_some_and(|home| is_folder_named || !home.is_dir());
    if let Some(home) = home.filter(|_| !is_moving) {
        call.move_to(home)?;
    }
    let host = match session {
        // The interface can say that it has moved, and offer what to do if it is in use.
        Some(session) if is_moving || session.holder.is_some() && !call.flags.take_over && prompt.is_none() => {
            start.push(Start::Run(Resume::new(session.id, call.flags.take_over).into()));
            start.extend(call.flags.model.iter().map(|model| Start::Run(OptionChange::model(model).into())));
            call.host()
        }
        Some(_) => call.conversation()?,
        None => {
            let mut host = call.conversation()?;
            if let Some(model) = last_model::recall(&call.workspace).filter(|_| call.flags.model.is_none()) {
                // Its provider may have gone since, and then the usual model serves.
                let _ = host.prepare(OptionChange::model(model));
            }
            host
        }
    };
    start.extend(prompt.map(|prompt| Start::Run(SendPrompt::new(prompt).into())));
    // The interface may move to another store, and must then leave this one closed.
    drop(call);
    tui::run(host, start)
}
