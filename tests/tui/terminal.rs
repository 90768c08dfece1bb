//! A pseudo-terminal with a program in it, and an emulator that shows what a person would see.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Sandbox, wait_until};

/// Enter.
pub const ENTER: &str = "\r";
/// Esc twice, arriving together.
/// PageUp.
pub const PAGE_UP: &str = "\x1b[5~";

/// Ends its program when it is dropped.
pub struct Terminal {
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    seen: Arc<Mutex<Seen>>,
}

struct Seen {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
    has_ended: bool,
}

impl Terminal {
    /// Starts the interface at 90 by 24, and waits for its first frame.
    pub fn open(sandbox: &Sandbox, args: &[&str]) -> Self {
        let mut terminal = Self::start(sandbox, env!("CARGO_BIN_EXE_shuvarie"), args);
        terminal.wait_for("F1 keys");
        terminal
    }

    /// Starts any program.
    pub fn start(sandbox: &Sandbox, program: &str, args: &[&str]) -> Self {
        let pty = native_pty_system().openpty(size(90, 24)).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(args);
        command.cwd(&sandbox.work);
        command.env_clear();
        sandbox.variables.iter().for_each(|(name, value)| command.env(name, value));
        let child = pty.slave.spawn_command(command).unwrap();

        let emulator = vt100::Parser::new(24.try_into().unwrap(), 90.try_into().unwrap(), 0);
        let seen = Seen { emulator, bytes: Vec::new(), has_ended: false };
        let (seen, mut output) = (Arc::new(Mutex::new(seen)), pty.master.try_clone_reader().unwrap());
        let shared = Arc::clone(&seen);
        std::thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let mut seen = shared.lock().unwrap();
                seen.emulator.process(&chunk[..length]);
                seen.bytes.extend(&chunk[..length]);
            }
            shared.lock().unwrap().has_ended = true;
        });
        Self { keyboard: pty.master.take_writer().unwrap(), master: pty.master, child, seen }
    }

    /// Sends bytes as a keyboard would.
    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Both in one write, as they often come over ssh, and not within a moment of the last key, as no hand is.
    pub fn esc_esc(&mut self) -> &mut Self {
        std::thread::sleep(std::time::Duration::from_millis(150));
        self.send("\x1b\x1b")
    }

    /// Types a line and Enter.
    pub fn enter(&mut self, line: &str) -> &mut Self {
        self.send(line).send(ENTER)
    }

    /// Answers a question with Alt and `letter`, once it takes an answer.
    #[track_caller]
    pub fn answer(&mut self, letter: char) -> &mut Self {
        self.wait_for(" choose").send(&format!("\x1b{letter}"))
    }

    /// Ctrl and a letter.
    pub fn control(&mut self, letter: char) -> &mut Self {
        self.send(&char::from(letter as u8 & 0x1f).to_string())
    }

    /// Asks the emulator something.
    pub fn look<T>(&self, look: impl FnOnce(&vt100::Screen) -> T) -> T {
        look(self.seen.lock().unwrap().emulator.screen())
    }

    /// The text on screen.
    pub fn screen(&self) -> String {
        self.look(|screen| screen.rows(0, u16::MAX).map(|row| row.trim_end().to_owned() + "\n").collect())
    }

    /// All that the program has written, escapes included.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().bytes).into_owned()
    }

    /// Waits until `text` is on screen.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        wait_until(text, || self.screen().contains(text));
        self
    }

    /// Waits until `text` is no longer on screen.
    #[track_caller]
    pub fn wait_until_gone(&mut self, text: &str) -> &mut Self {
        wait_until(&format!("the end of {text}"), || !self.screen().contains(text));
        self
    }

    /// Waits for `text`, and then until no turn runs.
    #[track_caller]
    pub fn wait_for_turn(&mut self, text: &str) -> &mut Self {
        self.wait_for(text).wait_for("Ctrl+T tree")
    }

    /// Changes the window's size.
    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.seen.lock().unwrap().emulator.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.master.resize(size(columns, rows)).unwrap();
        self
    }

    /// The program's process id.
    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// Sends the program a signal.
    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_raw(self.pid().cast_signed()).unwrap(), signal).unwrap();
        self
    }

    /// Waits for the program to end and for all its output, and returns its exit code.
    #[track_caller]
    pub fn wait(&mut self) -> u32 {
        wait_until("the program to end", || self.child.try_wait().unwrap().is_some());
        wait_until("the end of its output", || self.seen.lock().unwrap().has_ended);
        self.child.wait().unwrap().exit_code()
    }

    /// Whether the screen, the cursor and the modes are as a shell expects them.
    pub fn is_restored(&self) -> bool {
        let is_cooked = format!("{:?}", self.master.get_termios().unwrap().local_flags).contains("ICANON");
        is_cooked
            && self.look(|screen| {
                let reports_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
                !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste() || reports_mouse)
            })
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen());
        }
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal(Signal::KILL).child.wait().unwrap();
        }
    }
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, pixel_width: 0, pixel_height: 0 }
}
