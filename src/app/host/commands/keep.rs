//! `keep`: going to the end of an attempt, or of any branch, with the files.

use anyhow::Result;
use shuvarie::files::Goal;
use shuvarie::{Error, NodeId, SessionView};

use super::files::{self, MovesFiles};
use super::moves;
use crate::agent::attempts::{self, Attempt, Table};
use crate::error::failure;
use crate::host::command::Perform;
use crate::host::reports::files::named;
use crate::host::runner::link::Link;
use crate::host::words::{self, WithFiles};
use crate::host::{Command, Host, Outcome, Parsed};

#[derive(clap::Args, Clone, Default)]
#[command(after_help = "\
Examples:
  shuvarie keep 2     the second attempt of the last try
  shuvarie keep 3fa9  the end of the branch that this node is on")]
pub struct Keep {
    /// An attempt's number, or the start of a node's id, or its label
    #[arg(value_name = "N|NODE")]
    which: String,
    /// Where your edits overlap, take the recorded side; `files undo` brings yours back
    #[arg(long)]
    force: bool,
    /// Where your edits overlap, write conflict marks
    #[arg(long, conflicts_with = "force")]
    merge: bool,
    /// Keep an attempt even if it changes a shuvarie.kdl
    #[arg(long)]
    with_settings: bool,
    #[arg(skip)]
    asks_before_deleting: bool,
}

pub fn parse(arguments: &str) -> Result<Parsed> {
    Parsed::command(words::parse::<Keep>("/keep", arguments)?)
}

/// The attempts of the last `try`, and the index of one of them.
type Among = (Vec<Attempt>, usize);

impl Keep {
    pub fn attempt(number: usize) -> Self {
        Self { which: number.to_string(), ..Self::default() }
    }

    /// Where it leads, and which attempt that is in, if any.
    fn find(&self, session: &SessionView) -> shuvarie::Result<(NodeId, Option<Among>)> {
        let attempts = Table::last(session)?.map(|table| table.attempts).unwrap_or_default();
        let end = match self.which.parse::<usize>().ok().filter(|_| self.which.len() == 1) {
            Some(number) => attempts.iter().find(|row| row.attempt == number).map(|row| row.end).ok_or_else(|| {
                Error::Invalid(format!(
                    "this session has no attempt {number}; `try` with no prompt lists its own, and -s names an earlier session"
                ))
            })?,
            None => session.tip(session.find_node(&self.which)?)?,
        };
        let has_end =
            |row: &Attempt| session.common_ancestor(row.prompt, end).is_ok_and(|shared| shared == Some(row.prompt));
        let index = attempts.iter().position(has_end);
        Ok((end, index.map(|index| (attempts, index))))
    }
}

impl Perform for Keep {
    fn perform(&self, host: &mut Host, link: &mut Link) -> Result<Outcome> {
        // A killed attempt may have a last step to give.
        attempts::sweep(host.workspace());
        let session = SessionView::clone(host.chat.session_mut()?);
        let (former, (end, among)) = (session.leaf()?, self.find(&session)?);
        let attempt = among.map(|(mut attempts, index)| attempts.swap_remove(index));
        if let Some(attempt) = attempt.as_ref().filter(|_| !self.with_settings)
            && self
                .preview(&session, host.workspace(), host.audience)?
                .changed
                .iter()
                .any(|file| attempts::is_settings(&file.path))
        {
            let changes = host.audience.spell(&format!("changes {}", attempt.prompt.short()));
            let hint = format!("read that with {changes}, and keep it with --with-settings");
            return Err(failure("that changes a shuvarie.kdl, which holds the project's rules", hint));
        }

        let restore = files::restore(self, host, |session| session.set_leaf(Some(end)))?;
        if !restore.report.applied {
            return Ok(restore.outcome(host.audience));
        }
        let mut moved = moves::moved_from(host, former, None, Some(restore), link)?;
        let stays = attempt.map(|attempt| attempt.findings.stays_behind).filter(|stays| !stays.is_empty());
        moved.remarks.extend(stays.map(|stays| format!("Not brought along: {}.", named(&stays))));
        Ok(moved.outcome(host.audience))
    }

    fn moves_files(&self) -> Option<&dyn MovesFiles> {
        Some(self)
    }
}

impl MovesFiles for Keep {
    fn choice(&self) -> WithFiles {
        WithFiles {
            with_files: true,
            force: self.force,
            merge: self.merge,
            asks_before_deleting: self.asks_before_deleting,
        }
    }

    fn choosing(&self, WithFiles { with_files, force, merge, asks_before_deleting }: WithFiles) -> Option<Command> {
        with_files.then(|| Self { force, merge, asks_before_deleting, ..self.clone() }.into())
    }

    fn goal(&self, session: &SessionView) -> shuvarie::Result<Goal> {
        Ok(Goal::Move(Some(self.find(session)?.0)))
    }

    /// The files get this attempt and lose the others, even if the leaf has moved without them.
    fn also_from(&self, session: &SessionView) -> shuvarie::Result<Vec<Option<NodeId>>> {
        let Some((attempts, index)) = self.find(session)?.1 else { return Ok(Vec::new()) };
        let start = session.node(attempts[index].prompt)?.parent;
        Ok(attempts.iter().map(|row| Some(row.end)).chain([start]).collect())
    }
}
