//! Data goes to stdout, messages to stderr.

use std::fmt;
use std::io::{self, BufWriter, ErrorKind, Write};

use agui_observer::render::Printable;
use anyhow::{Context, Result};
use clap::builder::styling::{AnsiColor, Style};

const CANNOT_WRITE: &str = "cannot write to standard output";

/// Whoever reads stdout has all that they want, as `head` does; the command ends quietly.
#[derive(Debug)]
pub struct ClosedPipe;

impl fmt::Display for ClosedPipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("standard output was closed")
    }
}

/// Writes `pending` to stdout now and empties it. Call it before waiting for more input.
pub fn emit(pending: &mut Vec<u8>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(pending).and_then(|()| stdout.flush());
    pending.clear();
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(anyhow::Error::msg(ClosedPipe)),
        written => written.context(CANNOT_WRITE),
    }
}

/// Prints a command's final report, without its styles unless stdout wants colour.
///
/// A closed pipe is no error here, so that the exit status is still the verdict.
pub fn report(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(anstream::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context(CANNOT_WRITE),
    }
}

/// Whether stdout gets styles: on a terminal, unless `NO_COLOR` or the like says otherwise.
pub fn wants_color() -> bool {
    // Making the stream also turns on a Windows console's support for styles.
    anstream::stdout().current_choice() != anstream::ColorChoice::Never
}

pub fn warn(text: impl fmt::Display) {
    message("warning", AnsiColor::Yellow.on_default().bold(), text);
}

pub fn error(text: impl fmt::Display) {
    message("error", AnsiColor::Red.on_default().bold(), text);
}

fn message(label: &str, style: Style, text: impl fmt::Display) {
    let line = format!("{style}{label}{style:#}: {}\n", Printable::lines(&text.to_string()));
    // If stderr is gone, there is nowhere left to say so.
    let _ = anstream::stderr().write_all(line.as_bytes());
}
