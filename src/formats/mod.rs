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

mod export;
mod import;
mod parents_first;
mod snapshot;
mod v05;

pub use self::export::handover::{HandedOver, Handover, hand_over};
pub use self::export::layout::{TreeRow, tree_rows};
pub use self::export::redact::{redact, redact_text};
pub use self::export::share::markdown::tree_markdown;
pub use self::export::{ExportOptions, Exported, Format, export, export_to_file};
pub use self::import::discover::{Discovered, Discovery};
pub use self::import::files::files_in;
pub use self::import::places::Places;
pub use self::import::source::Source;
pub use self::import::{ImportOptions, Imported, Importer, import};
pub use self::v05::adopt::{Adopted, adopt};
