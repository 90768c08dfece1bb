//! pi's `SessionManager`, through library calls only, with an empty environment and a scratch home.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::job;
use crate::measure::Figure;
use crate::workload::Turn;

const PACKAGE: &str = "@mariozechner/pi-coding-agent@0.73.1";
const TIME: &str = "2026-01-01T00:00:00.000Z";

pub struct Pi(PathBuf);

impl Pi {
    /// Installs it under the build folder, once, without running its scripts.
    pub fn install() -> Result<Self> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pi");
        let script = folder.join("pi.mjs");
        if !script.exists() {
            fs::create_dir_all(folder.join("home"))?;
            let mut npm = Command::new("npm");
            npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]).arg(&folder).arg(PACKAGE);
            ensure!(npm.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success(), "npm failed");
        }
        fs::write(script, include_str!("pi.mjs"))?;
        Ok(Self(folder))
    }

    pub fn run(&self, work: &str, folder: &Path, runs: usize) -> Result<Vec<Figure>> {
        let mut node = Command::new("node");
        node.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", self.0.join("home"));
        job::figures_from(node.arg(self.0.join("pi.mjs")).arg(work).arg(folder).arg(runs.to_string()))
    }
}

pub fn write_header(out: &mut impl Write, session: usize) -> Result<()> {
    let id = format!("00000000-0000-4000-8000-{session:012x}");
    Ok(writeln!(out, r#"{{"type":"session","version":3,"id":"{id}","timestamp":"{TIME}","cwd":"/work"}}"#)?)
}

/// The turn numbered `number`, under the turn numbered `parent`. A result is an entry of its own there.
pub fn write_turn(out: &mut impl Write, turn: Turn, number: usize, parent: Option<usize>) -> Result<()> {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let call =
        json!({ "type": "toolCall", "id": turn.call_id, "name": "bash", "arguments": { "command": turn.command } });
    let cost = json!({ "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0 });
    let usage =
        json!({ "input": 12_000, "output": 180, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 12_180, "cost": cost });
    let messages = [
        json!({ "role": "user", "content": [text(&turn.prompt)] }),
        json!({ "role": "assistant", "content": [text(&turn.reply), call], "api": "openai-completions",
                "provider": "local", "model": "bench", "usage": usage, "stopReason": "toolUse" }),
        json!({ "role": "toolResult", "toolCallId": turn.call_id, "toolName": "bash", "content": [text(&turn.output)],
                "isError": false }),
    ];
    let mut parent = parent.map(|parent| format!("{:08x}", 3 * parent + 2));
    for (step, mut message) in messages.into_iter().enumerate() {
        let id = format!("{:08x}", 3 * number + step);
        message["timestamp"] = json!(1_767_225_600_000_u64);
        let entry = json!({ "type": "message", "id": id, "parentId": parent, "timestamp": TIME, "message": message });
        serde_json::to_writer(&mut *out, &entry)?;
        writeln!(out)?;
        parent = Some(id);
    }
    Ok(())
}
