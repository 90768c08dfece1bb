//! What ten times the work costs, along each size that has a limit or none. docs/performance.md has the method.
//!
//! `cargo bench --bench growth -- [SERIES…]` prints a Markdown table.

#[path = "../sessions/memory.rs"]
mod memory;
mod meter;
mod series;
#[path = "../../tests/support/mod.rs"]
pub mod support;
#[path = "../sessions/workload.rs"]
pub mod workload;

use self::meter::{Cost, Meter};
use self::series::{SERIES, Series};

const ROUNDS: usize = 3;

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let names = SERIES.map(|series| series.name);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("there is no series \"{unknown}\"; give any of: {}", names.join(", "));
        std::process::exit(2);
    }
    println!("| ten times the usual | work | time | ratio | memory | ratio |\n|---|---|--:|--:|--:|--:|");
    for series in SERIES.iter().filter(|series| wanted.is_empty() || wanted.iter().any(|name| name == series.name)) {
        let rounds: Vec<_> = (0..ROUNDS).map(|_| round(series)).collect();
        for (step, (work, ..)) in rounds[0].iter().enumerate() {
            let median = |figure: fn(&Cost, &Cost) -> f64| {
                let mut figures: Vec<_> = rounds.iter().map(|round| figure(&round[step].1, &round[step].2)).collect();
                figures.sort_by(f64::total_cmp);
                figures[ROUNDS / 2]
            };
            println!(
                "| {} | {work} | {:.2} s | {:.1}× | {:.0} MiB | {:.1}× |",
                if step == 0 { series.ten_times } else { "" },
                median(|_, large| large.seconds),
                median(|usual, large| large.seconds / usual.seconds),
                median(|_, large| large.peak_mebibytes),
                median(|usual, large| large.peak_mebibytes / usual.peak_mebibytes),
            );
        }
    }
}

/// Each step's cost at the usual size and at ten times it. Ten usual runs surround the large one, so that both sizes
/// are timed for about as long and a machine that drifts slows both.
fn round(series: &Series) -> Vec<(String, Cost, Cost)> {
    let (mut usual, mut large) = (Meter::default(), Meter::default());
    for run in 0..10 {
        if run == 5 {
            (series.run)(series.usual * 10, &mut large);
        }
        (series.run)(series.usual, &mut usual);
    }
    usual.means().zip(large.means()).map(|((work, usual), (_, large))| (work, usual, large)).collect()
}
