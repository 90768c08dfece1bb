//! Snapshots, other agents' files, adoption and sharing, through the library.

mod adopt;
mod damage;
mod fuzz;
mod helpers;
mod limits;
mod merging;
mod readers;
mod redaction;
mod round_trips;
mod samples;
mod sharing;
