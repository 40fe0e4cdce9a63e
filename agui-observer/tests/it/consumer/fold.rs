use agui_observer::consumer::{
    Change, Consumer, Outcome, ResumeError, Rule, SubagentStatus, Verifier, read_input,
};
use agui_observer::model::ResumeEntry;
use serde_json::json;

use super::{FINISH, START, run, stream};

#[test]
fn a_result_follows_the_message_that_made_its_call() {
    let read = run(r#"
        {"type":"TOOL_CALL_CHUNK","toolCallId":"c1","toolCallName":"f","parentMessageId":"a"}
        {"type":"TOOL_CALL_CHUNK","toolCallId":"c2","toolCallName":"f","parentMessageId":"a"}
        {"type":"TOOL_CALL_CHUNK","toolCallId":"c3","toolCallName":"f"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"b","delta":"Wait."}
        {"type":"TOOL_CALL_RESULT","messageId":"t2","toolCallId":"c2","content":""}
        {"type":"TOOL_CALL_RESULT","messageId":"t0","toolCallId":"earlier","content":""}
        {"type":"TOOL_CALL_RESULT","messageId":"t1","toolCallId":"c1","content":""}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"z"}"#);
    assert_eq!(read.each("id"), json!(["a", "t2", "t1", "c3", "b", "t0", "z"]));
    assert_eq!(read.consumer.tool_call("c2").unwrap().id, "c2");
    let pending_tool_call_ids = vec!["c3".to_owned()];
    assert_eq!(read.consumer.outcome(), &Outcome::Success { result: None, pending_tool_call_ids });
}

#[test]
fn a_reopened_call_appends_and_keeps_its_metadata_and_value() {
    let read = run(r#"
        {"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f","delta":"[1,","metadata":{"a":{"x":1},"b":1}}
        {"type":"REASONING_ENCRYPTED_VALUE","subtype":"tool-call","entityId":"c","encryptedValue":"old","encryptedValueType":"acme.v1"}
        {"type":"CUSTOM","name":"a.b","value":null}
        {"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f","delta":"2]","metadata":{"a":{"y":null}}}
        {"type":"REASONING_ENCRYPTED_VALUE","subtype":"tool-call","entityId":"c","encryptedValue":"new"}"#);
    let call = json!({
        "id": "c", "type": "function", "function": { "name": "f", "arguments": "[1,2]" },
        "encryptedValue": "new", "metadata": { "a": { "y": null }, "b": 1 },
    });
    assert_eq!(read.messages(), json!([{ "id": "c", "role": "assistant", "toolCalls": [call] }]));
    assert_eq!(read.warnings(), []);
}

#[test]
fn a_snapshot_reconciles_by_id_and_spares_roles_that_it_lacks() {
    let before = r#"
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"a","delta":"old"}
        {"type":"REASONING_MESSAGE_CHUNK","messageId":"r"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"gone"}
        {"type":"ACTIVITY_SNAPSHOT","messageId":"x","activityType":"t","content":{}}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"b"}"#;
    let after = |messages: &[(&str, &str)]| {
        let message = |&(id, role)| json!({ "id": id, "role": role, "content": "new" });
        let messages: Vec<_> = messages.iter().map(message).collect();
        run(&format!("{before}\n{}", json!({ "type": "MESSAGES_SNAPSHOT", "messages": messages })))
    };
    let read = after(&[("u", "user"), ("b", "assistant"), ("a", "assistant")]);
    assert_eq!(read.each("id"), json!(["a", "r", "x", "b", "u"]));
    assert_eq!(read.each("content")[0], "new");
    assert_eq!(after(&[("r2", "reasoning")]).each("id"), json!(["x", "r2"]));
}

#[test]
fn an_activity_is_replaced_kept_and_patched() {
    let read = run(r#"
        {"type":"ACTIVITY_SNAPSHOT","messageId":"x","activityType":"a","content":{"old":1},"subagentRunId":"s","metadata":{"k":1}}
        {"type":"ACTIVITY_SNAPSHOT","messageId":"x","activityType":"b","content":{"n":1}}
        {"type":"ACTIVITY_SNAPSHOT","messageId":"x","activityType":"c","content":{},"replace":false,"metadata":{"l":2}}
        {"type":"ACTIVITY_DELTA","messageId":"x","activityType":"d","patch":[{"op":"add","path":"/m","value":2}]}
        {"type":"ACTIVITY_DELTA","messageId":"x","activityType":"e","patch":[{"op":"add","path":"","value":2}]}
        {"type":"ACTIVITY_DELTA","messageId":"y","activityType":"e","patch":[]}
        {"type":"REASONING_ENCRYPTED_VALUE","subtype":"message","entityId":"x","encryptedValue":"v"}"#);
    let activity = json!({
        "id": "x", "role": "activity", "activityType": "d",
        "content": { "n": 1, "m": 2 }, "metadata": { "k": 1, "l": 2 },
    });
    assert_eq!(read.messages(), json!([activity]));
    let expected = [(Rule::Act9, "patch"), (Rule::Act6, "messageId"), (Rule::Reas8, "entityId")];
    assert_eq!(read.warnings(), expected);
}

#[test]
fn an_echoed_input_gives_the_history_and_the_first_state() {
    let read = stream(
        r#"{"type":"RUN_STARTED","threadId":"t","runId":"r","input":{"threadId":"t","runId":"r","state":{"n":1},"messages":[{"id":"u","role":"user","content":"Hi"}]}}
        {"type":"STATE_DELTA","delta":[{"op":"copy","from":"/n","path":"/m"}]}"#,
    );
    assert_eq!(
        (read.each("id"), &**read.consumer.state()),
        (json!(["u"]), &json!({ "n": 1, "m": 1 }))
    );
}

#[test]
fn only_the_first_echoed_state_is_applied() {
    let turn = |run: &str, state: &str, key: &str| {
        let ids = format!(r#""threadId":"t","runId":"{run}""#);
        format!(
            r#"{{"type":"RUN_STARTED",{ids},"protocolVersion":"1.0","input":{{{ids},{state}"messages":[]}}}}
            {{"type":"STATE_DELTA","delta":[{{"op":"replace","path":"/{key}","value":"{run}"}}]}}
            {{"type":"RUN_FINISHED",{ids}}}
            "#
        )
    };
    let lines = turn("r1", r#""state":{"a":0,"b":0,"c":0},"#, "a")
        + &turn("r2", r#""state":{},"#, "b")
        + &turn("r3", "", "c");
    assert_eq!(stream(&lines).consumer.state(), &json!({ "a": "r1", "b": "r2", "c": "r3" }));

    let (mut verifier, mut faults) = (Verifier::new(), Vec::new());
    lines.trim().lines().for_each(|line| verifier.push_json(line, &mut faults));
    assert_eq!(faults, []);
}

#[test]
fn a_consumer_can_be_shared_between_threads() {
    let read = run(r#"{"type":"STATE_SNAPSHOT","snapshot":7}"#);
    let state = std::thread::scope(|scope| scope.spawn(|| read.consumer.state()).join().unwrap());
    assert_eq!(*state, 7);
}

#[test]
fn a_failure_abandons_subagents_and_overrides_a_finish() {
    let error = r#"{"type":"RUN_ERROR","message":"Down.","usage":[{"inputTokens":3}]}"#;
    let read = stream(&format!(
        r#"{START}
        {{"type":"SUBAGENT_STARTED","subagentRunId":"a","name":"n"}}
        {{"type":"SUBAGENT_STARTED","subagentRunId":"b","name":"n","parentSubagentRunId":"a"}}
        {{"type":"SUBAGENT_FINISHED","subagentRunId":"b"}}
        {error}"#
    ));
    let statuses: Vec<_> = read.consumer.subagents().iter().map(|it| it.status.clone()).collect();
    assert_eq!(statuses, [SubagentStatus::Abandoned, SubagentStatus::Finished { result: None }]);
    assert_eq!(read.consumer.usage()[0].input_tokens, Some(3));

    assert_eq!(
        stream(&[START, FINISH, error].join("\n")).consumer.outcome().to_string(),
        "the run failed: Down."
    );
    let second_run = stream(&[START, FINISH, &START.replace("\"r\"", "\"r2\"")].join("\n"));
    assert_eq!(second_run.consumer.outcome(), &Outcome::Truncated);
}

#[test]
fn each_event_reports_what_it_changed() {
    let (mut consumer, mut changes) = (Consumer::new(), Vec::new());
    for event in [
        START,
        r#"{"type":"STATE_SNAPSHOT","snapshot":7}"#,
        r#"{"type":"STEP_STARTED","stepName":"s"}"#,
        r#"{"type":"TEXT_MESSAGE_START","messageId":"m"}"#,
        r#"{"type":"TOOL_CALL_START","toolCallId":"c","toolCallName":"f","parentMessageId":"m"}"#,
        r#"{"type":"SUBAGENT_STARTED","subagentRunId":"s","name":"scout"}"#,
        r#"{"type":"MESSAGES_SNAPSHOT","messages":[]}"#,
    ] {
        let describe = |change: Change<'_>| match change {
            Change::Message(message) => message.id.clone(),
            Change::ToolCall { message, call } => format!("{}.{}", message.id, call.id),
            Change::State(state) => state.to_string(),
            Change::Subagent(subagent) => subagent.name.clone(),
            other => format!("{other:?}"),
        };
        consumer.push_json(event, |_, change| changes.push(describe(change))).unwrap();
    }
    assert_eq!(changes, ["Run", "7", "None", "m", "m.c", "scout", "Messages"]);
}

#[test]
fn the_next_input_continues_the_thread_and_answers_each_interrupt() {
    let first = r#"{"threadId":"t","runId":"r","state":{"n":1},"messages":[{"id":"u","role":"user","content":"Hi"}]}"#;
    let first = read_input(first).unwrap().value;
    let mut consumer = Consumer::new().starting_from(&first);
    for event in [
        START,
        r#"{"type":"STATE_DELTA","delta":[{"op":"replace","path":"/n","value":2}]}"#,
        r#"{"type":"ACTIVITY_SNAPSHOT","messageId":"x","activityType":"t","content":{}}"#,
        r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r","outcome":{"type":"interrupt","interrupts":[{"id":"i","reason":"ask"}]}}"#,
    ] {
        consumer.push_json(event, |_, _| {}).unwrap();
    }
    let next = |ids: &[&str]| {
        consumer.next_input("r2", ids.iter().copied().map(ResumeEntry::cancelled).collect())
    };
    assert_eq!(next(&[]), Err(ResumeError::Unanswered("i".into())));
    assert_eq!(next(&["i", "j"]), Err(ResumeError::Unknown("j".into())));
    let input = next(&["i"]).unwrap();
    assert_eq!((input.messages, input.state), (first.messages, Some(json!({ "n": 2 }).into())));
    assert_eq!((&*input.thread_id, input.protocol_version.as_deref()), ("t", Some("1.0")));
}

#[test]
fn an_echo_with_no_state_does_not_empty_one_that_was_lost_track_of() {
    let delta =
        |key| format!(r#"{{"type":"STATE_DELTA","delta":[{{"op":"remove","path":"/{key}"}}]}}"#);
    let ids = r#""threadId":"t","runId":"r2""#;
    let echo = format!(r#"{{"type":"RUN_STARTED",{ids},"input":{{{ids},"messages":[]}}}}"#);
    let snapshot = r#"{"type":"STATE_SNAPSHOT","snapshot":{"a":0}}"#;
    let (mut verifier, mut faults) = (Verifier::new(), Vec::new());
    for line in [START, snapshot, &delta("b"), FINISH, &echo, &delta("a")] {
        verifier.push_json(line, &mut faults);
    }
    faults.retain(|fault| fault.rule == Rule::Snap5);
    assert_eq!(faults.iter().map(|fault| fault.at.event).collect::<Vec<_>>(), [3]);
}
