//! Reading a PDF, in a process of its own: the parser can panic, overflow its stack or loop on a bad file.

use std::io::{self, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::agent::Interrupt;
use crate::supervisor;

/// The hidden argument that makes this program the reader.
pub const READER_ARGUMENT: &str = "--read-pdf-from-stdin";
const TIMEOUT: Duration = Duration::from_secs(30);
const MEMORY_BYTES: u64 = 2 << 30;
const TEXT_BYTES: u64 = 16 << 20;

pub struct Pdf {
    pub pages: u64,
    /// Empty for a scan, or if the text cannot be read.
    pub text: String,
}

pub fn read(bytes: &[u8], interrupt: &Interrupt) -> Result<Pdf> {
    let (mut input, mut output) = (tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(bytes)?;
    input.rewind()?;
    let mut command = Command::new(supervisor::own_program()?);
    command.arg(READER_ARGUMENT).env_clear().stdin(input).stdout(output.try_clone()?).stderr(Stdio::null());
    let (mut reader, started) = (command.spawn().context("the PDF reader cannot be started")?, Instant::now());
    while reader.try_wait()?.is_none() {
        if started.elapsed() > TIMEOUT || interrupt.is_fired() {
            reader.kill()?;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    if interrupt.is_fired() {
        bail!("reading it was interrupted");
    }
    if started.elapsed() > TIMEOUT {
        bail!("reading it took more than {} seconds", TIMEOUT.as_secs());
    }
    let mut answer = Vec::new();
    output.rewind()?;
    output.take(TEXT_BYTES).read_to_end(&mut answer)?;
    let answer = String::from_utf8_lossy(&answer);
    // The fields start with NUL, as the parser may print things of its own.
    let mut fields = answer.splitn(3, '\0').skip(1);
    match fields.next().and_then(|pages| pages.lines().next()?.parse().ok()) {
        Some(pages @ 1..) => Ok(Pdf { pages, text: fields.next().unwrap_or_default().trim().to_owned() }),
        _ => bail!("it is not a PDF that can be read: it is damaged, or needs a password"),
    }
}

/// The reader's `main`.
pub fn serve() -> Result<()> {
    // The time is for a reader whose parent was killed.
    for (resource, most) in [(Resource::As, MEMORY_BYTES), (Resource::Cpu, TIMEOUT.as_secs())] {
        let _best_effort = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    let (mut bytes, mut output) = (Vec::new(), io::stdout());
    io::stdin().read_to_end(&mut bytes)?;
    let document = pdf_extract::Document::load_mem(&bytes)?;
    if document.is_encrypted() {
        bail!("encrypted");
    }
    // Written first: a sound file whose fonts defeat the parser can still go as a document.
    writeln!(output, "\0{}", document.get_pages().len())?;
    let mut text = String::new();
    pdf_extract::output_doc(&document, &mut pdf_extract::PlainTextOutput::new(&mut text))?;
    Ok(write!(output, "\0{text}").and_then(|()| output.flush())?)
}
