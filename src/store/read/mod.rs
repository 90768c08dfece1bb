//! Reading, which needs no lock.

pub mod ancestry;
pub mod context;
pub mod frozen_view;
mod outline;
pub mod paging;
mod previews;
mod sessions;
pub mod spending;
pub mod titles;
pub mod view;
