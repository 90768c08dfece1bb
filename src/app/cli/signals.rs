//! What signals do to a command.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use shuvarie::Store;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::error::Exit;
use crate::host::Interrupt;

/// Long enough for an interrupted turn to be sealed.
const STALLED_AFTER: Duration = Duration::from_millis(700);

/// A write past `ulimit -f` then fails as on a full disk, and can be reported.
pub fn survive_file_size_limit() -> io::Result<()> {
    signal_hook::flag::register(SIGXFSZ, Arc::default()).map(drop)
}

/// Ctrl+Z waits for the commit in progress, so a suspended command never keeps other processes waiting.
pub fn suspend_between_writes() -> io::Result<()> {
    let mut signals = Signals::new([SIGTSTP])?;
    std::thread::Builder::new().spawn(move || {
        for signal in &mut signals {
            let _ = Store::between_writes(|| emulate_default_handler(signal));
        }
    })?;
    Ok(())
}

/// Has Ctrl+C, SIGTERM and SIGHUP fire `interrupt`. The same signal again ends the process, with nothing lost.
pub fn fire(interrupt: Interrupt) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    std::thread::Builder::new().spawn(move || {
        for signal in &mut signals {
            // A closing terminal can send SIGHUP twice, and a running command still has to be killed.
            if interrupt.is_fired() && signal != SIGHUP {
                let _ = emulate_default_handler(signal);
            }
            if !interrupt.is_fired() {
                interrupt.fire();
                std::thread::spawn(end_once_stalled);
            }
        }
    })?;
    Ok(())
}

/// Odd while the program is printing, and different after each time that it has.
static PRINTING: AtomicU64 = AtomicU64::new(0);

/// Runs `print`, which blocks for as long as nobody reads.
pub fn printing<T>(print: impl FnOnce() -> T) -> T {
    PRINTING.fetch_add(1, Ordering::Relaxed);
    let printed = print();
    PRINTING.fetch_add(1, Ordering::Relaxed);
    printed
}

/// The turn stops by itself on its own thread, and this is for a main thread that cannot say so.
fn end_once_stalled() {
    loop {
        let before = PRINTING.load(Ordering::Relaxed);
        std::thread::sleep(STALLED_AFTER);
        if before % 2 == 1 && PRINTING.load(Ordering::Relaxed) == before {
            Store::between_writes(|| signal_hook::low_level::exit(Exit::Failed as i32));
        }
    }
}
