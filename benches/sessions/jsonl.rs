//! A plain log with one line a node: the best case for a store of files. It has no lock, no index and no checks.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::job::Work;
use crate::measure::Figure;
use crate::workload::{Turn, Workload};

#[derive(Serialize, Deserialize)]
pub struct Line {
    id: usize,
    parent: Option<usize>,
    text: String,
    /// The call's id, its command and its output.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<[String; 3]>,
}

impl Line {
    /// The turn numbered `number`, under the reply of the turn numbered `parent`.
    pub fn pair(turn: Turn, number: usize, parent: Option<usize>) -> [Self; 2] {
        let (id, call) = (2 * number, Some([turn.call_id, turn.command, turn.output]));
        [
            Self { id, parent: parent.map(|parent| 2 * parent + 1), text: turn.prompt, call: None },
            Self { id: id + 1, parent: Some(id), text: turn.reply, call },
        ]
    }

    pub fn write(&self, out: &mut impl Write) -> Result<()> {
        let mut line = serde_json::to_vec(self)?;
        line.push(b'\n');
        Ok(out.write_all(&line)?)
    }
}

pub fn perform(work: Work, folder: &Path, runs: usize) -> Result<Vec<Figure>> {
    let files = || -> Result<Vec<_>> { fs::read_dir(folder)?.map(|file| Ok(file?.path())).collect() };
    let mut figures = vec![Figure::default(); 3];
    match work {
        Work::Resume => figures[0] = Figure::of(runs, || resume(&files()?[0]))?,
        Work::List => figures[0] = Figure::of(runs, || list(&files()?))?,
        Work::Stream => {
            let (mut log, mut workload) = (File::options().append(true).open(&files()?[0])?, Workload::new(2));
            for id in 0..runs {
                let chunk = Line { id, parent: None, text: workload.prose(20), call: None };
                figures[0].time(|| chunk.write(&mut log))?;
            }
        }
        Work::Append => {
            let (mut log, mut workload) = (File::options().append(true).open(&files()?[0])?, Workload::new(2));
            for number in 0..runs + 100 {
                let lines = Line::pair(workload.turn(), number, None);
                if number < runs {
                    lines
                        .iter()
                        .zip(&mut figures)
                        .try_for_each(|(line, figure)| figure.time(|| line.write(&mut log)))?;
                } else {
                    lines.iter().try_for_each(|line| line.write(&mut log))?;
                    figures[2].time(|| log.sync_data())?;
                }
            }
        }
        _ => bail!("a log has no such operation"),
    }
    Ok(figures)
}

/// Reads every line, and climbs to the last 30 of the path.
fn resume(file: &Path) -> Result<(Vec<usize>, Vec<Line>)> {
    let (mut reader, mut text, mut lines) =
        (BufReader::with_capacity(1 << 16, File::open(file)?), String::new(), Vec::new());
    while reader.read_line(&mut text)? > 0 {
        lines.push(serde_json::from_str::<Line>(&text)?);
        text.clear();
    }
    Ok((std::iter::successors(lines.len().checked_sub(1), |id| lines[*id].parent).take(30).collect(), lines))
}

/// Reads only each file's time and its first line, so it cannot tell how many nodes a session has.
fn list(files: &[std::path::PathBuf]) -> Result<Vec<(std::time::SystemTime, String)>> {
    let entry = |path| {
        let (file, mut text) = (File::open(path)?, String::new());
        BufReader::with_capacity(1024, &file).read_line(&mut text)?;
        Ok((file.metadata()?.modified()?, serde_json::from_str::<Line>(&text)?.text))
    };
    let mut entries = files.iter().map(entry).collect::<Result<Vec<_>>>()?;
    entries.sort();
    Ok(entries)
}
