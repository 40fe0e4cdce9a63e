//! One cause earns one finding, and a second cause is still found.

use super::{FINISH, START, check, summary};

#[test]
fn one_cause_earns_one_finding() {
    const TEXT_START: &str = r#"{"type":"TEXT_MESSAGE_START","messageId":"m"}"#;
    const CONTENT: &str = r#"{"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"x"}"#;
    const END: &str = r#"{"type":"TEXT_MESSAGE_END","messageId":"m"}"#;
    const CHUNK: &str = r#"{"type":"TEXT_MESSAGE_CHUNK","delta":"x"}"#;
    const STEP: &str = r#"{"type":"STEP_STARTED","stepName":"s"}"#;
    const STEP_END: &str = r#"{"type":"STEP_FINISHED","stepName":"s"}"#;
    const CHILD: &str = r#"{"type":"SUBAGENT_STARTED","subagentRunId":"s","name":"n"}"#;
    const CHILD_END: &str = r#"{"type":"SUBAGENT_FINISHED","subagentRunId":"s"}"#;
    const ERROR: &str = r#"{"type":"RUN_ERROR","message":"Down."}"#;
    let other = |event: &str| event.replace("\"m\"", "\"n\"");

    let cases: &[(&str, &[&str])] = &[
        ("STRM-2@2", &["START", CONTENT, CONTENT, END, "FINISH"]),
        ("STRM-2@3", &["START", TEXT_START, &other(CONTENT), &other(END), "FINISH"]),
        ("STRM-1@3", &["START", TEXT_START, TEXT_START, END, END, "FINISH"]),
        ("STRM-1@3", &["START", TEXT_START, TEXT_START, END, "FINISH"]),
        ("LIFE-1@1", &[CONTENT, END, STEP_END, CHILD_END, "FINISH"]),
        ("LIFE-1@1", &[TEXT_START, "START", CONTENT, END, "FINISH"]),
        ("LIFE-2@3", &["START", TEXT_START, "START", "FINISH", CONTENT, END, "FINISH"]),
        ("LIFE-2@3", &["START", TEXT_START, "START", "FINISH"]),
        ("LIFE-3@3", &["START", TEXT_START, "FINISH", CONTENT, END]),
        ("LIFE-4@3", &["START", "FINISH", TEXT_START, CONTENT, END, "FINISH"]),
        ("LIFE-5@4", &["START", TEXT_START, ERROR, END, "FINISH"]),
        ("LIFE-6@3", &["START", STEP, STEP, STEP_END, STEP_END, "FINISH"]),
        ("SUB-2@3", &["START", CHILD, CHILD, CHILD_END, CHILD_END, "FINISH"]),
        ("CHUNK-3@2", &["START", CHUNK, CHUNK, CHUNK, "FINISH"]),
        ("SSE-3@2", &["START", "garbled", CONTENT, END, "FINISH"]),
        ("SSE-3@3", &["START", TEXT_START, "garbled", "FINISH"]),
        ("SSE-3@2", &["START", "garbled"]),
        ("SSE-3@1", &[&[START, TEXT_START, CONTENT, END, FINISH].concat()]),
        ("SSE-3@1", &[&[START, TEXT_START, END, FINISH, ""].join(r"\n\ndata: ")]),
        ("SSE-3@2", &["START", &[TEXT_START, STEP].concat(), END, STEP_END, "FINISH"]),
        ("SSE-3@3", &["START", "FINISH", "[DONE]"]),
        ("PROC-2@1", &[r#"{"type":"RUN_STARTED","thread_id":"t"}"#, TEXT_START, END, "FINISH"]),
        ("PROC-2@2", &["START", r#"{"type":"RUN_FINISHED"}"#]),
        (
            "PROC-2@2",
            &["START", r#"{"type":"TEXT_MESSAGE_START","id":"m"}"#, CONTENT, END, "FINISH"],
        ),
        ("PROC-14@2", &["START", r#"{"type":"TextMessageStart","messageId":"m"}"#, END, "FINISH"]),
        // Recovery hides no fault that has a cause of its own.
        ("STRM-2@2 LIFE-6@3 TR-3@4", &["START", END, STEP_END]),
        ("LIFE-1@1 STRM-1@2 LIFE-3@3", &[TEXT_START, TEXT_START, "FINISH"]),
        ("PROC-14@2 STRM-2@3", &["START", r#"{"type":"PING"}"#, END, "FINISH"]),
    ];
    for (expected, events) in cases {
        let report = check(&events.join("\n"));
        assert_eq!(summary(&report), *expected, "{events:#?}\n{report}");
        assert_eq!(report.errors(), report.findings().len() as u64, "{report}");
    }
}

#[test]
fn each_nested_start_excuses_what_was_open_before_it() {
    let other = r#"{"type":"TEXT_MESSAGE_START","messageId":"other"}"#;
    let text = &*other.replace("other", "m");
    let events = ["START", other, "START", text, "START", text, other, other, "FINISH"];
    let report = check(&events.join("\n"));
    assert_eq!(summary(&report), "LIFE-2@3 STRM-1@8");
}

#[test]
fn patches_after_a_failed_one_are_not_judged_until_a_snapshot() {
    let snapshot = r#"{"type":"STATE_SNAPSHOT","snapshot":{}}"#;
    let delta = r#"{"type":"STATE_DELTA","delta":[{"op":"remove","path":"/a"}]}"#;
    let report =
        check(&["START", delta, snapshot, delta, delta, snapshot, delta, "FINISH"].join("\n"));
    assert_eq!(summary(&report), "SNAP-5@4");
    assert_eq!(report.findings()[0].repeats.iter().map(|at| at.event).collect::<Vec<_>>(), [7]);
}
