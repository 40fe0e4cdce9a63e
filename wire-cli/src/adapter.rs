//! `wire adapter`: Wire's own side of `wire suite`.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader};

use anyhow::{Context, Result};
use wire_conformance::suite::protocol::Request;
use wire_conformance::suite::{Adapter, WireAdapter};

use crate::status::{Status, input_fault};
use crate::{input, output};

/// Answer the requests of `wire suite` with Wire's own implementation.
#[derive(clap::Args)]
pub struct Args {}

pub const EXAMPLES: &[&str] = &[
    "wire suite -- wire adapter",
    "wire suite --case consumer/text/default-role --requests | wire adapter",
];

pub fn run(Args {}: Args) -> Result<Status> {
    for (number, line) in (1_u64..).zip(BufReader::new(input::as_text(io::stdin())).lines()) {
        let line = line.with_context(|| format!("cannot read line {number}"))?;
        if line.trim().is_empty() {
            continue;
        }
        let no_request = |cause: &dyn Display| {
            input_fault(format_args!(
                "line {number} is no request: {cause}; `wire suite --requests` prints some"
            ))
        };
        let request = serde_json::from_str::<Request>(&line).map_err(|error| no_request(&error))?;
        let reply = WireAdapter.ask(&request).map_err(|error| no_request(&error))?;
        let mut out = serde_json::to_vec(&reply)?;
        out.push(b'\n');
        output::emit(&mut out)?;
    }
    Ok(Status::Fine)
}
