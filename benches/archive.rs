//! Bringing in Claude Code's logs, in processor time: `cargo bench --bench archive`.
//!
//! If `AGENTSVIEW` names that program, it scans the same folders, with no network.

#[path = "sessions/memory.rs"]
mod memory;
#[path = "sessions/workload.rs"]
pub mod workload;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::{Value, json};
use shuvarie::Store;
use tempfile::TempDir;

use self::workload::Workload;

const TURNS_IN_A_SESSION: usize = 50;
/// They come to a gigabyte.
const TURNS_IN_THE_LARGE_LOG: usize = 260_000;

fn main() -> Result<()> {
    let mut workload = Workload::new(1);
    println!("| work | Shuvarie | peak memory | agentsview | times as fast |\n|---|--:|--:|--:|--:|");
    for sessions in [300, 3000] {
        let home = Home::new()?;
        for session in 0..sessions {
            home.write_log(&mut workload, session, TURNS_IN_A_SESSION)?;
        }
        for scan in ["the first scan", "a scan that finds no change"] {
            let ours = measure(&mut home.discovery())?;
            let theirs = home.agentsview().map(|mut command| measure(&mut command)).transpose()?;
            report(&format!("{scan}, {sessions} sessions"), ours, theirs);
        }
        home.ensure_stored(sessions * TURNS_IN_A_SESSION)?;
    }

    let home = Home::new()?;
    let megabytes = home.write_log(&mut workload, 0, TURNS_IN_THE_LARGE_LOG)? / 1_000_000;
    report(&format!("one log of {megabytes} MB"), measure(&mut home.discovery())?, None);
    home.ensure_stored(TURNS_IN_THE_LARGE_LOG)
}

/// A scratch home, which is also the project that every session ran in.
struct Home(TempDir);

impl Home {
    fn new() -> Result<Self> {
        let home = Self(TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?);
        fs::create_dir_all(home.path().join(".claude/projects/project"))?;
        Ok(home)
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// Returns its size.
    fn write_log(&self, workload: &mut Workload, session: usize, turns: usize) -> Result<u64> {
        let id = |number: usize| format!("{session:08x}-0000-4000-8000-{number:012x}");
        let path = self.path().join(format!(".claude/projects/project/{}.jsonl", id(0)));
        let mut out = BufWriter::new(File::create(&path)?);
        let mut written = 0;
        for turn in 0..turns {
            for message in messages(workload, &format!("{session}_{turn}")) {
                let line = json!({
                    "parentUuid": (written > 0).then(|| id(written)), "isSidechain": false, "type": message["role"],
                    "message": message, "uuid": id(written + 1), "timestamp": "2026-01-01T00:00:00.000Z",
                    "cwd": self.path(), "sessionId": id(0), "version": "2.1.114",
                });
                serde_json::to_writer(&mut out, &line)?;
                writeln!(out)?;
                written += 1;
            }
        }
        out.into_inner()?.sync_data()?;
        Ok(path.metadata()?.len())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.path()).current_dir(self.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn discovery(&self) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_shuvarie"));
        command.args([".", "import", "--discover"]);
        command
    }

    fn agentsview(&self) -> Option<Command> {
        let mut command = self.command("unshare");
        command.args(["--user", "--map-root-user", "--net"]).arg(std::env::var_os("AGENTSVIEW")?).arg("sync");
        command.env("AGENTSVIEW_NO_DAEMON", "1");
        command.env("AGENTSVIEW_TELEMETRY_ENABLED", "0");
        command.env("AGENTSVIEW_DISABLE_UPDATE_CHECK", "1");
        Some(command)
    }

    fn ensure_stored(&self, turns: usize) -> Result<()> {
        let sessions = Store::open(Store::project_folder(self.path()))?.sessions()?;
        let nodes: u64 = sessions.iter().map(|session| session.nodes).sum();
        ensure!(nodes == 2 * turns as u64, "{turns} turns gave {nodes} nodes");
        Ok(())
    }
}

/// A prompt, a reply with a call, and the call's result.
fn messages(workload: &mut Workload, request: &str) -> [Value; 3] {
    let turn = workload.turn();
    let call = json!({ "type": "tool_use", "id": turn.call_id, "name": "Bash", "input": { "command": turn.command } });
    let result = json!({ "type": "tool_result", "tool_use_id": turn.call_id, "content": turn.output });
    [
        json!({ "role": "user", "content": turn.prompt }),
        json!({
            "role": "assistant", "id": format!("msg_{request}"), "model": "claude-sonnet-5-5", "stop_reason": "tool_use",
            "content": [{ "type": "text", "text": turn.reply }, call],
            "usage": { "input_tokens": 12_000, "output_tokens": 180 },
        }),
        json!({ "role": "user", "content": [result] }),
    ]
}

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    peak_bytes: u64,
}

fn measure(command: &mut Command) -> Result<Cost> {
    let before = seconds_of_children()?;
    let mut child = command.spawn()?;
    let mut peak_bytes = 0;
    while child.try_wait()?.is_none() {
        peak_bytes = peak_bytes.max(memory::peak_bytes(child.id()).unwrap_or_default());
        std::thread::sleep(Duration::from_millis(2));
    }
    ensure!(child.wait()?.success(), "{command:?} failed");
    Ok(Cost { seconds: seconds_of_children()? - before, peak_bytes })
}

fn seconds_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

fn report(work: &str, ours: Cost, theirs: Option<Cost>) {
    let beside = match theirs {
        Some(theirs) => format!("{:.2} s | {:.1}", theirs.seconds, theirs.seconds / ours.seconds),
        None => " | ".to_owned(),
    };
    println!("| {work} | {:.2} s | {} MiB | {beside} |", ours.seconds, ours.peak_bytes >> 20);
}
