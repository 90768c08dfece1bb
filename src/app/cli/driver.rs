//! Sending the host one command, and waiting for its end.

use std::sync::mpsc;

use anyhow::{Result, bail};

use super::printer::Printer;
use super::signals;
use crate::host::{Command, Host, Outcome, Report, Runner, Status};
use crate::job_thread::{Wake, Waker};

/// Gives `finish` the outcome while the session is still held, and returns once it has been let go.
pub fn drive<T>(
    host: Host,
    command: Command,
    mut printer: Printer,
    finish: impl FnOnce(Result<Outcome>, &Status, Printer) -> T,
) -> T {
    let (sender, wakes) = mpsc::channel();
    let waker = Waker::new(move |wake| _ = sender.send(wake));
    let mut runner = Runner::new(host, &waker, |report, _| report);
    let outcome = follow(&mut runner, command, &mut printer, &wakes);
    printer.end_progress();
    let finished = signals::printing(|| finish(outcome, runner.status(), printer));
    runner.close().iter().for_each(super::output::notice);
    finished
}

fn follow(
    runner: &mut Runner<Report>,
    command: Command,
    printer: &mut Printer,
    wakes: &mpsc::Receiver<Wake>,
) -> Result<Outcome> {
    if command.activity().is_some() {
        signals::fire(runner.shutdown())?;
    }
    runner.submit(command)?;
    while wakes.recv()? == Wake::News {
        while let Some(report) = runner.next_report() {
            match report {
                Report::Event(turn, event) => signals::printing(|| printer.event(turn, &event)),
                Report::Asks(question) => runner.answer(question.turn, signals::printing(|| printer.answer(&question))),
                Report::Ended(ended) => return ended.result,
            }
            if printer.broken.is_some() {
                runner.interrupt();
            }
        }
    }
    bail!("the command ended in a panic, which is a bug; all that was shown is saved")
}
