//! The program from its command line: real processes, real stores, and a strict scripted server.

#[path = "../support/mod.rs"]
pub mod support;

mod turns;
