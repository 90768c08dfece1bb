//! The part of the user's git settings that a sync takes: how to reach a host, and who to be there.
//!
//! The rest is meant for their own repositories. Push options, hooks and the like would fail a sync.

use std::fmt::Write;

/// From any file, the project's own too.
const IDENTITY: [&str; 5] = ["core.askpass", "core.sshcommand", "credential.", "http.", "ssh."];
/// Never from the project, which must not choose where sessions go. Those from `gc.` on are for a remote on this disk,
/// whose git gets these settings too.
const USERS_OWN: [&str; 8] =
    ["core.gitproxy", "protocol.", "safe.", "url.", "gc.", "maintenance.", "receive.", "uploadpack."];

/// A file of settings, given what `git config --list --show-scope -z` prints.
pub fn taken_from(listing: &str) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let mut file = String::new();
    let mut fields = listing.split('\0');
    while let Some((scope, setting)) = fields.next().zip(fields.next()) {
        let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
        let is_among = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
        let is_taken = is_among(&IDENTITY) || is_among(&USERS_OWN) && !matches!(scope, "local" | "worktree");
        if let Some((section, name)) = key.rsplit_once('.').filter(|_| is_taken) {
            let heading = section.split_once('.').map(|(section, inner)| format!("{section} {}", quoted(inner)));
            let _never_fails =
                writeln!(file, "[{}]\n{name} = {}", heading.as_deref().unwrap_or(section), quoted(value));
        }
    }
    file
}
