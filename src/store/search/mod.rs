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

/// What is stored needs a hash that no release of a library changes.
fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
