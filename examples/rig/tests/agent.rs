//! Real rig agent loops: over rig's scripted model, and over HTTP through the example.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;

use agui_observer::consumer::{Consumer, Outcome};
use agui_observer::model::RunAgentInput;
use agui_observer::{Draft, Editable, Framed, Item, Observer, Verdict, rig};
use futures_util::StreamExt;
use rig_agent::AgentBuilder;
use rig_agent::agent::{
    AgentHook, HookContext, InvalidToolCallAction, InvalidToolCallContext, ModelTurnAction,
    ModelTurnFinished, OutcomeAction, OutcomeEvent,
};
use rig_agent::test_utils::{MockAddTool, MockFailingTool, MockImageGeneratorTool};
use rig_agent::tool::ToolErrorKind;
use rig_core::completion::Usage;
use rig_core::effect::Answered;
use rig_core::message::AssistantContent;
use rig_core::test_utils::{MockCompletionModel, MockStreamEvent as Mock};
use serde_json::{Value, json};
use wire_core::{Encoder, Framing, ValueAsSerde};

/// What a client makes of AG-UI lines, which must earn no warning.
fn fold(lines: &[u8]) -> (Consumer, Vec<Value>) {
    let mut consumer = Consumer::new().framing(Framing::JsonLines);
    consumer.push(lines, |_, _| {}).unwrap();
    consumer.finish(|_, _| {});
    assert_eq!(consumer.warnings(), []);
    let messages = consumer.messages().map(|message| json!(ValueAsSerde(message))).collect();
    (consumer, messages)
}

/// Runs the scripted turns, and gives the AG-UI lines and the envelopes.
async fn run(turns: Vec<Vec<Mock>>) -> (String, String) {
    let agent = AgentBuilder::new(MockCompletionModel::from_stream_turns(turns))
        .tool(MockAddTool)
        .tool(MockImageGeneratorTool)
        .tool(MockFailingTool::new(ToolErrorKind::NotFound))
        .build();
    let (mut observer, mut lines, mut envelopes) = (Observer::new(), Vec::new(), Vec::new());
    let mut events = rig::events(agent.prompt("Go.").max_turns(3).stream());
    while let Some(event) = events.next().await {
        observer.observe_into(&event, &mut Framed::new(Framing::JsonLines, &mut lines)).unwrap();
        Encoder::new().encode_framed(&event, Framing::JsonLines, &mut envelopes).unwrap();
    }
    (String::from_utf8(lines).unwrap(), String::from_utf8(envelopes).unwrap())
}

fn end() -> Mock {
    let mut usage = Usage::default();
    (usage.input_tokens, usage.output_tokens) = (Some(10), Some(3));
    Mock::final_response(usage)
}

fn contents<'a>(messages: &'a [Value], role: &str) -> Vec<&'a Value> {
    messages.iter().filter(|m| m["role"] == role).filter_map(|m| m.get("content")).collect()
}

#[tokio::test]
async fn reasoning_calls_with_a_reused_id_and_an_answer() {
    let streamed_call = vec![
        Mock::reasoning_delta("Add "),
        Mock::reasoning_delta("them."),
        Mock::text("Adding."),
        Mock::tool_call_name_delta("call_1", "add"),
        Mock::tool_call_arguments_delta("call_1", r#"{"x":2,"#),
        Mock::tool_call_arguments_delta("call_1", r#""y":3}"#),
        Mock::tool_call_end("call_1"),
        end(),
    ];
    let whole_call = vec![
        Mock::reasoning("Again."),
        Mock::tool_call("call_1", "add", json!({"x": 5, "y": 1})),
        end(),
    ];
    let (lines, _) =
        run(vec![streamed_call, whole_call, vec![Mock::text("It is "), Mock::text("6."), end()]])
            .await;

    let (consumer, messages) = fold(lines.as_bytes());
    assert_eq!(contents(&messages, "reasoning"), ["Add them.", "Again."]);
    assert_eq!(contents(&messages, "assistant"), ["Adding.", "It is 6."]);
    assert_eq!(contents(&messages, "tool"), ["5", "6"]);
    let calls: Vec<_> = messages.iter().filter_map(|message| message["toolCalls"].get(0)).collect();
    assert_eq!(calls[0]["function"], json!({"name": "add", "arguments": r#"{"x":2,"y":3}"#}));
    assert_ne!(calls[0]["id"], calls[1]["id"]);
    assert!(
        matches!(consumer.outcome(), Outcome::Success { pending_tool_call_ids, .. } if pending_tool_call_ids.is_empty())
    );
    assert_eq!(
        (consumer.usage()[0].input_tokens, consumer.usage()[0].total_tokens),
        (Some(30), Some(39))
    );
}

#[tokio::test]
async fn a_tools_bytes_and_failure_text_stay_out() {
    let calls = vec![
        Mock::tool_call("a", "generate_test_image", json!({})),
        Mock::tool_call("b", "flaky_tool", json!({})),
        end(),
    ];
    let (lines, envelopes) = run(vec![calls, vec![Mock::text("Sorry."), end()]]).await;

    let (_, messages) = fold(lines.as_bytes());
    let results: Vec<_> = messages.iter().filter(|message| message["role"] == "tool").collect();
    assert!(
        results[0]["content"][0]["text"].as_str().unwrap().contains(r#""payload_omitted":true"#)
    );
    assert_eq!(results[1]["metadata"]["wire.failed"], true);
    let failure = rig_agent::test_utils::MockFailure.to_string();
    assert!(!lines.contains(&failure) && !envelopes.contains(&failure));
    assert!(envelopes.contains(r#""result":{"error":{"code":"internal_error""#));
}

#[tokio::test]
async fn a_provider_error_in_mid_text_is_masked() {
    let (lines, envelopes) =
        run(vec![vec![Mock::text("So far"), Mock::error("key sk-secret")]]).await;
    let (consumer, messages) = fold(lines.as_bytes());
    assert_eq!(contents(&messages, "assistant"), ["So far"]);
    assert!(
        matches!(consumer.outcome(), Outcome::Error { message, .. } if message == "The agent turn failed.")
    );
    assert!(!lines.contains("sk-secret") && !envelopes.contains("sk-secret"));
}

/// Retries, stops or replaces a turn whose text is `rejected`, `stop` or `replace`.
struct Moderator;

fn has_text(content: &[AssistantContent], expected: &str) -> bool {
    content.iter().any(|part| matches!(part, AssistantContent::Text(it) if it.text == expected))
}

impl AgentHook for Moderator {
    async fn on_model_turn_finished(
        &self,
        _: &HookContext,
        turn: ModelTurnFinished<'_>,
    ) -> ModelTurnAction {
        if has_text(turn.content, "rejected") {
            ModelTurnAction::repeat()
        } else if has_text(turn.content, "stop") {
            ModelTurnAction::Stop("policy 7".into())
        } else {
            ModelTurnAction::Continue
        }
    }

    async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        match event.outcome {
            Ok(Answered::Completion(response)) if has_text(&response.choice, "replace") => {
                let mut response = (**response).clone();
                response.choice = vec![AssistantContent::text("replacement")];
                OutcomeAction::Replace(Ok(Answered::Completion(response.into())))
            }
            _ => OutcomeAction::Proceed,
        }
    }

    async fn on_invalid_tool_call(
        &self,
        _: &HookContext,
        _: &InvalidToolCallContext,
    ) -> Option<InvalidToolCallAction> {
        Some(InvalidToolCallAction::Retry { feedback: "No such tool.".into() })
    }
}

struct ModeratedRun {
    consumer: Consumer,
    lines: String,
    log: Vec<String>,
}

impl ModeratedRun {
    /// Runs `turns` for a client that has a history, after a message of the host's own. The
    /// observer is exported and restored after each rig event.
    async fn run(turns: Vec<Vec<Mock>>) -> Self {
        let input =
            r#"{"threadId":"t","runId":"r","messages":[{"id":"u","role":"user","content":"Go."}]}"#;
        let input: RunAgentInput = wire_core::decode_value(input).unwrap();
        let (sender, log) = mpsc::channel();
        let fresh = Observer::new()
            .for_input(&input)
            .on_masked(move |error| sender.send(error.to_string()).unwrap())
            .with_processor(|draft: &mut Draft| {
                if let Editable::Text(delta) = draft.content() {
                    *delta = delta.replace("hunter2", "***").into();
                }
                Ok(Verdict::Keep)
            });
        let model = MockCompletionModel::from_stream_turns(turns);
        let agent = AgentBuilder::new(model).tool(MockAddTool).add_hook(Moderator).build();
        let prompt = agent.prompt("Go.").max_turns(9).max_invalid_tool_call_retries(1);

        let (mut observer, mut lines) = (fresh.clone(), Vec::new());
        let mut sink = Framed::new(Framing::JsonLines, &mut lines);
        observer.observe_into(&[Item::text("Hello."), Item::ResponseEnd], &mut sink).unwrap();
        let mut events = rig::events(prompt.stream());
        while let Some(event) = events.next().await {
            observer.observe_into(&event, &mut sink).unwrap();
            observer = fresh.clone().restore(&observer.export()).unwrap();
        }
        let mut consumer = Consumer::new().framing(Framing::JsonLines).starting_from(&input);
        consumer.push(&lines, |_, _| {}).unwrap();
        consumer.finish(|_, _| {});
        assert_eq!(consumer.warnings(), []);
        Self { consumer, lines: String::from_utf8(lines).unwrap(), log: log.try_iter().collect() }
    }

    /// Each message after the prompt and the host's, as `ROLE CONTENT CALL_COUNT`.
    fn get_history(&self) -> Vec<String> {
        let describe_message = |message| {
            let message = json!(ValueAsSerde(message));
            let get_text = |key| message[key].as_str().unwrap_or_default();
            let call_count = message["toolCalls"].as_array().map_or(0, Vec::len);
            format!("{} {} {call_count}", get_text("role"), get_text("content"))
        };
        let mut history: Vec<_> = self.consumer.messages().map(describe_message).collect();
        let rest = history.split_off(2);
        assert_eq!(history, ["user Go. 0", "assistant Hello. 0"]);
        rest
    }
}

fn call_add(id: &str) -> Mock {
    Mock::tool_call(id, "add", json!({"x": 1, "y": 2}))
}

#[tokio::test]
async fn a_turns_text_and_calls_are_one_assistant_message() {
    let run = ModeratedRun::run(vec![
        vec![call_add("a"), call_add("b"), end()],
        vec![call_add("c"), Mock::text("More."), call_add("d"), end()],
        vec![Mock::text("Do"), Mock::reasoning("Hm."), Mock::text("ne."), end()],
    ])
    .await;
    let result = "tool 3 0";
    assert_eq!(
        run.get_history()[..6],
        ["assistant  2", result, result, "assistant More. 2", result, result]
    );
    assert!(!run.lines.contains("MESSAGES_SNAPSHOT"));
}

#[tokio::test]
async fn a_retried_turn_leaves_the_history_and_the_rest_stays() {
    let rejected = || vec![Mock::reasoning("Bad idea."), Mock::text("rejected"), end()];
    let run = ModeratedRun::run(vec![
        vec![Mock::reasoning("Add."), Mock::text("Key hunter2."), call_add("a"), end()],
        rejected(),
        rejected(),
        vec![Mock::text("Done."), end()],
    ])
    .await;
    assert_eq!(
        run.get_history(),
        ["reasoning Add. 0", "assistant Key ***. 1", "tool 3 0", "assistant Done. 0"]
    );
    assert!(!run.lines.contains("hunter2"));

    let run = ModeratedRun::run(vec![rejected(), vec![Mock::text("Done."), end()]]).await;
    assert_eq!(run.get_history(), ["reasoning  0", "assistant Done. 0"]);
}

#[tokio::test]
async fn a_replaced_turn_has_the_hooks_text() {
    let run = ModeratedRun::run(vec![vec![Mock::text("replace"), end()]]).await;
    assert_eq!(run.get_history(), ["assistant replacement 0"]);
}

#[tokio::test]
async fn a_retried_invalid_call_is_answered_before_the_next_turn() {
    let invalid = vec![Mock::text("Try."), Mock::tool_call("a", "missing", json!({})), end()];
    let run = ModeratedRun::run(vec![invalid, vec![Mock::text("Done."), end()]]).await;
    assert_eq!(
        run.get_history(),
        ["assistant Try. 1", "tool The tool call failed. 0", "assistant Done. 0"]
    );
}

#[tokio::test]
async fn a_hooks_stop_cancels_and_an_internal_fault_fails_and_both_are_logged() {
    let run = ModeratedRun::run(vec![vec![Mock::text("stop"), end()]]).await;
    assert!(matches!(run.consumer.outcome(), Outcome::Cancelled));
    assert_eq!(run.log, ["policy 7"]);
    assert!(!run.lines.contains("policy 7"));

    // rig can neither retry nor replace a turn that has a call.
    for text in ["rejected", "replace"] {
        let run = ModeratedRun::run(vec![vec![Mock::text(text), call_add("a"), end()]]).await;
        assert!(matches!(run.consumer.outcome(), Outcome::Error { .. }));
        assert!(run.log.concat().contains("tool-bearing"), "{:?}", run.log);
        assert!(!run.lines.contains("tool-bearing") && !run.lines.contains("TOOL_CALL"));
    }
}

#[test]
fn the_example_talks_to_an_openai_compatible_endpoint() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base_url = format!("http://{}/v1", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let mut request = BufReader::new(listener.accept().unwrap().0);
        let head: Vec<_> = request
            .by_ref()
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        request.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();

        let chunk = |text, finish: Value| {
            let choice = json!({"index": 0, "delta": {"content": text}, "finish_reason": finish});
            format!(
                "data: {}\n\n",
                json!({"id": "r", "object": "chat.completion.chunk", "model": "m", "choices": [choice]})
            )
        };
        let body = chunk("Rivers ", Value::Null)
            + &chunk("bring salt.", json!("length"))
            + "data: [DONE]\n\n";
        write!(
            request.get_mut(),
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n{body}"
        )
        .unwrap();
        head
    });

    let output = Command::new(env!("CARGO_BIN_EXE_rig-example"))
        .args(["m", "Why is the sea salty?"])
        .envs([("OPENAI_BASE_URL", &*base_url), ("OPENAI_API_KEY", "none"), ("NO_PROXY", "*")])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(contents(&fold(&output.stdout).1, "assistant"), ["Rivers bring salt."]);
    assert!(String::from_utf8_lossy(&output.stdout).contains(r#""wire.stopReason":"length""#));
    assert!(server.join().unwrap()[0].starts_with("POST /v1/chat/completions"));
}
