//! The program from its command line: real processes, real stores, and a strict scripted server.

#[path = "../support/mod.rs"]
pub mod support;

mod archive;
mod attachments;
mod attempts;
mod bench;
mod compaction;
mod configuration;
mod confinement;
mod editor;
mod exactness;
mod files;
mod fuzz;
mod git;
mod golden;
mod guards;
mod instructions;
mod layers;
mod log;
mod long_tasks;
mod mcp;
#[path = "../support/mutation.rs"]
mod mutation;
mod options;
mod permissions;
mod projects;
mod providers;
mod requests;
mod samples;
mod scripts;
mod search;
mod secrets;
mod sessions;
mod shaping;
mod spending;
mod stops;
mod sync;
mod tools;
mod turns;
mod upkeep;
mod why;
