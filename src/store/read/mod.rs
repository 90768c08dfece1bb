//! Reading, which needs no lock.

mod context;
pub mod kin;
pub mod moment;
pub mod paging;
mod sessions;
pub mod spending;
pub mod view;
