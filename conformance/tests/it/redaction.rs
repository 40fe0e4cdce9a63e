//! No report quotes what the leak detector matches.

use serde_json::json;
use wire_conformance::file::FileReader;
use wire_conformance::report::{self, Format};
use wire_conformance::{Checker, Finding, Report, Rule};

/// Texts that the detector matches. The confidential part of each is made of `Zq` and `ZQ`.
pub fn sample_leaks() -> Vec<String> {
    let (mixed, upper) = ("Zq".repeat(20), "ZQ".repeat(8));
    vec![
        format!("sk-{mixed}"),
        format!("sk_live_{mixed}"),
        format!("ghp_{mixed}"),
        format!("AKIA{upper}"),
        format!("AIza{}", &mixed[..35]),
        format!("eyJ{mixed}.eyJ{mixed}.{mixed}"),
        format!("Bearer {mixed}"),
        format!("-----BEGIN PRIVATE KEY-----\n{mixed}\n{mixed}\n-----END PRIVATE KEY-----"),
        format!("https://bot:{mixed}@example.com/"),
        format!("postgres://{mixed}/shop"),
        format!("password=\"{mixed}\""),
        format!("Traceback (most recent call last):\n  File \"{mixed}.py\", line 3\n{mixed}"),
    ]
}

/// Every format of `report`, then its `Display` and `Debug` output.
pub fn write_all_formats(report: &Report, source: &str) -> String {
    let mut output = Vec::new();
    for format in [Format::Text, Format::Json, Format::Junit, Format::Sarif] {
        report::write(report, source, format, &mut output).unwrap();
    }
    format!("{}{report}{report:?}", String::from_utf8(output).unwrap())
}

#[track_caller]
pub fn assert_redacted(output: &str) {
    assert!(!output.to_lowercase().contains("zq"), "{output}");
}

/// Checks a stream that has `literal`, a JSON string, in each position that a finding quotes.
fn check_with_literal(literal: &str) -> Report {
    let mut checker = Checker::new();
    for template in [
        r#"{"type":"RUN_STARTED","threadId":"t","runId":"r","protocolVersion":@}"#,
        r#"{"type":@}"#,
        r#"{"type":"TOOL_CALL_END","toolCallId":@}"#,
        r#"{"type":"TEXT_MESSAGE_START","messageId":@,"role":@}"#,
        r#"{"type":"TEXT_MESSAGE_END","messageId":"other",@:1}"#,
        r#"{"type":"STEP_STARTED",@:"plan"}"#,
        r#"{"type":"STATE_DELTA","delta":[{"op":"remove","path":@}]}"#,
        r#"{"type":"RAW","event":@,"timestamp":"now"}"#,
        r#"{"type":"RUN_ERROR","message":@,"code":NaN}"#,
    ] {
        checker.push_json(&template.replace('@', literal));
    }
    let report = checker.finish();
    assert!(report.findings().len() >= 8, "{report}");
    report
}

#[test]
fn a_leak_is_redacted_wherever_truncation_falls() {
    for leak in sample_leaks() {
        // Ids are truncated at 80 bytes and names at 200.
        for padding in (20..80).chain(140..200).step_by(7) {
            let literal = json!(format!("{} {leak}", "x".repeat(padding))).to_string();
            assert_redacted(&format!("{:?}", check_with_literal(&literal)));
        }
    }
}

#[test]
fn an_escaped_leak_is_redacted_in_every_format() {
    for leak in sample_leaks() {
        let after_newline = json!(format!("failed:\n{leak}")).to_string();
        let plain = json!(leak).to_string();
        for literal in [
            json!(after_newline).to_string(),
            after_newline,
            plain.replace('/', r"\/"),
            format!("\"\\u{:04x}{}", plain.as_bytes()[1], &plain[2..]),
            plain.replace('=', r"\u003d").replace(':', r"\u003A"),
        ] {
            assert_redacted(&write_all_formats(&check_with_literal(&literal), "run.jsonl"));
        }
    }
}

#[test]
fn a_callers_finding_and_source_are_redacted() {
    for leak in sample_leaks().iter().map(|leak| leak.replace('\n', " ")) {
        let mut report = Report::default();
        report.add(Finding::new(Rule::Sse2, format!("got `{leak}` instead")).with_hint(&leak));
        assert_redacted(&write_all_formats(&report, &format!("runs/{leak}")));
        assert!(report.findings()[0].message.ends_with("` instead"), "{report}");
    }
}

#[test]
fn the_title_of_an_html_page_is_redacted() {
    for leak in sample_leaks() {
        for padding in [0, 50, 70] {
            let page = format!("<html><title>{} {leak}</title>", "x".repeat(padding));
            let mut reader = FileReader::new(page.as_bytes());
            let error = (0..3).find_map(|_| reader.fill().err()).unwrap();
            assert_redacted(&format!("{error} {error:?}"));
        }
    }
}

#[test]
fn ordinary_text_is_not_redacted() {
    let message = r#"task-list "a\nb" at https://example.com:8443/50%25 has no token; risk-fr…"#;
    let mut report = Report::default();
    report.add(Finding::new(Rule::Sse2, message));
    assert_eq!(report.findings()[0].message, message);
}
