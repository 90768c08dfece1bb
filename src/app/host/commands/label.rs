//! `label`: bookmarking a node.

use anyhow::Result;
use serde_json::json;

use crate::host::command::Perform;
use crate::host::runner::link::Link;
use crate::host::words::NodeName;
use crate::host::{Detail, Host, Outcome};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  shuvarie label 3fa9 tests pass\n  shuvarie label 3fa9  remove the label")]
pub struct Label {
    /// The start of a node's id
    pub node: NodeName,
    /// The label; none removes it
    pub text: Vec<String>,
}

impl Perform for Label {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        let session = host.chat.session_mut()?;
        let node = self.node.find(session)?;
        session.set_label(node, Some(&self.text.join(" ")))?;
        let label = session.node(node)?.label;
        let said = match &label {
            Some(label) => format!("{} is labelled \"{label}\".", node.short()),
            None => format!("{} has no label.", node.short()),
        };
        Ok(Outcome::of(json!({ "session": session.id(), "node": node, "label": label }))
            .said(said)
            .detail(Detail::Labelled { node, label }))
    }
}
