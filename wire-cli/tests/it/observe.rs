use std::io::{BufRead, BufReader, Write};

use serde_json::Value;

use crate::{Ran, command, wire};

const TEXT: &str = r#"{"version":1,"type":"TextDelta","data":{"index":0,"delta":"Hi"}}"#;
const FAILED_TOOL: &str = r#"{"version":1,"type":"ToolResult","data":{"tool_use_id":"c","name":"query","is_error":true,"content":"secret","input":{"sql":"private"}}}"#;
const END: &str = r#"{"version":1,"type":"SessionEndEvent","data":{"stop_reason":"end_turn","total_usage":{"input_tokens":1,"output_tokens":2}}}"#;

fn observe(flags: &[&str], lines: &[&str]) -> Ran {
    wire(&[&["observe", "-"], flags].concat(), lines.join("\n"))
}

fn types(ran: &Ran) -> Vec<String> {
    let event = |line| serde_json::from_str::<Value>(line).unwrap();
    ran.stdout.lines().map(|line| event(line)["type"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn writes_json_lines_with_fixed_ids() {
    let ran = observe(&[], &[TEXT, END]);
    assert_eq!((ran.status, ran.stderr.as_str()), (0, ""));
    assert!(
        ran.stdout.starts_with(r#"{"type":"RUN_STARTED","threadId":"thread-1","runId":"run-1""#)
    );
    assert_eq!(types(&ran).last().unwrap(), "RUN_FINISHED");
}

#[test]
fn writes_sse_with_the_given_ids() {
    let ran = observe(&["--to", "sse", "--thread-id", "t", "--run-id", "r"], &[TEXT, END]);
    assert!(ran.stdout.starts_with(r#"data: {"type":"RUN_STARTED","threadId":"t","runId":"r""#));
    assert!(ran.stdout.contains(r#""messageId":"r:message-1""#));
    assert_eq!(ran.stdout.matches("\n\n").count(), 5);
}

#[test]
fn a_file_saved_on_windows_gives_the_same_output() {
    let saved = format!("\u{feff}{TEXT}\r\n\r\n{END}\r\n");
    assert_eq!(wire(&["observe", "-"], saved).stdout, observe(&[], &[TEXT, END]).stdout);
}

#[test]
fn a_refused_line_is_named_and_the_output_stays_valid() {
    let wrong_type = TEXT.replace(r#""Hi""#, "7");
    let newer = TEXT.replace(":1,", ":2,");
    for bad in ["{oops", "{}", r#"{"type":"RUN_STARTED"}"#, &wrong_type, &newer] {
        let ran = observe(&[], &[TEXT, bad, END]);
        assert_eq!(ran.status, 1, "{bad}");
        assert!(ran.stderr.contains("line 2"), "{}", ran.stderr);
        assert_eq!(types(&ran)[2..], ["TEXT_MESSAGE_CONTENT", "RUN_ERROR"]);
        assert!(ran.stdout.contains("The agent turn failed."));
    }
}

#[test]
fn input_with_no_ending_fails_the_run() {
    for lines in [&[TEXT][..], &[]] {
        let ran = observe(&[], lines);
        assert_eq!(ran.status, 1);
        assert_eq!(types(&ran).last().unwrap(), "RUN_ERROR");
    }
}

#[test]
fn a_second_ending_is_ignored_and_anything_else_after_the_ending_is_refused() {
    let clean = observe(&[], &[TEXT, END]).stdout;
    for (last, status) in [(END, 0), (TEXT, 1)] {
        let ran = observe(&[], &[TEXT, END, last]);
        assert_eq!((ran.status, &ran.stdout), (status, &clean));
    }
}

#[test]
fn a_missing_file_writes_nothing() {
    let ran = wire(&["observe", "no-such-file.jsonl"], "");
    assert_eq!((ran.status, ran.stdout.as_str()), (2, ""));
}

#[test]
fn tool_failures_and_hidden_tools_follow_the_flags() {
    let shows = |flags: &[&str]| {
        let stdout = observe(flags, &[FAILED_TOOL, END]).stdout;
        (stdout.contains("secret"), stdout.contains("private"))
    };
    assert_eq!(shows(&[]), (false, true));
    assert_eq!(shows(&["--reveal-tool-failures"]), (true, true));
    assert_eq!(shows(&["--reveal-tool-failures", "--hide-tool", "query"]), (false, false));
}

#[test]
fn hidden_context_is_sent_only_on_request() {
    let header =
        r#""thread_id":"t","run_id":"r","sequence":0,"occurred_at":"2027-01-02T10:46:17Z""#;
    let event = r#""kind":"a13n.input.text","capability_id":"a13n.input","event_kind":"capability","input_id":"i","source":"context","content":"secret","metadata":{"display":false}"#;
    let line = format!(r#"{{{header},"event":{{{event}}}}}"#);
    assert!(!observe(&[], &[&line]).stdout.contains("secret"));
    assert!(observe(&["--send-hidden-events"], &[&line]).stdout.contains("secret"));
}

#[test]
fn a_run_input_gives_ids_and_frontend_tools() {
    let mut input = tempfile::NamedTempFile::new().unwrap();
    let tools = r#""tools":[{"name":"query","description":""}]"#;
    write!(input, r#"{{"threadId":"t","runId":"r","messages":[],{tools}}}"#).unwrap();
    let ran = observe(&["--input", input.path().to_str().unwrap()], &[FAILED_TOOL, END]);
    assert!(
        ran.stdout
            .contains(r#""runId":"r","outcome":{"type":"success","pendingToolCallIds":["c"]}"#)
    );
}

#[test]
fn events_come_before_the_input_ends_and_a_closed_pipe_is_quiet() {
    let mut child = command(&["observe", "-"]).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    writeln!(stdin, "{TEXT}").unwrap();
    let mut first = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut first).unwrap();
    assert!(first.contains("RUN_STARTED"));

    while writeln!(stdin, "{TEXT}").is_ok() {}
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}
