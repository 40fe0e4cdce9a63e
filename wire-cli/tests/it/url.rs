//! `wire check` against Wire's own edge, on the loopback interface.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use wire_serve::{Edge, HarnessLine, Issuer, Tokens, Turn};

use crate::wire;

const TOKEN: &str = "0123456789abcdef0123456789abcdef";
const REPLY: [&str; 3] = [
    r#"{"version":1,"type":"TextDelta","data":{"index":0,"delta":"Hel"}}"#,
    r#"{"version":1,"type":"TextDelta","data":{"index":0,"delta":"lo."}}"#,
    r#"{"version":1,"type":"SessionEndEvent","data":{"stop_reason":"end_turn","total_usage":{"input_tokens":9,"output_tokens":2,"cache_read_tokens":0,"cache_write_tokens":0,"reasoning_tokens":0}}}"#,
];

/// Serves until it is dropped.
struct Server {
    url: String,
    turns: Arc<AtomicUsize>,
    _runtime: Runtime,
}

fn serve() -> Server {
    let runtime = Runtime::new().unwrap();
    let turns = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&turns);
    let url = runtime.block_on(async {
        let edge = Edge::builder(Tokens::new([("ada", TOKEN)]), Issuer::random());
        let edge = edge.build(move |_: Turn| {
            counter.fetch_add(1, Ordering::Relaxed);
            futures_util::stream::iter(REPLY.map(|line| HarnessLine(line.into())))
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/agui", listener.local_addr().unwrap());
        tokio::spawn(async move { edge.serve(listener).await });
        url
    });
    Server { url, turns, _runtime: runtime }
}

#[test]
fn our_own_edge_gets_no_finding_however_often_it_is_checked() {
    let server = serve();
    let header = format!("Authorization: Bearer {TOKEN}");
    for round in 1..=2 {
        let ran = wire(&["check", &server.url, "-H", &header, "--format", "json"], "");
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!((ran.status, ran.stderr.as_str(), &report["findings"]), (0, "", &json!([])));
        assert_eq!(report["events"], 6);
        assert_eq!(server.turns.load(Ordering::Relaxed), 2 * round);
    }
}

#[test]
fn headers_and_the_input_come_from_files() {
    let (server, folder) = (serve(), tempfile::tempdir().unwrap());
    let headers = folder.path().join("headers");
    fs::write(&headers, format!("X-Trace: 1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n")).unwrap();
    let headers = format!("@{}", headers.display());
    let args = ["check", &server.url, "-H", &headers, "--input", "-", "--no-probes"];
    let input = r#"{"threadId":"t","runId":"r","messages":[]}"#;

    assert_eq!(wire(&args, input).stdout, format!("{} conforms: 6 events\n", server.url));
    assert_eq!(server.turns.load(Ordering::Relaxed), 1);
    let again = wire(&args, input);
    assert!(again.status == 2 && again.stderr.contains("runId may have been used"), "{again:?}");
}

#[test]
fn wrong_credentials_exit_with_2_and_are_not_shown() {
    let server = serve();
    let url = format!("{}?key=hunter2", server.url.replace("://", "://ada:hunter2@"));
    let ran = wire(&["check", &url], "");
    assert_eq!((ran.status, ran.stdout.as_str()), (2, ""));
    assert!(ran.stderr.contains("401") && !ran.stderr.contains("hunter2"), "{ran:?}");
}
