use agui_observer::consumer::{Level, Rule, Verifier};
use serde_json::json;

use super::{FINISH, START, run};

#[test]
fn chunks_become_start_content_and_end() {
    let read = run(r#"
        {"type":"REASONING_MESSAGE_CHUNK","messageId":"r","delta":"Hm"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"m","delta":"Hi"}
        {"type":"RAW","event":1}
        {"type":"TEXT_MESSAGE_CHUNK","metadata":{"a.b":1}}
        {"type":"TOOL_CALL_CHUNK","toolCallId":"c","toolCallName":"f","parentMessageId":"m"}
        {"type":"TOOL_CALL_CHUNK","toolCallName":"f","delta":"{}"}"#);
    assert_eq!(
        read.types(),
        "RUN_STARTED REASONING_MESSAGE_START REASONING_MESSAGE_CONTENT REASONING_MESSAGE_END \
         TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT RAW TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END \
         TOOL_CALL_START TOOL_CALL_ARGS TOOL_CALL_END RUN_FINISHED"
    );
    assert_eq!(read.each("content"), json!(["Hm", "Hi"]));
    assert_eq!(read.each("metadata"), json!([null, { "a.b": 1 }]));
}

#[test]
fn each_owner_has_a_lane() {
    let read = run(r#"
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"a","subagentRunId":"s1","delta":"a1"}
        {"type":"TEXT_MESSAGE_CHUNK","delta":"a2"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"b","subagentRunId":"s2","delta":"b1"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"p","delta":"p1"}
        {"type":"TEXT_MESSAGE_CHUNK","delta":"p2"}
        {"type":"TEXT_MESSAGE_CHUNK","subagentRunId":"s1","delta":"a3"}
        {"type":"CUSTOM","name":"x.y","value":1,"subagentRunId":"s1"}
        {"type":"TEXT_MESSAGE_CHUNK","messageId":"b","delta":"b2"}
        {"type":"STEP_STARTED","stepName":"s"}
        {"type":"TEXT_MESSAGE_CHUNK","delta":"b3"}
        {"type":"STEP_FINISHED","stepName":"s"}"#);
    assert_eq!(read.rejection(), None);
    assert_eq!(read.each("content"), json!(["a1a2a3", "b1b2b3", "p1p2"]));
    assert_eq!(read.each("subagentRunId"), json!(["s1", "s2", null]));
}

#[test]
fn a_continuation_that_contradicts_its_item_is_fatal() {
    let first = r#"{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","subagentRunId":"s1"}"#;
    for (second, rule) in [
        (r#"{"type":"TEXT_MESSAGE_CHUNK","messageId":"m","subagentRunId":"s2"}"#, Rule::Sub8),
        (r#"{"type":"TEXT_MESSAGE_CHUNK","name":"Ada"}"#, Rule::Chunk6),
        (r#"{"type":"TEXT_MESSAGE_CHUNK","subagentRunId":"s2","delta":"x"}"#, Rule::Chunk3),
        (r#"{"type":"REASONING_MESSAGE_CHUNK","delta":"x"}"#, Rule::Chunk3),
        (r#"{"type":"TEXT_MESSAGE_END","messageId":"m"}"#, Rule::Chunk2),
        (r#"{"type":"TEXT_MESSAGE_END","messageId":"m","subagentRunId":"s1"}"#, Rule::Chunk2),
    ] {
        assert_eq!(run(&format!("{first}\n{second}")).rejection(), Some((rule, 3)), "{second}");
    }
}

#[test]
fn a_chunk_cannot_leave_out_a_huge_id() {
    let (huge, plain) = ("x".repeat(70_000), json!({ "type": "TEXT_MESSAGE_CHUNK", "delta": "a" }));
    for key in ["messageId", "subagentRunId"] {
        let mut first = json!({ "type": "TEXT_MESSAGE_CHUNK", "messageId": "m", "delta": "a" });
        first[key] = huge.as_str().into();
        assert_eq!(run(&format!("{first}\n{first}")).each("content"), json!(["aa"]));

        let (mut verifier, mut faults) = (Verifier::new(), Vec::new());
        let lines = format!("{START}\n{first}\n{plain}\n{plain}\n{FINISH}");
        lines.lines().for_each(|line| verifier.push_json(line, &mut faults));
        faults.retain(|fault| fault.level > Level::Warning && fault.at.event > 1);
        let found: Vec<_> = faults.iter().map(|fault| (fault.rule, fault.at.event)).collect();
        assert_eq!(found, [(Rule::Limit1, 3)]);
    }
}
