//! The stores of Shuvarie 0.5.

pub mod adopt;
pub mod original;
