use std::collections::HashSet;

use agui_observer::{Line, axio, marks};
use serde_json::{Value, json};
use wire_core::{Decoded, WireEvent};

use super::{brief, fixture, lines, plain, run_lines, value};

const END: &str = r#"{"version":1,"type":"SessionEndEvent","data":{"stop_reason":"end_turn","total_usage":{"input_tokens":0,"output_tokens":0}}}"#;

fn decode(line: &str) -> axio::Event<'_> {
    match wire_core::decode(line).unwrap() {
        Decoded::Event(event) => event,
        Decoded::Unknown { type_name } => panic!("{type_name} is unknown"),
    }
}

#[test]
fn all_28_types_encode_to_the_bytes_that_they_were_read_from() {
    let (recording, mut types) = (fixture("axio/all-events.jsonl"), HashSet::new());
    for line in recording.split_terminator('\n') {
        let event = decode(line);
        assert_eq!(wire_core::to_string(&event).unwrap(), line);
        types.insert(event.type_name());
    }
    assert_eq!(types.len(), 28);
}

#[test]
fn runs_give_the_pinned_output() {
    for name in [
        "cancelled",
        "citation",
        "image-output",
        "max-tokens",
        "provider-error",
        "reasoning",
        "refusal",
        "refusal-blocked",
        "repetition",
        "text",
        "tool-failed",
        "tool-parallel-shared-index",
        "tool-streaming",
    ] {
        let events = run_lines(plain(), &fixture(&format!("axio/{name}.jsonl")));
        insta::assert_snapshot!(name, lines(&events));
    }
}

#[test]
fn a_refusal_and_a_cut_answer_can_be_told_from_an_answer() {
    for (name, reason) in
        [("text", "end_turn"), ("refusal", "refusal"), ("max-tokens", "max_tokens")]
    {
        let events = run_lines(plain(), &fixture(&format!("axio/{name}.jsonl")));
        assert_eq!(marks::stop_reason(events.last().unwrap()).unwrap(), reason);
        assert_eq!(events.iter().any(marks::is_refusal), name == "refusal");
    }
}

#[test]
fn no_type_is_dropped_and_no_bytes_get_through() {
    let recording = fixture("axio/all-events.jsonl");
    for line in recording.split_terminator('\n').filter(|line| !line.contains(r#""delta":"""#)) {
        let mut events = plain().observe(&[Line(line), Line(END)]).unwrap();
        assert!(!lines(&events).contains("base64"), "{line}");
        events.truncate(events.len() - usize::from(!line.contains("SessionEndEvent")));
        assert!(events.len() > 1, "{line}");
    }
}

#[test]
fn an_unknown_type_becomes_custom_in_any_key_order() {
    let line = r#"{"data": {"in": [{"data": "AQI=", "encoding": "base64"}], "n": 1.50}, "type": "New", "version": 3}"#;
    let events = plain().observe(&Line(line)).unwrap();
    let value = r#"{"in":[{"payload_omitted":true,"size_bytes":2}],"n":1.50}"#;
    assert!(lines(&events).ends_with(&format!("\"name\":\"axio.New\",\"value\":{value}}}\n")));
}

#[test]
fn a_line_that_is_nested_too_deeply_is_refused_whatever_its_first_key() {
    for start in
        [r#"{"data":"#, r#"{"version":1,"type":"New","data":"#, r#"{"thread_id":"t","event":{"a":"#]
    {
        let line = format!("{start}{}", "[".repeat(200_000));
        let refusal = plain().observe(&Line(&line)).unwrap_err().to_string();
        assert!(refusal.contains("128"), "{refusal}");
    }
}

#[test]
fn a_signature_is_one_value_on_the_message_that_it_signs() {
    let source = [
        event("ReasoningDelta", r#""index":0,"delta":"hm""#),
        event("TextDelta", r#""index":0,"delta":"a""#),
        event("ReasoningSignature", r#""index":0,"signature":"x""#),
        event("ReasoningSignature", r#""index":0,"signature":"y""#),
        event("ReasoningSignature", r#""index":1,"signature":"z","redacted":true"#),
        END.to_owned(),
    ];
    let mut signatures = brief(&run_lines(plain(), &source.join("\n")));
    signatures.retain(|event| event.starts_with("REASONING_ENCRYPTED_VALUE"));
    assert_eq!(
        signatures,
        [
            "REASONING_ENCRYPTED_VALUE message r:message-1 xy",
            "REASONING_ENCRYPTED_VALUE message r:message-3 z",
        ]
    );
}

#[test]
fn public_envelopes_differ_only_in_the_text_of_failures() {
    let recording = fixture("axio/tool-failed.jsonl") + &fixture("axio/all-events.jsonl");
    for line in recording.split_terminator('\n') {
        let (public, mut event) = (axio::public_envelope(line).unwrap(), decode(line));
        let masked = event.mask_failure();
        assert_eq!(public, wire_core::to_string(&event).unwrap());
        assert_eq!(masked.is_some(), line.contains(r#""is_error":true"#));
        assert!(masked.is_none_or(|text| !public.contains(&text)));
    }
    let leaky = r#"{"version":1,"type":"Error","data":{"exception":"secret"}}"#;
    assert!(!axio::public_envelope(leaky).unwrap().contains("secret"));
}

fn event(kind: &str, data: &str) -> String {
    format!(r#"{{"version":1,"type":"{kind}","data":{{{data}}}}}"#)
}

fn start(index: u8, id: &str) -> String {
    event("ToolUseStart", &format!(r#""index":{index},"tool_use_id":"{id}","name":"f""#))
}

fn arguments(index: u8, id: &str, text: &str) -> String {
    let data = format!(r#""index":{index},"tool_use_id":"{id}","partial_json":"{text}""#);
    event("ToolInputDelta", &data)
}

/// The events of a run that begin with `prefix`, without it.
fn those(prefix: &str, source: &[String]) -> Vec<String> {
    let events = brief(&run_lines(plain(), &format!("{}\n{END}", source.join("\n"))));
    events.iter().filter_map(|event| event.strip_prefix(prefix)).map(str::to_owned).collect()
}

#[test]
fn interleaved_calls_that_share_an_id_get_their_own_arguments() {
    let source = [
        start(0, "c"),
        start(1, "c"),
        arguments(0, "c", "[1]"),
        event("BlockEnd", r#""index":0"#),
        arguments(1, "c", "second"),
        arguments(7, "c", "more"),
    ];
    assert_eq!(
        those("TOOL_CALL_", &source)[2..],
        ["ARGS c [1]", "END c", "ARGS c-2 second", "ARGS c-2 more", "END c-2"]
    );
}

#[test]
fn a_character_that_is_cut_between_deltas_is_rejoined() {
    let kinds = [
        ("TextDelta", r#""delta""#, "TEXT_MESSAGE_CONTENT r:message-1 "),
        ("ReasoningDelta", r#""delta""#, "REASONING_MESSAGE_CONTENT r:message-1 "),
        ("Refusal", r#""spoken":true,"text""#, "TEXT_MESSAGE_CONTENT r:message-1 "),
        ("ToolInputDelta", r#""tool_use_id":"c","partial_json""#, "TOOL_CALL_ARGS c "),
    ];
    let cuts: [(&[&str], &str); 5] = [
        (&["a", "b", r"c\ud83d", r"\ude42d", "e"], "abc🙂de"),
        (&[r"\ud83d", "", r"\ude42\ud83d", r"\ude43"], "🙂🙃"),
        (&["a", r"\ud83d", "b", "c"], "a\u{fffd}bc"),
        (&[r"\ud83d", r"\ud83d", r"\ude42"], "\u{fffd}🙂"),
        (&[r"\ude42a\ud83d"], "\u{fffd}a\u{fffd}"),
    ];
    for (kind, key, prefix) in kinds {
        for (pieces, whole) in cuts {
            let delta = |piece| event(kind, &format!(r#""index":0,{key}:"{piece}""#));
            let source: Vec<_> = pieces.iter().map(delta).collect();
            assert_eq!(those(prefix, &source).concat(), whole, "{kind} {pieces:?}");
        }
    }
}

#[test]
fn the_calls_of_a_response_that_the_loop_cut_are_marked_as_failed() {
    let source = [start(0, "c"), arguments(0, "c", "{"), END.replace("end_turn", "repetition")];
    let failed = r#"{"wire.failed":true} c:result c The tool call failed."#;
    assert_eq!(those("TOOL_CALL_RESULT ", &source), [failed]);
}

fn shown(raw: &Value) -> Vec<Value> {
    let holders = [
        ("ProviderEvent", r#""provider":"p","kind":"k""#, "data"),
        ("ProviderOutput", r#""provider":"p","kind":"k","index":0"#, "data"),
        ("Citation", r#""index":0"#, "raw"),
        ("Refusal", r#""index":0,"spoken":true"#, "raw"),
        ("NewType", r#""index":0"#, "any"),
    ];
    let show = |(kind, fields, key): (&str, &str, &str)| {
        let line = event(kind, &format!(r#"{fields},"{key}":{raw}"#));
        value(plain().observe(&Line(&line)).unwrap().last().unwrap())["value"][key].clone()
    };
    holders.map(show).into()
}

#[test]
fn a_providers_media_and_private_addresses_are_omitted() {
    let bytes = |size| json!({ "payload_omitted": true, "size_bytes": size });
    let address = json!({ "payload_omitted": true });
    for (mut raw, place, description) in [
        (
            json!({ "inlineData": { "mimeType": "image/png", "data": "AQI=" } }),
            "/inlineData/data",
            bytes(2),
        ),
        (json!({ "source": { "type": "base64", "data": "AQI=" } }), "/source/data", bytes(2)),
        (json!({ "type": "image_generation_call", "result": "AQI=" }), "/result", bytes(2)),
        (json!({ "type": "response.output_audio.delta", "delta": "AAAA" }), "/delta", bytes(3)),
        (json!({ "partial_image_b64": "AQI=" }), "/partial_image_b64", bytes(2)),
        (json!({ "x": ["iVBORw0KGgoAAAAN"] }), "/x/0", bytes(12)),
        (json!({ "x": "q83v".repeat(50) + &"ASNF".repeat(50) }), "/x", bytes(300)),
        (json!({ "x": "data:image/png;base64,AQI=" }), "/x", bytes(2)),
        (json!({ "x": "DATA:,secret" }), "/x", address.clone()),
        (json!({ "x": "file:///srv/a b.png" }), "/x", address.clone()),
        (json!({ "fileUri": "gs://bucket/a.png" }), "/fileUri", address.clone()),
    ] {
        let shown = shown(&raw);
        *raw.pointer_mut(place).unwrap() = description;
        assert_eq!(shown, vec![raw; 5]);
    }
}

#[test]
fn a_providers_words_ids_and_signatures_are_kept() {
    let opaque = "q83vASNF".repeat(50);
    let raw = json!({
        "encrypted_content": opaque,
        "thoughtSignature": opaque,
        "url": "HTTPS://a.example/?q=data:,x",
        "id": "ws_68a1F0c2Bd",
        "source": { "type": "text", "media_type": "text/plain", "data": "Well" },
        "words": ["data: one, two", "file: a.txt", "x".repeat(999), "Src/Main\n".repeat(99)],
    });
    assert_eq!(shown(&raw), vec![raw; 5]);
}

#[test]
fn error_text_in_a_providers_own_object_is_masked() {
    let mask = "The agent turn failed.";
    for (kind, raw, public) in [
        (
            "mcp_call",
            json!({"name": "n", "error": "key sk-1"}),
            json!({"name": "n", "error": mask}),
        ),
        (
            "response.failed",
            json!({"response": {"error": {"code": "server_error", "message": "key sk-1"}}}),
            json!({"response": {"error": {"code": "server_error", "message": mask}}}),
        ),
        ("error", json!({"detail": ["key sk-1", 7]}), json!({"detail": [mask, 7]})),
        (
            "mcp_tool_result",
            json!({"is_error": true, "tool_use_id": "t", "content": [{"type": "text", "text": "key sk-1"}]}),
            json!({"is_error": true, "tool_use_id": "t", "content": [{"type": "text", "text": mask}]}),
        ),
        (
            "mcp_call",
            json!({"error": null, "output": "an error"}),
            json!({"error": null, "output": "an error"}),
        ),
    ] {
        for name in ["ProviderEvent", "HarnessOwn"] {
            let data = json!({"provider": "p", "kind": kind, "data": raw, "index": 0});
            let line = json!({"version": 1, "type": name, "data": data}).to_string();
            let expected = json!({"provider": "p", "kind": kind, "data": public, "index": 0});

            let (sender, logged) = std::sync::mpsc::channel();
            let mut observer =
                plain().on_masked(move |error| sender.send(error.to_string()).unwrap());
            let events = observer.observe(&Line(&line)).unwrap();
            assert_eq!(value(events.last().unwrap())["value"], expected);
            assert_eq!(logged.try_recv().ok().as_deref(), (raw != public).then_some("key sk-1"));

            let envelope: Value = axio::public_envelope(&line).unwrap().parse().unwrap();
            assert_eq!(envelope["data"], expected);
        }
    }
}

#[test]
fn a_crash_without_an_error_event_is_a_run_error() {
    let (sender, logged) = std::sync::mpsc::channel();
    let observer = plain().on_masked(move |error| sender.send(error.to_string()).unwrap());
    let events = run_lines(observer, &fixture("axio/crash.jsonl"));
    assert_eq!(events.last().unwrap().type_name(), "RUN_ERROR");
    assert!(logged.try_recv().unwrap().contains("no Error event"));
}
