//! `wire check`, `explain`, `fold` and `render` on saved and live streams.

use std::fs;
use std::io::{Read, Write};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::{Ran, command, finish, wire};

const RUN: [&str; 5] = [
    r#"{"type":"RUN_STARTED","threadId":"t","runId":"r","protocolVersion":"1.0"}"#,
    r#"{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"Low tide "}"#,
    r#"{"type":"TEXT_MESSAGE_CHUNK","delta":"at six. 🌊"}"#,
    r#"{"type":"STATE_DELTA","delta":[{"op":"add","path":"/height","value":0.4}]}"#,
    r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r"}"#,
];
const ORPHAN: &str = r#"{"type":"TEXT_MESSAGE_END","messageId":"other"}"#;
const UNVERSIONED: &str = r#"{"type":"RUN_STARTED","threadId":"t","runId":"r"}"#;
const HARNESS_LINES: [&str; 4] = [
    r#"{"version":1,"type":"ReasoningDelta","data":{"index":0,"delta":"Hm."}}"#,
    r#"{"version":1,"type":"ToolUseStart","data":{"index":1,"tool_use_id":"c","name":"db","signature":"","provider":""}}"#,
    r#"{"version":1,"type":"ToolResult","data":{"tool_use_id":"c","name":"db","is_error":true,"content":"password hunter2","input":{}}}"#,
    r#"{"version":1,"type":"SessionEndEvent","data":{"stop_reason":"end_turn","total_usage":{"input_tokens":9,"output_tokens":2,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}}"#,
];
const READERS: [&str; 3] = ["check", "fold", "render"];

fn sse(events: &[&str]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn transcript(ran: &Ran) -> String {
    format!("{}{}[exit {}]", ran.stdout, ran.stderr, ran.status)
}

fn json_of(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("not JSON: {ran:?}"))
}

#[test]
fn a_clean_run() {
    let all = READERS.map(|name| transcript(&wire(&[name, "-"], sse(&RUN))));
    assert_snapshot!(all.join("\n"), @r#"
    <stdin> conforms: 5 events
    [exit 0]
    {"outcome":"success","messages":[{"id":"m","role":"assistant","content":"Low tide at six. 🌊"}],"state":{"height":0.4},"warnings":[]}
    [exit 0]
    Low tide at six. 🌊
    ✓ Finished
    [exit 0]
    "#);
}

#[test]
fn a_broken_run() {
    let broken = sse(&[RUN[0], RUN[1], ORPHAN, RUN[4]]);
    let all = READERS.map(|name| transcript(&wire(&[name, "-"], &broken)));
    assert_snapshot!(all.join("\n"), @r#"
    error[STRM-2]: text message "other" is not open
     --> <stdin>:5
      |
    5 | {"type":"TEXT_MESSAGE_END","messageId":"other"}
      |                                        ^^^^^^^ event 3, at `messageId`
      |
      = help: send TEXT_MESSAGE_START first

    <stdin> does not conform: 4 events, 1 error
    For more about a rule, try `wire explain STRM-2`.
    [exit 1]
    {"outcome":"rejected","messages":[{"id":"m","role":"assistant","content":"Low tide "}],"state":{},"warnings":[],"error":{"rule":"STRM-2","event":3,"line":5,"path":"messageId","message":"text message \"other\" is not open"}}
    error: <stdin>:5: STRM-2 at event 3: text message "other" is not open (send TEXT_MESSAGE_START first)
    [exit 1]
    Low tide 
    ✓ Finished
    error: <stdin>:5: STRM-2 at event 3: text message "other" is not open (send TEXT_MESSAGE_START first)
    [exit 1]
    "#);
}

#[test]
fn a_run_that_is_cut_off() {
    let whole = sse(&RUN);
    for cut in [sse(&RUN[..4]).as_str(), &whole[..whole.len() - 9]] {
        let [check, fold, render] = READERS.map(|name| wire(&[name, "-"], cut));
        assert_eq!([check.status, fold.status, render.status], [1; 3]);
        assert!(check.stdout.contains("TR-3"), "{check:?}");
        assert_eq!(json_of(&fold)["outcome"], "truncated");
        assert_eq!(json_of(&fold)["messages"][0]["content"], "Low tide at six. 🌊");
        assert!(render.stdout.ends_with("✗ Cut off: the run has no ending\n"), "{render:?}");
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let array = format!("{:#}", json!(RUN.map(|event| event.parse::<Value>().unwrap())));
    let powershell = format!("\u{feff}{}", sse(&RUN).replace('\n', "\r\n"));
    let saved: [Vec<u8>; 5] = [
        RUN.join("\r\n").into(),
        array.into(),
        format!("{{\"threadId\":\"t\"}}\n\n{}", sse(&RUN)).into(),
        format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n{}", sse(&RUN)).into(),
        powershell.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for name in READERS {
        let clean = transcript(&wire(&[name, "-"], sse(&RUN)));
        for bytes in &saved {
            assert_eq!(transcript(&wire(&[name, "-"], bytes)), clean);
        }
    }
}

#[test]
fn crlf_in_sse_is_a_finding_for_check_alone() {
    let [check, fold, render] =
        READERS.map(|name| wire(&[name, "-"], sse(&RUN).replace('\n', "\r\n")));
    assert_eq!([check.status, fold.status, render.status], [1, 0, 0]);
    assert!(check.stdout.contains("SSE-4"));
}

#[test]
fn what_is_no_stream_is_named() {
    let large = format!("{}\n{{\"a\":\"{}", RUN[0], "x".repeat(300));
    for (input, words) in [("", "empty"), ("<html>", "HTML page"), (&large, "--max-event-bytes")] {
        for name in READERS {
            let ran = wire(&[name, "-", "--max-event-bytes", "200"], input);
            assert!(ran.status == 1 && ran.stderr.contains(words), "{name}: {ran:?}");
        }
        let report = wire(&["check", "-", "--format", "json", "--max-event-bytes", "200"], input);
        assert_eq!((report.status, &json_of(&report)["valid"]), (1, &json!(false)));
    }
}

#[test]
fn an_event_over_the_limit_keeps_the_findings_before_it() {
    let large = format!(r#"{{"type":"RAW","event":"{}"}}"#, "x".repeat(300));
    let events = [RUN[0], ORPHAN, &large, RUN[4]];
    for (input, lines) in [(events.join("\n"), [2, 3]), (sse(&events), [3, 5])] {
        let check = |flags: &[&str]| {
            let ran = wire(&[&["check", "-", "--max-event-bytes", "200"], flags].concat(), &input);
            assert!(ran.status == 1 && ran.stderr.contains("--max-event-bytes"), "{ran:?}");
            ran
        };
        assert!(check(&[]).stdout.contains("STRM-2"));
        let report = json_of(&check(&["--format", "json"]));
        let found = report["findings"].as_array().unwrap().iter();
        let found: Value = found.map(|it| json!([it["rule"], it["line"]])).collect();
        assert_eq!(found, json!([["STRM-2", lines[0]], ["LIMIT-1", lines[1]]]));
        assert_eq!(json_of(&check(&["--format", "json", "-A", "STRM-2,LIMIT-1"]))["valid"], false);
    }
}

#[test]
fn what_cannot_run_exits_with_2() {
    let folder = tempfile::tempdir().unwrap();
    let (directory, missing) = (folder.path().to_str().unwrap(), folder.path().join("no\x1b[2J"));
    let mut wrong = vec![
        vec!["check", "-", "--allow", "NOPE-1"],
        vec!["check", "-", "--allow", "VER-1", "--deny", "ver-1"],
        vec!["check", "-", "--timeout", "5"],
        vec!["check", "ada:hunter2@127.0.0.1:1/agui"],
        vec!["check", "ftp://ada:hunter2@127.0.0.1:1/"],
        vec!["check", "http://127.0.0.1:1/", "-H", "Bearer hunter2"],
        vec!["explain", "NOPE-1"],
    ];
    wrong.extend(
        READERS
            .iter()
            .flat_map(|name| [vec![*name, directory], vec![name, missing.to_str().unwrap()]]),
    );
    for args in wrong {
        let ran = wire(&args, "");
        assert_eq!((ran.status, ran.stdout.as_str()), (2, ""), "{args:?}");
        assert!(ran.stderr.starts_with("error: "), "{ran:?}");
        assert!(!ran.stderr.contains("hunter2") && !ran.stderr.contains('\x1b'), "{ran:?}");
    }
}

#[test]
fn check_has_the_keys_that_scripts_read() {
    let report =
        json_of(&wire(&["check", "-", "--format", "json"], sse(&[RUN[0], ORPHAN, RUN[4]])));
    assert_eq!((&report["valid"], &report["events"]), (&json!(false), &json!(3)));
    let finding = &report["findings"][0];
    let found = json!(["rule", "severity", "event", "line"].map(|key| &finding[key]));
    assert_eq!(found, json!(["STRM-2", "error", 2, 3]));
    assert!(finding["message"].is_string());
}

#[test]
fn a_broken_line_hides_no_later_fault() {
    let lines = [RUN[0], &RUN[3][..30], ORPHAN, RUN[4]].join("\n");
    let report = json_of(&wire(&["check", "-", "--format", "json"], lines));
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(
        findings.iter().map(|finding| finding["line"].clone()).collect::<Value>(),
        json!([2, 3])
    );
}

#[test]
fn rules_can_be_allowed_and_denied() {
    let status = |flags: &[&str], events: &[&str]| {
        wire(&[&["check", "-"], flags].concat(), sse(events)).status
    };
    let (warned, faulty) = ([UNVERSIONED, RUN[4]], [RUN[0], ORPHAN, RUN[4]]);
    assert_eq!(status(&[], &warned), 0);
    assert_eq!(status(&["--deny-warnings"], &warned), 1);
    assert_eq!(status(&["--deny", "ver-1"], &warned), 1);
    assert_eq!(status(&["--deny-warnings", "--allow", "SSE-4,VER-1"], &warned), 0);
    assert_eq!(status(&["-A", "STRM-2"], &faulty), 0);
}

#[test]
fn the_input_that_a_stream_answers_counts() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let input =
        json!({"threadId": "another", "runId": "r", "messages": [], "state": {"port": "Brest"}});
    fs::write(&file, format!("\u{feff}{input:#}")).unwrap();
    let run = |name| wire(&[name, "-", "--input", file.path().to_str().unwrap()], sse(&RUN));
    assert!(run("check").stdout.contains("IN-1"));
    assert_eq!(json_of(&run("fold"))["state"], json!({"port": "Brest", "height": 0.4}));

    fs::write(&file, "{\n  \"threadId\": \"t\",\n}").unwrap();
    assert!(run("check").stderr.contains(":3: not a run input"));
}

#[test]
fn fold_tells_each_outcome() {
    let finished = |outcome: Value| json!({"type": "RUN_FINISHED", "threadId": "t", "runId": "r", "outcome": outcome});
    let endings = [
        finished(json!({"type": "cancelled"})),
        finished(json!({"type": "interrupt", "interrupts": [{"id": "i", "reason": "approval"}]})),
        json!({"type": "RUN_ERROR", "message": "No \u{202e}\u{9b}.", "code": "busy", "extra": 1}),
    ];
    let all =
        endings.map(|ending| transcript(&wire(&["fold", "-"], format!("{}\n{ending}", RUN[0]))));
    assert_snapshot!(all.join("\n"), @r#"
    {"outcome":"cancelled","messages":[],"state":{},"warnings":[]}
    [exit 0]
    {"outcome":"interrupt","messages":[],"state":{},"warnings":[],"interrupts":[{"id":"i","reason":"approval"}]}
    [exit 0]
    {"outcome":"error","messages":[],"state":{},"warnings":[{"rule":"PROC-14","event":2,"line":2,"path":"extra","message":"unknown field `extra`"}],"error":{"code":"busy","message":"No \u202e\u009b."}}
    [exit 0]
    "#);
}

#[test]
fn fold_keeps_numbers_and_key_order() {
    let events = [
        RUN[0],
        r#"{"type":"STATE_SNAPSHOT","snapshot":{"z":[],"m":1e400}}"#,
        r#"{"type":"STATE_DELTA","delta":[{"op":"add","path":"/a","value":18446744073709551617.0}]}"#,
    ];
    let stdout = wire(&["fold", "-"], events.join("\n")).stdout;
    assert!(
        stdout.contains(r#""state":{"z":[],"m":1e400,"a":18446744073709551617.0}"#),
        "{stdout}"
    );
}

#[test]
fn fold_redacts_a_secret_that_a_violation_quotes() {
    let end = r#"{"type":"TEXT_MESSAGE_END","messageId":"postgres://a:hunter2@db/x"}"#;
    let ran = wire(&["fold", "-"], [RUN[0], end].join("\n"));
    assert_eq!(ran.status, 1);
    for text in [ran.stdout, ran.stderr] {
        assert!(text.contains("[redacted]") && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn render_takes_harness_lines() {
    let lines = HARNESS_LINES.join("\n");
    assert_snapshot!(transcript(&wire(&["render", "-"], &lines)), @r#"
    ┆ Hm.
    → db
    ✗ db failed: The tool call failed.
    ✓ Finished
      Tokens: 9 in, 2 out
    [exit 0]
    "#);
    assert!(wire(&["render", "-", "--reveal-tool-failures"], &lines).stdout.contains("hunter2"));

    let noisy = wire(&["render", "-"], format!("Starting…\n{lines}"));
    assert_eq!(noisy.stdout, wire(&["render", "-"], &lines).stdout);
    assert!(noisy.status == 1 && noisy.stderr.contains("<stdin>:1:"), "{noisy:?}");
    for name in ["check", "fold"] {
        assert!(wire(&[name, "-"], &lines).stderr.contains("wire observe"));
    }
}

#[test]
fn colour_follows_the_environment() {
    for args in [["check", "-"], ["render", "-"], ["explain", "TR-3"]] {
        let colored = |variables: &[&str]| {
            let mut command = command(&args);
            command.envs(variables.iter().map(|name| (name, "1")));
            finish(&mut command, sse(&RUN).as_bytes()).stdout.contains('\x1b')
        };
        assert!(colored(&["CLICOLOR_FORCE"]), "{args:?}");
        assert!(!colored(&[]) && !colored(&["CLICOLOR_FORCE", "NO_COLOR"]), "{args:?}");
    }
}

#[test]
fn render_keeps_pace_with_a_live_stream() {
    let mut child = command(&["render", "-"]).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(sse(&RUN[..2]).as_bytes()).unwrap();
    let mut shown = [0; 9];
    child.stdout.as_mut().unwrap().read_exact(&mut shown).unwrap();
    assert_eq!(&shown, b"Low tide ");
    stdin.write_all(sse(&RUN[2..]).as_bytes()).unwrap();
    drop(stdin);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_verdict() {
    for (name, events, status) in
        [("render", &RUN[..], 0), ("fold", &RUN, 0), ("check", &RUN[..2], 1)]
    {
        let mut child = command(&[name, "-"]).spawn().unwrap();
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(sse(events).as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(status), vec![]), "{name}");
    }
}

#[test]
fn explain_shows_one_rule_or_lists_all() {
    assert_snapshot!(transcript(&wire(&["explain", "strm-2"], "")), @r#"
    STRM-2 (error): Content and ends name an open message or call

    Content and ends name an id that is open. A client invents no message for them,
    and fails the run. Content for an open item that a snapshot has dropped is lost,
    and earns a warning.

    Bad:
        {"type":"RUN_STARTED","threadId":"t","runId":"r","protocolVersion":"1.0"}
        {"type":"TEXT_MESSAGE_START","messageId":"m"}
        {"type":"TEXT_MESSAGE_END","messageId":"m"}
        {"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"Hi"}
        {"type":"TEXT_MESSAGE_END","messageId":"m"}
        {"type":"RUN_FINISHED","threadId":"t","runId":"r"}

    Good:
        {"type":"RUN_STARTED","threadId":"t","runId":"r","protocolVersion":"1.0"}
        {"type":"TEXT_MESSAGE_START","messageId":"m"}
        {"type":"TEXT_MESSAGE_END","messageId":"m"}
        {"type":"TEXT_MESSAGE_START","messageId":"m"}
        {"type":"TEXT_MESSAGE_CONTENT","messageId":"m","delta":"Hi"}
        {"type":"TEXT_MESSAGE_END","messageId":"m"}
        {"type":"RUN_FINISHED","threadId":"t","runId":"r"}

    Specification: https://docs.ag-ui.com/spec/1.0/basic/patterns/streaming
    [exit 0]
    "#);
    assert!(wire(&["explain", "EVT-8"], "").stdout.contains("no check of its own"));
    let family = wire(&["explain", "strm"], "").stdout;
    assert!(family.contains("STRM-2") && family.lines().all(|line| line.starts_with("STRM-")));
    let list = wire(&["explain"], "").stdout;
    assert_eq!(list.lines().count(), wire_conformance::Rule::ALL.len());
}

#[test]
fn a_missing_last_blank_line_is_a_finding_for_check_alone() {
    let [check, fold, render] = READERS.map(|name| wire(&[name, "-"], sse(&RUN).trim_end()));
    assert_eq!([check.status, fold.status, render.status], [1, 0, 0]);
    assert!(check.stdout.contains("SSE-3"), "{check:?}");
}

#[test]
fn whatever_is_dropped_from_the_input_gets_a_warning() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let input = r#"{"threadId":"t","runId":"r","forwarded_props":{},"messages":[
        {"id":"a","role":"User","content":"Hi"},
        {"id":"b","role":"user","content":[{"type":"input_text","text":"Hi"}]}]}"#;
    fs::write(&file, input).unwrap();
    let path = file.path().to_str().unwrap();
    let [check, fold] =
        ["check", "fold"].map(|name| wire(&[name, "-", "--input", path], sse(&RUN)));
    assert_eq!((check.status, fold.status, &check.stderr), (0, 0, &fold.stderr));
    assert_eq!(json_of(&fold)["warnings"][1]["path"], "messages[0]");
    assert_snapshot!(fold.stderr.replace(path, "input.json"), @r#"
    warning: input.json: PROC-14: unknown field `forwarded_props` (did you mean `forwardedProps`?)
    warning: input.json: PROC-14: unknown value "User" at `messages[0]` (a client drops the whole message or call; roles and types are lowercase, as in `user`)
    warning: input.json: PROC-14: unknown value "input_text" at `messages[1].content[0]` (a client drops it)
    "#);
}

#[test]
fn render_reports_the_events_that_it_drops() {
    let misspelled = RUN[4].replace("RUN_FINISHED", "RunFinished");
    for events in [[RUN[0], RUN[1], &misspelled], [r#"{"type":"RunStarted"}"#, &misspelled, ORPHAN]]
    {
        let ran = wire(&["render", "-"], sse(&events));
        assert!(ran.status == 1 && ran.stderr.contains("did you mean `RUN_"), "{ran:?}");
    }
    let ran = wire(&["render", "-"], sse(&[RUN[0], r#"{"type":"PROGRESS"}"#, RUN[4]]));
    assert!(ran.status == 0 && ran.stderr.contains("unknown event type `PROGRESS`"), "{ran:?}");
    let snapshot = r#"{"type":"MESSAGES_SNAPSHOT","messages":[{"id":"u","role":"User"}]}"#;
    let ran = wire(&["render", "-"], sse(&[RUN[0], snapshot, snapshot, RUN[4]]));
    assert!(ran.stderr.contains(r#""User""#) && ran.stderr.contains("1 more"), "{ran:?}");
}

#[test]
fn no_warning_or_error_quotes_a_key() {
    let key = format!("sk-{}", "Zq".repeat(12));
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().to_str().unwrap();
    fs::write(path, json!({"threadId": "t", "runId": "r", "messages": [], &key: 1}).to_string())
        .unwrap();
    for (args, stdin) in [
        (&["check", "-", "--input", path][..], sse(&RUN)),
        (&["check", &key], String::new()),
        (&["check", "-", "--format", "json"], format!("<html><title>{key}</title>")),
        (&["render", "-"], sse(&[RUN[0], &ORPHAN.replace("other", &key), RUN[4]])),
    ] {
        let output = transcript(&wire(args, stdin));
        assert!(output.contains("[redacted]") && !output.contains("Zq"), "{output}");
    }
}
