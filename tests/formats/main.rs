//! Snapshots, other agents' files, adoption and sharing, through the library.

mod helpers;
mod samples;
