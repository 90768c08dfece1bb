//! What has been learned of each model's window.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::provider::{Interrupt, Model, Window, WindowSource};
use crate::workspace::Workspace;

/// By each model's full name.
#[derive(Default)]
pub struct Windows(Mutex<HashMap<String, Window>>);

impl Windows {
    /// This may ask the server and load the catalogue, the first time.
    pub fn of(&self, model: &Model, workspace: &Workspace, interrupt: &Interrupt) -> Window {
        if let Some(window) = self.known().get(&model.to_string())
            && (window.source != WindowSource::Fallback || !model.tells_window_late())
        {
            return *window;
        }
        let window = model.window(workspace.config(), workspace.environment(), interrupt);
        if !interrupt.is_fired() {
            self.known().insert(model.to_string(), window);
        }
        window
    }

    /// The server was not answering, so it is asked again if it has not told its window yet.
    pub fn forget_guess(&self, model: &Model) {
        let is_guess = |window: &Window| matches!(window.source, WindowSource::Catalogue | WindowSource::Fallback);
        self.known().retain(|name, window| *name != model.to_string() || !is_guess(window));
    }

    /// The server has just refused a request as too long, and may have named its window.
    pub fn learn(&self, model: &Model, tokens: Option<u32>) {
        let Some(tokens) = tokens else { return };
        let named = Window { tokens, source: WindowSource::Server };
        let mut known = self.known();
        let window = known.entry(model.to_string()).or_insert(named);
        if tokens < window.tokens {
            *window = named;
        }
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, Window>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
