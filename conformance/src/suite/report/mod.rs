//! What a run found, and the forms that it is written in.

mod junit;
mod markdown;
mod text;

use std::fmt;
use std::path::Path;

use agui_observer::render::Printable;
use serde::{Deserialize, Serialize};

pub use self::markdown::matrix;
use super::error::read_text;
use super::protocol::Hello;
use super::{Case, Error, Level};
use crate::redact_leaks;

const FORMAT: u32 = 1;

/// How a case went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// The reply is right.
    Passed,
    /// The reply is wrong.
    Failed,
    /// The adapter ended without a reply.
    Crashed,
    /// The adapter gave no reply in time.
    TimedOut,
    /// The adapter wrote something that is not the reply.
    Garbage,
    /// The runner had given up on the adapter.
    NotRun,
    /// The implementation does not do this; the case counts neither way.
    Unsupported,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Crashed => "crashed",
            Self::TimedOut => "timed out",
            Self::Garbage => "garbage",
            Self::NotRun => "not run",
            Self::Unsupported => "unsupported",
        })
    }
}

/// One case of a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// See [`Case::name`].
    pub name: String,
    /// See [`Case::operation`].
    pub operation: String,
    /// See [`Case::rule`].
    pub rule: String,
    /// See [`Case::level`].
    pub level: Level,
    /// See [`Case::point`].
    pub point: String,
    /// How it went.
    pub outcome: Outcome,
    /// Why it did not pass, a line at a time. The adapter's text is in here unescaped.
    pub details: Vec<String>,
    /// The reason from the known failures, if the case is listed there and did fail.
    pub known_failure: Option<String>,
    /// How long it took.
    pub seconds: f64,
}

impl CaseResult {
    pub(super) fn new(case: &Case, outcome: Outcome, details: Vec<String>) -> Self {
        Self {
            name: case.name.clone(),
            operation: case.operation.clone(),
            rule: case.rule.clone(),
            level: case.level,
            point: case.point.clone(),
            outcome,
            details,
            known_failure: None,
            seconds: 0.0,
        }
    }

    /// Whether this case makes the run fail.
    pub fn is_unexpected(&self) -> bool {
        !matches!(self.outcome, Outcome::Passed | Outcome::Unsupported)
            && self.known_failure.is_none()
    }
}

/// The results of one run. `Display` gives the text form, with the adapter's text made safe for a
/// terminal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// What the adapter said of itself; empty if it never did.
    pub adapter: Hello,
    /// What makes the run fail apart from its cases, such as a stale known failure.
    pub problems: Vec<String>,
    /// Every picked case.
    pub cases: Vec<CaseResult>,
}

/// A report as a file.
#[derive(Serialize)]
struct Stored<'r> {
    format: u32,
    succeeded: bool,
    #[serde(flatten)]
    report: &'r Report,
}

impl Report {
    pub(super) fn new() -> Self {
        Self { adapter: Hello::default(), problems: Vec::new(), cases: Vec::new() }
    }

    /// Whether something was tested, all that failed was known to, and no known failure is stale.
    pub fn succeeded(&self) -> bool {
        self.problems.is_empty() && !self.cases.iter().any(CaseResult::is_unexpected)
    }

    /// The JSON form, which [`load`](Self::load) reads.
    pub fn to_json(&self) -> String {
        let stored = Stored { format: FORMAT, succeeded: self.succeeded(), report: self };
        let json = serde_json::to_string_pretty(&stored).expect("a report always serializes");
        format!("{}\n", Printable::json(&json))
    }

    /// Reads a file in the JSON form.
    ///
    /// # Errors
    /// If it cannot be read, is no report, or is in a later format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let no_report = |error| {
            Error::file(path, format!("is no report of `wire suite --format json`: {error}"))
        };
        let stored: serde_json::Value = read_text(path)?.parse().map_err(no_report)?;
        if let Some(format) = stored.get("format").filter(|format| **format != FORMAT) {
            let problem = format!("is in format {format}, and this version of Wire reads {FORMAT}");
            return Err(Error::file(path, problem));
        }
        serde_json::from_value(stored).map(Self::redact).map_err(no_report)
    }

    /// Applies [`redact_leaks`] to all text that came from the adapter.
    pub(super) fn redact(mut self) -> Self {
        let Hello { name, version, operations, .. } = &mut self.adapter;
        for text in [name, version].into_iter().chain(operations).chain(&mut self.problems) {
            *text = redact_leaks(text);
        }
        for case in &mut self.cases {
            // A private key spans several lines.
            let details = case.details.join("\n");
            let redacted = redact_leaks(&details);
            if redacted != details {
                case.details = redacted.lines().map(str::to_owned).collect();
            }
        }
        self
    }

    fn title(&self) -> String {
        match format!("{} {}", self.adapter.name, self.adapter.version).trim() {
            "" => "unnamed adapter".to_owned(),
            title => title.to_owned(),
        }
    }

    fn at(&self, level: Level) -> impl Iterator<Item = &CaseResult> + Clone {
        self.cases.iter().filter(move |case| case.level == level)
    }
}
