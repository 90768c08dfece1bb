//! The model that was last chosen in the interface, for its next start, and for `run` if none is configured.

use serde_json::{Value, json};
use shuvarie::disk;

use crate::files;
use crate::workspace::Workspace;

const FILE: &str = "last-model.json";

/// A choice stands only for as long as the configuration's own is what it was then.
fn configured(workspace: &Workspace) -> Value {
    let connections = &workspace.config().connections;
    json!([connections.active_provider, connections.active_model])
}

pub fn remember(workspace: &Workspace, model: Option<&str>) {
    let kept = json!({ "model": model, "in_place_of": configured(workspace) }).to_string();
    if let Err(error) = disk::write(&workspace.environment().data_dir.join(FILE), kept.as_bytes()) {
        log::warn!("the model was not remembered: {error}");
    }
}

pub fn recall(workspace: &Workspace) -> Option<String> {
    let kept: Value =
        serde_json::from_str(&files::read_settings(&workspace.environment().data_dir.join(FILE)).ok()??).ok()?;
    kept["model"].as_str().filter(|_| kept["in_place_of"] == configured(workspace)).map(str::to_owned)
}
