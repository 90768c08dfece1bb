//! Trying several ways at once. Each attempt is a branch of the session, and works in a copy of the project.
//!
//! | file | job |
//! |---|---|
//! | `folders` | where the copies are, and clearing away those that a crash left |
//! | `place` | one copy, with its sandbox |
//! | `attempt` | one attempt, from its first request to its verdict |
//! | `check` | running the user's command |
//! | `flags` | what deserves a look before an attempt is kept |
//! | `table` | the results, as they are stored and ranked |

mod attempt;
mod check;
mod flags;
mod folders;
mod place;
mod table;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use shuvarie::{Branch, Prompt};

use self::attempt::Limits;
use self::check::Checker;
pub use self::flags::{Tests, is_settings};
pub use self::folders::sweep;
use self::place::CopySource;
pub use self::table::{Attempt, Table, Verdict};
use super::turn::spent;
use super::{Answer, Chat, Event, Frontend, Question};
use crate::error::{Explained, failure};
use crate::explain::explain;
use crate::provider::Model;
use crate::sandbox;

pub const MOST_ATTEMPTS: usize = 8;
const LEAST_FREE_BYTES: u64 = 1 << 30;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What to try.
pub struct TryOptions {
    /// One for each attempt.
    pub models: Vec<Model>,
    pub check: Option<String>,
    pub tests: Tests,
    /// For each attempt, and for each check.
    pub most_time: Duration,
    /// In dollars, for all of them.
    pub most_cost: Option<f64>,
    pub is_sandboxed: bool,
    pub has_network: bool,
}

/// What the attempts' threads tell the one that has the front end.
enum News {
    Event(usize, Event),
    Row(Box<Attempt>),
    Asks(Question, Sender<Answer>),
    Untouched(Result<check::Checked>),
}

impl Chat {
    /// Runs the attempts under the leaf, which stays where it is, as do the user's files.
    pub fn try_ways(
        &mut self,
        site: &CopySource,
        order: &TryOptions,
        mut prompt: Prompt,
        frontend: &mut dyn Frontend,
    ) -> Result<Table> {
        self.complete(&mut prompt)?;
        prompt.remark = Some(Vec::from_iter(prompt.remark.into_iter().chain([site.briefing(order)])).join("\n"));
        let files = self.setup.workspace.files_for_writing(&site.store)?;
        let session = self.session_mut()?;
        let leaf = session.leaf()?;
        let mut table =
            Table::new(session.id(), site.id().to_owned(), order.check.as_ref().map(|check| site.mask(check)));
        let mut branches = Vec::new();
        for model in &order.models {
            let mut branch = session.branch_at(leaf)?;
            let own_prompt = branch.append(prompt.clone())?;
            files.start_from(&site.baseline, session, own_prompt)?;
            table.begin(&mut branch, own_prompt, model, &frontend.interrupt())?;
            branches.push(branch);
        }
        self.taken_back.clear();
        let mut setup = self.setup.clone();
        setup.spending_limit =
            order.most_cost.map(|most| anyhow::Ok(spent(self.session_mut()?)? + most)).transpose()?;
        // Now, while the folder is the user's own.
        setup.instructions();
        frontend.event(Event::Attempts(Box::new(table.clone())));
        run_all(site, order, &setup, branches, &mut table, frontend);
        site.store.sync()?;
        table.rank();
        Ok(table)
    }

    /// Refuses whatever cannot work, before anything is stored or paid for. Then it makes the session if there is none.
    pub fn prepare_attempts(&mut self, order: &TryOptions) -> Result<CopySource> {
        let workspace = self.setup.workspace.clone();
        if let Some(model) = order.models.iter().find(|model| order.most_cost.is_some() && !model.is_priced()) {
            let hint = "give its price under `models` in config.kdl, or leave out --max-cost";
            return Err(failure(format!("{model} has no known price, so no limit on cost would hold"), hint));
        }
        if !workspace.config().files.record {
            return Err(failure(
                "attempts are kept by the record of files, and that is off",
                "take `record #false` out of config.kdl",
            ));
        }
        let support = order.is_sandboxed.then(|| sandbox::support(&workspace)).transpose().map_err(|error| {
            let Explained { message, hint, .. } = explain(&error);
            failure(message, format!("{}; --no-sandbox does without one", hint.unwrap_or_default()))
        })?;
        let site = CopySource::new(&workspace, self.store()?, support, order.has_network)?;
        if site.free_bytes() < LEAST_FREE_BYTES {
            let folder = workspace.environment().data_dir.display();
            return Err(failure(format!("less than 1 GiB is free for copies in {folder}"), "make room there"));
        }
        self.ensure_session()?;
        Ok(site)
    }
}

/// Returns when every attempt has its verdict.
fn run_all(
    site: &CopySource,
    order: &TryOptions,
    setup: &super::Setup,
    branches: Vec<Branch>,
    table: &mut Table,
    frontend: &mut dyn Frontend,
) {
    let (sender, news) = mpsc::channel();
    let checker = &Checker::new(site, order, frontend.interrupt().child());
    let limits = Vec::from_iter(table.attempts.iter().map(Limits::of));
    let began = Instant::now();
    std::thread::scope(|scope| {
        if order.check.is_some() {
            let (sender, turn) = (sender.clone(), checker.take_turn());
            scope.spawn(move || drop(sender.send(News::Untouched(checker.untouched(turn)))));
        }
        for (index, branch) in branches.into_iter().enumerate() {
            let work = attempt::Work { site, order, checker, limits: &limits[index], table: table.clone(), index };
            let sender = sender.clone();
            scope.spawn(move || work.run(setup, branch, sender));
        }
        drop(sender);
        loop {
            match news.recv_timeout(POLL_INTERVAL) {
                Ok(news) => pass_on(news, table, frontend),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if began.elapsed() > order.most_time {
                limits.iter().for_each(|limits| limits.end_work("its time ran out"));
            } else if site.free_bytes() < LEAST_FREE_BYTES {
                limits.iter().for_each(|limits| limits.end_work("less than 1 GiB of the disk was free"));
            }
        }
    });
}

fn pass_on(news: News, table: &mut Table, frontend: &mut dyn Frontend) {
    match news {
        News::Event(number, event) => return frontend.event(Event::InAttempt(number, Box::new(event))),
        News::Asks(question, answer) => return drop(answer.send(frontend.ask(&question))),
        News::Row(row) => {
            let index = row.attempt - 1;
            table.attempts[index] = *row;
            table.rank();
        }
        News::Untouched(Ok(checked)) => {
            table.untouched = Some(checked.verdict());
            checked.caution().into_iter().for_each(|caution| frontend.event(Event::Warning(caution)));
        }
        News::Untouched(Err(_)) if frontend.interrupt().is_fired() => return,
        News::Untouched(Err(error)) => {
            return frontend.event(Event::Warning(format!("The untouched files were not checked: {error:#}.")));
        }
    }
    frontend.event(Event::Attempts(Box::new(table.clone())));
}
