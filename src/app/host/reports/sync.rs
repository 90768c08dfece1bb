//! A sync, as people and scripts read it.

use serde_json::{Value, json};
use shuvarie::sync::{Change, Notable, Synced};
use shuvarie::{Error, SessionId, Store};

use crate::display::{self, count};
use crate::host::Audience;

pub fn what_goes(store: &Store, only: Option<SessionId>, remote: &str, is_private: bool, with_files: bool) -> String {
    let sessions = match only {
        Some(only) => Vec::from_iter(store.view(only).and_then(|session| session.info())),
        None => store.sessions_with_workers().unwrap_or_default(),
    };
    let how = if is_private { "encrypted" } else { "NOT encrypted" };
    if sessions.is_empty() {
        return format!("Joining {remote}, which is {how}.");
    }
    let size = display::size(sessions.iter().map(|session| session.bytes).sum());
    let files = if is_private && with_files { " the agent's changes to files," } else { "" };
    format!(
        "Uploading {} ({size}) to {remote}, {how}: every branch, with tool output, attachments,{files} and any deleted \
         turns that gc has not erased.",
        count(sessions.len() as u64, "session")
    )
}

pub fn about_new_key(audience: Audience) -> String {
    format!(
        "The remote has a new key, which {} prints. Each other machine needs it once. Keep a copy: without it, the \
         remote is no backup.",
        audience.spell("sync --show-key")
    )
}

pub fn notable(notable: &Notable, is_dry_run: bool, audience: Audience) -> String {
    let id = notable.session.short();
    let title = display::clean_line(&notable.title);
    let session = if title.is_empty() { id.clone() } else { format!("{id} \"{}\"", display::shorten(&title, 40)) };
    let say = |done: &'static str, planned: &'static str| if is_dry_run { planned } else { done };
    let in_session = |command: &str| match audience {
        Audience::CommandLine => audience.spell(&format!("-s {id} {command}")),
        Audience::Interface | Audience::Editor => format!("{} there", audience.spell(command)),
    };
    match notable.change {
        Change::Erased { nodes, is_whole, is_kept, copy, .. } => {
            let part = if is_whole { String::new() } else { format!("{} of ", count(nodes, "node")) };
            let erased = format!("{} {part}{session}, as another machine did.", say("Erased", "Would erase"));
            let why = "It has been changed or restored here since, so the trash";
            match copy {
                Some(copy) => format!("{erased} {why} keeps it as it was: `shuvarie -s {} undelete`.", copy.short()),
                None if is_kept => format!("{erased} {why} would keep it as it is."),
                None => erased,
            }
        }
        Change::ErasedThere { nodes, .. } => format!(
            "{} {} of {session} from the remote, and so from the other machines.",
            say("Erased", "Would erase"),
            count(nodes, "node")
        ),
        Change::Split => {
            let split = say("has split", "would split");
            format!("{session} {split}, as both machines added to it. {} shows both.", in_session("tree"))
        }
        _ => format!(
            "{session} {} to where the other machine is. {} goes back.",
            say("moved", "would move"),
            in_session("redo")
        ),
    }
}

pub fn words(done: &Synced, remote: &str, is_dry_run: bool, audience: Audience) -> String {
    let [received, sent] = [done.received, done.sent].map(|nodes| count(nodes, "node"));
    let is_whole = done.failed.is_empty() && done.unreadable.is_empty();
    let mut lines = vec![match is_dry_run {
        true => format!("A sync with {remote} would receive {received} and send {sent}."),
        false if done.sessions == 0 && is_whole => format!("Nothing new, here or at {remote}."),
        false => format!("Synced {} with {remote}: received {received}, sent {sent}.", count(done.sessions, "session")),
    }];
    lines.extend(done.notable.iter().map(|it| notable(it, is_dry_run, audience)));
    if done.migrated > 0 {
        lines.push(format!(
            "{} {} again, and {} what the remote had as plain text or under an old key. Every other machine needs this \
             release{}. The host may keep the old objects for a while.",
            if is_dry_run { "It would upload" } else { "Uploaded" },
            count(done.migrated, "session"),
            if is_dry_run { "delete" } else { "deleted" },
            if done.is_private { ", and the key" } else { "" },
        ));
    }
    lines.extend(done.skipped.iter().map(|session| format!("Skipped {}, which is in use.", session.short())));
    lines.extend(done.warnings.iter().map(|warning| format!("warning: {warning}")));
    lines.join("\n")
}

pub fn json(done: &Synced, remote: &str, is_dry_run: bool) -> Value {
    let sessions = |is_meant: fn(&Change) -> bool| -> Vec<SessionId> {
        done.notable.iter().filter(|it| is_meant(&it.change)).map(|it| it.session).collect()
    };
    let copy = |it: &Notable| if let Change::Erased { copy, .. } = it.change { copy } else { None };
    let failure =
        |session: Option<&SessionId>, error: &Error| json!({ "session": session, "error": error.to_string() });
    let failed = done.failed.iter().map(|(session, error)| failure(Some(session), error));
    json!({
        "remote": remote,
        "dry_run": is_dry_run,
        "encrypted": done.is_private,
        "received": done.received,
        "sent": done.sent,
        "sessions": done.sessions,
        "erased": sessions(|change| matches!(change, Change::Erased { .. } | Change::ErasedThere { .. })),
        "kept": Vec::from_iter(done.notable.iter().filter_map(copy)),
        "moved": sessions(|change| *change == Change::Moved),
        "split": sessions(|change| *change == Change::Split),
        "migrated": done.migrated,
        "skipped": done.skipped,
        "failed": failed.chain(done.unreadable.iter().map(|error| failure(None, error))).collect::<Value>(),
        "warnings": done.warnings,
    })
}
