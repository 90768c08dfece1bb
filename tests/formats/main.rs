//! Snapshots, other agents' files, adoption and sharing, through the library and the program.

#[cfg(feature = "app")]
#[path = "../support/mod.rs"]
pub mod support;

mod adopt;
#[cfg(feature = "app")]
mod commands;
mod damage;
mod discovery;
mod fuzz;
mod handover;
mod helpers;
mod limits;
mod merging;
mod migration;
mod misread;
mod moments;
mod more_readers;
#[path = "../support/mutation.rs"]
mod mutation;
mod queued;
mod readers;
mod redaction;
mod released;
mod released_project;
mod round_trips;
mod samples;
mod sharing;
