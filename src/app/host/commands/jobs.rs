//! `/jobs`: the commands that run in the background.

use anyhow::Result;

use crate::display::{self, Table};
use crate::error::misuse;
use crate::host::command::Perform;
use crate::host::query::{Read, Reading};
use crate::host::runner::link::Link;
use crate::host::{Host, Outcome, Parsed};

const USAGE: &str = "use /jobs, /jobs ID, /jobs kill ID or /jobs background";

/// Makes a job of the command that is running.
pub struct SendToBackground;
struct Kill(usize);
struct ShowJobs(Option<usize>);

pub fn parse(arguments: &str) -> Result<Parsed> {
    let id = |word: &str| word.parse().map_err(|_| misuse(format!("/jobs does not take \"{arguments}\""), USAGE));
    match arguments.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        [] => Parsed::query(ShowJobs(None)),
        ["background"] => Parsed::command(SendToBackground),
        ["kill", word] => Parsed::query(Kill(id(word)?)),
        _ => Parsed::query(ShowJobs(Some(id(arguments)?))),
    }
}

impl Perform for SendToBackground {
    fn perform(&self, host: &mut Host, _: &mut Link) -> Result<Outcome> {
        let was_running = host.chat.setup.jobs.send_to_background();
        Ok(Outcome::default().said(if was_running {
            "It goes on in the background. /jobs shows it."
        } else {
            "No command is running."
        }))
    }
}

/// A query, since it waits for the job to go and must not hold a front end up.
impl Read for Kill {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        reading.setup.jobs.find(self.0)?.kill();
        Ok(Outcome::default().said(format!("Job {} has ended.", self.0)))
    }
}

impl Read for ShowJobs {
    fn read(&self, reading: &Reading) -> Result<Outcome> {
        let jobs = reading.setup.jobs.list();
        if let Some(id) = self.0 {
            let job = &jobs[reading.setup.jobs.find(id)?.id - 1];
            return Ok(Outcome::of(job).report(&format!("Job {id}"), format!("$ {}\n{}", job.command, job.last_output)));
        }
        if jobs.is_empty() {
            return Ok(Outcome::of(jobs).said("There are no jobs."));
        }
        let brief = |text: &str| display::shorten(&display::clean_line(text), 40).into_owned();
        let table = Table::from_iter(jobs.iter().map(|job| {
            let standing = job.end.as_deref().unwrap_or("running").to_lowercase();
            let last_line = brief(job.last_output.lines().next_back().unwrap_or_default());
            [job.id.to_string(), standing, display::duration(job.milliseconds), brief(&job.command), last_line]
        }));
        Ok(Outcome::of(jobs)
            .report("Jobs", format!("{table}\n/jobs ID shows one's last output, and /jobs kill ID ends it.")))
    }
}
