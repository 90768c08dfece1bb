//! Pushing refs under leases, and telling a lost race from a host's refusal.

use std::collections::HashMap;

use super::git::Git;
use crate::{Error, Result};

/// Each is two arguments of a push, and a command line is only so long.
const REFS_A_PUSH: usize = 1000;
/// Enough to find three refused sessions among a thousand.
const MOST_SPLITS: u32 = 30;
const MOST_LINES_OF_A_REASON: usize = 20;

/// A change to one ref, which is made only if the remote still has what it was seen to have.
pub struct Update {
    pub name: String,
    pub replaces: Option<String>,
    /// Otherwise the ref gets the cache's commit.
    pub is_deletion: bool,
}

pub enum Refusal {
    /// Another machine changed the ref, or is changing it.
    Raced(String),
    /// With the host's own words.
    Lasting(String),
}

impl Git<'_> {
    /// Returns the refs that the remote did not take.
    pub fn push(&self, updates: &[Update]) -> Result<HashMap<String, Refusal>> {
        let mut refused = HashMap::new();
        let mut batches: Vec<Vec<&Update>> = updates.chunks(REFS_A_PUSH).map(Vec::from_iter).collect();
        let mut splits = 0;
        while let Some(batch) = batches.pop() {
            let mut reasons = self.push_once(&batch)?;
            if reasons.is_empty() {
                continue;
            }
            let is_all_refused = reasons.len() == batch.len();
            let now = self.list_remote()?;
            let mut lasting = Vec::new();
            for update in batch {
                let Some(reason) = reasons.remove(&update.name) else { continue };
                let is_held = reason.contains("cannot lock ref") && reason.contains(&update.name);
                if now.get(&update.name) != update.replaces.as_ref() || is_held || reason.contains("(stale info)") {
                    refused.insert(update.name.clone(), Refusal::Raced(reason));
                } else {
                    lasting.push((update, reason));
                }
            }
            // Many hosts refuse a whole push for one ref's sake.
            if is_all_refused && lasting.len() > 1 && splits < MOST_SPLITS {
                splits += 1;
                let halves = lasting.chunks(lasting.len().div_ceil(2));
                batches.extend(halves.map(|half| half.iter().map(|(update, _)| *update).collect()));
            } else {
                refused.extend(lasting.into_iter().map(|(update, why)| (update.name.clone(), Refusal::Lasting(why))));
            }
        }
        Ok(refused)
    }

    fn push_once(&self, batch: &[&Update]) -> Result<HashMap<String, String>> {
        let lease = |it: &&Update| format!("--force-with-lease={}:{}", it.name, it.replaces.as_deref().unwrap_or(""));
        let mut args: Vec<String> = ["push", "--porcelain"].map(str::to_owned).into();
        args.extend(batch.iter().map(lease));
        args.extend(["--".to_owned(), self.remote.to_owned()]);
        args.extend(batch.iter().map(|it| format!("{}:{}", if it.is_deletion { "" } else { &it.name }, it.name)));
        let answer = self.attempt(&args, None)?;

        let of_host = answer.said.lines().filter_map(|line| line.strip_prefix("remote:")).map(str::trim);
        let of_host = Vec::from_iter(of_host.filter(|line| line.contains(char::is_alphanumeric)));
        let (mut answered, mut reasons) = (0, HashMap::new());
        for line in answer.printed.lines() {
            if let [flag, refs, why] = line.split('\t').collect::<Vec<_>>()[..]
                && let Some((_, name)) = refs.split_once(':')
            {
                answered += 1;
                if flag == "!" {
                    let is_apt = |line: &&str| !line.contains("refs/shuvarie/") || line.contains(name);
                    let words = of_host.iter().copied().filter(is_apt).take(MOST_LINES_OF_A_REASON);
                    reasons.insert(name.to_owned(), Vec::from_iter(words.chain([why])).join(" "));
                }
            }
        }
        match answered < batch.len() {
            true if answer.has_failed => Err(answer.failure()),
            true => Err(Error::Git("the remote did not answer for every session".to_owned())),
            false => Ok(reasons),
        }
    }
}
