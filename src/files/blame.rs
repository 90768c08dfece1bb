//! Which reply wrote each line of a file.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::params;

use super::entry::{Change, Entry};
use super::steps::{Step, select_steps};
use super::{Files, db, merge};
use crate::disk::{self, changed_lines, lines};
use crate::{Error, NodeId, Result, SessionId, SessionView};

/// A line of a file as it is now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlamedLine {
    /// With its line end.
    pub text: Vec<u8>,
    /// `None` if no recorded step wrote it.
    pub author: Option<Author>,
}

/// The reply whose call wrote a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Author {
    /// A session that has the reply.
    pub session: SessionId,
    /// The reply.
    pub node: NodeId,
}

impl Files {
    /// Each line of the file at `path`, with the reply that last wrote it: in `session`, or in any.
    pub fn blame(&self, path: &Path, session: Option<&SessionView>) -> Result<Vec<BlamedLine>> {
        let real = self.root.join(path).canonicalize().map_err(Error::at(path))?;
        let mut text = disk::open(&real).and_then(|file| disk::read(file, db::FILE_BYTES)).map_err(Error::at(path))?;
        if !merge::is_text(&text) {
            return Err(Error::Invalid(format!("{} is not text, so it has no lines to blame", path.display())));
        }
        let key = real.strip_prefix(&self.root).unwrap_or(&real).as_os_str().as_encoded_bytes();
        let mut blamed: Vec<BlamedLine> =
            lines::split(&text).map(|line| BlamedLine { text: line.to_owned(), author: None }).collect();

        // For each line of `text`, which goes back step by step, the line that it is now.
        let mut traced: Vec<Option<usize>> = (0..blamed.len()).map(Some).collect();
        for (step, author) in self.writers(key, session)? {
            let query = "SELECT path, before, after FROM change WHERE step = ? AND path = ?";
            let change = self.db.read(|sql| sql.first(query, params![step.id, key], Change::read))?;
            let Some(change) = change.filter(|change| change.unknown().is_none()) else { continue };
            let content =
                |entry: Entry| entry.content().map_or(Ok(Vec::new()), |hash| self.db.read(|sql| db::get(sql, hash)));
            let after = content(change.after)?;
            let before = content(change.before)?;
            let (at_step, _edited_since) = trace_back(&after, &text, &traced);
            let (earlier, written) = trace_back(&before, &after, &at_step);
            for line in written {
                blamed[line].author = author;
            }
            traced = earlier;
            text = before;
            if traced.iter().all(Option::is_none) {
                break;
            }
        }
        Ok(blamed)
    }

    /// The steps on disk that changed `key`, newest first.
    fn writers(&self, key: &[u8], session: Option<&SessionView>) -> Result<Vec<(Step, Option<Author>)>> {
        let query = select_steps!(
            "change INDEXED BY change_path CROSS JOIN step ON id = step WHERE path = ? AND folder = ? AND is_on_disk ORDER BY step DESC"
        );
        let steps = self.db.read(|sql| sql.all(query, params![key, self.folder], Step::read))?;
        let keepers = match session {
            Some(session) => {
                let own: HashSet<NodeId> = session.activity(steps.iter().map(|step| step.node))?.into_keys().collect();
                steps.iter().map(|step| own.contains(&step.node).then_some(session.id())).collect()
            }
            None => self.store.keepers(&steps.iter().map(|step| (step.session, step.node)).collect::<Vec<_>>())?,
        };
        Ok(steps
            .into_iter()
            .zip(keepers)
            .map(|(step, keeper)| (step, keeper.map(|session| Author { session, node: step.node })))
            .collect())
    }
}

/// Carries `traced`, which has an item for each line of `newer`, over to `older`. Also returns those that `older` lacks.
fn trace_back(older: &[u8], newer: &[u8], traced: &[Option<usize>]) -> (Vec<Option<usize>>, Vec<usize>) {
    let mut carried = Vec::new();
    let mut lacking = Vec::new();
    let mut copied = 0;
    for (old, new) in changed_lines(older, newer) {
        carried.extend(&traced[copied..new.start]);
        carried.extend(old.map(|_| None));
        copied = new.end;
        lacking.extend(traced[new].iter().flatten());
    }
    carried.extend(&traced[copied..]);
    (carried, lacking)
}
