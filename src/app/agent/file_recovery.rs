//! Putting right what a crash left of the files.

use anyhow::Result;
use shuvarie::Error;
use shuvarie::files::Files;

use super::Chat;

impl Chat {
    /// Waits until no step of this process is open.
    pub(super) fn settle_recording(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.settle();
        }
    }

    /// Before any command on the session. A record that cannot be read stands in the way of none.
    pub fn recover_files(&mut self) -> Result<()> {
        self.settle_recording();
        let Some(session) = self.session().filter(|session| Files::exists(session.store())) else { return Ok(()) };
        match self.setup.workspace.files(session.store()).and_then(|files| files.recover(session)) {
            Err(error @ Error::Restoring(_)) => return Err(error.into()),
            Err(error) => log::warn!("the files were not recovered: {error}"),
            Ok(()) => {}
        }
        Ok(())
    }
}
