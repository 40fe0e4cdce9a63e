//! How a stream ended.

use std::fmt;

use wire_core::Json;

use super::Fault;
use super::fault::printable;
use crate::model::Interrupt;

/// How the last run of a stream ended.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// The agent is done, or waits only on the client's tools.
    Success {
        /// The run's output.
        result: Option<Json<'static>>,
        /// The calls that have no result, in call order, also if the producer did not list them.
        pending_tool_call_ids: Vec<String>,
    },
    /// The agent stopped to ask.
    Interrupt {
        /// The questions, each of which the next input must answer.
        interrupts: Vec<Interrupt>,
        /// The calls that have no result, in call order.
        pending_tool_call_ids: Vec<String>,
    },
    /// The run was stopped on purpose: neither a success nor a failure.
    Cancelled,
    /// The producer reported that the run failed.
    Error {
        /// For a person to read.
        message: String,
        /// For a program to read.
        code: Option<String>,
    },
    /// The run's ending has not arrived.
    #[default]
    Truncated,
    /// The stream broke the protocol. What it delivered before that stands.
    Rejected(Box<Fault>),
}

impl Outcome {
    /// The variant's name in lowercase.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Success { .. } => "success",
            Self::Interrupt { .. } => "interrupt",
            Self::Cancelled => "cancelled",
            Self::Error { .. } => "error",
            Self::Truncated => "truncated",
            Self::Rejected(_) => "rejected",
        }
    }
}

/// One line for a person. Text from the stream is escaped and cut short.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Success { .. } => f.write_str("the run finished"),
            Self::Interrupt { .. } => f.write_str("the run waits for an answer"),
            Self::Cancelled => f.write_str("the run was cancelled"),
            Self::Error { message, .. } => write!(f, "the run failed: {}", printable(message)),
            Self::Truncated => f.write_str("the stream ends before its run does"),
            Self::Rejected(fault) => write!(f, "the stream is rejected: {fault}"),
        }
    }
}
