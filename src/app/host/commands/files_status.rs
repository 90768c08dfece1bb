//! `files status`: how the files on the disk stand to the conversation.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::agent::turn::recorder;
use crate::display;
use crate::host::query::{Read, Reading};
use crate::host::reports::files;
use crate::host::{Outcome, json};

pub(super) struct Status;

impl Read for Status {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let session = reading.session()?;
        let record = reading.workspace().files(session.store())?;
        let is_off = (!reading.workspace().config().files.record).then_some(("off", "the configuration turns it off"));
        let stopped = is_off.or(record.scan_limit()?.map(|limit| (limit.as_str(), recorder::describe(limit))));
        let standing = record.standing(session, session.leaf()?)?;
        let unrecorded = record.unrecorded_lately(session)?;
        let (can_undo, can_redo, bytes) = (record.can_undo(session)?, record.can_redo(session)?, record.bytes()?);

        let mut findings = Vec::new();
        if standing.is_torn {
            findings.push(
                "A restore is under way, or was killed. If so, the next change to the session rolls it back."
                    .to_owned(),
            );
        }
        let unknown = Vec::from_iter(
            standing.unknown.iter().map(|file| format!("{} ({})", file.path.display(), file.reason).into()),
        );
        let sections: [(&str, &[PathBuf]); 5] = [
            ("Out of step with the conversation, until `files restore`:", &standing.pending),
            ("The agent's change has gone from these. `files restore --force` brings it back:", &standing.gone),
            (
                "What the agent wrote in these has been changed since. `files restore --force` puts it back:",
                &standing.overwritten,
            ),
            ("These still have conflict marks:", &standing.marked),
            ("It cannot be told of these, as their content is not recorded:", &unknown),
        ];
        for (heading, paths) in sections.into_iter().filter(|(_, paths)| !paths.is_empty()) {
            findings.push(heading.to_owned());
            findings.extend(paths.iter().map(|path| format!("  {}", files::shown(path))));
        }
        if !unrecorded.is_empty() {
            let nodes = display::count(unrecorded.len() as u64, "node");
            findings.push(format!(
                "It cannot be told whether the files have what {nodes} wrote: there is no record of that."
            ));
        }
        let is_in_step = findings.is_empty();

        let mut lines = vec![match stopped {
            Some((_, why)) => format!("Not recording: {why}."),
            None => format!("Recording; {} stored.", display::size(bytes)),
        }];
        lines.extend(findings);
        lines.extend(is_in_step.then(|| "The files are in step with the conversation.".to_owned()));
        lines.extend(can_undo.then(|| "`files undo` takes the last restore back.".to_owned()));
        let fields = json!({
            "recording": stopped.is_none(),
            "reason": stopped.map(|(word, _)| word),
            "in_step": is_in_step,
            "pending": json::paths(&standing.differing()),
            "gone": json::paths(&standing.gone),
            "overwritten": json::paths(&standing.overwritten),
            "marked": json::paths(&standing.marked),
            "unknown": json::skipped(&standing.unknown),
            "unrecorded": unrecorded,
            "torn": standing.is_torn,
            "can_undo": can_undo,
            "can_redo": can_redo,
            "bytes": bytes,
        });
        Ok(Outcome::of(fields).report("Files", lines.join("\n")))
    }
}
