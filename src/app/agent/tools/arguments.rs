//! Reading a call's arguments. A tool does what the call says or nothing, so each mistake is refused by name.

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// What models have learned from other agents' tools, and the names that they have here.
const OTHER_NAMES: [(&str, &str); 6] = [
    ("file_path", "path"),
    ("old_text", "old_string"),
    ("old", "old_string"),
    ("new_text", "new_string"),
    ("new", "new_string"),
    ("include", "glob"),
];

/// `given` under the names that are `known`. An argument that the tool lacks is refused, as dropping it would do
/// something other than what was asked.
pub fn known_only(given: Map<String, Value>, known: &[&str]) -> Result<Map<String, Value>> {
    let mut arguments = Map::new();
    // Models write null for what they mean to leave out.
    for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
        let meant = OTHER_NAMES.iter().find(|(other, _)| *other == name).map_or(&*name, |(_, own)| own);
        if !known.contains(&meant) {
            bail!("there is no argument `{name}`, so nothing was run; the arguments are: {}", known.join(", "));
        }
        if arguments.insert(meant.to_owned(), value.clone()).is_some_and(|earlier| earlier != value) {
            bail!("the argument `{meant}` is given twice, under two names, so nothing was run");
        }
    }
    Ok(arguments)
}

pub fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_path_to_error::deserialize(arguments).map_err(|error| match error.path().iter().next() {
        Some(name) => anyhow!("the argument `{name}` is wrong, so nothing was run: {}", error.inner()),
        None => anyhow!("the arguments are wrong, so nothing was run: {}", error.inner()),
    })
}
