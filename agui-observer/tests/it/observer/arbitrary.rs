//! Arbitrary items and processors. Few ids are used, so that they clash.

use std::hash::{DefaultHasher, Hash, Hasher};

use agui_observer::model::{Interrupt, Message, PatchOp, RunAgentInput, TokenUsage};
use agui_observer::{
    CallRef, Draft, Editable, HideTool, Item, MessageKind, MessageRef, ObserveError, Observer,
    Plan, Source, Verdict,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use wire_core::{Json, JsonObject, PublicError};

const IDS: &[&str] = &["a", "b", "a-2", "a:result", "old", "r:message-1"];
const TOOLS: &[&str] = &["read", "pick", "hidden"];
const TEXTS: &[&str] = &["", "x", "{\"é\":", "🙂\n"];
const DOCUMENTS: &[&str] = &[
    r#"{}"#,
    r#"{"pad":"................................................................................","l":[1,2,3]}"#,
    r#"{"pad":"................................................................................","l":[1]}"#,
    r#"{"pad":"................................................................................","l":[1],"a/~b":null}"#,
];
const PATCHES: [&str; 2] =
    [r#"[{"op":"add","path":"/l","value":[7]}]"#, r#"[{"op":"remove","path":"/l/0"}]"#];
const INPUT: &str = r#"{"threadId":"t","runId":"r","tools":[{"name":"pick","description":""}],
    "messages":[{"id":"b","role":"assistant","toolCalls":[{"id":"old","type":"function","function":{"name":"read","arguments":""}}]}]}"#;
const SNAPSHOT: &str =
    r#"[{"id":"u","role":"user","content":"hi"},{"id":"a","role":"assistant","content":"x"}]"#;

pub fn runner(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(2027);
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() })
}

pub fn input() -> RunAgentInput {
    wire_core::decode_value(INPUT).unwrap()
}

#[derive(Clone, Copy, Debug)]
enum Action {
    Open,
    Delta,
    Sign,
    Close,
    CallStart,
    CallArgs,
    CallSign,
    CallEnd,
    CallResult,
    ResponseEnd,
    StepStart,
    StepEnd,
    State,
    Patch,
    Activity,
    Messages,
    Usage,
    ChildStart,
    ChildEnd,
    Custom,
    Finish,
    Interrupt,
    Cancel,
    Fail,
}

/// One item, of which `action` uses only some fields.
#[derive(Clone, Debug)]
pub struct Op {
    action: Action,
    agent: Option<&'static str>,
    message: MessageRef<'static>,
    id: &'static str,
    tool: &'static str,
    text: &'static str,
    document: &'static str,
    flag: bool,
}

fn op(actions: &'static [Action]) -> impl Strategy<Value = Op> {
    use MessageKind::{Reasoning, Refusal, Text};
    let message = (
        select(&[Text, Text, Reasoning, Refusal][..]),
        proptest::option::of(0..2u64),
        proptest::option::weighted(0.3, select(IDS)),
    );
    let message = message.prop_map(|(kind, index, id)| MessageRef { kind, index, id });
    let agent = proptest::option::weighted(0.35, select(&IDS[..3]));
    let words = (select(IDS), select(TOOLS), select(TEXTS), select(DOCUMENTS));
    (select(actions), agent, message, words, any::<bool>()).prop_map(
        |(action, agent, message, (id, tool, text, document), flag)| Op {
            action,
            agent,
            message,
            id,
            tool,
            text,
            document,
            flag,
        },
    )
}

/// Source events of one or two items each. An ending comes near the end, if at all.
pub fn events() -> impl Strategy<Value = Vec<Vec<Op>>> {
    use Action::*;
    const MIDDLE: &[Action] = &[
        Delta,
        Delta,
        Delta,
        Open,
        Sign,
        Close,
        CallStart,
        CallStart,
        CallArgs,
        CallSign,
        CallEnd,
        CallResult,
        ResponseEnd,
        StepStart,
        StepEnd,
        State,
        Patch,
        Activity,
        Messages,
        Usage,
        ChildStart,
        ChildStart,
        ChildEnd,
        Custom,
    ];
    const LAST: &[Action] = &[Finish, Interrupt, Interrupt, Cancel, Fail, Delta];
    let some =
        |actions, most| prop::collection::vec(prop::collection::vec(op(actions), 1..3), 0..most);
    (some(MIDDLE, 25), some(LAST, 4)).prop_map(|(middle, last)| [middle, last].concat())
}

impl Source for Op {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        let &Self { message, id, tool: name, text, document, flag, .. } = self;
        let (error, calls) = (PublicError::new("code", text), [CallRef { id, name: None }]);
        let content = JsonObject::parse(document).unwrap();
        let messages: Vec<Message>;
        let patch: Vec<PatchOp>;
        plan.within(self.agent.filter(|_| !matches!(self.action, Action::Interrupt)))?;
        plan.push(match self.action {
            Action::Open => Item::Open(message),
            Action::Delta => Item::Delta { message, text },
            Action::Sign => Item::Signature { message, value: "proof" },
            Action::Close => Item::Close(message),
            Action::CallStart => Item::CallStart { id, name },
            Action::CallArgs => Item::CallArgs { id, delta: text },
            Action::CallSign => Item::CallSignature { id, value: "proof" },
            Action::CallEnd => Item::CallEnd { id },
            Action::CallResult => {
                Item::CallResult { id, name: None, content: text.into(), failed: flag }
            }
            Action::ResponseEnd => Item::ResponseEnd,
            Action::StepStart => Item::StepStart(name),
            Action::StepEnd => Item::StepEnd(name),
            Action::State => Item::State(content.into()),
            Action::Patch => {
                patch = wire_core::decode_value(PATCHES[usize::from(flag)]).unwrap();
                Item::StatePatch(&patch)
            }
            Action::Activity => {
                Item::Activity { id, activity_type: TOOLS[usize::from(flag)], content }
            }
            Action::Messages => {
                messages = wire_core::decode_value(SNAPSHOT).unwrap();
                Item::Messages(&messages)
            }
            Action::Usage => {
                let count = |text: &str| (!text.is_empty()).then_some(text.len() as u64);
                let usage = TokenUsage {
                    input_tokens: count(text),
                    output_tokens: flag.then_some(3),
                    cached_input_tokens: count(&id[1..]),
                    ..TokenUsage::default()
                };
                Item::Usage { id: message.id, usage }
            }
            Action::ChildStart => Item::ChildStart { id, name, call: message.id },
            Action::ChildEnd => Item::ChildEnd { id, name, error: flag.then(|| error.clone()) },
            Action::Custom => {
                Item::Custom { name: "a.b", value: Json::default(), metadata: None, calls: &calls }
            }
            Action::Finish => Item::finished(),
            Action::Interrupt => {
                let interrupt = Interrupt {
                    id: id.into(),
                    reason: "external".into(),
                    tool_call_id: Some(id.into()),
                    subagent_run_id: self.agent.map(Into::into),
                    ..Interrupt::default()
                };
                Item::interrupted(vec![interrupt; 1 + usize::from(flag)])
            }
            Action::Cancel => Item::cancelled(),
            Action::Fail => Item::failed(&error),
        })
    }
}

/// A fresh observer. For most seeds it has a processor that omits, edits and fails by a hash of
/// the event, which makes it replay-stable.
pub fn observer(seed: u8) -> Observer {
    let observer = Observer::new().for_input(&input()).retain_events();
    if seed.is_multiple_of(3) {
        return observer;
    }
    observer.with_processor(HideTool::new("hidden")).with_processor(move |draft: &mut Draft| {
        let mut hasher = DefaultHasher::new();
        (seed, wire_core::to_string(draft.event())?).hash(&mut hasher);
        match (hasher.finish() % 32, draft.content()) {
            (0, _) => return Err("refused".into()),
            (1..5, _) => return Ok(Verdict::Omit),
            (5..12, Editable::Text(text) | Editable::Arguments(text)) => *text = "".into(),
            (5..12, Editable::RunResult(result)) => *result = Some(Json::default()),
            _ => {}
        }
        Ok(Verdict::Keep)
    })
}
