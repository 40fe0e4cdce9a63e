//! The forms of a report.

use insta::assert_snapshot;
use serde_json::Value;
use wire_conformance::report::{self, Format};
use wire_conformance::{Checker, Finding, Policy, Report, Rule};

const STARTED: &str = r#"{"type":"RUN_STARTED","threadId":"t","runId":"r"}"#;
const FINISHED: &str = r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r"}"#;

fn check(events: &[&str], policy: Policy) -> Report {
    let mut checker = Checker::new().policy(policy);
    events.iter().for_each(|event| checker.push(format!("data: {event}\n\n").as_bytes()));
    checker.finish()
}

/// Has a warning, a repeat, an opener, a hint and a finding with no position.
fn faulty() -> Report {
    let start = r#"{"type":"TEXT_MESSAGE_START","messageId":"m"}"#;
    let orphan = r#"{"type":"TOOL_CALL_ARGS","tool_call_id":"潮汐","delta":"{}"}"#;
    let mut report = check(&[STARTED, start, orphan, orphan, orphan, FINISHED], Policy::default());
    report.add(Finding::new(Rule::In13, "a body that is not JSON got an event stream"));
    report
}

fn written(report: &Report, source: &str, format: Format) -> String {
    let mut out = Vec::new();
    report::write(report, source, format, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[test]
fn each_format() {
    let show = |format| written(&faulty(), "runs/first try.sse", format);
    assert_snapshot!("text", show(Format::Text));
    assert_snapshot!("json", show(Format::Json));
    assert_snapshot!("junit", show(Format::Junit));
    assert_snapshot!("sarif", show(Format::Sarif).replace(env!("CARGO_PKG_VERSION"), "VERSION"));
    assert!(show(Format::StyledText).contains("\x1b["));
}

#[test]
fn junit_fails_exactly_when_the_check_does() {
    for (policy, fails) in [(Policy::default(), false), (Policy::default().deny_warnings(), true)] {
        let junit = written(&check(&[STARTED, FINISHED], policy), "run.sse", Format::Junit);
        assert_eq!(junit.contains("<failure"), fails, "{junit}");
        assert!(junit.contains("VER-1"));
    }
}

#[test]
fn any_text_leaves_a_report_well_formed() {
    let bad = "\x1b[2J\u{9b}\0\u{202e}\u{ffff}\n]]></testcase>&\"{0}[a](b)";
    let raw = format!("{{\"type\":\"RUN_FINISHED\",\"\u{202e}\u{9b}\":{}}}", Value::from(bad));
    let mut report = check(&[STARTED, &raw, "\x1b[2J\t\u{ffff}<"], Policy::default());
    let mut finding = Finding::new(Rule::Sse2, bad).with_hint(bad);
    (finding.at, finding.path) = (report.findings()[0].at, bad.into());
    report.add(finding);

    for format in [Format::Text, Format::Json, Format::Junit, Format::Sarif] {
        let text = written(&report, bad, format);
        let unsafe_character =
            |c: char| c != '\n' && c.is_control() || "\u{202e}\u{ffff}".contains(c);
        assert!(!text.contains(unsafe_character), "{text:?}");
    }

    let json: Value = serde_json::from_str(&written(&report, bad, Format::Json)).unwrap();
    assert_eq!(json["findings"].as_array().unwrap().last().unwrap()["message"], bad);

    let sarif: Value = serde_json::from_str(&written(&report, bad, Format::Sarif)).unwrap();
    let last = sarif["runs"][0]["results"].as_array().unwrap().last().unwrap();
    assert!(last["message"]["text"].as_str().unwrap().ends_with("{{0}}[a] (b)"));

    let junit = written(&report, bad, Format::Junit);
    let parsed = quick_junit::Report::deserialize_from_str(&junit).unwrap();
    assert_eq!(parsed.test_suites[0].test_cases.len(), report.findings().len());
}
