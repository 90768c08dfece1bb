//! Search by words and by meaning. All that it stores is derived, and can be rebuilt.

mod builder;
pub mod embeddings;
pub mod filter;
mod hints;
pub mod index;
pub mod lines;
mod matches;
mod segment;
mod text;
pub mod words;
