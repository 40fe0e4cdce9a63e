//! The suite, held to its own standard: Wire passes it, and nothing faulty does.

mod corpus;
mod planted_faults;
mod reports;

use wire_conformance::suite::protocol::{HELLO, Reply, Request, Status};
use wire_conformance::suite::{
    self, Adapter, Breakdown, Corpus, Filter, KnownFailures, Outcome, Report, WireAdapter,
};

/// An adapter that says hello as Wire's does and leaves the cases to a closure.
struct Scripted<F>(F);

impl<F: FnMut(&Request) -> Result<Reply, Breakdown>> Adapter for Scripted<F> {
    fn ask(&mut self, request: &Request) -> Result<Reply, Breakdown> {
        if request.operation == HELLO { WireAdapter.ask(request) } else { self.0(request) }
    }
}

fn always(status: Status) -> impl Adapter {
    Scripted(move |request: &Request| {
        Ok(Reply { id: request.id, status, output: serde_json::json!({}), reason: None })
    })
}

fn run(mut adapter: impl Adapter, filter: &Filter) -> Report {
    static CORPUS: std::sync::LazyLock<Corpus> = std::sync::LazyLock::new(Corpus::builtin);
    suite::run(&mut adapter, &CORPUS, filter, &KnownFailures::default()).unwrap()
}

fn named(report: &Report, outcome: Outcome) -> Vec<&str> {
    let cases = report.cases.iter().filter(|case| case.outcome == outcome);
    cases.map(|case| case.name.as_str()).collect()
}

#[test]
fn wire_passes_every_case() {
    let report = run(WireAdapter, &Filter::default());
    assert_eq!(named(&report, Outcome::Passed).len(), report.cases.len(), "{report}");
    assert!(report.succeeded());
}

#[test]
fn one_verdict_for_everything_fails_every_operation() {
    for status in [Status::Ok, Status::Rejected] {
        let report = run(always(status), &Filter::default());
        for operation in suite::protocol::OPERATIONS {
            let mut cases = report.cases.iter().filter(|case| case.operation == *operation);
            assert!(cases.any(|case| case.outcome == Outcome::Failed), "{status:?}: {operation}");
        }
        assert!(!report.succeeded());
    }
}

#[test]
fn handing_the_input_back_fails_every_operation() {
    let echo = Scripted(|request: &Request| {
        let output = wire_core::decode_value(request.input.get()).unwrap();
        Ok(Reply { id: request.id, status: Status::Ok, output, reason: None })
    });
    let report = run(echo, &Filter::default());
    for operation in suite::protocol::OPERATIONS {
        let mut cases = report.cases.iter().filter(|case| case.operation == *operation);
        assert!(cases.any(|case| case.outcome == Outcome::Failed), "{operation}");
    }
}

#[test]
fn a_run_that_tests_nothing_fails() {
    let report = run(always(Status::Unsupported), &Filter::default());
    assert_eq!(report.problems, ["nothing was tested"]);
    assert!(!report.succeeded());
}

#[test]
fn a_crash_is_no_rejection() {
    let crashing = Scripted(|_: &Request| Err(Breakdown::Crashed(Vec::new())));
    let report = run(crashing, &Filter::default().case("event/malformed").unwrap());
    assert_eq!(named(&report, Outcome::Crashed).len(), report.cases.len());
}

#[test]
fn the_runner_gives_up_on_an_adapter_that_keeps_timing_out() {
    let hanging = Scripted(|_: &Request| Err(Breakdown::TimedOut(Vec::new())));
    let report = run(hanging, &Filter::default());
    assert_eq!(named(&report, Outcome::TimedOut).len(), 3);
    assert_eq!(named(&report, Outcome::NotRun).len(), report.cases.len() - 3);
}

#[test]
fn a_key_that_the_adapter_cannot_report_makes_its_cases_unsupported() {
    let silent = Scripted(|request: &Request| {
        let mut reply = WireAdapter.ask(request)?;
        reply.output.as_object_mut().unwrap().remove("warnings");
        Ok(reply)
    });
    let report = run(silent, &Filter::default().case("consumer/activity").unwrap());
    assert_eq!(
        named(&report, Outcome::Unsupported),
        ["consumer/activity/delta-without-target-warns"]
    );
    assert!(report.succeeded());
}
