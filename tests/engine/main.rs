//! The engine through its public API, on real files.

mod backup;
mod check;
mod embeddings;
mod gc;
mod locks;
mod model;
mod opening;
mod order;
mod property;
mod salvage;
mod scratch;
mod search;
mod sessions;
mod spending;
mod streaming;
