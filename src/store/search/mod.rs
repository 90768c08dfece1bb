//! Search by words and by meaning. All that it stores is derived, and can be rebuilt.

pub mod embeddings;
pub mod filter;
mod hints;
mod index;
pub mod words;
