//! Where the keys of sync remotes come from.

use shuvarie::sync::{Key, Keyring};

use super::Environment;

pub const VARIABLE: &str = "SHUVARIE_SYNC_KEY";

/// Beside the cache of git's objects and not in it, since that may be deleted.
pub fn keyring(environment: &Environment) -> Keyring {
    Keyring::new(environment.data_dir.join("sync-keys"))
}

/// Every key that this process could use.
pub fn all(environment: &Environment) -> Vec<String> {
    let given = environment.get(VARIABLE).map(|key| key.trim().to_owned());
    keyring(environment).all().iter().map(Key::to_hex).chain(given).collect()
}
