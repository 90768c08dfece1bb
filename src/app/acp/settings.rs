//! The modes and the model, as an editor offers them.

use agent_client_protocol_schema::v1 as acp;
use clap::ValueEnum;

use crate::host::{Mode, Status};

pub const MODE: &str = "mode";
pub const MODEL: &str = "model";

fn meaning(mode: Mode) -> Option<String> {
    mode.to_possible_value()?.get_help().map(ToString::to_string)
}

pub fn modes(status: &Status) -> acp::SessionModeState {
    let all = Mode::ALL.map(|mode| acp::SessionMode::new(mode.name(), mode.name()).description(meaning(mode)));
    acp::SessionModeState::new(status.mode().name(), all.into())
}

pub fn options(status: &Status, models: &[String]) -> Vec<acp::SessionConfigOption> {
    let choice = |name: &str| acp::SessionConfigSelectOption::new(name.to_owned(), name);
    let modes = Vec::from(Mode::ALL.map(|mode| choice(mode.name()).description(meaning(mode))));
    let mode = acp::SessionConfigOption::select(MODE, "Permissions", status.mode().name(), modes);
    let mut options = vec![mode.category(acp::SessionConfigOptionCategory::Mode)];
    if let Some(in_use) = &status.model {
        let unlisted = Some(in_use).filter(|model| !models.contains(model));
        let choices: Vec<_> = unlisted.into_iter().chain(models).map(|model| choice(model)).collect();
        let model = acp::SessionConfigOption::select(MODEL, "Model", in_use.clone(), choices);
        options.push(model.category(acp::SessionConfigOptionCategory::Model));
    }
    options
}
