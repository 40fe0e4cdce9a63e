//! Harnesses in other languages.

use futures_util::stream;
use serde_json::{Value, json};
use wire_serve::{Builder, HarnessLine, Issuer, Turn};

use crate::support::{KEY, SECRET, Server, builder};

async fn replaying(builder: Builder, lines: fn(&Turn) -> Vec<Value>) -> Server {
    let line = |value: Value| HarnessLine(value.to_string());
    Server::start(builder, move |turn| stream::iter(lines(&turn).into_iter().map(line))).await
}

fn axio_run(_: &Turn) -> Vec<Value> {
    let envelope = |kind, data| json!({ "version": 1, "type": kind, "data": data });
    let usage = json!({
        "input_tokens": 1, "output_tokens": 1,
        "cache_read_tokens": 0, "cache_write_tokens": 0, "reasoning_tokens": 0,
    });
    vec![
        envelope(
            "ToolUseStart",
            json!({ "index": 0, "tool_use_id": "c", "name": "sql", "signature": "", "provider": "" }),
        ),
        envelope(
            "ToolResult",
            json!({ "tool_use_id": "c", "name": "sql", "is_error": true, "content": format!("sql: {SECRET}"), "input": { "q": "sql" } }),
        ),
        envelope("FromTheFuture", json!({})),
        envelope("Error", json!({ "exception": { "code": "DbError", "message": SECRET } })),
        envelope("SessionEndEvent", json!({ "stop_reason": "error", "total_usage": usage })),
    ]
}

/// Uses the session id as its thread id, as a harness is meant to.
fn a13n_run(turn: &Turn) -> Vec<Value> {
    let input = |content: String, display| {
        json!({
            "kind": "a13n.input.text", "capability_id": "a13n.input", "event_kind": "capability",
            "input_id": "i", "source": "context", "content": content,
            "metadata": { "display": display },
        })
    };
    let bodies = [
        (
            "event",
            json!({ "schema_version": "1", "kind": "lifecycle", "payload": { "type": "run_started" } }),
        ),
        ("event", input(SECRET.repeat(10_000), false)),
        ("event", input("shown ".repeat(10_000), true)),
        (
            "event",
            json!({ "index": 0, "event_kind": "part_start", "part": { "content": "Hi", "part_kind": "text" } }),
        ),
        ("result", json!({ "status": "completed", "output": "Hi", "usage": {} })),
    ];
    let line = |(sequence, (key, body)): (usize, (&str, Value))| {
        json!({
            "thread_id": turn.identity.session().as_str(), "run_id": "harness-run",
            "sequence": sequence, "occurred_at": "2027-01-02T10:46:17+00:00", key: body,
        })
    };
    bodies.into_iter().enumerate().map(line).collect()
}

#[tokio::test]
async fn axio_lines_pass_on_both_routes_with_their_error_text_masked() {
    let server = replaying(builder(), axio_run).await;
    let mut agui = server.post("/agui", "t", "a").open().await;
    assert_eq!(agui.ending().await["type"], "RUN_ERROR");
    agui.outcome().await;

    let mut envelopes = server.post("/events", "t", "e").open().await;
    envelopes.ending().await;
    let types = ["ToolUseStart", "ToolResult", "FromTheFuture", "Error", "SessionEndEvent"];
    assert_eq!(envelopes.types(), types);
    let result = &envelopes.events[1]["data"];
    assert_eq!((&result["name"], &result["input"]["q"]), (&json!("sql"), &json!("sql")));
    for text in [agui.read_text().await, envelopes.read_text().await] {
        assert!(!text.contains(SECRET), "{text}");
    }
}

#[tokio::test]
async fn opting_in_to_tool_errors_reveals_no_other() {
    let server = replaying(builder().reveal_tool_failures(), axio_run).await;
    for path in ["/agui", "/events"] {
        let text = server.post(path, "t", path).open().await.read_text().await;
        assert!(text.contains("sql: hunter2") && text.matches(SECRET).count() == 1, "{text}");
    }
}

#[tokio::test]
async fn a13n_items_carry_the_clients_ids_and_no_hidden_context() {
    let server = replaying(builder(), a13n_run).await;
    let mut response = server.post("/agui", "my-thread", "my-run").open().await;
    assert_eq!(response.outcome().await, "success");
    let fragment = response.events.iter().find(|event| event["name"] == "a13n.stream.fragment");
    assert!(fragment.unwrap()["value"]["id"].as_str().unwrap().starts_with("my-thread:my-run:"));

    let (text, session) = (response.read_text().await, Issuer::new(KEY).issue("ada", "my-thread"));
    for absent in [session.as_str(), "harness-run", SECRET] {
        assert!(!text.contains(absent), "{absent}");
    }
}

#[tokio::test]
async fn a13n_items_are_not_forwarded_as_envelopes() {
    let server = replaying(builder(), a13n_run).await;
    let mut response = server.post("/events", "t", "r").open().await;
    assert_eq!(response.ending().await["data"]["exception"]["code"], "not_envelopes");
    assert_eq!(response.types(), ["Error"]);
}

#[tokio::test]
async fn a_line_that_is_no_event_is_not_forwarded() {
    let server =
        Server::start(builder(), |_| stream::iter([HarnessLine(format!("Traceback: {SECRET}"))]))
            .await;
    for path in ["/agui", "/events"] {
        let text = server.post(path, "t", path).open().await.read_text().await;
        assert!(text.contains("internal_error") && !text.contains(SECRET), "{text}");
    }
}
