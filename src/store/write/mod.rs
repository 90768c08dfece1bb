//! Writing, which only the holder of a session's lock may do.

pub mod branch;
pub mod create;
pub mod edit;
pub mod fork;
pub mod imports;
pub mod load;
pub mod moves;
mod pipeline;
pub mod place;
pub mod revise;
pub mod session;
mod shape;
mod stream;
pub mod trash;
mod writer;
