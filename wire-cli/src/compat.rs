//! `wire compat`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wire_conformance::compat::{EventSchema, Verdict, compare};

use crate::input::Source;
use crate::output;
use crate::status::Status;

/// Tell whether a new event schema breaks the clients of an old one
///
/// Both files come from `wire_core::schema`. Each change is safe, versioned (it breaks clients, and
/// the event's version rose) or breaking. Only a breaking change exits with 1; a file that is not an
/// event schema exits with 2.
#[derive(clap::Args)]
pub struct Args {
    /// The schema that clients were built for; `-` is standard input
    old: PathBuf,
    /// The schema of the events as they are now
    new: PathBuf,
}

pub const EXAMPLES: &[&str] = &[
    "wire compat released.schema.json events.schema.json",
    "git show main:events.schema.json | wire compat - events.schema.json",
];

pub fn run(args: Args) -> Result<Status> {
    let changes = compare(&read(&args.old)?, &read(&args.new)?);
    let count = |verdict| changes.iter().filter(|change| change.verdict == verdict).count();
    let (breaking, versioned, safe) =
        (count(Verdict::Breaking), count(Verdict::Versioned), count(Verdict::Safe));
    output::report(|out| {
        changes.iter().try_for_each(|change| writeln!(out, "{change}"))?;
        writeln!(out, "{breaking} breaking, {versioned} versioned, {safe} safe")
    })?;
    Ok(if breaking == 0 { Status::Fine } else { Status::Faulty })
}

fn read(path: &Path) -> Result<EventSchema> {
    let source = Source::open(path)?;
    let name = source.name().to_owned();
    EventSchema::read(source).with_context(|| format!("cannot use {name} as an event schema"))
}
