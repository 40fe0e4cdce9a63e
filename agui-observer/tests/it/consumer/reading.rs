use agui_observer::consumer::{Consumer, Level, Outcome, Rule, read_event, read_input};
use serde_json::json;

use super::{FINISH, START, run, stream};

#[test]
fn unknown_material_is_stripped_with_its_path() {
    let read = run(r#"
        {"type":"FUTURE"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"m","role":"narrator","extra":1}
        {"type":"REASONING_ENCRYPTED_VALUE","subtype":"step","entityId":"m","encryptedValue":"x"}
        {"type":"STATE_DELTA","delta":[{"op":"inc","path":"/n"},{"op":"add","path":"/a","value":1}]}
        {"type":"TOOL_CALL_RESULT","messageId":"t","toolCallId":"c","content":[{"type":"image","source":{"type":"ipfs"}}]}"#);
    assert_eq!(read.consumer.outcome().name(), "success");
    let paths: Vec<_> = read.warnings().into_iter().map(|(_, path)| path).collect();
    let starts = ["type", "role", "extra", "subtype", "delta[0]", "content[0]"];
    assert_eq!(paths.len(), starts.len(), "{paths:?}");
    assert!(paths.iter().zip(starts).all(|(path, start)| path.starts_with(start)), "{paths:?}");
    assert_eq!(read.each("role"), json!(["assistant", "tool"]));
    assert_eq!(read.each("content"), json!(["", []]));
    assert_eq!(read.consumer.state(), &json!({ "a": 1 }));
}

#[test]
fn a_malformed_known_value_is_fatal() {
    for event in [
        r#"{"type":"CUSTOM","name":"a.b"}"#,
        r#"{"type":"CUSTOM","name":"a.b","value":1,"timestamp":9007199254740992}"#,
        r#"{"type":"CUSTOM","name":"a.b","value":1,"timestamp":null}"#,
        r#"{"type":"CUSTOM","name":"a.b","value":1,"metadata":null}"#,
        r#"{"type":"STATE_DELTA","delta":[{"op":"move","from":"a","path":"/b"}]}"#,
        r#"{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","role":7}"#,
        r#"{"type":"REASONING_ENCRYPTED_VALUE","subtype":7,"entityId":"m","encryptedValue":"x"}"#,
        r#"{"type":"RUN_FINISHED","threadId":"t","runId":"r","outcome":[]}"#,
        r#"{"type":"RUN_ERROR","message":"x","usage":[{"inputTokens":9007199254740992}]}"#,
        r#"{"type":7}"#,
        "{}",
    ] {
        assert_eq!(run(event).rejection().map(|(_, at)| at), Some(2), "{event}");
        assert!(read_event(event).is_err(), "{event}");
    }
}

#[test]
fn nulls_that_older_versions_allowed_are_read_past() {
    let read = stream(&format!(
        r#"{START}
        {{"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f","parentMessageId":null}}
        {{"type":"RUN_FINISHED","threadId":"t","runId":"r","outcome":null}}"#
    ));
    assert_eq!(read.consumer.outcome().name(), "success");
    assert_eq!(read.warnings(), [(Rule::Evt3, "parentMessageId"), (Rule::Evt3, "outcome")]);
}

#[test]
fn every_deprecated_null_is_read_as_absent_and_reported() {
    let ids = r#""threadId":"t","runId":"r""#;
    let usage = r#""provider":null,"reasoningTokens":null,"cachedInputTokens":null,"cacheWriteInputTokens":null"#;
    let image = r#"{"type":"image","source":{"type":"url","value":"u"},"metadata":null}"#;
    let input = format!(
        r#"{{{ids},"forwardedProps":null,"messages":[{{"id":"u","role":"user","content":[{image}]}}],
        "tools":[{{"name":"f","description":"","parameters":null}}],
        "resume":[{{"interruptId":"i","status":"resolved","payload":null}}]}}"#
    );
    for members in [
        format!(r#""RUN_STARTED",{ids},"parentRunId":null,"input":null,"rawEvent":null"#),
        format!(r#""RUN_STARTED",{ids},"input":{input}"#),
        format!(r#""RUN_FINISHED",{ids},"result":null,"outcome":null,"usage":[{{{usage}}}]"#),
        format!(r#""RUN_FINISHED",{ids},"outcome":{{"type":"success","pendingToolCallIds":null}}"#),
        r#""RUN_ERROR","message":"x","usage":null"#.into(),
        r#""SUBAGENT_FINISHED","subagentRunId":"s","result":null"#.into(),
        r#""TOOL_CALL_RESULT","messageId":"m","toolCallId":"c","content":"","role":null"#.into(),
        r#""TEXT_MESSAGE_END","messageId":"m","subagentRunId":null"#.into(),
    ] {
        let json = format!(r#"{{"type":{members}}}"#);
        let read = read_event(&json).unwrap_or_else(|fault| panic!("{json}: {fault}"));
        assert_eq!(read.faults.len(), json.matches("null").count(), "{json}");
        assert!(read.faults.iter().all(|fault| fault.level == Level::Error));
        assert!(!wire_core::to_string(&read.value.unwrap()).unwrap().contains("null"));
    }
    for members in [
        format!(r#""RUN_FINISHED",{ids},"usage":null"#),
        format!(r#""RUN_FINISHED",{ids},"usage":[{{"inputTokens":null}}]"#),
        format!(r#""RUN_STARTED",{ids},"input":{{{ids},"messages":[],"parentRunId":null}}"#),
        r#""SUBAGENT_FINISHED","subagentRunId":null"#.into(),
        r#""TEXT_MESSAGE_START","messageId":"m","role":null"#.into(),
    ] {
        assert!(read_event(&format!(r#"{{"type":{members}}}"#)).is_err(), "{members}");
    }
}

#[test]
fn a_binary_part_that_mirrors_a_media_part_is_removed() {
    let source = json!({"type": "data", "value": "aGk=", "mimeType": "image/png"});
    let image = json!({"type": "image", "source": source});
    let named_image = json!({"type": "image", "source": source, "metadata": {"filename": "a.png"}});
    let binary = json!({"type": "binary", "mimeType": "image/png", "data": "aGk="});
    let with_member = |key: &str, value: &str| {
        let mut part = binary.clone();
        part[key] = value.into();
        part
    };
    let named_binary = with_member("filename", "a.png");
    for (parts, expected) in [
        (json!([image, binary]), json!([image])),
        (json!([binary, image, image]), json!([image, image])),
        (json!([binary, binary]), json!([image, image])),
        (json!([named_image, named_binary, binary]), json!([named_image])),
        (json!([image, named_binary]), json!([image, named_image])),
    ] {
        let messages = json!([{"id": "u", "role": "user", "content": parts}]);
        let read = run(&json!({"type": "MESSAGES_SNAPSHOT", "messages": messages}).to_string());
        assert_eq!(read.each("content"), json!([expected]), "{parts}");
        let request = json!({"threadId": "t", "runId": "r", "messages": messages}).to_string();
        let input = read_input(&request).unwrap().value;
        assert_eq!(input.messages.first(), read.consumer.message("u"));
    }
    let parts = json!([image, with_member("data", "aG8="), with_member("mimeType", "image/gif")]);
    let messages = json!([{"id": "u", "role": "user", "content": parts}]);
    let read = run(&json!({"type": "MESSAGES_SNAPSHOT", "messages": messages}).to_string());
    assert_eq!(read.each("content")[0].as_array().unwrap().len(), 3);
}

#[test]
fn upgrading_a_binary_part_reports_what_it_drops_and_alters_nothing_else() {
    let part = r#"{"type":"binary","mimeType":"audio/wav","data":"aGk=","url":"u","id":"f","x":1}"#;
    let raw_event = r#"{"z":1e400,"a":123456789012345678901234567890}"#;
    let json = format!(
        r#"{{"type":"MESSAGES_SNAPSHOT","rawEvent":{raw_event},
        "messages":[{{"id":"u","role":"user","content":[{part}]}}]}}"#
    );
    let read = read_event(&json).unwrap();
    assert_eq!(read.value.unwrap().base().raw_event.as_ref().unwrap().as_str(), raw_event);
    let mut keys: Vec<_> =
        read.faults[1..].iter().map(|it| it.path.rsplit('.').next().unwrap()).collect();
    keys.sort_unstable();
    assert_eq!(keys, ["id", "url", "x"]);
}

#[test]
fn a_binary_part_is_upgraded_after_many_unknown_fields() {
    let mut messages = vec![json!({"id": "u", "role": "user", "content": "", "createdAt": 1}); 300];
    let part = json!({"type": "binary", "mimeType": "image/png", "url": "https://example.com/a"});
    messages.push(json!({"id": "last", "role": "user", "content": [part]}));
    let request = json!({"threadId": "t", "runId": "r", "messages": messages}).to_string();
    let input = read_input(&request).unwrap().value;
    assert!(format!("{:?}", input.messages.last()).contains("https://example.com/a"));
}

#[test]
fn a_dropped_message_is_reported_after_many_unknown_fields() {
    let mut messages = vec![json!({"id": "u", "role": "user", "content": "", "createdAt": 1}); 300];
    messages.push(json!({"id": "last", "role": "User", "content": "Hi"}));
    let request = json!({"threadId": "t", "runId": "r", "messages": messages}).to_string();
    assert_eq!(read_input(&request).unwrap().faults.last().unwrap().path, "messages[300]");
}

#[test]
fn thinking_events_become_reasoning() {
    let message = r#"
        {"type":"THINKING_TEXT_MESSAGE_START"}
        {"type":"THINKING_TEXT_MESSAGE_CONTENT","delta":"Hm"}
        {"type":"THINKING_TEXT_MESSAGE_END"}"#;
    let span = (r#"{"type":"THINKING_START","title":"Work"}"#, r#"{"type":"THINKING_END"}"#);
    let read = run(&format!("{}{message}{message}\n{}", span.0, span.1));
    assert_eq!(read.consumer.outcome().name(), "success");
    assert_eq!(read.each("role"), json!(["reasoning", "reasoning"]));
    assert_eq!(read.each("content"), json!(["Hm", "Hm"]));
    assert!(read.consumer.warnings()[0].to_string().contains("title"));

    let orphan = run(r#"{"type":"THINKING_TEXT_MESSAGE_CONTENT","delta":"Hm"}"#);
    assert_eq!(orphan.rejection(), Some((Rule::Strm2, 2)));
}

#[test]
fn a_binary_part_becomes_a_media_part() {
    let part = r#"{"type":"binary","mimeType":"audio/wav","data":"aGk="}"#;
    let messages = format!(r#""messages":[{{"id":"u","role":"user","content":[{part}]}}]"#);
    let read = run(&format!(r#"{{"type":"MESSAGES_SNAPSHOT",{messages}}}"#));
    let source = json!({ "type": "data", "value": "aGk=", "mimeType": "audio/wav" });
    assert_eq!(read.each("content"), json!([[{ "type": "audio", "source": source }]]));

    let input = read_input(&format!(r#"{{"threadId":"t","runId":"r",{messages}}}"#)).unwrap();
    assert_eq!(input.value.messages.first(), read.consumer.message("u"));
}

#[test]
fn an_input_is_stripped_or_refused() {
    let input = |rest: &str| read_input(&format!(r#"{{"threadId":"t","runId":"r",{rest}}}"#));
    let lenient = input(r#""messages":[],"state":null,"forwardedProps":null,"x":1"#).unwrap();
    assert_eq!((lenient.value.state, lenient.faults.len()), (None, 3));
    assert!(lenient.faults.iter().all(|fault| fault.level == Level::Error));

    assert_eq!(input(r#""messages":[{"role":"user"}]"#).unwrap_err().rule, Rule::Proc2);
    assert_eq!(input(r#""messages":[],"tools":[{"name":1}]"#).unwrap_err().path, "tools[0].name");
    assert!(read_input("<html>").is_err());
}

#[test]
fn a_character_split_between_deltas_rejoins() {
    let text = |deltas: &[&str]| {
        let chunk = |d| format!(r#"{{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"{d}"}}"#);
        let read = run(&deltas.iter().map(chunk).collect::<Vec<_>>().join("\n"));
        let streamed: String =
            read.delivered.iter().filter_map(|it| it["delta"].as_str()).collect();
        assert_eq!(read.each("content"), json!([streamed]));
        (streamed, read.warnings().len())
    };
    assert_eq!(text(&[r"a\ud83c", "", r"\udf0a\ud83c", r"\udf0ab"]), ("a🌊🌊b".into(), 0));
    assert_eq!(text(&[r"\ud83c", "b"]), ("\u{fffd}b".into(), 1));
    assert_eq!(text(&[r"a\ud83c"]), ("a\u{fffd}".into(), 1));
    assert_eq!(text(&["a", r"\udf0a"]), ("a\u{fffd}".into(), 1));
}

#[test]
fn interleaved_items_keep_their_own_halves() {
    let read = run(r#"
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"a","subagentRunId":"s","delta":"\ud83c"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"b","delta":"\ud83d"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"a","delta":"\udf0a"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"b","delta":"\udc1a"}"#);
    assert_eq!(read.each("content"), json!(["🌊", "🐚"]));
}

#[test]
fn fragments_arrive_as_one_event() {
    let whole = r#"{"type":"CUSTOM","name":"a.b","value":[1]}"#;
    let frame = |index: usize, data: &str| {
        let value = json!({ "id": "f", "index": index, "count": 2, "data": data });
        json!({ "type": "CUSTOM", "name": "a13n.stream.fragment", "value": value }).to_string()
    };
    let (first, second) = (frame(0, &whole[..20]), frame(1, &whole[20..]));
    let read = run(&format!("{first}\n{second}"));
    assert_eq!(read.delivered[1], whole.parse::<serde_json::Value>().unwrap());
    assert_eq!(read.delivered.len(), 3);

    let lost = run(&first);
    assert_eq!((lost.delivered.len(), lost.warnings()), (2, vec![(Rule::Frag1, "")]));
}

#[test]
fn a_stream_cut_at_any_byte_is_truncated() {
    let chunk =
        r#"{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"潮\u00e9","timestamp":-1e3}"#;
    let body = format!("data: {START}\n\ndata: {chunk}\n\ndata: {FINISH}");
    for cut in 0..=body.len() {
        let mut consumer = Consumer::new();
        consumer.push(&body.as_bytes()[..cut], |_, _| {}).unwrap();
        let expected = if cut == body.len() { "success" } else { "truncated" };
        assert_eq!(consumer.finish(|_, _| {}).name(), expected, "cut at {cut}");
    }
}

#[test]
fn a_rejection_is_final_and_keeps_what_was_delivered() {
    let mut read = run(r#"
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"kept"}
        {"type":"TOOL_CALL_END","toolCallId":"c"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"n","delta":"unread"}"#);
    assert_eq!(read.each("content"), json!(["kept"]));
    let again = read.consumer.push_json(START, |_, _| panic!("nothing is delivered")).unwrap_err();
    assert_eq!(read.consumer.outcome(), &Outcome::Rejected(again));
}
