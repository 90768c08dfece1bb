//! The real program, with an empty environment and a scratch home. Its times include starting the process.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portable_pty::{CommandBuilder, PtySize};

use crate::fixtures::LAST_WORDS;
use crate::measure::Figure;
use crate::memory;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_shuvarie");
const ROWS: u16 = 40;
const COLUMNS: u16 = 120;

fn command(program: &Path, project: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(project)
        .env_clear()
        .env("HOME", project)
        .env("SHUVARIE_HOME", project.join("home"));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Until it exits.
pub fn run(program: &Path, project: &Path, arguments: &[&str], runs: usize) -> Result<Figure> {
    Figure::of(runs, || {
        ensure!(command(program, project, arguments).status()?.success(), "`shuvarie {}` failed", arguments.join(" "));
        Ok(())
    })
}

/// As [`run`], for one long run, watching its memory.
pub fn watch(program: &Path, project: &Path, arguments: &[&str]) -> Result<Figure> {
    let (mut figure, mut peak) = (Figure::default(), None);
    let status = figure.time(|| {
        let mut child = command(program, project, arguments).spawn()?;
        while child.try_wait()?.is_none() {
            peak = peak.max(memory::peak_bytes(child.id()));
            std::thread::sleep(Duration::from_millis(10));
        }
        child.wait()
    })?;
    ensure!(status.success(), "`shuvarie {}` failed", arguments.join(" "));
    Ok(Figure { peak_bytes: peak, ..figure })
}

/// From starting `shuvarie -c` in a pseudo-terminal until the session's last words are on its screen.
pub fn first_frame(project: &Path, runs: usize) -> Result<Figure> {
    let mut figure = Figure::default();
    for _ in 0..runs {
        let terminal =
            portable_pty::native_pty_system().openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() })?;
        let (mut output, mut keys) = (terminal.master.try_clone_reader()?, terminal.master.take_writer()?);
        let mut command = CommandBuilder::new(PROGRAM);
        command.env_clear();
        command.env("HOME", project);
        command.env("TERM", "xterm-256color");
        command.cwd(project);
        command.arg("-c");
        let (mut screen, mut bytes) = (vt100::Parser::new(ROWS.try_into()?, COLUMNS.try_into()?, 0), [0; 1 << 16]);
        let mut child = figure.time(|| {
            let child = terminal.slave.spawn_command(command)?;
            drop(terminal.slave);
            while !screen.screen().contents().contains(LAST_WORDS) {
                let count = output.read(&mut bytes).ok().filter(|count| *count > 0);
                let fresh = &bytes[..count.with_context(|| format!("it ended: {}", screen.screen().contents()))?];
                screen.process(fresh);
                for (question, answer) in [("\x1b[6n", "\x1b[1;1R"), ("\x1b[c", "\x1b[?62c")] {
                    if String::from_utf8_lossy(fresh).contains(question) {
                        keys.write_all(answer.as_bytes())?;
                    }
                }
            }
            anyhow::Ok(child)
        })?;
        figure.peak_bytes = figure.peak_bytes.max(child.process_id().and_then(memory::peak_bytes));
        child.kill()?;
        child.wait()?;
    }
    Ok(figure)
}

/// From starting `shuvarie -c run` until a loopback server has the whole of its request.
pub fn next_request(program: &Path, project: &Path, runs: usize) -> Result<Figure> {
    let server = TcpListener::bind("127.0.0.1:0")?;
    let provider = format!(r#"kind "openai-compat"; base-url "http://{}/v1""#, server.local_addr()?);
    let connections =
        format!(r#"active {{ provider "mock"; model "bench" }}; providers {{ provider id="mock" {{ {provider} }} }}"#);
    fs::create_dir_all(project.join("home"))?;
    fs::write(project.join("home/connections.kdl"), connections)?;
    fs::write(project.join("home/config.kdl"), r#"models { model "bench" { context-window 128000 } }"#)?;
    let (arrived, arrivals) = mpsc::channel();
    std::thread::spawn(move || server.incoming().take(runs).try_for_each(|client| answer(client?, &arrived)));

    let mut figure = Figure::default();
    for _ in 0..runs {
        let started = Instant::now();
        run(program, project, &["-c", "run", "Go on"], 1)?;
        figure.seconds.push((arrivals.try_recv()? - started).as_secs_f64());
        run(program, project, &["undo"], 1)?;
    }
    Ok(figure)
}

fn answer(mut client: TcpStream, arrived: &mpsc::Sender<Instant>) -> Result<()> {
    let (mut reader, mut length) = (BufReader::new(&client), 0);
    for line in reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
        length = line.to_ascii_lowercase().strip_prefix("content-length: ").map_or(Ok(length), str::parse)?;
    }
    reader.read_exact(&mut vec![0; length])?;
    arrived.send(Instant::now())?;
    let reply = r#"{"choices":[{"index":0,"delta":{"content":"Done."},"finish_reason":"stop"}]}"#;
    Ok(write!(client, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {reply}\n\ndata: [DONE]\n\n")?)
}
