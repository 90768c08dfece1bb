//! What signals do to a command.

use std::io;
use std::sync::Arc;

use shuvarie::Store;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::host::Interrupt;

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
            interrupt.fire();
        }
    })?;
    Ok(())
}
