use anyhow::Result;

use super::{Invocation, output};
use crate::host::Interrupt;
use crate::host::reports::describe;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  shuvarie context -m ollama/qwen3")]
pub struct Args {}

pub fn run(call: &Invocation) -> Result<()> {
    let session = call.view_if_any()?;
    let mut host = call.host_like(session.as_ref())?.falling_back_to_echo();
    host.warnings().iter().for_each(|warning| output::notice(format!("warning: {warning}")));
    let report = host.context_of(session.as_ref(), &Interrupt::default())?;
    call.print(&report, || {
        let mut lines = vec![describe::context(&report)];
        if !report.heaviest.is_empty() {
            lines.push("\nThe heaviest, in tokens. `shuvarie exclude NODE` leaves one out.".to_owned());
            lines.extend(describe::heaviest(&report));
        }
        Ok(lines.join("\n"))
    })
}
