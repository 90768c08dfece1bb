//! The program from its command line: real processes, real stores, and a strict scripted server.

#[path = "../support/mod.rs"]
pub mod support;

mod attachments;
mod compaction;
mod configuration;
mod instructions;
mod options;
mod requests;
mod samples;
mod search;
mod sessions;
mod spending;
mod tools;
mod turns;
mod upkeep;
