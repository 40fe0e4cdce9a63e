//! `wire suite` against real processes.

use crate::{Ran, wire};

const WIRE: &str = env!("CARGO_BIN_EXE_wire");

#[test]
fn our_own_adapter_passes_every_case() {
    let ran = wire(&["suite", "--timeout", "60", "--format", "json", "--", WIRE, "adapter"], b"");
    let report: serde_json::Value = ran.stdout.parse().unwrap();
    let cases = report["cases"].as_array().unwrap();
    assert!(cases.len() >= 250 && cases.iter().all(|case| case["outcome"] == "passed"));
    assert_eq!((ran.status, &report["succeeded"]), (0, &true.into()));
}

#[test]
fn requests_can_be_piped_into_an_adapter() {
    let requests = wire(&["suite", "--case", "consumer/text/default-role", "--requests"], b"");
    let replies = wire(&["adapter"], requests.stdout.as_bytes());
    assert_eq!(replies.stdout.matches(r#""status":"ok""#).count(), 2, "{}", replies.stdout);
    let refused = wire(&["adapter"], b"\n{\"id\":1,\"operation\":\"parse\",\"input\":{}}\n");
    assert_eq!((refused.status, refused.stdout.as_str()), (1, ""));
    assert!(refused.stderr.contains("line 2 is no request: missing field `text`"));
}

#[test]
fn what_prevents_a_run_exits_with_2() {
    for (args, cause) in [
        (&["suite", "--", "no-such-adapter"][..], "cannot start `no-such-adapter`"),
        (&["suite", "--rule", "TXET-1", "--", WIRE], "no case has the rule `TXET-1`"),
        (&["suite", "--corpus", "no-such-folder", "--list"], "no-such-folder: "),
        (&["suite", "--timeout", "0", "--", WIRE], "expected seconds"),
        (&["suite"], "required"),
    ] {
        let Ran { status, stderr, .. } = wire(args, b"");
        assert!(status == 2 && stderr.contains(cause), "{args:?}: {status}: {stderr}");
    }
}

#[cfg(unix)]
mod misbehaving {
    use super::*;

    const HELLO: &str = r#"read -r _; echo '{"id":0,"status":"ok","output":{"protocol":1,"name":"sh","operations":["parse"]}}'"#;
    /// Sets `id` from the request in `line`.
    const ID: &str = r#"id=${line#*:}; id=${id%%,*}"#;

    /// Puts two events that must be rejected to a shell script.
    fn suite(timeout: &str, script: &str) -> Ran {
        let filter = ["--case", "event/malformed/delta-*", "--timeout", timeout];
        wire(&[&["suite"], &filter[..], &["--", "sh", "-c", script]].concat(), b"")
    }

    #[track_caller]
    fn fails(script: &str, expected: &[&str]) {
        let Ran { status, stdout, .. } = suite("60", script);
        assert!(status == 1 && expected.iter().all(|part| stdout.contains(part)), "{stdout}");
    }

    fn answering(status: &str) -> String {
        let reply = format!(r#"echo "{{\"id\":$id,\"status\":\"{status}\"}}""#);
        format!("{HELLO}; while read -r line; do {ID}; {reply}; done")
    }

    #[test]
    fn only_the_right_explicit_verdict_passes() {
        assert_eq!(suite("60", &answering("rejected")).status, 0);
        fails(&answering("ok"), &["2 failed"]);
        fails(&answering("unsupported"), &["nothing was tested"]);
        fails(&answering("maybe"), &["2 garbage"]);
    }

    #[test]
    fn no_format_quotes_an_adapters_key() {
        let key = format!("sk-{}", "Zq".repeat(12));
        let padding = "x".repeat(150);
        for script in [
            format!("echo {key}"),
            format!("{HELLO}; read -r _; echo 'KeyError: {key}' >&2"),
            format!("{HELLO}; read -r _; echo '{padding} {key}'"),
            HELLO.replace(r#""sh""#, &format!(r#""{key}""#)),
        ] {
            for format in ["text", "json", "junit", "markdown"] {
                let options = ["suite", "--case", "event/malformed/delta-*", "--format", format];
                let ran = wire(
                    &[&options[..], &["--timeout", "60", "--", "sh", "-c", &script]].concat(),
                    b"",
                );
                assert!(!format!("{ran:?}").contains("Zq"), "{ran:?}");
                assert!(format != "json" || ran.stdout.contains("[redacted]"), "{ran:?}");
            }
        }
    }

    #[test]
    fn an_echo_fails() {
        fails("cat", &["did not say hello", "2 not run"]);
        fails(&format!("{HELLO}; cat"), &["2 garbage", "missing field `status`"]);
    }

    #[test]
    fn dying_fails_whatever_the_exit_status_and_shows_the_last_words() {
        fails("true", &["did not say hello", "nothing was tested"]);
        fails(&format!("{HELLO}; read -r _"), &["2 crashed", "exit status: 0"]);
        let script = format!("{HELLO}; read -r _; printf 'bad \\033[2J' >&2; exit 1");
        fails(&script, &["2 crashed", "exit status: 1", r"stderr: bad \u{1b}[2J"]);
    }

    #[test]
    fn the_adapter_is_restarted_after_a_crash() {
        let dies_on_null =
            answering("rejected").replace("do ", "do case $line in *null*) exit;; esac; ");
        fails(&dies_on_null, &["1 passed, 1 crashed"]);
    }

    #[test]
    fn a_reply_to_another_request_is_garbage() {
        fails(&answering("rejected").replace("$id", "99"), &["2 garbage", "a reply to 99"]);
    }

    #[test]
    fn a_line_without_end_is_garbage() {
        fails("cat /dev/zero", &["a line of 16 MiB or more"]);
    }

    #[test]
    fn another_protocol_version_is_named() {
        fails(&HELLO.replace(r#""protocol":1"#, r#""protocol":2"#), &["it speaks protocol 2"]);
    }

    #[test]
    fn hanging_fails() {
        // On a loaded machine the hello may be what is late; either way it is a time-out.
        let Ran { status, stdout, .. } = suite("0.3", &format!("{HELLO}; sleep 60"));
        assert!(status == 1 && stdout.contains("no reply in"), "{stdout}");
    }

    #[test]
    fn what_an_adapter_started_ends_with_it() {
        // The grandchild holds this test's pipe, which therefore closes only when it has ended.
        let adapter = "sleep 120 & echo garbage; wait";
        let started = std::time::Instant::now();
        let output = std::process::Command::new("sh")
            .args(["-c", r#""$0" suite -- sh -c "$1" 3>&1"#, WIRE, adapter])
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(started.elapsed().as_secs() < 100);
    }
}
