mod catalogue;
mod findings;
mod generator;
mod limits;
mod mutation;
mod producer_cases;
mod recovery;

use wire_conformance::{Checker, Policy, Report};
use wire_core::Framing;

const START: &str = r#"{"type":"RUN_STARTED","threadId":"t","runId":"r","protocolVersion":"1.0"}"#;
const FINISH: &str = r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r"}"#;

fn check_with(policy: Policy, framing: Framing, stream: &str) -> Report {
    let mut checker = Checker::new().framing(framing).policy(policy);
    checker.push(stream.as_bytes());
    checker.finish()
}

/// Checks JSON Lines in which `START` and `FINISH` stand for the two ends of a run.
fn check(lines: &str) -> Report {
    let expand = |line| match line {
        "START" => START,
        "FINISH" => FINISH,
        _ => line,
    };
    let lines = lines.trim().lines().map(|line| expand(line.trim()).to_owned() + "\n");
    check_with(Policy::default(), Framing::JsonLines, &lines.collect::<String>())
}

/// Each finding as `RULE@EVENT`.
fn summary(report: &Report) -> String {
    let each = report.findings().iter().map(|it| format!("{}@{}", it.rule, it.at.unwrap().event));
    each.collect::<Vec<_>>().join(" ")
}
