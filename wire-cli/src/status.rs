//! How a command ends.

use std::fmt;
use std::process::ExitCode;

use wire_conformance::redact_leaks;

use crate::output::{self, ClosedPipe};

pub const HELP: &str = "Exit status: 0 fine, 1 the input is at fault, 2 could not run.";

/// The verdict of a command that could run.
#[derive(Clone, Copy)]
pub enum Status {
    Fine = 0,
    /// The input is at fault, and the command has said how.
    Faulty = 1,
}

const COULD_NOT_RUN: u8 = 2;

/// An error that blames the input, so that the command exits with 1 instead of 2.
/// It may quote the input, so it is redacted.
pub fn input_fault(message: impl fmt::Display) -> anyhow::Error {
    anyhow::Error::msg(InputFault(redact_leaks(&message.to_string())))
}

#[derive(Debug)]
struct InputFault(String);

impl fmt::Display for InputFault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Reports the error, if there is one to report.
pub fn exit_code(result: anyhow::Result<Status>) -> ExitCode {
    ExitCode::from(match result {
        Ok(status) => status as u8,
        Err(error) if error.is::<ClosedPipe>() => Status::Fine as u8,
        Err(error) => {
            output::error(format_args!("{error:#}"));
            if error.is::<InputFault>() { Status::Faulty as u8 } else { COULD_NOT_RUN }
        }
    })
}
