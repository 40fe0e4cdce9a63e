//! `wire check` beside the validator that is written in Python.

use std::process::{Command, Output};

use bench_cli::{saved, wire};
use serde_json::Value;
use timing::Race;

use crate::streams::{self, Run};

fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output
}

pub fn beside_validator() {
    let run = Run::new(streams::token_mix, 100_000);
    let (events, file) = (run.events.len(), saved(&run.sse()));
    let ours =
        || succeed(Command::new(wire()).args(["check", "--format", "json"]).arg(file.path()));
    // It holds the mix's arguments to be JSON, which the protocol does not.
    let flags = ["--json", "--off", "AGUI204"];
    let theirs = || succeed(Command::new("ag-ui-validate").arg(file.path()).args(flags));

    let report: Value = serde_json::from_slice(&ours().stdout).unwrap();
    assert_eq!(report["events"], events);
    Race::new("wire check, 100,000 events", events, || drop(ours()))
        .peer("ag-ui-validate", || drop(theirs()))
        .run(30.0);
}
