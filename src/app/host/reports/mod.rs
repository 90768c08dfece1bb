//! The wording and the figures that several commands and screens share. All of it only reads.

pub mod attempts;
pub mod authors;
pub mod compare;
pub mod describe;
pub mod files;
pub mod imports;
pub mod semantic;
pub mod spending;
pub mod sync;
