//! Printing what the agent changed, as a patch that `git apply` takes.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;
use shuvarie::files::{Changes, Files};

use crate::cli::{Invocation, output};
use crate::display;
use crate::host::commands::changes;
use crate::host::json;
use crate::host::reports::files;

pub fn run(call: &Invocation, args: &changes::Changes) -> Result<()> {
    let session = call.view()?;
    let record = call.workspace.files(session.store())?;
    let found = record.changes(&session, args.span(&session)?)?;
    if call.flags.json {
        return output::json(&json::changes(&found));
    }
    print(&record, &found)?;
    if found.files.is_empty() {
        output::notice(changes::NOTHING);
    }
    Ok(())
}

/// The bytes are exact, except in a terminal.
pub fn print(record: &Files, changes: &Changes) -> Result<()> {
    for file in &changes.files {
        let patch = record.patch(file)?;
        if !io::stdout().is_terminal() {
            let mut out = BufWriter::new(io::stdout().lock());
            out.write_all(&patch).and_then(|()| out.flush())?;
            continue;
        }
        let mut out = output::styled();
        for line in display::clean(&String::from_utf8_lossy(&patch)).lines() {
            writeln!(out, "{}", output::paint(output::diff_style(line), line))?;
        }
        out.flush()?;
    }
    files::gaps(changes).iter().for_each(output::notice);
    Ok(())
}
