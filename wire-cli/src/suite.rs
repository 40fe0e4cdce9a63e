//! `wire suite`: runs the corpus against another implementation.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use agui_observer::render::Printable;
use anyhow::{Context, Result};
use signal_hook::consts::TERM_SIGNALS;
use wire_conformance::suite::protocol::Request;
use wire_conformance::suite::{self, Corpus, Filter, KnownFailures, Level, Process, Report};

use crate::status::Status;
use crate::{input, output};

/// Test an implementation in any language against the conformance corpus.
///
/// ADAPTER is a program that answers one JSON request a line on stdin with one JSON reply a line
/// on stdout; --requests shows what it is asked, and `wire adapter` is Wire's own. The run fails
/// if a case fails that is not a known failure, if a known failure no longer fails, or if nothing
/// was tested.
#[derive(clap::Args)]
#[command(override_usage = "wire suite [OPTIONS] -- <ADAPTER>...
       wire suite [OPTIONS] <--list|--requests|--export <FOLDER>|--matrix <REPORT>...>")]
#[command(group(clap::ArgGroup::new("task").required(true)))]
pub struct Args {
    /// The adapter's program and its arguments.
    #[arg(last = true, group = "task")]
    adapter: Vec<OsString>,
    /// Read the cases from this file or folder, in Wire's format or the official one.
    #[arg(long, value_name = "PATH")]
    corpus: Option<PathBuf>,
    /// Cases that are expected to fail, one `CASE: REASON` a line.
    #[arg(long, value_name = "FILE")]
    known_failures: Option<PathBuf>,
    /// The form of the report.
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// How long one reply may take; the first may take three times as long.
    #[arg(long, value_name = "SECS", default_value = "10", value_parser = input::timeout)]
    timeout: Duration,
    #[command(flatten, next_help_heading = "Filters (each may be repeated)")]
    filters: Filters,
    /// List the cases.
    #[arg(long, group = "task", help_heading = INSTEAD)]
    list: bool,
    /// Print the requests, to pipe them into an adapter by hand.
    #[arg(long, group = "task", help_heading = INSTEAD)]
    requests: bool,
    /// Write the files of the built-in corpus into this folder.
    #[arg(long, value_name = "FOLDER", group = "task", help_heading = INSTEAD)]
    #[arg(conflicts_with_all = ["corpus", "Filters"])]
    export: Option<PathBuf>,
    /// Set JSON reports side by side, as Markdown.
    #[arg(long, value_name = "REPORT", num_args = 1.., group = "task", help_heading = INSTEAD)]
    #[arg(conflicts_with_all = ["corpus", "Filters"])]
    matrix: Vec<PathBuf>,
}

const INSTEAD: &str = "Instead of running an adapter";

#[derive(clap::Args)]
struct Filters {
    /// Only cases with this name or in this folder; `*` stands for any text.
    #[arg(long, value_name = "PATTERN")]
    case: Vec<String>,
    /// Leave out these cases.
    #[arg(long, value_name = "PATTERN")]
    skip: Vec<String>,
    /// Only cases of this operation.
    #[arg(long, value_name = "NAME")]
    #[arg(value_parser = clap::builder::PossibleValuesParser::new(suite::protocol::OPERATIONS))]
    operation: Vec<String>,
    /// Only cases of this rule (CHUNK-7) or family of rules (CHUNK).
    #[arg(long, value_name = "ID")]
    rule: Vec<String>,
    /// Only cases of this level: required, recommended or wire.
    #[arg(long)]
    level: Vec<Level>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
    Markdown,
}

pub const EXAMPLES: &[&str] = &[
    "wire suite -- python3 adapter.py",
    "wire suite --level required --known-failures known.txt -- node adapter.js",
    "wire suite --case 'consumer/chunks' --list",
    "wire suite --matrix ours.json theirs.json",
];

pub fn run(args: Args) -> Result<Status> {
    if let Some(folder) = &args.export {
        Corpus::export(folder)?;
        return Ok(Status::Fine);
    }
    if !args.matrix.is_empty() {
        let reports = args.matrix.iter().map(Report::load);
        return print(suite::matrix(&reports.collect::<Result<Vec<_>, _>>()?), true);
    }
    let corpus = args.corpus.as_deref().map_or_else(|| Ok(Corpus::builtin()), Corpus::load)?;
    let filter = args.filters.build()?;
    if args.list {
        let lines = filter.select(&corpus)?.into_iter().map(|case| {
            let line = format!("{} [{}, {}] {}", case.name, case.rule, case.level, case.point);
            format!("{}\n", Printable::line(&line))
        });
        return print(lines.collect(), true);
    }
    if args.requests {
        let cases = (1..).zip(filter.select(&corpus)?).map(|(id, case)| case.request(id));
        let lines = (std::iter::once(Request::hello()).chain(cases))
            .map(|request| serde_json::to_string(&request).map(|line| line + "\n"));
        output::emit(&mut lines.collect::<Result<String, _>>()?.into_bytes())?;
        return Ok(Status::Fine);
    }
    let known = args.known_failures.as_deref().map(KnownFailures::load).transpose()?;
    let report = suite::run(&mut start(&args)?, &corpus, &filter, &known.unwrap_or_default())?;
    let succeeded = report.succeeded();
    let text = match args.format {
        Format::Text => report.to_string(),
        Format::Json => report.to_json(),
        Format::Junit => report.to_junit(),
        Format::Markdown => {
            report.problems.iter().for_each(output::warn);
            suite::matrix(&[report])
        }
    };
    print(text, succeeded)
}

fn start(args: &Args) -> Result<Process> {
    let (program, arguments) = args.adapter.split_first().context("name the adapter after --")?;
    // On Windows, only this finds a program such as `npx`, which is a `.cmd` file.
    let mut command = Command::new(which::which(program).unwrap_or_else(|_| program.into()));
    command.args(arguments);
    let stop = Arc::new(AtomicBool::new(false));
    for signal in TERM_SIGNALS {
        signal_hook::flag::register(*signal, Arc::clone(&stop))?;
    }
    Ok(Process::new(command).timeout(args.timeout).stop_on(stop))
}

fn print(text: String, succeeded: bool) -> Result<Status> {
    output::report(|out| out.write_all(text.as_bytes()))?;
    Ok(if succeeded { Status::Fine } else { Status::Faulty })
}

impl Filters {
    fn build(&self) -> Result<Filter, suite::Error> {
        let mut filter = Filter::default();
        filter = self.case.iter().try_fold(filter, |filter, pattern| filter.case(pattern))?;
        filter = self.skip.iter().try_fold(filter, |filter, pattern| filter.skip(pattern))?;
        filter = self.operation.iter().fold(filter, |filter, name| filter.operation(name));
        filter = self.rule.iter().fold(filter, |filter, id| filter.rule(id));
        Ok(self.level.iter().copied().fold(filter, Filter::level))
    }
}
