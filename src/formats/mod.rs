//! Sessions to and from files.
//!
//! | to | use |
//! |---|---|
//! | write a snapshot, a transcript or a page | [`export()`], [`export_to_file`] |
//! | draw a tree | [`tree_rows`], [`tree_markdown`] |
//! | read a snapshot or another agent's history | [`import()`]; for many files, [`files_in`], [`Source`] and [`Importer`] |
//! | import from the agents' own folders | [`Discovery`] |
//! | give a session to another agent | [`hand_over`] |
//! | convert a store of Shuvarie 0.5 | [`adopt()`] |
//!
//! ```
//! use shuvarie::formats::{self, ExportOptions, ImportOptions, Importer, Source};
//! use shuvarie::{Prompt, Store};
//!
//! let mut session = Store::in_memory()?.create_session()?;
//! session.append(Prompt::new("Name a colour"))?;
//! let mut snapshot = Vec::new();
//! formats::export(&session, &mut snapshot, &ExportOptions::default())?;
//!
//! // Importing merges by node id, so the second time adds nothing.
//! let mut importer = Importer::new(&Store::in_memory()?, &ImportOptions::default());
//! for added in [1, 0] {
//!     let source = Source::from_reader("colours.json", snapshot.as_slice())?;
//!     assert_eq!(importer.import(source, |_, _| {}).remove(0)?.added, added);
//! }
//! # Ok::<(), shuvarie::Error>(())
//! ```

mod adopt;
mod behind;
mod database;
mod discover;
mod export;
mod files;
mod foreign;
mod handover;
mod import;
mod input;
mod layout;
mod merge;
mod original;
mod places;
mod redact;
mod scanner;
mod share;
mod snapshot;
mod source;

pub use adopt::{Adopted, adopt};
pub use discover::{Discovered, Discovery};
pub use export::{ExportOptions, Exported, Format, export, export_to_file};
pub use files::files_in;
pub use handover::{HandedOver, Handover, hand_over};
pub use import::{ImportOptions, Imported, Importer, import};
pub use layout::{TreeRow, tree_rows};
pub use places::Places;
pub use redact::{redact, redact_text};
pub use share::markdown::tree_markdown;
pub use source::Source;
