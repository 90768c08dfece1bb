//! What a secret file is. Tools, the record of files and redaction all go by this.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// A key file is far smaller, and a larger file need not be read whole to be judged.
pub(crate) const SNIFFED_BYTES: usize = 64 << 10;

/// The last parts of paths, in lower case.
const NAMES: [&str; 26] = [
    ".netrc",
    "_netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".htpasswd",
    ".git-credentials",
    ".vault-token",
    ".s3cfg",
    ".boto",
    ".dev.vars",
    ".credentials.json",
    "application_default_credentials.json",
    "kubeconfig",
    ".kube/config",
    ".aws/credentials",
    ".azure/accesstokens.json",
    ".azure/msal_token_cache.json",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    "gcloud/credentials.db",
    "gcloud/access_tokens.db",
    "gh/hosts.yml",
];
const EXTENSIONS: [&str; 9] = ["env", "pem", "key", "p12", "pfx", "ppk", "jks", "keystore", "tfstate"];
const BACKUP_ENDINGS: [&str; 5] = [".backup", ".bak", ".old", ".orig", "~"];
const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
/// A name with one of these words is that of a pattern to fill in, or of a key's public half.
const HARMLESS_WORDS: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "pub"];

/// A key's first line and the start of its body, with line breaks as they are or as JSON spells them.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?-u)-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr]|[A-Za-z-]+: [^\n]*\n)+[A-Za-z0-9+/]{40}";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether `path` is named as files with credentials are, in any case: `.env` and its kin, private keys, `.netrc`,
/// `.npmrc`, and the credentials of cloud tools.
///
/// ```
/// use shuvarie::disk::has_secret_name;
///
/// assert!(has_secret_name("api/.env.local".as_ref()));
/// assert!(!has_secret_name("api/.env.example".as_ref()));
/// ```
pub fn has_secret_name(path: &Path) -> bool {
    let lowered = path.to_string_lossy().to_lowercase();
    let lowered = BACKUP_ENDINGS.iter().find_map(|ending| lowered.strip_suffix(ending)).unwrap_or(&lowered);
    let path = Path::new(lowered);
    let name = lowered.rsplit('/').next().unwrap_or_default();
    let is_variant_of =
        |stem: &str| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '-', '_']));
    let is_named_so = [".env", ".envrc"].into_iter().chain(SSH_KEYS).any(is_variant_of)
        || name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
        || NAMES.iter().any(|known| path.ends_with(known));
    is_named_so && !name.split(['.', '-', '_']).any(|word| HARMLESS_WORDS.contains(&word))
}

/// Whether the file at `path` [has a secret's name](has_secret_name), or holds a private key under any name. A folder
/// is no secret file: `.env` is also a usual name for a Python environment.
pub fn is_secret(path: &Path) -> bool {
    let mut start = Vec::new();
    let mut read = || super::open(path).and_then(|file| file.take(SNIFFED_BYTES as u64).read_to_end(&mut start));
    if has_secret_name(path) { !path.is_dir() } else { read().is_ok() && holds_private_key(&start) }
}

pub(crate) fn holds_any(content: &[u8], secrets: &[String]) -> bool {
    secrets.iter().any(|secret| !secret.is_empty() && memchr::memmem::find(content, secret.as_bytes()).is_some())
}

pub(crate) fn holds_private_key(content: &[u8]) -> bool {
    PRIVATE_KEY.is_match(&content[..content.len().min(SNIFFED_BYTES)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_their_patterns_and_from_code() {
        let secret = ".env .ENV a/.env.local .env-prod prod.env .envrc id_rsa id_ed25519_work server.pem config/master.key \
                      .netrc .npmrc home/.aws/credentials .kube/config terraform.tfstate terraform.tfstate.backup .env~";
        let harmless = ".env.example .env.local.sample example.env .env.dist id_rsa.pub env.rs .environment credentials \
                        config keys.rs environment.yml";
        for (names, expected) in [(secret, true), (harmless, false)] {
            names.split(' ').for_each(|name| assert_eq!(has_secret_name(name.as_ref()), expected, "{name}"));
        }
    }

    #[test]
    fn a_private_key_needs_its_body() {
        let [head, body] = [format!("-----BEGIN RSA {} KEY-----", "PRIVATE"), "bWFkZS11cA".repeat(7)];
        for gap in ["\n", "\r\n", "\\n", "\n    ", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n"] {
            assert!(holds_private_key(format!("{head}{gap}{body}").as_bytes()), "{gap:?}");
        }
        assert!(!holds_private_key(format!("const HEAD: &str = \"{head}\";\n{body}").as_bytes()));
    }
}
