//! `kill -9` at a random moment of each kind of work.
//!
//! Every round starts from a new sandbox. Its own checks are that the work is whole or absent, and that what was
//! printed is stored. Then come those of [`life_goes_on`].

mod bulk;
mod editor;
mod exchange;
mod files;
mod migration;
mod parallel;
mod turns;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::evidence::{NEXT, life_goes_on};
use crate::props::seed;
use crate::support::{Protocol, Ran, Running, Sandbox, Scripted, Server};

/// Sets the scene, strikes once and checks. It says what it found, so that a campaign can show where its kills fell.
type Scenario = fn(&Sandbox, &mut Killer) -> &'static str;

const FEW: usize = 4;

/// Lists the scenarios, and gives each a test of a few kills.
macro_rules! scenarios {
    ($($name:ident: $scenario:path, $kills:literal;)+) => {
        const SCENARIOS: &[(&str, Scenario, usize)] = &[$((stringify!($name), $scenario, $kills)),+];

        mod a_few {
            use super::*;

            $(#[test]
            fn $name() {
                campaign(stringify!($name), $scenario, FEW);
            })+
        }
    };
}

// With each one's share of 10,000 kills.
scenarios! {
    streaming: turns::streaming, 1500;
    tool_runs: turns::tools, 1000;
    compaction: turns::compaction, 1000;
    editor: editor::turn, 1500;
    attempts: parallel::attempts, 400;
    jobs: parallel::jobs, 400;
    forks: turns::forks, 500;
    import: bulk::import, 200;
    discovery: exchange::discovery, 500;
    sync: exchange::sync, 500;
    adoption: bulk::adoption, 500;
    creation: bulk::creation, 700;
    migration: migration::upgrade, 200;
    migration_of_the_record: migration::with_record, 200;
    export_and_backup: bulk::copies, 100;
    gc: bulk::gc, 200;
    repair: bulk::repair, 100;
    file_restores: files::restore, 500;
}

#[test]
#[ignore = "the long form"]
fn ten_thousand_kills() {
    let only = std::env::var("SHUVARIE_KILLS_OF").unwrap_or_default();
    for (name, scenario, kills) in SCENARIOS.iter().copied().filter(|(name, ..)| name.contains(&only)) {
        campaign(name, scenario, kills);
    }
}

fn campaign(name: &str, scenario: Scenario, kills: usize) {
    let mut killer =
        Killer { rng: Rng::with_seed(seed()), spans: HashMap::new(), has_killed: false, is_long: kills > FEW };
    let mut findings = Vec::new();
    while findings.len() < kills {
        let server = Server::start();
        server.respond(|request| match request {
            _ if request.is_summary() => turns::summary(),
            _ if request.text.contains(NEXT) => Scripted::says("Carrying on"),
            _ if [parallel::TRY, parallel::SERVE].iter().any(|it| request.text.contains(it)) => {
                parallel::reply(request)
            }
            _ => turns::reply(request),
        });
        let sandbox = Sandbox::connected(&server, killer.rng.choice(Protocol::ALL).unwrap());
        let finding = scenario(&sandbox, &mut killer);
        life_goes_on(&sandbox);
        findings.extend(killer.has_killed.then_some(finding));
    }
    findings.sort_unstable();
    let tally: Vec<_> =
        findings.chunk_by(|one, next| one == next).map(|same| format!("{} {}", same.len(), same[0])).collect();
    println!("| {name} | {kills} | {} |", tally.join(", "));
}

pub struct Killer {
    pub rng: Rng,
    /// About how long each command takes.
    spans: HashMap<&'static str, Duration>,
    /// Whether the last command was still running when its moment came. Only those rounds count.
    has_killed: bool,
    /// The long form may use tools that `cargo test` does without.
    is_long: bool,
}

impl Killer {
    /// Runs a command, and kills it somewhere in the time that the last one called `kind` took. The first is spared.
    pub fn strike(&mut self, sandbox: &Sandbox, kind: &'static str, args: &[&str]) -> Ran {
        self.strike_running(kind, || sandbox.spawn(args))
    }

    pub fn strike_running(&mut self, kind: &'static str, start: impl FnOnce() -> Running) -> Ran {
        let moment = self.spans.get(kind).map_or(Duration::from_secs(90), |span| span.mul_f64(self.rng.f64()));
        let started = Instant::now();
        let mut running = start();
        while started.elapsed() < moment && !running.has_ended() {
            std::thread::sleep(Duration::from_micros(100));
        }
        let lived = started.elapsed();
        let ran = running.kill();
        self.has_killed = ran.code.is_none();
        assert!(matches!(ran.code, None | Some(0)), "{kind}: {ran:?}");
        // The span creeps up until a command outruns it, so that the last moments are reached too.
        let span = self.spans.entry(kind).or_insert(lived);
        *span = if self.has_killed { span.mul_f64(1.02) } else { lived };
        ran
    }
}
