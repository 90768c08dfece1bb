//! `mcp` and `acp`, which another program starts and talks to over stdio.

use anyhow::Result;

use crate::acp;
use crate::cli::Invocation;

#[derive(clap::Args)]
#[command(after_help = "\
Set it up once, with `claude mcp add shuvarie -- shuvarie mcp` or `codex mcp add shuvarie -- shuvarie mcp`.

Example:
  shuvarie mcp --all")]
pub struct McpArgs {
    /// In the global store, every project's sessions
    #[arg(long)]
    pub all: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
The editor starts this itself; docs/editors.md has the settings. -m and --permission-mode are what sessions start with.

Example:
  shuvarie acp --permission-mode auto-edit")]
pub struct AcpArgs {}

pub fn acp(call: &Invocation) -> Result<()> {
    let flags = &call.flags;
    acp::serve(acp::Defaults {
        workspace: call.workspace.clone(),
        model: flags.model.clone(),
        mode: flags.permission_mode,
        take_over: flags.take_over,
    })
}
