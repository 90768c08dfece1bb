//! `shuvarie`, a terminal agent on the session tree engine. It uses the engine's public API and nothing else of it.
//!
//! ```text
//! cli, tui  →  actions  →  agent  →  provider
//!     all of them  →  workspace, config  →  the engine
//! ```
//!
//! `cli` and `tui` read arguments or keys, call, and print or draw. What they have in common is written once: in
//! `agent::Chat` if it needs the session's lock or a model, and in `actions` if not.

mod actions;
mod agent;
mod cli;
mod config;
mod display;
mod explain;
mod files;
mod fuzzy;
mod provider;
mod tui;
mod workspace;

fn main() -> std::process::ExitCode {
    cli::main()
}
