//! The session store beside pi's `SessionManager` and a plain JSONL log. docs/performance.md has the method.
//!
//! `cargo bench --bench sessions -- [--quick] [GROUP…]` prints a Markdown table; progress goes to stderr.

mod fixtures;
mod job;
mod jsonl;
mod measure;
mod memory;
mod ours;
mod pi;
mod program;
mod rows;
mod table;
pub mod workload;

use anyhow::{Result, bail};

use self::fixtures::Fixtures;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, job] = &arguments[..]
        && flag == job::FLAG
    {
        return job::perform(job);
    }
    let names: Vec<&str> = rows::GROUPS.iter().map(|(name, _)| *name).collect();
    let wanted: Vec<&str> =
        arguments.iter().map(String::as_str).filter(|word| !["--bench", "--quick"].contains(word)).collect();
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(word)) {
        bail!("there is no group \"{unknown}\"; give --quick, or any of: {}", names.join(", "));
    }

    let fixtures = Fixtures::new(arguments.iter().any(|word| word == "--quick"))?;
    let mut bench = rows::Bench::new(fixtures);
    table::print_heading();
    for (name, group) in rows::GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(name)) {
        eprintln!("measuring: {name}");
        for row in group(&mut bench)? {
            println!("{row}");
        }
    }
    Ok(())
}
