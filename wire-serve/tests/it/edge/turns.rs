use std::time::Duration;

use serde_json::json;

use crate::support::harness::{Event, call, output, scripted, token};
use crate::support::{builder, limited};

#[tokio::test]
async fn each_event_is_sent_before_the_next_exists() {
    let (server, mut actors) = scripted(builder()).await;
    let mut response = server.post("/agui", "t", "r").open().await;
    assert_eq!(response.headers["content-type"], "text/event-stream");
    assert_eq!(response.headers["x-accel-buffering"], "no");
    assert_eq!(response.headers["cache-control"], "no-cache, no-store, no-transform");
    let started = response.next().await.unwrap();
    assert_eq!((&started["threadId"], &started["runId"]), (&json!("t"), &json!("r")));

    let actor = actors.next().await;
    for word in ["one", "two"] {
        actor.say([token(word)]);
        response.read_until("TEXT_MESSAGE_CONTENT").await;
        assert_eq!(response.events.last().unwrap()["delta"], word);
    }
    actor.finish();
    assert_eq!(response.outcome().await, "success");
}

#[tokio::test]
async fn envelopes_come_as_sse_or_json_lines() {
    let (server, mut actors) = scripted(builder()).await;
    let token_line = r#"{"version":1,"type":"Token","data":{"text":"潮\n"}}"#;
    let done_line = r#"{"version":1,"type":"Done","data":{}}"#;
    let sse = format!("id: 1\ndata: {token_line}\n\nid: 2\ndata: {done_line}\n\n");
    let lines = format!("{token_line}\n{done_line}\n");
    let cases = [
        ("*/*", &sse),
        ("application/jsonl;q=0.5, text/event-stream", &sse),
        ("application/json", &sse),
        ("application/jsonl;q=0", &sse),
        ("application/jsonl", &lines),
        ("application/x-ndjson, */*", &lines),
    ];
    for (run, (accept, expected)) in cases.into_iter().enumerate() {
        let request = server.post("/events", "t", &run.to_string()).header("accept", accept);
        let mut response = request.open().await;
        actors.next().await.say([token("潮\n"), Event::Done]);
        assert_eq!(&response.read_text().await, expected);
    }
}

#[tokio::test]
async fn a_silent_stream_gets_keep_alives() {
    let keep_alive = Duration::from_millis(10);
    let (server, _actors) = scripted(limited(|limits| limits.keep_alive = keep_alive)).await;
    let mut sse = server.post("/events", "a", "r").open().await;
    let mut lines =
        server.post("/events", "b", "r").header("accept", "application/jsonl").open().await;
    for _ in 0..2 {
        assert_eq!(sse.chunk().await.unwrap(), ": keep-alive\n\n");
        assert_eq!(lines.chunk().await.unwrap(), " ");
    }
}

#[tokio::test]
async fn a_second_turn_waits_and_then_is_refused() {
    let wait = Duration::from_millis(50);
    let (server, mut actors) = scripted(limited(|limits| limits.session_wait = wait)).await;
    let mut first = server.post("/agui", "t", "1").open().await;
    let actor = actors.next().await;

    let asked = std::time::Instant::now();
    server.post("/events", "t", "2").refused(409, "session_busy").await;
    assert!(asked.elapsed() >= wait && actors.none_started());
    actor.finish();
    assert_eq!(first.outcome().await, "success");
    // The refusal did not use up the run's id.
    server.post("/agui", "t", "2").open().await;
}

#[tokio::test]
async fn stop_then_send_works_in_either_order_even_at_the_limit() {
    let (server, mut actors) = scripted(limited(|limits| {
        (limits.turns_per_subject, limits.session_wait) = (1, Duration::from_secs(60));
    }))
    .await;
    let mut first = server.post("/agui", "t", "1").open().await;
    let stopped = actors.next().await;

    let second = tokio::spawn(server.post("/agui", "t", "2").open());
    tokio::time::sleep(Duration::from_millis(20)).await;
    assert_eq!(server.cancel("t", "1").send().await.status, 202);
    let next = actors.next().await;
    assert!(stopped.is_dropped());
    next.finish();
    assert_eq!(first.outcome().await, "cancelled");
    assert_eq!(second.await.unwrap().outcome().await, "success");
}

#[tokio::test]
async fn a_disconnect_in_a_silent_tool_call_frees_the_session_for_a_new_turn() {
    let (server, mut actors) = scripted(builder()).await;
    for path in ["/agui", "/events"] {
        let mut first = server.post(path, path, "1").open().await;
        let actor = actors.next().await;
        actor.say([call("c")]);
        first.read_until(if path == "/agui" { "TOOL_CALL_START" } else { "Call" }).await;

        drop(first);
        let mut second = server.post("/agui", path, "2").open().await;
        assert!(actor.is_dropped());
        actors.next().await.finish();
        assert_eq!(second.outcome().await, "success");
    }
}

#[tokio::test]
async fn a_disconnect_alone_drops_the_harness_within_100_ms() {
    let (server, mut actors) = scripted(builder()).await;
    // The best of several, as a loaded machine may hold up any one of them.
    let mut best = Duration::MAX;
    for run in 0..5 {
        let response = server.post("/agui", "t", &run.to_string()).open().await;
        let actor = actors.next().await;
        let left = std::time::Instant::now();
        drop(response);
        actor.dropped().await;
        server.idle().await;
        best = best.min(left.elapsed());
    }
    assert!(best < Duration::from_millis(100), "{best:?}");
}

#[tokio::test]
async fn two_turns_may_reuse_a_tool_call_id() {
    let (server, mut actors) = scripted(builder()).await;
    let mut history = vec![];
    let mut ids = vec![];
    for run in ["1", "2"] {
        let body = json!({ "threadId": "t", "runId": run, "messages": history });
        let mut response = server.post("/agui", "t", run).body(body.to_string()).open().await;
        actors.next().await.say([call("call_1"), output("call_1", run, false), Event::Done]);
        assert_eq!(response.outcome().await, "success");

        let id = response.events[1]["toolCallId"].clone();
        let result =
            response.events.iter().find(|event| event["type"] == "TOOL_CALL_RESULT").unwrap();
        assert_eq!(result["toolCallId"], id);
        let function = json!({ "name": "shell", "arguments": "" });
        let calls = json!([{ "id": id, "type": "function", "function": function }]);
        history.push(json!({ "id": run, "role": "assistant", "toolCalls": calls }));
        history.push(
            json!({ "id": result["messageId"], "role": "tool", "toolCallId": id, "content": run }),
        );
        ids.push(id);
    }
    assert_eq!(ids[0], "call_1");
    assert_ne!(ids[1], ids[0]);
}

#[tokio::test]
async fn a_harness_may_save_after_its_final_event_and_the_next_turn_waits_for_that() {
    let (server, mut actors) = scripted(limited(|limits| {
        (limits.session_wait, limits.wind_down) = (Duration::ZERO, Duration::from_secs(60));
    }))
    .await;
    let mut first = server.post("/agui", "t", "1").open().await;
    let saving = actors.next().await;
    saving.say([Event::Done, token("late")]);
    assert_eq!(first.outcome().await, "success");
    drop(first);

    let second = tokio::spawn(server.post("/agui", "t", "2").open());
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert!(!saving.is_dropped() && actors.none_started());
    drop(saving);
    actors.next().await.finish();
    assert_eq!(second.await.unwrap().outcome().await, "success");
}

#[tokio::test]
async fn of_two_turns_that_wait_for_a_save_one_starts_and_the_other_is_rejected() {
    let session_wait = Duration::from_millis(50);
    let (server, mut actors) = scripted(limited(|limits| limits.session_wait = session_wait)).await;
    let mut first = server.post("/agui", "t", "1").open().await;
    let saving = actors.next().await;
    saving.say([Event::Done]);
    assert_eq!(first.outcome().await, "success");

    let finish_save = async {
        tokio::time::sleep(4 * session_wait).await;
        drop(saving);
    };
    let post = |run_id| server.post("/agui", "t", run_id).send();
    let (second, third, ()) = tokio::join!(post("2"), post("3"), finish_save);
    let mut statuses = [second.status, third.status];
    statuses.sort();
    assert_eq!(statuses, [200, 409]);
}

#[tokio::test]
async fn a_harness_that_hangs_after_its_final_event_is_dropped() {
    let wind_down = Duration::from_millis(20);
    let (server, mut actors) = scripted(limited(|limits| limits.wind_down = wind_down)).await;
    let mut response = server.post("/agui", "t", "r").open().await;
    let actor = actors.next().await;
    actor.say([Event::Done]);
    assert_eq!(response.outcome().await, "success");
    actor.dropped().await;
    server.idle().await;
}

#[tokio::test]
async fn a_guard_holds_the_session_of_a_cancelled_turn_but_not_its_ending() {
    let (server, mut actors) = scripted(limited(|limits| {
        (limits.session_wait, limits.wind_down) = (Duration::ZERO, Duration::from_secs(60));
    }))
    .await;
    let mut first = server.post("/agui", "t", "1").open().await;
    let guard = {
        let actor = actors.next().await;
        let guard = actor.turn.hold_session();
        server.cancel("t", "1").send().await;
        actor.dropped().await;
        guard
    };
    assert_eq!(first.outcome().await, "cancelled");

    let second = tokio::spawn(server.post("/agui", "t", "2").open());
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert!(actors.none_started());
    drop(guard);
    actors.next().await.finish();
    assert_eq!(second.await.unwrap().outcome().await, "success");
}

#[tokio::test]
async fn a_guard_that_is_never_dropped_holds_the_session_only_for_a_time() {
    let wind_down = Duration::from_millis(20);
    let (server, mut actors) = scripted(limited(|limits| limits.wind_down = wind_down)).await;
    let response = server.post("/agui", "t", "r").open().await;
    let actor = actors.next().await;
    let _guard = actor.turn.hold_session();
    drop(response);
    server.idle().await;
}

#[tokio::test]
async fn every_time_limit_can_be_turned_off() {
    let builder = limited(|limits| {
        (limits.stall, limits.keep_alive) = (Duration::MAX, Duration::MAX);
        (limits.session_wait, limits.wind_down) = (Duration::MAX, Duration::MAX);
        (limits.turn_timeout, limits.idle_timeout) = (Duration::MAX, Duration::MAX);
        (limits.request_timeout, limits.connection_idle_timeout) = (Duration::MAX, Duration::MAX);
    });
    let (server, mut actors) = scripted(builder.linger(Duration::MAX)).await;
    let mut response = server.post("/agui", "t", "r").open().await;
    actors.next().await.finish();
    assert_eq!(response.outcome().await, "success");
    server.edge.shutdown().await;
}

#[test]
#[should_panic(expected = "must be above zero")]
fn keep_alives_without_a_pause_are_refused() {
    let _ = limited(|limits| limits.keep_alive = Duration::ZERO);
}

#[tokio::test]
async fn large_lines_arrive_whole_among_small_ones() {
    let (server, mut actors) = scripted(builder()).await;
    let request = server.post("/events", "t", "r").header("accept", "application/jsonl");
    let mut response = request.open().await;
    let texts = [1, 70_000, 300_000, 2, 3, 65_500, 70_000, 4].map(|size| "x".repeat(size));
    actors.next().await.say(texts.iter().map(|text| token(text)).chain([Event::Done]));
    let line = |text| format!(r#"{{"version":1,"type":"Token","data":{{"text":"{text}"}}}}"#);
    let lines = texts.map(line).join("\n") + "\n{\"version\":1,\"type\":\"Done\",\"data\":{}}\n";
    assert!(response.read_text().await == lines);
}

#[tokio::test]
async fn turns_are_limited_per_subject_and_in_all() {
    let (server, _actors) =
        scripted(limited(|limits| (limits.turns_per_subject, limits.turns) = (2, 3))).await;
    let first = server.post("/agui", "a", "r").open().await;
    let _second = server.post("/agui", "b", "r").open().await;
    let error = server.post("/agui", "c", "r").refused(429, "too_many_turns").await;
    assert_eq!(error["message"], "This subject is at its limit of 2 turns at once.");

    let _third = server.post("/agui", "a", "r").by("bob").open().await;
    server.post("/agui", "b", "r").by("bob").refused(503, "overloaded").await;
    drop(first);
    crate::support::until(|| server.edge.active_turns() == 2).await;
    server.post("/agui", "c", "r").open().await;
}
