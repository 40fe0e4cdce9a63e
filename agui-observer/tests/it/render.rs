//! What a person sees of a run.

use agui_observer::consumer::read_event;
use agui_observer::render::Renderer;
use insta::assert_snapshot;
use serde_json::{Value, json};

fn show(mut renderer: Renderer, events: &[Vec<Value>]) -> String {
    let mut out = Vec::new();
    for json in events.concat().iter().map(Value::to_string) {
        renderer.render(&read_event(&json).unwrap().value.unwrap(), &mut out).unwrap();
    }
    renderer.finish(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

fn plain(events: &[Vec<Value>]) -> String {
    show(Renderer::new(), events)
}

/// One event. Those of a run's boundary get their ids.
fn one(kind: &str, mut fields: Value) -> Vec<Value> {
    fields["type"] = kind.into();
    if matches!(kind, "RUN_STARTED" | "RUN_FINISHED") {
        (fields["threadId"], fields["runId"]) = ("t".into(), "r".into());
    }
    vec![fields]
}

fn message(kind: &str, role: &str, id: &str, deltas: &[&str]) -> Vec<Value> {
    let start = one(&format!("{kind}_START"), json!({"messageId": id, "role": role}));
    let content = |delta| one(&format!("{kind}_CONTENT"), json!({"messageId": id, "delta": delta}));
    let end = one(&format!("{kind}_END"), json!({"messageId": id}));
    [start, deltas.iter().flat_map(content).collect(), end].concat()
}

fn text(id: &str, deltas: &[&str]) -> Vec<Value> {
    message("TEXT_MESSAGE", "assistant", id, deltas)
}

fn reasoning(id: &str, deltas: &[&str]) -> Vec<Value> {
    message("REASONING_MESSAGE", "reasoning", id, deltas)
}

fn call(id: &str, name: &str, arguments: &str) -> Vec<Value> {
    let start = one("TOOL_CALL_START", json!({"toolCallId": id, "toolCallName": name}));
    let args = one("TOOL_CALL_ARGS", json!({"toolCallId": id, "delta": arguments}));
    [start, args, one("TOOL_CALL_END", json!({"toolCallId": id}))].concat()
}

fn result(id: &str, content: Value) -> Vec<Value> {
    one(
        "TOOL_CALL_RESULT",
        json!({"messageId": format!("{id}:"), "toolCallId": id, "content": content}),
    )
}

fn with(member: &str, value: Value, mut events: Vec<Value>) -> Vec<Value> {
    events[0][member] = value;
    events
}

fn by(subagent: &str, events: Vec<Value>) -> Vec<Value> {
    with("subagentRunId", subagent.into(), events)
}

fn hidden(events: Vec<Value>) -> Vec<Value> {
    with("metadata", json!({"display": false}), events)
}

fn subagent(id: &str, name: &str) -> Vec<Value> {
    one("SUBAGENT_STARTED", json!({"subagentRunId": id, "name": name}))
}

#[test]
fn a_whole_run() {
    let usage = json!([
        {"provider": "acme", "model": "m-1", "inputTokens": 1_204_005, "cachedInputTokens": 300,
         "outputTokens": 80, "reasoningTokens": 0, "totalTokens": 1_204_085},
        {"totalTokens": 7},
        {"model": "no counts"},
    ]);
    let image =
        json!({"type": "image", "source": {"type": "url", "value": "https://a.test/a.png"}});
    assert_snapshot!(plain(&[
        one("RUN_STARTED", json!({})),
        message("TEXT_MESSAGE", "user", "u", &["When is\nlow tide?"]),
        one("STEP_STARTED", json!({"stepName": "plan"})),
        reasoning("r", &["Look it", " up.\r", "\n\nThen answer."]),
        call("1", "tides", "{\n  \"port\": \"Brest\"\n}"),
        call("2", "chart", &"x".repeat(5000)),
        with("metadata", json!({"wire.failed": true}), result("2", "The tool failed.".into())),
        result("1", json!([{"type": "text", "text": "06:12"}, image])),
        with("description", "Check the moon.".into(), subagent("a", "astronomer")),
        by("a", text("a1", &["It is full.\n\nSpring tide."])),
        with("parentSubagentRunId", "a".into(), subagent("b", "clerk")),
        one("SUBAGENT_ERROR", json!({"subagentRunId": "b", "message": "No almanac.", "code": "missing"})),
        one("SUBAGENT_FINISHED", json!({"subagentRunId": "a"})),
        one("CUSTOM", json!({"name": "app.noise", "value": 1})),
        text("m", &["At ", "", "06:12.\n"]),
        call("3", "show_map", "{}"),
        one("RUN_FINISHED", json!({"usage": usage, "metadata": {"wire.stopReason": "max_tokens"}})),
    ]), @r#"
    > When is
    > low tide?
    · Step plan
    ┆ Look it up.
    ┆
    ┆ Then answer.
    → tides: { "port": "Brest" }
    → chart: xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx…
    ✗ chart failed: The tool failed.
    ✓ tides: 06:12 [image]
      astronomer │ Started: Check the moon.
      astronomer │ It is full.
      astronomer │
      astronomer │ Spring tide.
        clerk │ Started
        clerk │ ✗ Failed: missing
        clerk │   No almanac.
      astronomer │ ✓ Finished
    At 06:12.
    → show_map: {}
    … show_map: pending
    ✓ Finished: max_tokens
      Tokens: 1,204,005 in (300 from cache), 80 out · acme m-1
      Tokens: 7 in all
    "#);
}

#[test]
fn every_ending() {
    let start = [one("RUN_STARTED", json!({})), call("1", "rm", "{}")].concat();
    let interrupts = json!([{"id": "i", "reason": "approval", "toolCallId": "1"}]);
    assert_snapshot!(plain(&[
        start.clone(),
        one("RUN_FINISHED", json!({"outcome": {"type": "interrupt", "interrupts": interrupts}})),
        one("RUN_STARTED", json!({})),
        result("1", "gone".into()),
        one("RUN_FINISHED", json!({"outcome": {"type": "cancelled"}})),
        start[..3].to_vec(),
        one("RUN_ERROR", json!({"message": "It broke.\nBadly.", "code": "internal_error"})),
        one("RUN_STARTED", json!({})),
        one("RUN_FINISHED", json!({"result": {"height": 0.4}})),
        one("RUN_STARTED", json!({})),
        text("m", &["Half a"])[..2].to_vec(),
    ]), @r#"
    → rm: {}
    … rm: pending
    ? approval: rm
    ■ Waiting for an answer
    ✓ rm: gone
    ■ Cancelled
    → rm: {}
    … rm: no result
    ✗ Failed: internal_error
      It broke.
      Badly.
    = Result: {"height":0.4}
    ✓ Finished
    Half a
    ✗ Cut off: the run has no ending
    "#);
}

#[test]
fn text_is_written_as_it_comes() {
    let (mut renderer, mut out) = (Renderer::new(), Vec::new());
    for json in text("m", &["Low"])[..2].iter().map(Value::to_string) {
        renderer.render(&read_event(&json).unwrap().value.unwrap(), &mut out).unwrap();
    }
    assert_eq!(out, b"Low");
}

#[test]
fn parallel_subagents_take_turns_by_the_line() {
    let a = by("a", text("1", &["One ", "two ", "three."]));
    let b = by("b", text("2", &["Uno ", "dos ", "tres."]));
    let interleaved = a.into_iter().zip(b).flat_map(<[Value; 2]>::from).collect();
    assert_eq!(plain(&[interleaved]), "  a │ One two three.\n  b │ Uno dos tres.\n");
}

#[test]
fn text_that_waits_for_its_turn_is_not_lost() {
    let open = |lane, delta| by(lane, text(lane, &[delta]))[..2].to_vec();
    assert_eq!(plain(&[open("a", "One"), open("b", "Uno")]), "  a │ One\n  b │ Uno\n");
}

#[test]
fn hidden_content_is_left_out() {
    let parts = json!([
        {"type": "text", "text": "SECRET", "metadata": {"display": false}},
        {"type": "text", "text": "shown", "metadata": {"display": true}},
    ]);
    let input = |text| json!({"name": "a13n.input.user", "value": {"event": {"role": "user", "content": text}}});
    let mut hidden_later = text("late", &["SECRET", "SECRET"]);
    hidden_later[1]["metadata"] = json!({"display": false});
    assert_snapshot!(plain(&[
        one("CUSTOM", input("shown")),
        hidden(one("CUSTOM", input("SECRET"))),
        hidden(text("1", &["SECRET"])),
        text("1", &["SECRET when reopened"]),
        hidden_later,
        hidden(reasoning("2", &["SECRET"])),
        hidden(call("3", "SECRET", "SECRET")),
        result("3", "SECRET".into()),
        call("4", "quiet", ""),
        hidden(result("4", "SECRET".into())),
        call("5", "mixed", ""),
        result("5", parts.clone()),
        hidden(subagent("a", "SECRET")),
        by("a", text("6", &["SECRET"])),
        one("MESSAGES_SNAPSHOT", json!({"messages": [
            {"id": "1", "role": "assistant", "content": "SECRET"},
            {"id": "7", "role": "user", "content": "SECRET", "metadata": {"display": false}},
            {"id": "8", "role": "user", "content": parts},
        ]})),
    ]), @r#"
    > shown
    → quiet
    ✓ quiet
    → mixed
    ✓ mixed: shown
    > shown
    "#);
}

#[test]
fn a_snapshot_shows_only_what_was_not_streamed() {
    let calls =
        json!([{"id": "c", "type": "function", "function": {"name": "ls", "arguments": "{}"}}]);
    let snapshot = one(
        "MESSAGES_SNAPSHOT",
        json!({"messages": [
            {"id": "1", "role": "assistant", "content": "Streamed."},
            {"id": "2", "role": "assistant", "content": "New.", "toolCalls": calls},
            {"id": "3", "role": "tool", "toolCallId": "c", "content": "", "error": "denied"},
        ]}),
    );
    let shown = plain(&[text("1", &["Streamed."]), snapshot.clone(), snapshot]);
    assert_eq!(shown, "Streamed.\nNew.\n→ ls: {}\n✗ ls failed\n");
}

#[test]
fn reasoning_is_dim_and_no_style_stays_on() {
    let shown = show(Renderer::new().color(true), &[reasoning("r", &["Hm"]), text("m", &["Yes"])]);
    assert_eq!(shown, "\x1b[2m┆ \x1b[0m\x1b[2mHm\x1b[0m\nYes\n");
}

#[test]
fn no_field_can_steer_the_terminal() {
    let bad = "\x1b[2J\u{9b}\x07\rx\u{202e}";
    let interrupt =
        json!({"type": "interrupt", "interrupts": [{"id": bad, "reason": bad, "message": bad}]});
    let shown = plain(&[
        text("m", &[bad, "\x1b", "]0;title\x07"]),
        reasoning("r", &[bad]),
        call(bad, bad, bad),
        result(bad, bad.into()),
        result(&format!("{bad}2"), bad.into()),
        with("description", bad.into(), subagent("a", bad)),
        by(bad, text("n", &[bad])),
        one("STEP_STARTED", json!({"stepName": bad})),
        one(
            "ACTIVITY_SNAPSHOT",
            json!({"messageId": "x", "activityType": bad, "content": {bad: bad}}),
        ),
        one(
            "RUN_FINISHED",
            json!({"outcome": interrupt, "usage": [{"model": bad, "inputTokens": 1}]}),
        ),
        one("RUN_FINISHED", json!({"result": [bad], "metadata": {"wire.stopReason": bad}})),
        one("RUN_ERROR", json!({"message": bad, "code": bad})),
    ]);
    assert!(!shown.contains(|c: char| c != '\n' && c.is_control() || c == '\u{202e}'), "{shown:?}");
    assert!(shown.starts_with(r"\u{1b}[2J\u{9b}\u{7}\rx\u{202e}\u{1b}]0;title\u{7}"));
}

#[test]
fn parallel_messages_of_one_agent_do_not_mix() {
    let (a, b) = (text("a", &["Low ", "tide."]), text("b", &["Full ", "moon."]));
    let interleaved = a.into_iter().zip(b).flat_map(<[Value; 2]>::from).collect();
    assert_eq!(plain(&[interleaved]), "Low tide.\nFull moon.\n");
}

#[test]
fn a_result_that_is_text_is_shown_unless_it_repeats_a_message() {
    let end = one("RUN_FINISHED", json!({"result": "At six."}));
    assert_eq!(plain(std::slice::from_ref(&end)), "= Result: \"At six.\"\n✓ Finished\n");
    assert_eq!(plain(&[text("m", &["At six."]), end]), "At six.\n✓ Finished\n");
}

#[test]
fn the_input_of_a_run_is_shown_once_before_the_response() {
    let messages = json!([
        {"id": "", "role": "user", "content": "Hello."},
        {"id": "", "role": "user", "content": "When is low tide?"},
        {"id": "h", "role": "user", "content": "Context.", "metadata": {"display": false}},
    ]);
    let input = json!({"threadId": "t", "runId": "r", "messages": messages});
    let transcript = plain(&[
        one("RUN_STARTED", json!({"input": input})),
        text("a", &["At six."]),
        one("MESSAGES_SNAPSHOT", json!({"messages": messages})),
        one("RUN_FINISHED", json!({})),
    ]);
    assert_eq!(transcript, "> Hello.\n> When is low tide?\nAt six.\n✓ Finished\n");
}
