//! `shuvarie`, a terminal agent on the session tree engine. It uses the engine's public API and nothing else of it.
//!
//! ```text
//! cli, tui, acp, mcp  →  host  →  agent  →  provider, sandbox
//!     all of them  →  workspace, config  →  the engine
//! ```
//!
//! A front end parses arguments or keys, sends the host a command, and shows the outcome. It may read the store, and
//! `clippy.toml` lists what it may not call: all that would give it a session to write to.

#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
mod acp;
mod agent;
#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
mod cli;
mod config;
mod display;
mod error;
mod explain;
mod file_access;
mod files;
mod fuzzy;
mod host;
mod job_thread;
mod logging;
#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
mod mcp;
mod project;
mod provider;
mod sandbox;
#[cfg(test)]
#[path = "../../tests/support/model/mod.rs"]
pub mod scripted;
mod supervisor;
#[deny(clippy::disallowed_methods, clippy::disallowed_types)]
mod tui;
mod workspace;

fn main() -> std::process::ExitCode {
    cli::main()
}
