//! Writes a [`Report`] for people and for tools.
//!
//! Whatever a finding quotes from a stream, every format stays well-formed and holds no character
//! that could steer a terminal.

mod json;
mod junit;
mod sarif;
mod text;

use std::fmt::Write as _;
use std::io;

use agui_observer::render::Printable;

use crate::{Finding, Position, Report, redact_leaks};

/// The forms of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Diagnostics in the manner of rustc.
    Text,
    /// The same with ANSI styles.
    StyledText,
    /// `{"valid", "events", "errors", "warnings", "findings": […]}` on one line.
    Json,
    /// JUnit XML, with a test case for each finding.
    Junit,
    /// SARIF 2.1.0, for code scanning.
    Sarif,
}

/// Writes `report`. `source` is the path or URL of what was checked.
///
/// ```
/// use wire_conformance::Checker;
/// use wire_conformance::report::{self, Format};
///
/// let mut checker = Checker::new();
/// checker.push_json(r#"{"type":"RUN_ERROR","message":"No model is available."}"#);
/// let mut out = Vec::new();
/// report::write(&checker.finish(), "run.jsonl", Format::Text, &mut out)?;
/// assert_eq!(out, b"run.jsonl conforms: 1 event\n");
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// Only those of `out`.
pub fn write(
    report: &Report,
    source: &str,
    format: Format,
    mut out: impl io::Write,
) -> io::Result<()> {
    let source = &redact_leaks(source);
    let document = match format {
        Format::Text => text::render(report, source, false),
        Format::StyledText => text::render(report, source, true),
        Format::Json => Printable::json(json::render(report).as_str()).to_string(),
        Format::Junit => junit::render(report, source),
        Format::Sarif => {
            // The same order whether or not the program enables serde_json's `preserve_order`.
            let mut log = sarif::render(report, source);
            log.sort_all_objects();
            Printable::json(&format!("{log:#}")).to_string()
        }
    };
    writeln!(out, "{}", document.trim_end())
}

fn safe(text: &str) -> String {
    Printable::line(text).to_string()
}

/// Such as `event 3 (line 5)`.
fn place(position: Position) -> String {
    if position.event == position.line {
        format!("event {}", position.event)
    } else {
        format!("event {} (line {})", position.event, position.line)
    }
}

/// Such as `3 more times, at events 4, 5, 9`, if the finding was repeated.
fn repeats(finding: &Finding) -> Option<String> {
    let more = finding.count.checked_sub(1).filter(|more| *more > 0)?;
    let mut text = counted(more, "more time");
    for (index, position) in finding.repeats.iter().enumerate() {
        let lead = match index {
            0 if more == 1 => ", at event ",
            0 => ", at events ",
            _ => ", ",
        };
        write!(text, "{lead}{}", position.event).expect("a string takes any text");
    }
    if (1..more).contains(&(finding.repeats.len() as u64)) {
        text.push_str(", …");
    }
    Some(text)
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
