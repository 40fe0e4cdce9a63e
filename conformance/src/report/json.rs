//! Findings for scripts. Every finding has every key; one that does not apply is `null`.

use wire_core::{Encoder, Limits, WireValue};

use crate::{Finding, Position, Report};

#[derive(WireValue)]
struct JsonReport<'a> {
    valid: bool,
    events: u64,
    errors: u64,
    warnings: u64,
    findings: Vec<JsonFinding<'a>>,
}

#[derive(WireValue)]
struct JsonFinding<'a> {
    rule: &'static str,
    severity: &'static str,
    event: Option<u64>,
    line: Option<u64>,
    message: &'a str,
    path: Option<&'a str>,
    opened: Option<JsonPosition>,
    hint: Option<&'a str>,
    count: u64,
    repeats: Vec<JsonPosition>,
}

#[derive(WireValue)]
struct JsonPosition {
    event: u64,
    line: u64,
}

pub(super) fn render(report: &Report) -> wire_core::Json<'static> {
    let report = JsonReport {
        valid: report.valid(),
        events: report.events(),
        errors: report.errors(),
        warnings: report.warnings(),
        findings: report.findings().iter().map(convert_finding).collect(),
    };
    let encoder = Encoder::new().limits(Limits::DEFAULT.with_event_bytes(usize::MAX));
    encoder.to_json(&report).expect("a report is shallow, and has no size limit")
}

fn convert_finding(finding: &Finding) -> JsonFinding<'_> {
    let position = |at: &Position| JsonPosition { event: at.event, line: at.line };
    JsonFinding {
        rule: finding.rule.id(),
        severity: finding.severity.name(),
        event: finding.at.map(|at| at.event),
        line: finding.at.map(|at| at.line),
        message: &finding.message,
        path: Some(finding.path.as_str()).filter(|path| !path.is_empty()),
        opened: finding.opened.as_ref().map(position),
        hint: finding.hint.as_deref(),
        count: finding.count,
        repeats: finding.repeats.iter().map(position).collect(),
    }
}
