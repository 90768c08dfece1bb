//! Finding secrets by their shape, in time linear in the text.
//!
//! Text is often JSON, so a quote may be escaped and a line break spelled `\n`. No secret takes a quote or half an
//! escape, so such text stays valid when it is masked.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

/// What the shapes are built from. A piece may use those after it.
const PIECES: [(&str, &str); 7] = [
    // From a name to its value: `"] = `, `: &str = `, ` := `, `" => `, `>`.
    (
        "<gives>",
        r"(?:<quote>)?\]?(?:\[\d*\])?(?:(?:<gap>:<gap>| +)[&\w'\[\]<>?. |]{1,24}?<gap>=|<gap>(?::=|=>|\?=|[=:]))<gap>",
    ),
    (
        "<name>",
        r"(?i-u:(?:api|access|private|secret|auth|account|signing|encryption)[_.-]?key|secret_key_base|secret|token|passw(?:or)?d|passphrase|[_.;-]p(?:ass|wd))",
    ),
    // Where a word starts, also after an escaped line break or in an encoded address.
    ("<start>", r"(?:(?-u:\b)|\\[nrt]|%[0-9A-Fa-f]{2}|_)"),
    // The group is whichever of the three matched.
    ("<quoted>", r#"(?:\\*"([^\s"\\]+)|'([^\s'"\\]+)|`([^\s`"\\]+))"#),
    ("<bare>", r#"([^\s"'`\\,;<>(){}\[\]]+\(?)"#),
    ("<quote>", r#"\\*["'`]"#),
    ("<gap>", r"(?:[ \t]|\\t){0,40}"),
];

/// How sure a shape is that what it found is a secret.
#[derive(Clone, Copy)]
enum Proof {
    /// The shape says so.
    Shape,
    /// The value has to be unlike a word, and at least this long.
    Value(usize),
}

/// In each, the first group that matched is the secret.
const SHAPES: [(Proof, &str); 14] = [
    // Tokens that announce their issuer.
    (
        Proof::Value(19),
        r"<start>((?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|AIza|ya29\.|GOCSPX-|pypi-|xai-|pplx-|tvly-|dop_v1_|shpat_)[A-Za-z0-9_-]{16,})",
    ),
    (Proof::Shape, r"<start>((?:hf_|npm_|gsk_|r8_)[A-Za-z0-9]{24,}|SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,})"),
    (Proof::Shape, r"<start>((?:AKIA|ASIA)[A-Z0-9]{16})"),
    // A JSON Web Token.
    (Proof::Shape, r"<start>(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)"),
    (Proof::Value(12), r"(?i-u:bearer) +([A-Za-z0-9._~+/=-]+)"),
    (
        Proof::Value(12),
        r"(?i-u:authorization)(?:<gives>|<quote>,<gap>)(?:<quote>)?(?:[A-Za-z-]{1,16} +)?([A-Za-z0-9._~+/=:-]+)",
    ),
    // In a URL: a password, a token in the place of a user, and a webhook's path.
    (Proof::Shape, r#"://[^\s:/@"\\]*:([^\s/"\\\[$<{][^\s/"'\\]*)@"#),
    (Proof::Value(16), r"://([A-Za-z0-9_-]+)@"),
    (Proof::Shape, r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([A-Za-z0-9/_-]{16,})"),
    // A value given to a telling name, perhaps through a constructor such as `String::from(`.
    (Proof::Value(8), r"<name><gives>(?:[bfru@]|(?:new )?[\w:.\[\]]{1,24}\()?<quoted>"),
    (Proof::Value(8), r"<name><gives><bare>"),
    // `setenv("TOKEN", "…")`, then `<password>…</password>` and `key="token" value="…"`.
    (Proof::Value(8), r"<name><quote>(?:,<gap>| value=)<quoted>"),
    (Proof::Value(8), r#"<name>>([^\s<"\\]+)</"#),
    // `--password …`, `ENV TOKEN …`, `#define TOKEN "…"`. Prose has this shape too, so it asks for more.
    (Proof::Value(16), r"<name>[ \t]+(?:<quoted>|([A-Za-z0-9+=_!@#%^&*-]+)(?:[\s\x22\\;]|$))"),
];

/// What may stand between two lines of a private key: quotes, `+`, the prefix that `grep` prints, or a cipher's name.
const KEY_GAP_BYTES: usize = 200;

struct Patterns {
    any: RegexSet,
    each: Vec<Regex>,
    secret_name: Regex,
    key_marker: Regex,
    key_line: Regex,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let expand = |shape: &str| {
        PIECES.iter().fold(shape.replace(r"\w", "[0-9A-Za-z_]"), |shape, (name, piece)| {
            shape.replace(name, &piece.replace(r"\w", "[0-9A-Za-z_]"))
        })
    };
    let shapes = SHAPES.map(|(_, shape)| expand(shape));
    Patterns {
        any: RegexSet::new(&shapes).expect("the patterns are valid"),
        each: shapes.iter().map(|shape| compile(shape)).collect(),
        secret_name: compile(&expand(r"(?:<name>|(?i-u:authorization))$")),
        key_marker: compile(r"-----(BEGIN|END) [A-Z ]{0,24}PRIVATE KEY[A-Z ]{0,8}-----"),
        key_line: compile(r"\\u[0-9A-Fa-f]{4}|\\.|([A-Za-z0-9+/=]{4,})"),
    }
});

pub fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

pub struct Secret {
    pub span: Range<usize>,
    /// Whether it is a further line of the one before.
    pub continues: bool,
}

/// In order, and with none overlapping another.
pub fn find(text: &str) -> Vec<Secret> {
    let mut found = private_keys(text);
    for shape in PATTERNS.any.matches(text) {
        for groups in PATTERNS.each[shape].captures_iter(text) {
            let Some(value) = groups.iter().skip(1).flatten().next() else { continue };
            let is_secret = match SHAPES[shape].0 {
                Proof::Shape => true,
                Proof::Value(least) => value.len() >= least && looks_random(value.as_str()),
            };
            if is_secret {
                found.push(Secret { span: value.range(), continues: false });
            }
        }
    }
    found.sort_by_key(|secret| secret.span.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.span.start <= kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
        }
        overlaps
    });
    found
}

/// Whether a key of a JSON object says that its value is secret.
pub fn names_a_secret(key: &str) -> bool {
    PATTERNS.secret_name.is_match(key)
}

/// The lines of Base64 that follow each key's first line, up to its last line or to where they stop.
fn private_keys(text: &str) -> Vec<Secret> {
    let mut found = Vec::new();
    let mut markers = PATTERNS.key_marker.captures_iter(text).peekable();
    while let Some(marker) = markers.next() {
        if &marker[1] != "BEGIN" {
            continue;
        }
        let start = marker.get_match().end();
        let end = markers.peek().map_or(text.len(), |next| next.get_match().start());
        let mut reached = start;
        let mut last_was_line = false;
        for line in PATTERNS.key_line.captures_iter(&text[start..end]).filter_map(|groups| groups.get(1)) {
            let span = start + line.start()..start + line.end();
            if span.start - reached > KEY_GAP_BYTES {
                break;
            }
            let is_line = line.len() >= 16 && looks_random(line.as_str());
            let is_short_last_line = last_was_line && line.len() % 4 == 0 && end < text.len() && end - span.end < 16;
            last_was_line = is_line;
            if is_line || is_short_last_line || reached > start && line.as_str().ends_with('=') {
                found.push(Secret { span: span.clone(), continues: reached > start });
                reached = span.end;
            }
        }
    }
    found
}

/// Whether a value is more like a secret than like a word, a count, a call or a variable.
fn looks_random(value: &str) -> bool {
    let is_variable = value.starts_with("${")
        || value.strip_prefix('$').is_some_and(|name| {
            name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
        });
    if is_variable || value.ends_with('(') {
        return false;
    }
    let bytes = value.as_bytes();
    if bytes.iter().any(u8::is_ascii_digit) {
        return bytes.iter().any(u8::is_ascii_alphabetic);
    }
    // Random letters turn from small to capital about every fourth time, and words in camel case far less often.
    let case_changes =
        bytes.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    bytes.len() >= 16 && case_changes * 6 >= bytes.len()
}
