//! The engine through its public API, on real files.

mod backup;
mod branches;
mod check;
mod edits;
mod embeddings;
mod files;
mod gc;
mod index;
mod locks;
mod model;
mod opening;
mod order;
mod outline;
mod property;
mod requests;
mod salvage;
mod scratch;
mod search;
mod sessions;
mod shaping;
mod spending;
mod streaming;
mod sync;
