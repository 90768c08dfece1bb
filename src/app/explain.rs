//! The one place where an error of the engine or a provider gets its next step and its exit code.

use shuvarie::Error;

use crate::display::clean;
use crate::error::{Exit, Explained, Unsendable};
use crate::provider::Failure;

pub const FILES_DAMAGED: &str = "move files.db away: it has only what scans saw, and the next prompt scans again";

/// Safe to show in a terminal.
pub fn explain(error: &anyhow::Error) -> Explained {
    let own = error.downcast_ref::<Explained>().or(error.downcast_ref::<Unsendable>().map(|prompt| &prompt.0));
    let (hint, exit) = match (own, error.downcast_ref::<Error>()) {
        (Some(explained), _) => (explained.hint.clone(), explained.exit),
        (_, Some(error @ (Error::InUse { .. } | Error::TakenOver(_) | Error::Restoring(_)))) => {
            (next_step(error), Exit::InUse)
        }
        (_, Some(error)) => (next_step(error), Exit::Failed),
        _ => (error.downcast_ref::<Failure>().map(|failure| failure.hint().to_owned()), Exit::Failed),
    };
    let message = clean(&format!("{error:#}")).into_owned();
    Explained { message, hint: hint.map(|hint| clean(&hint).into_owned()), exit }
}

pub fn next_step(error: &Error) -> Option<String> {
    let one_of = |candidates: Vec<String>| format!("give more of the id; it could be {}", candidates.join(", "));
    Some(match error {
        Error::UnknownSession(_) => {
            "`shuvarie list` shows the sessions, and `shuvarie list --trash` the deleted ones".into()
        }
        Error::AmbiguousSession { candidates, .. } => one_of(candidates.iter().map(ToString::to_string).collect()),
        Error::UnknownNode(_) => "`shuvarie tree` shows the nodes and their ids; -s chooses another session".into(),
        Error::AmbiguousNode { candidates, .. } => one_of(candidates.iter().map(ToString::to_string).collect()),
        Error::NameTaken { by, .. } => format!("choose another name, or resume that one with `shuvarie -s {by}`"),
        Error::Trashed(id) => format!("`shuvarie -s {id} undelete` brings it back"),
        Error::InUse { session, .. } => {
            format!(
                "close it there, add --take-over to take it, or watch it with `shuvarie -s {session} show --follow`"
            )
        }
        Error::TakenOver(id) => {
            format!("all that was shown here is saved; `shuvarie -s {id} --take-over` takes it back")
        }
        Error::Changed(_) => "what was printed is incomplete; run the command again".into(),
        Error::Cancelled => "what was done is kept, and running it again does the rest".into(),
        Error::Restoring(_) => "try again when it has finished".into(),
        Error::NotRecorded(_) => "only the machine that ran a turn has all its files; see `shuvarie files status`".into(),
        Error::NoRestore => "`shuvarie files restore` brings the files in step with the conversation".into(),
        Error::NoUndoneRestore => "`shuvarie files log` lists the restores".into(),
        Error::NoPrompt => "send a prompt first, or go back to one with redo or the tree".into(),
        Error::NothingToRedo => "redo reverses an undo, a replay or a fork; the tree shows every branch".into(),
        Error::NothingToRestore => "`shuvarie list --trash` shows the deleted sessions that gc has not erased".into(),
        Error::TooLarge { .. } => "split it, or make it smaller".into(),
        Error::Busy { .. } => {
            "try again; if a process that has it open is suspended, resume it (`fg`) or end it".into()
        }
        Error::DiskFull(_) => "all that was shown is saved; make room, and saving resumes".into(),
        Error::ReadOnly(_) => {
            "make it writable, or keep sessions elsewhere with `db { global-store #true }` in config.kdl".into()
        }
        Error::Replaced(_) => "nothing is lost: if its folder was moved, run `shuvarie -c` there. Otherwise a copy is saved, at the latest when you quit, and you are told where".into(),
        Error::NetworkDisk(_) => "put `db { global-store #true }` in config.kdl, and if your home folder is on the \
                                  network too, set SHUVARIE_HOME to a local folder"
            .into(),
        Error::Damaged { path, .. } if path.ends_with("files.db") => FILES_DAMAGED.into(),
        Error::Damaged { .. } => {
            "it was left as it is. Try `shuvarie check --repair`; failing that, move its folder away, \
                                  and `shuvarie salvage FOLDER/data.db` copies what can be read into a new store"
                .into()
        }
        Error::Newer { .. } => "it was left as it is; upgrade shuvarie to open it".into(),
        Error::NeedsAdoption(_) => "`shuvarie adopt` converts it, and keeps its files under another name".into(),
        Error::Exists(_) => "choose another name, or add --force to replace it".into(),
        Error::NotASession { .. } => "docs/moving-in.md lists the formats that can be imported".into(),
        Error::BrokenSnapshot { .. } => "nothing of it was stored; export it again where it came from".into(),
        Error::Git(_) => {
            "nothing was lost; check that git is installed, and that the remote is an empty folder or one that `git ls-remote` reaches".into()
        }
        Error::BrokenRemote { .. } | Error::BrokenRef { .. } => {
            "the other sessions were synced; `shuvarie sync --force` replaces it, on a machine that has it whole".into()
        }
        Error::Refused { session: None, .. } => "nothing was sent; allow pushes to refs/shuvarie/, or use another remote".into(),
        Error::Refused { .. } => "the other sessions were synced; lift the host's limit, or delete the turn and run `shuvarie gc`".into(),
        Error::WrongKey => {
            "nothing was written; the key may have been changed, and `shuvarie sync --show-key` prints the current one on a \
             machine that syncs. If it is lost, `--new-key --force` starts over from this machine's sessions".into()
        }
        Error::NeedsKey => {
            "`shuvarie sync --show-key` prints it on a machine that syncs; give it here with --key-file or SHUVARIE_SYNC_KEY. \
             If it is lost, `--new-key --force` starts over from this machine's sessions".into()
        }
        Error::NotPrivate => "nothing was sent; if it is meant to be plain, sync once with --plain, and if not, with --new-key".into(),
        Error::OtherProject => "give each project its own remote; to mix their sessions on purpose, add --any-project".into(),
        Error::Io { .. } => "check the path and its permissions".into(),
        Error::Database { .. } => "check that the disk has room and is sound, then run `shuvarie check`".into(),
        _ => return None,
    })
}
