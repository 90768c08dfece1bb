//! Writing, which only the holder of a session's lock may do.

pub mod create;
pub mod edit;
mod fork;
pub mod load;
mod moves;
pub mod place;
pub mod session;
mod stream;
pub mod trash;
