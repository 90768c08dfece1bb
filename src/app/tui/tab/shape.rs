//! The slash commands that name a node, which is looked up in the background, and `/sync`.

use anyhow::Result;
use shuvarie::Error;

use super::Tab;
use crate::host::Command;
use crate::host::slash::Slash;
use crate::host::words::{self, Picking, Syncing};
use crate::tui::notices::Notice;
use crate::tui::screens::Effect;

impl Tab {
    pub(super) fn shape(&mut self, command: Slash, arguments: String) -> Result<()> {
        self.errand(move |session| command.command_on(session, &arguments).map(Effect::Run))
    }

    pub(super) fn pick(&mut self, arguments: &str) -> Result<()> {
        let picking: Picking = words::parse("/pick", arguments)?;
        let own = self.session();
        self.errands.push(
            self.sources
                .quick
                .store(move |store| Ok(Some(Effect::Run(picking.command(store.ok_or(Error::NoPrompt)?, own)?)))),
        );
        Ok(())
    }

    pub(super) fn sync(&mut self, arguments: &str) -> Result<()> {
        let syncing: Syncing = words::parse("/sync", arguments)?;
        if !self.runner.is_asking_model() {
            self.notices.add(Notice::info("Syncing…"));
        }
        self.run(Command::Sync(syncing.request()));
        Ok(())
    }
}
