//! Reading, which needs no lock.

mod context;
pub mod paging;
mod sessions;
pub mod spending;
pub mod view;
