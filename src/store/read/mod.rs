//! Reading, which needs no lock.

pub mod context;
pub mod kin;
pub mod moment;
mod outline;
pub mod paging;
mod sessions;
pub mod spending;
pub mod titles;
pub mod view;
