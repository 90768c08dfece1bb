//! The models that a user can choose from.

use std::collections::HashSet;

use super::{Interrupt, Offered, Status, offers};
use crate::provider::Model;

impl Status {
    /// What `/model` offers: the one in use, those that the configuration names, and then all that the providers list.
    pub fn model_choices(&self, interrupt: &Interrupt) -> Vec<String> {
        let workspace = &self.setup.workspace;
        self.choices_with(&offers(workspace.config(), workspace.environment(), interrupt).models)
    }

    /// The same without asking any provider.
    pub fn configured_models(&self) -> Vec<String> {
        self.choices_with(&[])
    }

    fn choices_with(&self, listed: &[Offered]) -> Vec<String> {
        let (config, environment) = (self.setup.workspace.config(), self.setup.workspace.environment());
        let in_use = self.setup.model().unwrap_or_else(|_| Model::echo(config));
        let mut choices = vec![in_use.to_string()];
        choices.extend(Model::resolve(None, config, environment).ok().flatten().map(|active| active.to_string()));
        let full_name = |name: &String| {
            if name.contains('/') { Some(name.clone()) } else { Some(format!("{}/{name}", in_use.provider()?)) }
        };
        choices.extend(config.models.keys().filter(|name| *name != "echo").filter_map(full_name));
        choices.extend(listed.iter().map(ToString::to_string));
        choices.push(Model::echo(config).to_string());
        let mut seen = HashSet::new();
        choices.retain(|choice| seen.insert(choice.clone()));
        choices
    }

    /// A warning, if the server of the model in use has a list that lacks it.
    pub fn unlisted_model_warning(&self, interrupt: &Interrupt) -> Option<String> {
        let environment = self.setup.workspace.environment();
        let model = self.setup.model().ok().filter(|model| model.is_unlisted(environment, interrupt))?;
        let provider = model.provider()?;
        Some(format!("{provider} does not list a model named \"{}\". /model shows those that it has.", model.name))
    }
}
