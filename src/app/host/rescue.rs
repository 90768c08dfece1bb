//! Saving a store that only this process still has, because it was replaced, or deleted with its project.

use std::path::PathBuf;

use anyhow::Result;
use shuvarie::Store;

use super::Host;

impl Host {
    /// Returns what to tell the user, once.
    pub(super) fn rescue_store(&mut self) -> Option<String> {
        // Syncing writes a deleted store back, if it can be.
        let store = self.chat.opened_store().filter(|store| store.is_orphaned() && store.sync().is_err())?;
        if self.has_rescued {
            return None;
        }
        let saved = self.copy_to_data_folder(store);
        self.has_rescued = saved.is_ok();
        Some(match saved {
            Ok(copy) => format!(
                "The store has gone from its place, and all that it held is saved. `shuvarie salvage {}` brings it back.",
                shlex::try_quote(&copy.to_string_lossy()).unwrap_or_default()
            ),
            Err(error) => format!(
                "The store has gone from its place, and only this process has it. Do not quit: it could not be saved \
                 ({error:#}), and the next command tries again."
            ),
        })
    }

    fn copy_to_data_folder(&self, store: &Store) -> Result<PathBuf> {
        let folder = self.workspace().environment().data_dir.join("rescued");
        crate::files::create_private_folder(&folder)?;
        let now = jiff::ZonedDateTime::now();
        let copy = folder.join(format!("{}-{:04x}.db", now.strftime("%Y%m%d_%H%M%S"), fastrand::u16(..)));
        store.backup(&copy)?;
        Ok(copy)
    }
}
