//! `wire serve`, with shell scripts as harnesses.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::tempdir;

use server::Server;

mod server;

/// A silent tool call whose processes ignore SIGTERM.
const STUBBORN: &str = "track; trap '' TERM; sleep 60 & say working; wait";

#[test]
fn with_no_command_it_replays_a_recording_for_the_token_in_the_link() {
    let folder = tempdir().unwrap();
    let mut server = Server::start(&folder, &[], "");
    let mut response = server.turn("r1");
    assert_eq!(response.first_text(), "This ");
    assert_eq!(response.ending(), "success");
    let first = server.post("/events", "r2", "Go.").events().next().unwrap();
    assert_eq!(first["type"], "IterationStart");

    let token = std::mem::replace(&mut server.token, "0".repeat(32));
    assert_eq!(server.turn("r3").status, 401);
    let page = server.request("GET /", "", "");
    assert!(page.head.contains("content-security-policy: default-src 'none'"), "{}", page.head);
    assert!(!page.text().contains(&token) && !server.stop().contains(&token));
}

#[test]
fn the_child_gets_one_line_of_input_and_an_id_that_survives_a_restart() {
    let folder = tempdir().unwrap();
    let script = "cat >input; printf %s $WIRE_SESSION_ID >id; say $WIRE_SUBJECT; finish";
    let session_id = |options| {
        let server = Server::start(&folder, options, script);
        let stream = server.post("/agui", "r", "two\nlines").text();
        let (input, id) = (server.read("input"), server.read("id"));
        assert_eq!(input.find('\n'), Some(input.len() - 1));
        let input: Value = serde_json::from_str(&input).unwrap();
        assert_eq!(input["messages"][0]["content"], "two\nlines");
        assert!(stream.contains(r#""delta":"local""#) && !stream.contains(&id), "{stream}");
        id
    };
    let id = session_id(&[]);
    assert!(id.len() == 32 && id.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')));
    assert_eq!(session_id(&[]), id);
    assert_ne!(session_id(&["--key-file", "other-key"]), id);

    let key = folder.path().join(".local/state/wire/id-key");
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_failure_goes_to_the_log_and_the_client_gets_a_generic_error() {
    for (script, logged) in [
        (r"say a; printf 'hunter2\033[2J\377' >&2; exit 3", "hunter2\\u{1b}[2J\u{fffd}"),
        ("say a; exit 3", "the harness ended with exit status: 3"),
        ("say a; kill -s KILL $$", "signal: 9"),
        (
            "say a; echo 'hunter2 is no event'; finish",
            "line 2 of the harness's output, at `hunter2 is",
        ),
        ("say a; echo; echo; echo hunter2; finish", "line 4 of the harness's output"),
        (
            "say a; echo; yes hunter2 | tr -d '\\n'",
            "line 3 of the harness's output is longer than 10000",
        ),
        (
            r"echo; say a; printf 'ab\377\n'; finish",
            "line 3 of the harness's output is not UTF-8 at byte 2",
        ),
        ("exit 0", "ERROR"),
    ] {
        let folder = tempdir().unwrap();
        let server = Server::start(&folder, &["--max-event-bytes", "10000"], script);
        let stream = server.turn("r").text();
        let last = stream.trim_end().lines().last().unwrap();
        assert!(last.contains("RUN_ERROR") && !stream.contains("hunter2"), "{script}: {stream}");
        let log = server.stop();
        assert!(log.contains(logged), "{script}: {log}");
    }
}

#[test]
fn a_command_that_cannot_start_gives_503() {
    let directory = tempdir().unwrap();
    let server = Server::start(&directory, &["--", "./agent"], "");
    assert!(server.read("log").contains("warning: `./agent` is not an executable"));
    assert_eq!(server.turn("r").status, 503);

    let install_agent = |script: &str| {
        // Through a shell: a file that this process writes can be busy in another test's fork.
        let install = r#"printf %s "$0" >agent; chmod +x agent"#;
        let mut shell = Command::new("sh");
        assert!(
            shell.args(["-c", install, script]).current_dir(&directory).status().unwrap().success()
        );
    };
    install_agent("#!/no/such/interpreter");
    assert_eq!(server.turn("other").status, 503);
    install_agent("#!/bin/sh\ntail -n 1 \"$RECORDING\"");
    assert_eq!(server.turn("r").ending(), "success");
    assert_eq!(server.stop().matches("cannot start `./agent`").count(), 2);
}

#[test]
fn a_hung_harness_ends_with_the_code_of_its_timeout() {
    for (option, code) in [("--idle-timeout", "idle_timeout"), ("--turn-timeout", "turn_timeout")] {
        let directory = tempdir().unwrap();
        let server = Server::start(&directory, &[option, "0.2"], "sleep 60");
        assert_eq!(server.turn("r").events().last().unwrap()["code"], code);
        assert!(server.stop().contains(code));
    }
}

#[test]
fn a_shutdown_waits_for_a_save_that_prints_invalid_lines() {
    let directory = tempdir().unwrap();
    let script = r"finish; printf '\377\n'; echo saving; sleep 1; : >saved";
    let server = Server::start(&directory, &[], script);
    assert_eq!(server.turn("r").ending(), "success");
    server.stop();
    assert!(directory.path().join("saved").exists());
}

#[test]
fn a_save_that_exceeds_its_limit_is_logged_as_an_error() {
    let directory = tempdir().unwrap();
    let server = Server::start(&directory, &["--wind-down", "0.2"], "finish; sleep 60");
    assert_eq!(server.turn("r").ending(), "success");
    let log = server.stop();
    assert!(log.lines().any(|line| line.contains("ERROR") && line.contains("wind_down")), "{log}");
}

#[test]
fn hidden_events_are_sent_only_on_request() {
    let script = format!(
        "cat '{}/../agui-observer/tests/fixtures/a13n/failed-http.jsonl'",
        env!("CARGO_MANIFEST_DIR")
    );
    for (options, is_sent) in [(&[][..], false), (&["--send-hidden-events"], true)] {
        let directory = tempdir().unwrap();
        let server = Server::start(&directory, options, &script);
        let stream = server.turn("r").text();
        assert_eq!(stream.contains(r#""display":false"#), is_sent, "{stream}");
    }
}

#[test]
fn full_pipes_and_loose_lines_do_no_harm() {
    let folder = tempdir().unwrap();
    let script = r#"head -c 300000 /dev/zero | tr '\0' x >&2
        printf '\357\273\277%s\r\n\r\n%s' "$(say unread)" "$(finish)""#;
    let server = Server::start(&folder, &[], script);
    let mut response = server.post("/agui", "r", &"x".repeat(1 << 20));
    assert_eq!(response.first_text(), "unread");
    assert_eq!(response.ending(), "success");
}

#[test]
fn a13n_lines_are_no_envelopes() {
    let folder = tempdir().unwrap();
    let script = r#"echo '{"thread_id":"thread_a","run_id":"private-run","sequence":0,"occurred_at":"2026-01-01T00:00:00+00:00","event":{"schema_version":"1","kind":"lifecycle","payload":{"type":"run_started"}}}'"#;
    let server = Server::start(&folder, &[], script);
    let events = Vec::from_iter(server.post("/events", "r", "Go.").events());
    assert!(events.len() == 1 && events[0]["type"] == "Error", "{events:?}");
    let error = events[0].to_string();
    assert!(error.contains("/agui") && !error.contains("private-run"), "{error}");
}

#[test]
fn a_disconnect_ends_the_whole_group() {
    let folder = tempdir().unwrap();
    let server = Server::start(&folder, &[], STUBBORN);
    let wait_until_gone = server.track_processes();
    server.turn("r").first_text();
    wait_until_gone();
}

#[test]
fn a_cancel_ends_the_whole_group_in_spite_of_a_linger_time() {
    let folder = tempdir().unwrap();
    let server = Server::start(&folder, &["--linger", "600"], STUBBORN);
    let wait_until_gone = server.track_processes();
    let mut response = server.turn("r");
    response.first_text();
    assert_eq!(server.request("POST /threads/t/runs/r/cancel", "", "").status, 202);
    assert_eq!(response.ending(), "cancelled");
    wait_until_gone();
}

#[test]
fn a_stopped_harness_may_print_while_it_cleans_up() {
    let folder = tempdir().unwrap();
    let script =
        "trap 'say bye; : >saved; exit' TERM; say working; while :; do sleep 60 & wait; done";
    // A loaded machine may not run the trap within the half second that it has.
    let saves = |_| {
        let server = Server::start(&folder, &[], script);
        let mut response = server.turn("r");
        response.first_text();
        server.stop();
        folder.path().join("saved").exists()
    };
    assert!((0..5).any(saves));
}

#[test]
fn a_log_that_cannot_be_written_fails_no_turn() {
    let folder = tempdir().unwrap();
    let (_, closed) = std::io::pipe().unwrap();
    let server = Server::with_log(&folder, &[], "echo noise >&2; finish", closed.into());
    assert_eq!(server.turn("r").ending(), "success");
}

#[test]
fn what_the_harness_leaves_running_ends_with_it() {
    for (ending, expected) in [("finish", "success"), ("exit", "RUN_ERROR")] {
        let folder = tempdir().unwrap();
        let server = Server::start(&folder, &[], &format!("track; sleep 60 & say a; {ending}"));
        let wait_until_gone = server.track_processes();
        assert_eq!(server.turn("r").ending(), expected);
        wait_until_gone();
    }
}

#[test]
fn a_shutdown_ends_every_stream_and_process() {
    for signal in [Signal::TERM, Signal::INT] {
        let folder = tempdir().unwrap();
        let mut server = Server::start(&folder, &[], STUBBORN);
        let wait_until_gone = server.track_processes();
        let mut response = server.turn("r");
        response.first_text();
        server.signal(signal);
        assert_eq!(response.ending(), "RUN_ERROR");
        assert!(server.process.wait().unwrap().success());
        wait_until_gone();
    }
}

#[test]
fn no_process_outlives_a_killed_server() {
    let folder = tempdir().unwrap();
    let server = Server::start(&folder, &[], STUBBORN);
    let wait_until_gone = server.track_processes();
    let mut response = server.turn("r");
    response.first_text();
    server.signal(Signal::KILL);
    wait_until_gone();
}

#[test]
fn the_next_turn_starts_only_when_the_last_process_is_gone() {
    let folder = tempdir().unwrap();
    let script = r#"if [ -f pid ]; then
          if kill -0 "$(cat pid)" 2>/dev/null; then say overlap; else say alone; fi; finish
        else trap '' TERM; echo $$ >pid; say working; sleep 60; fi"#;
    let server = Server::start(&folder, &[], script);
    server.turn("r1").first_text();
    assert_eq!(server.turn("r2").first_text(), "alone");
}

#[test]
fn with_a_linger_time_a_reader_rejoins() {
    let folder = tempdir().unwrap();
    let script = "say before; until [ -f go ]; do sleep 0.05; done; say after; finish";
    let server = Server::start(&folder, &["--linger", "600"], script);
    server.turn("r").first_text();
    assert_eq!(server.turn("r").status, 409);

    let mut rest = server.request("GET /threads/t/runs/r", "Last-Event-ID: 3\r\n", "");
    fs::write(folder.path().join("go"), "").unwrap();
    assert_eq!(rest.first_text(), "after");
    assert_eq!(rest.ending(), "success");
}

#[test]
fn a_tokens_file_opens_as_powershell_saves_it() {
    let folder = tempdir().unwrap();
    let text = "\u{feff}ada first-token\r\nzoë second-token\r\n";
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    fs::write(folder.path().join("tokens"), utf16).unwrap();
    let mut server = Server::start(&folder, &["--tokens", "tokens"], "say $WIRE_SUBJECT; finish");
    for (token, subject) in [("first-token", "ada"), ("second-token", "zoë")] {
        server.token = token.to_owned();
        assert_eq!(server.turn("r").first_text(), subject);
    }
}

#[test]
fn what_keeps_it_from_starting_is_named() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("bad"), "ada one\nlonely\n").unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    for (options, status, message) in [
        (["--tokens", "bad"], 1, "tokens file bad: line 2: expected `SUBJECT TOKEN`"),
        (["--tokens", "absent"], 2, "tokens file: cannot"),
        (["--listen", &taken], 2, "give --listen another HOST:PORT"),
        (["--allow-origin", "*"], 2, "expected https://HOST"),
        (["--linger", "soon"], 2, "expected seconds"),
        (["--redis", "http://user:hunter2@"], 2, "cannot connect to Redis"),
    ] {
        let mut command = crate::command(&["serve", "--key-file", "key"]);
        let ran = crate::finish(command.args(options).current_dir(&folder), b"");
        assert_eq!((ran.status, ran.stdout.as_str()), (status, ""), "{ran:?}");
        assert!(ran.stderr.contains(message) && !ran.stderr.contains("hunter2"), "{ran:?}");
    }
}
