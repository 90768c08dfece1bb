//! `mcp` and `acp`, which another program starts and talks to over stdio.

/// Let other agents search and read this project's sessions, as a read-only MCP server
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
