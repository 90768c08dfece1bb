//! Looking after a whole store.

pub mod check;
pub mod gc;
mod quotes;
mod repair;
pub mod salvage;
