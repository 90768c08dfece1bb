//! Looking after a whole store.

pub mod check;
pub mod gc;
pub mod quotes;
mod repair;
pub mod salvage;
