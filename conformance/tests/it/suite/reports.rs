use std::path::Path;

use serde_json::json;
use wire_conformance::suite::protocol::{Request, Status};
use wire_conformance::suite::{
    self, Adapter, Breakdown, Corpus, Filter, KnownFailures, Report, WireAdapter,
};

use super::Scripted;

/// One case passes, two fail, one crashes and one is unsupported.
fn report(known: &str) -> Result<Report, suite::Error> {
    let mut adapter = Scripted(|request: &Request| {
        let mut reply = WireAdapter.ask(request)?;
        match request.id {
            1 => reply.output["messages"][0]["content"] = json!("\u{1b}[2J<b>"),
            2 => return Err(Breakdown::Crashed(vec!["stderr: \u{1b}[2J".to_owned()])),
            3 => reply.status = Status::Unsupported,
            5 => (reply.status, reply.reason) = (Status::Rejected, Some("bad text".to_owned())),
            _ => {}
        }
        Ok(reply)
    });
    let cases = ["default-role", "role-and-name", "empty-delta", "no-content", "split-*"];
    let filter = (cases.iter()).try_fold(Filter::default(), |filter, name| {
        filter.case(&format!("consumer/text/{name}"))
    })?;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, known).unwrap();
    let known = KnownFailures::load(file.path())?;
    let mut report = suite::run(&mut adapter, &Corpus::builtin(), &filter, &known)?;
    report.cases.iter_mut().for_each(|case| case.seconds = 0.0);
    report.adapter.name = "a|<b>".to_owned();
    report.adapter.version = "1.0".to_owned();
    Ok(report)
}

#[test]
fn each_form_is_pinned() {
    let report = report("*/role-and-name: see <a>\n*/no-content: fixed since").unwrap();
    insta::assert_snapshot!("text", report.to_string());
    insta::assert_snapshot!("junit", report.to_junit());
    insta::assert_snapshot!("markdown", suite::matrix(&[report.clone(), report]));
}

#[test]
fn format_1_of_the_json_report_is_written_and_read() {
    let report = report("*/role-and-name: see <a>\n*/no-content: fixed since").unwrap();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/suite/report-format-1.json");
    assert_eq!(Report::load(&path).unwrap().to_string(), report.to_string());
    assert_eq!(std::fs::read_to_string(path).unwrap(), report.to_json());
}

#[test]
fn the_matrix_keeps_operations_that_it_does_not_know() {
    let mut report = report("").unwrap();
    report.cases[0].operation = "teleport".to_owned();
    assert!(suite::matrix(&[report]).contains("| teleport | 1 | 0/1 |"));
}

#[test]
fn known_failures_excuse_exactly_what_fails() {
    let all =
        "\u{feff}# Ours\r\n\r\n*/default-role: a\r\n*/role-and-name: b: c\r\n*/split-*: d\r\n";
    assert!(report(all).unwrap().succeeded());
    assert!(report(&format!("{all}fragment: not picked, so not judged")).unwrap().succeeded());
    assert!(!report("*/default-role: a").unwrap().succeeded());
    for (entry, problem) in [
        ("consumer/text/no-content: x", "consumer/text/no-content (passed)"),
        ("consumer/text/empty-delta: x", "consumer/text/empty-delta (unsupported)"),
        ("consumer/txet: x", "no case is named `consumer/txet`"),
    ] {
        let report = report(&format!("{all}{entry}")).unwrap();
        assert_eq!(report.problems, [format!("line 6 of the known failures is stale: {problem}")]);
        assert!(!report.succeeded());
    }
}

#[test]
fn a_known_failure_needs_its_reason() {
    for text in ["\nconsumer/text", "\nconsumer/text:  "] {
        assert!(report(text).unwrap_err().to_string().contains("line 2: give a reason"));
    }
}
