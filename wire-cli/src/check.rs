//! `wire check`

use std::fs;
use std::net::IpAddr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use wire_conformance::endpoint::Endpoint;
use wire_conformance::file::ReadError;
use wire_conformance::{Checker, Finding, Policy, Report, Rule, report};

use crate::input::{self, LimitArgs, Source};
use crate::output;
use crate::status::Status;

/// Judge an AG-UI producer by a saved stream, or by calling its URL
///
/// Only errors fail the check; they are broken MUST rules of AG-UI 1.0.
///
/// Against a URL this starts two runs, each of which may cost a model call: one whose stream is
/// judged, and one with unusual input that a producer must tolerate. If the second fails, up to
/// six more find out why. Two malformed requests start none. With --no-probes it is one request
/// and one run. Credentials in headers and in the URL never appear in the report.
#[derive(clap::Args)]
pub struct Args {
    /// SSE, JSON Lines or JSON, whatever its name; `-` for standard input; or an http(s) URL
    #[arg(value_name = "FILE|URL")]
    target: PathBuf,
    /// The form of the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Do not report this rule
    #[arg(long, short = 'A', value_name = "RULE", value_delimiter = ',', value_parser = rule)]
    allow: Vec<Rule>,
    /// Report this rule as an error, also if it is off by default
    #[arg(long, short = 'D', value_name = "RULE", value_delimiter = ',', value_parser = rule)]
    deny: Vec<Rule>,
    /// Fail on warnings too
    #[arg(long)]
    deny_warnings: bool,
    /// The RunAgentInput to send to the URL, or the one that the saved stream answers
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    #[command(flatten)]
    http: HttpArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Against a URL")]
struct HttpArgs {
    /// Send this header; `@FILE` reads one from each line, out of sight of the process list
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// How long each request may take, to the end of its stream [default: 60]
    #[arg(long, value_name = "SECS", value_parser = input::timeout)]
    timeout: Option<Duration>,
    /// Send one request only, with no malformed or unusual input after it
    #[arg(long)]
    no_probes: bool,
    /// Trust the certificates in this PEM file too
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
    Sarif,
}

pub const EXAMPLES: &[&str] = &[
    "wire check run.sse",
    "wire check http://localhost:8000/agui -H \"Authorization: Bearer $TOKEN\"",
    "wire check run.jsonl --deny-warnings --allow VER-1 --format junit > report.xml",
];

pub fn run(args: Args) -> Result<Status> {
    if let Some(rule) = args.allow.iter().find(|rule| args.deny.contains(rule)) {
        bail!("{rule} is both allowed and denied");
    }
    let policy = args.allow.iter().copied().fold(Policy::default(), Policy::allow);
    let policy = args.deny.iter().copied().fold(policy, Policy::deny);
    let policy = if args.deny_warnings { policy.deny_warnings() } else { policy };

    let (name, report) = match args.target.to_str().filter(|target| target.contains("://")) {
        Some(url) => check_url(&args, url, policy)?,
        None => check_file(&args, policy)?,
    };
    print(&report, &name, args.format)?;
    Ok(if report.valid() { Status::Fine } else { Status::Faulty })
}

fn print(report: &Report, name: &str, format: Format) -> Result<()> {
    let format = match format {
        Format::Text if output::wants_color() => report::Format::StyledText,
        Format::Text => report::Format::Text,
        Format::Json => report::Format::Json,
        Format::Junit => report::Format::Junit,
        Format::Sarif => report::Format::Sarif,
    };
    output::report(|out| report::write(report, name, format, out))
}

fn check_file(args: &Args, policy: Policy) -> Result<(String, Report)> {
    ensure!(
        !lacks_scheme(&args.target),
        "there is no such file; if it is a URL, begin it with http:// or https://"
    );
    ensure!(
        args.http == HttpArgs::default(),
        "--header, --timeout, --no-probes and --cacert need a URL that begins with http:// or https://"
    );
    let limits = args.limits.get();
    let mut checker = Checker::new().limits(limits).policy(policy);
    if let Some(path) = &args.input {
        checker = checker.answering(&input::read_run_input(path)?.0.value);
    }

    let source = Source::open(&args.target)?.with_progress();
    let name = source.name().to_owned();
    let mut first = true;
    let read = input::read_frames(source, limits, |frame, _| {
        if std::mem::take(&mut first) {
            input::warn_of_harness_lines(&name, &frame);
        }
        checker.push_frame(frame);
        ControlFlow::Continue(())
    })?;

    let Err(error) = read else { return Ok((name, checker.finish())) };
    let mut report = None;
    if let ReadError::Frame(too_large) = &error {
        checker.push_frame(Err(*too_large));
        // Even if the rule is allowed, what was not read cannot pass.
        report = Some(checker.finish()).filter(|report| !report.valid());
    }
    // A tool that waits for a report gets one, with the same message that a person gets.
    if let Some(report) =
        report.or_else(|| unreadable(&error).filter(|_| args.format != Format::Text))
    {
        print(&report, &name, args.format)?;
    }
    Err(input::read_error(&name, error))
}

/// The report on a file that could not be read to its end, if the file is at fault.
fn unreadable(error: &ReadError) -> Option<Report> {
    let rule = match error {
        ReadError::Io(_) => return None,
        ReadError::Empty => Rule::Life1,
        ReadError::Status { .. } => Rule::Sse2,
        ReadError::Frame(_) => Rule::Limit1,
        _ => Rule::Sse3,
    };
    let mut report = Report::default();
    report.add(Finding::new(rule, error.to_string()));
    Some(report)
}

/// Whether `target` is no file and begins like `localhost:8000` or `user:password@host`.
fn lacks_scheme(target: &Path) -> bool {
    let text = target.to_string_lossy();
    let authority = text.split('/').next().unwrap_or_default();
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_host = matches!(authority, "localhost" | "http:" | "https:")
        || authority.parse::<IpAddr>().is_ok();
    (has_port || is_host || authority.contains('@') || text.contains('?')) && !target.exists()
}

fn check_url(args: &Args, url: &str, policy: Policy) -> Result<(String, Report)> {
    let http = &args.http;
    let mut endpoint = Endpoint::new(url)?.limits(args.limits.get()).policy(policy);
    endpoint = endpoint.timeout(http.timeout.unwrap_or(Endpoint::DEFAULT_TIMEOUT));
    for header in &http.header {
        let lines = match header.strip_prefix('@') {
            Some(path) => input::read_text(Path::new(path))?,
            None => header.clone(),
        };
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let (name, value) = line.split_once(':').context("write a header as `NAME: VALUE`")?;
            endpoint = endpoint.header(name.trim(), value.trim())?;
        }
    }
    if let Some(path) = &args.input {
        endpoint = endpoint.input(&input::read_run_input(path)?.1)?;
    }
    if let Some(path) = &http.cacert {
        let cannot_read = || format!("cannot read {}", path.display());
        endpoint =
            endpoint.trust(&fs::read(path).with_context(cannot_read)?).with_context(cannot_read)?;
    }
    if http.no_probes {
        endpoint = endpoint.without_probes();
    }

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let verdict = runtime.block_on(endpoint.check());
    // A name lookup that outlived its timeout must not hold up the exit.
    runtime.shutdown_background();
    let verdict = verdict?;
    verdict.caveats.iter().for_each(output::warn);
    Ok((endpoint.to_string(), verdict.report))
}

fn rule(id: &str) -> Result<Rule, String> {
    id.parse().map_err(|unknown| match id {
        "warnings" => "--deny-warnings fails on every warning; this option takes a rule".to_owned(),
        _ => format!("{unknown}; `wire explain` lists the rules"),
    })
}
