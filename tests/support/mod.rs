//! What the tests of the program share: a sandbox to run it in, and a strict scripted server for it to talk to.
//!
//! Each test target includes this as a public module and uses its own part of it.

mod editor;
mod model;
mod peer;
mod sandbox;

pub use editor::{Editor, said};
pub use model::{Protocol, Received, Scripted, Server, wait_until};
pub use peer::Peer;
pub use sandbox::{Ran, Running, Sandbox};
