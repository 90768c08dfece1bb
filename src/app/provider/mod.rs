//! A context in, a stream of deltas out. This is the only part of the program that speaks to a model's server.
//!
//! Calls block, and end at once when their [`Interrupt`] fires. Nothing here is set up before the first of them.

mod catalogue;
mod dialect;
mod echo;
mod embedding;
mod exchange;
mod failure;
pub mod http;
mod interrupt;
mod listing;
mod model;
mod refusal;
mod stop;

pub use self::catalogue::code as catalogue_code;
pub use self::dialect::Sampling;
pub use self::embedding::embed;
pub use self::failure::{Failure, FailureKind, root_cause};
pub use self::interrupt::Interrupt;
pub use self::listing::{Offered, Offers, offers};
pub use self::model::{Model, Window, WindowSource, how_to_connect};
pub use self::stop::{EarlyStop, Stop};
