//! Rows in and out, inside a transaction that someone else began. Nothing here knows of handles or locks the session.

pub mod body;
pub mod chunks;
pub mod derivations;
pub mod head;
pub mod ledger;
pub mod marks;
pub mod node_ids;
pub mod nodes;
pub mod sessions;
pub mod stamps;
pub mod tombstones;
