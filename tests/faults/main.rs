//! Real processes of the program, killed, crowded, starved and robbed of their files.
//!
//! The long form is `cargo test --release --test faults -- --ignored --nocapture --test-threads 1`.
//! `SHUVARIE_SEED` chooses other moments and operations.

#[path = "../support/mod.rs"]
pub mod support;

mod crowd;
mod disks;
mod evidence;
mod kills;
mod limits;
mod power;
mod props;
mod record;
