//! A context in, a stream of deltas out. This is the only part of the program that knows HTTP.
//!
//! Calls block, and end at once when their [`Interrupt`] fires. Nothing here is set up before the first of them.

mod anthropic;
mod catalogue;
mod chat_calls;
mod echo;
mod failure;
mod flood;
mod http;
mod interrupt;
mod model;
mod server;
mod stop;
mod stream;
mod wire;

pub use self::failure::{Failure, Trouble};
pub use self::interrupt::Interrupt;
pub use self::model::{Model, Window, WindowSource, how_to_connect};
pub use self::server::embed;
pub use self::stop::Stop;
pub use self::wire::Sampling;
pub use catalogue::code as catalogue_code;
