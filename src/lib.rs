//! A session tree engine: agent conversations as branching history in SQLite.
//!
//! A session is a forest of [`Node`]s and a pointer to one of them, the *leaf*. The *active path* runs from a root
//! to the leaf. New nodes go under the leaf; undo, redo and forks only move it, so no step loses anything.
//!
//! | to | use |
//! |---|---|
//! | open a store; list, search and look after its sessions | [`Store`] |
//! | read a session, without a lock | [`SessionView`] |
//! | write a session, as its only holder | [`Session`] |
//! | say what a node holds | [`Content`], [`Reply`], [`Part`] |
//! | stream a reply so that a crash loses none of it | [`Session::open_reply`], [`Delta`] |
//! | grow several branches of one session at once | [`Branch`] |
//! | make several changes in one transaction | [`Edit`] |
//! | leave nodes out, copy a turn or reword one | [`Session::exclude`], [`Session::pick`], [`Session::amend`] |
//! | get what a model should see, as messages that any provider accepts | [`SessionView::context`], [`request`] |
//! | record what tool calls change in a folder, and bring any step back | [`files`] |
//! | give each of several branches a copy of the folder to work in | [`files::Files::copy`] |
//! | move sessions in and out | [`formats`] |
//! | exchange sessions with other machines | [`sync`] |
//! | read, write and walk a user's files safely, as tools must | [`disk`] |
//!
//! The engine is synchronous. It has no settings in the environment, prints nothing, and its handles are owned and
//! `Send`.
//!
//! ```
//! use shuvarie::{Prompt, Reply, Store};
//!
//! let store = Store::in_memory()?;
//! let mut session = store.create_session()?;
//! session.append(Prompt::new("Name a colour"))?;
//! let teal = session.append(Reply::from_text("Teal"))?;
//!
//! // Undo moves the leaf to before the prompt, so the next prompt starts a second branch.
//! session.undo()?;
//! session.append(Prompt::new("Name a fruit"))?;
//! session.append(Reply::from_text("Quince"))?;
//! assert_eq!(session.branches()?, 2);
//!
//! session.fork(teal)?;
//! let path: Vec<String> = session.last(30)?.iter().map(|node| node.content.text().into_owned()).collect();
//! assert_eq!(path, ["Name a colour", "Teal"]);
//! # Ok::<(), shuvarie::Error>(())
//! ```

mod cancel;
pub mod disk;
mod error;
pub mod files;
pub mod formats;
pub mod limits;
pub mod request;
mod store;
pub mod sync;
mod threads;
mod tree;

pub use cancel::Cancel;
pub use error::{Error, Result};
pub use jiff::Timestamp;
pub use store::{
    Branch, Collected, Deletion, Edit, Filter, GcOptions, Hit, ModelSpending, NewSession, Passage, PlaceWriter,
    Problem, Salvaged, Session, SessionView, SpendingFilter, Store,
};
pub use tree::{
    Agent, Anchor, Attachment, BlobHash, Content, Context, Delta, Exclusion, Exclusions, FileChange, Holder, Kind,
    LoggedEdit, Node, NodeId, Note, Origin, OriginReason, OutlineEntry, Part, Place, Prompt, Purpose, Reasoning, Reply,
    ReplyState, SessionId, SessionInfo, Signature, Spend, Summary, TitleSource, ToolCall, ToolResult, ToolStatus,
    Usage,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingGuide;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../tests/released-examples/0.6.0.md")]
struct ExamplesOf060;

#[cfg(doctest)]
#[doc = include_str!("../tests/released-examples/0.7.0.md")]
struct ExamplesOf070;
