//! What a sandbox gets of the environment.

use std::ffi::OsString;
use std::sync::LazyLock;

use regex::Regex;

use crate::workspace::Workspace;

static NAMED_LIKE_A_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i)TOKEN($|_)|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|APIKEY|(^|_)(KEY|PASS|PAT|AUTH|DSN)($|_)";
    Regex::new(pattern).expect("the pattern is valid")
});
static ADDRESS_WITH_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("://[^/@]*:[^/@]+@").expect("the pattern is valid"));

/// They name places that are not there.
const OF_THE_HOST: [&str; 6] =
    ["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "GPG_AGENT_INFO"];

/// `moved_caches` are the variables that have to name a folder in `/tmp`.
pub fn of(workspace: &Workspace, has_network: bool, moved_caches: &[&str]) -> Vec<(OsString, OsString)> {
    let mut variables = workspace.variables_for_commands();
    variables.retain(|(name, value)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if name.to_lowercase().ends_with("_proxy") {
            return has_network;
        }
        !OF_THE_HOST.contains(&&*name) && !NAMED_LIKE_A_TOKEN.is_match(&name) && !ADDRESS_WITH_PASSWORD.is_match(&value)
    });
    variables.extend(moved_caches.iter().map(|name| (name.into(), format!("/tmp/cache/{name}").into())));
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_told_from_settings() {
        let tokens =
            "GH_TOKEN npm_config__authToken AWS_SECRET_ACCESS_KEY PGPASSWORD STRIPE_KEY SSH_AUTH_SOCK SENTRY_DSN";
        let settings = "PATH PWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM KEYTIMEOUT PYTHONPATH";
        assert!(tokens.split(' ').all(|name| NAMED_LIKE_A_TOKEN.is_match(name)));
        assert!(!settings.split(' ').any(|name| NAMED_LIKE_A_TOKEN.is_match(name)));
        assert!(ADDRESS_WITH_PASSWORD.is_match("postgres://me:made-up@localhost/db"));
        assert!(!ADDRESS_WITH_PASSWORD.is_match("http://localhost:8080/@scope"));
    }
}
