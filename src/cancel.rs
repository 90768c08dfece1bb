//! Stopping long work from another thread.

use std::sync::Arc;

use crate::{Error, Result};

/// What a sync or an import asks, now and then, whether it should stop. The default never says so.
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicBool, Ordering};
///
/// let should_stop = Arc::new(AtomicBool::new(false));
/// let mut options = shuvarie::formats::ImportOptions::default();
/// options.cancel = shuvarie::Cancel::when(move || should_stop.load(Ordering::Relaxed));
/// ```
#[derive(Clone, Default)]
pub struct Cancel(Option<Arc<dyn Fn() -> bool + Send + Sync>>);

impl Cancel {
    /// The work ends with [`Error::Cancelled`] soon after `is_wanted` returns true.
    pub fn when(is_wanted: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(is_wanted)))
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.as_ref().is_some_and(|is_wanted| is_wanted()) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl std::fmt::Debug for Cancel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cancel").finish_non_exhaustive()
    }
}
