//! The program in a pseudo-terminal, with the time at which each of its frames arrives there.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::support::Sandbox;

pub const COLUMNS: u16 = 120;
pub const ROWS: u16 = 40;
/// The end of a synchronised update, which closes every frame.
const FRAME_END: &[u8] = b"\x1b[?2026l";
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Stopwatch {
    _master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    /// Timed as they are read, so that emulating the terminal is not counted.
    chunks: Receiver<(Instant, Vec<u8>)>,
    partial: Vec<u8>,
    frames: VecDeque<(Instant, Vec<u8>)>,
    emulator: vt100::Parser,
    pub started: Instant,
}

impl Stopwatch {
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        let size = PtySize { rows: ROWS, cols: COLUMNS, pixel_width: 0, pixel_height: 0 };
        let pty = native_pty_system().openpty(size).unwrap();
        let (sender, chunks) = mpsc::channel();
        let mut output = pty.master.try_clone_reader().unwrap();
        std::thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut chunk)
                && sender.send((Instant::now(), chunk[..length].to_vec())).is_ok()
            {}
        });
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_shuvarie"));
        command.args(args);
        command.cwd(&sandbox.work);
        command.env_clear();
        sandbox.variables.iter().for_each(|(name, value)| command.env(name, value));
        let started = Instant::now();
        Self {
            child: pty.slave.spawn_command(command).unwrap(),
            keyboard: pty.master.take_writer().unwrap(),
            _master: pty.master,
            chunks,
            partial: Vec::new(),
            frames: VecDeque::new(),
            emulator: vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0),
            started,
        }
    }

    /// When the next frame came, if one does within `patience`.
    fn next_frame(&mut self, patience: Duration) -> Option<Instant> {
        while self.frames.is_empty() {
            let (at, chunk) = self.chunks.recv_timeout(patience).ok()?;
            self.partial.extend(chunk);
            while let Some(end) = self.partial.windows(FRAME_END.len()).position(|window| window == FRAME_END) {
                self.frames.push_back((at, self.partial.drain(..end + FRAME_END.len()).collect()));
            }
        }
        let (at, frame) = self.frames.pop_front()?;
        self.emulator.process(&frame);
        Some(at)
    }

    pub fn screen(&self) -> String {
        self.emulator.screen().contents()
    }

    /// When the first frame came whose text passes `test`.
    pub fn until(&mut self, test: impl Fn(&str) -> bool) -> Instant {
        loop {
            let at = self.next_frame(PATIENCE).unwrap_or_else(|| panic!("no frame came after:\n{}", self.screen()));
            if test(&self.screen()) {
                return at;
            }
        }
    }

    /// Takes frames until none has come for `quiet`.
    pub fn rest(&mut self, quiet: Duration) {
        while self.next_frame(quiet).is_some() {}
    }

    pub fn send(&mut self, keys: &str) -> Instant {
        let sent = Instant::now();
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        sent
    }

    /// From `keys` to the first frame that shows `text`.
    pub fn time_until(&mut self, keys: &str, text: &str) -> Duration {
        let sent = self.send(keys);
        self.until(|screen| screen.contains(text)) - sent
    }

    /// From `keys` to the first frame that differs. Keys come at 60 a second at most.
    pub fn time_change(&mut self, keys: &str) -> Duration {
        self.rest(Duration::from_millis(16));
        let (before, sent) = (self.screen(), self.send(keys));
        self.until(|screen| screen != before).saturating_duration_since(sent)
    }

    /// The most memory that the program has had so far, in MiB, where the system tells.
    pub fn peak_memory(&self) -> Option<f64> {
        crate::memory::peak_bytes(self.child.process_id()?).map(|bytes| bytes as f64 / f64::from(1 << 20))
    }
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
