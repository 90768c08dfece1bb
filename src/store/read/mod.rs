//! Reading, which needs no lock.

pub mod context;
pub mod kin;
pub mod moment;
pub mod paging;
mod sessions;
pub mod spending;
pub mod view;
