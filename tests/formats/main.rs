//! Snapshots, other agents' files, adoption and sharing, through the library and the program.

#[cfg(feature = "app")]
#[path = "../support/mod.rs"]
pub mod support;

mod adopt;
#[cfg(feature = "app")]
mod commands;
mod damage;
mod fuzz;
mod helpers;
mod limits;
mod merging;
mod migration;
mod moments;
mod readers;
mod redaction;
mod released;
mod round_trips;
mod samples;
mod sharing;
