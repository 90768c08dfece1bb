//! What has been learned of each model's window.

use std::collections::HashMap;

use crate::provider::{Interrupt, Model, Window, WindowSource};
use crate::workspace::Workspace;

/// By each model's full name.
#[derive(Default)]
pub struct Windows(HashMap<String, Window>);

impl Windows {
    /// This may ask the server and load the catalogue, the first time.
    pub fn of(&mut self, model: &Model, workspace: &Workspace, interrupt: &Interrupt) -> Window {
        if let Some(window) = self.0.get(&model.to_string())
            && (window.source != WindowSource::Fallback || !model.tells_window_late())
        {
            return *window;
        }
        let window = model.window(workspace.config(), workspace.environment(), interrupt);
        if !interrupt.is_fired() {
            self.0.insert(model.to_string(), window);
        }
        window
    }

    /// The server has just refused a request as too long, and may have named its window.
    pub fn learn(&mut self, model: &Model, tokens: Option<u32>) {
        let Some(tokens) = tokens else { return };
        let named = Window { tokens, source: WindowSource::Server };
        let known = self.0.entry(model.to_string()).or_insert(named);
        if tokens < known.tokens {
            *known = named;
        }
    }
}
