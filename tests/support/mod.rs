//! What the tests of the program share: a sandbox to run it in, and a strict scripted server for it to talk to.
//!
//! Each test target includes this as a public module and uses its own part of it.

mod sandbox;
mod script;
mod server;
mod strict;
mod wire;

pub use sandbox::{Ran, Running, Sandbox, wait_until};
pub use script::Scripted;
pub use server::{Protocol, Received, Server};
