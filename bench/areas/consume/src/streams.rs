//! Seeded streams of many shapes.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use timing::text::{self, Rng};

/// One run, as the JSON text of each event.
pub struct Run {
    pub events: Vec<String>,
    id: String,
    rng: Rng,
}

pub struct Shape {
    /// What `size` counts.
    pub name: &'static str,
    pub size: usize,
    pub write: fn(&mut Run, usize),
    pub doors: &'static [&'static str],
    /// The exit status that each door must give.
    pub status: i32,
}

const fn valid(size: usize, name: &'static str, write: fn(&mut Run, usize)) -> Shape {
    Shape { name, size, write, doors: &["Consumer", "check", "fold", "render"], status: 0 }
}

/// A consumer stops at the first fault, so these go only through the doors that read on.
const fn faulty(size: usize, name: &'static str, write: fn(&mut Run, usize)) -> Shape {
    Shape { doors: &["check", "render"], status: 1, ..valid(size, name, write) }
}

const EVERY_DOOR: &[&str] = &["Consumer", "bytewise", "Checker", "check", "fold", "render"];

pub const SHAPES: &[Shape] = &[
    Shape { doors: EVERY_DOOR, ..valid(20_000, "tokens", token_mix) },
    valid(20_000, "tokens with sorted keys and spaces", foreign_mix),
    valid(20_000, "CJK tokens", |run, tokens| run.say(tokens, |_| "潮汐の満ち".into())),
    valid(20_000, "escape-heavy tokens", escapes),
    valid(20_000, "chunks", chunks),
    valid(10_000, "tokens, each with an unknown field", newer_producer),
    valid(10_000, "short messages", short_messages),
    valid(1_000, "parallel children", children),
    valid(2_000, "children, each inside the last", chain),
    valid(5_000, "calls answered at the end", late_results),
    valid(5_000, "runs", runs),
    Shape { doors: EVERY_DOOR, ..valid(2_000_000, "bytes in one tool result", large_result) },
    valid(10_000, "keys of state, and as many patches", patches),
    valid(5_000, "elements of state, each replaced at the front", queue),
    valid(5_000, "keys of state, each removed at the front", removals),
    valid(5_000, "moves of a value with as many elements", moves),
    valid(5_000, "deltas that extend an activity", activity),
    valid(2_000, "snapshots that each spare as many messages", sparing_snapshots),
    faulty(10_000, "messages left open", |run, messages| left_open(run, messages, 0)),
    faulty(5_000, "run starts among as many open messages", |run, n| left_open(run, n, n)),
    faulty(10_000, "tokens of messages that never started", orphans),
];

impl Run {
    pub fn new(write: fn(&mut Self, usize), size: usize) -> Self {
        let mut run = Self { events: Vec::new(), id: String::new(), rng: Rng::with_seed(7) };
        run.start();
        write(&mut run, size);
        run.finish();
        run
    }

    fn start(&mut self) {
        self.id = format!("r{}", self.events.len());
        self.add(json!({ "type": "RUN_STARTED", "threadId": "t", "runId": self.id, "protocolVersion": "1.0" }));
    }

    fn finish(&mut self) {
        self.add(json!({ "type": "RUN_FINISHED", "threadId": "t", "runId": self.id }));
    }

    pub fn sse(&self) -> Vec<u8> {
        self.events.iter().flat_map(|event| ["data: ", event, "\n\n"]).collect::<String>().into()
    }

    fn add(&mut self, event: Value) {
        self.events.push(event.to_string());
    }

    fn set_state(&mut self, state: Value) {
        self.add(json!({ "type": "STATE_SNAPSHOT", "snapshot": state }));
    }

    fn patch(&mut self, ops: Value) {
        self.add(json!({ "type": "STATE_DELTA", "delta": ops }));
    }

    fn id(&mut self) -> String {
        text::id(&mut self.rng)
    }

    fn deltas(
        &mut self,
        kind: &str,
        key: &str,
        id: &str,
        count: usize,
        token: fn(&mut Rng) -> String,
    ) {
        for _ in 0..count {
            let delta = Value::from(token(&mut self.rng));
            self.events.push(format!(r#"{{"type":"{kind}","{key}":"{id}","delta":{delta}}}"#));
        }
    }

    fn say(&mut self, tokens: usize, token: fn(&mut Rng) -> String) {
        let id = self.id();
        self.add(json!({ "type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant" }));
        self.deltas("TEXT_MESSAGE_CONTENT", "messageId", &id, tokens, token);
        self.add(json!({ "type": "TEXT_MESSAGE_END", "messageId": id }));
    }

    fn call(&mut self, tokens: usize) -> String {
        let id = self.id();
        self.add(json!({ "type": "TOOL_CALL_START", "toolCallId": id, "toolCallName": "search" }));
        self.deltas("TOOL_CALL_ARGS", "toolCallId", &id, tokens, text::token);
        self.add(json!({ "type": "TOOL_CALL_END", "toolCallId": id }));
        id
    }

    fn answer(&mut self, call: &str, bytes: usize) {
        let (id, content) = (self.id(), text::source_code(&mut self.rng, bytes));
        self.add(json!({ "type": "TOOL_CALL_RESULT", "messageId": id, "toolCallId": call, "content": content }));
    }
}

/// Turns of an agent: some text, then a call with streamed arguments and its result.
pub fn token_mix(run: &mut Run, events: usize) {
    while run.events.len() < events {
        let (words, arguments) = (run.rng.usize(20..400), run.rng.usize(5..60));
        run.say(words, text::token);
        let call = run.call(arguments);
        run.answer(&call, 200);
    }
}

/// The mix with `type` last and the other fields sorted.
pub fn reordered_mix(run: &mut Run, events: usize) {
    token_mix(run, events);
    for event in &mut run.events {
        *event = json!(serde_json::from_str::<BTreeMap<String, Value>>(event).unwrap()).to_string();
    }
}

/// As Python's `json.dumps(event, sort_keys=True)` spaces it, with a timestamp.
fn foreign_mix(run: &mut Run, events: usize) {
    reordered_mix(run, events);
    for (index, event) in run.events.iter_mut().enumerate() {
        let time = format!(r#""timestamp": {}, "type": "#, 1_800_000_000_000 + index);
        *event = event
            .replace("\":\"", "\": \"")
            .replace("\",\"", "\", \"")
            .replace("\"type\": ", &time);
    }
}

fn escapes(run: &mut Run, tokens: usize) {
    run.say(tokens, |rng| "\"\\\n\t\u{1}é".chars().cycle().skip(rng.usize(..6)).take(12).collect());
}

fn chunks(run: &mut Run, tokens: usize) {
    for _ in 0..tokens / 200 {
        let id = run.id();
        run.deltas("TEXT_MESSAGE_CHUNK", "messageId", &id, 200, text::token);
    }
}

fn short_messages(run: &mut Run, messages: usize) {
    (0..messages).for_each(|_| run.say(1, text::token));
}

fn children(run: &mut Run, children: usize) {
    let ids: Vec<_> = (0..children).map(|_| (run.id(), run.id())).collect();
    for (child, message) in &ids {
        run.add(json!({ "type": "SUBAGENT_STARTED", "subagentRunId": child, "name": "scout" }));
        run.add(json!({ "type": "STEP_STARTED", "subagentRunId": child, "stepName": "search" }));
        run.add(
            json!({ "type": "TEXT_MESSAGE_CHUNK", "subagentRunId": child, "messageId": message }),
        );
    }
    for (child, _) in ids.iter().cycle().take(10 * children) {
        let delta = text::token(&mut run.rng);
        run.add(json!({ "type": "TEXT_MESSAGE_CHUNK", "subagentRunId": child, "delta": delta }));
    }
    for (child, _) in &ids {
        run.add(json!({ "type": "STEP_FINISHED", "subagentRunId": child, "stepName": "search" }));
        run.add(json!({ "type": "SUBAGENT_FINISHED", "subagentRunId": child }));
    }
}

fn late_results(run: &mut Run, calls: usize) {
    let calls: Vec<_> = (0..calls).map(|_| run.call(1)).collect();
    calls.iter().for_each(|call| run.answer(call, 20));
}

fn large_result(run: &mut Run, bytes: usize) {
    let call = run.call(1);
    run.answer(&call, bytes);
}

fn patches(run: &mut Run, size: usize) {
    let rows: Value = (0..size).map(|n| (format!("row{n}"), json!({ "done": false }))).collect();
    run.set_state(json!({ "rows": rows, "log": [] }));
    for _ in 0..size {
        let path = format!("/rows/row{}/done", run.rng.usize(..size));
        let done = json!({ "op": "replace", "path": path, "value": true });
        let log = json!({ "op": "add", "path": "/log/-", "value": text::token(&mut run.rng) });
        run.patch(json!([done, log]));
    }
}

fn newer_producer(run: &mut Run, tokens: usize) {
    run.say(tokens, text::token);
    for event in &mut run.events {
        *event = event.replace("\"1.0\"", "\"1.9\"").replacen(",\"", ",\"sequence\":1,\"", 1);
    }
}

fn chain(run: &mut Run, children: usize) {
    let ids: Vec<_> = (0..children).map(|_| run.id()).collect();
    for (index, child) in ids.iter().enumerate() {
        let mut start =
            json!({ "type": "SUBAGENT_STARTED", "subagentRunId": child, "name": "scout" });
        if index > 0 {
            start["parentSubagentRunId"] = json!(ids[index - 1]);
        }
        run.add(start);
        run.add(json!({ "type": "TEXT_MESSAGE_CHUNK", "subagentRunId": child, "messageId": child, "delta": "Down." }));
    }
    for child in ids.iter().rev() {
        run.add(json!({ "type": "SUBAGENT_FINISHED", "subagentRunId": child }));
    }
}

fn runs(run: &mut Run, runs: usize) {
    for _ in 0..runs {
        run.say(1, text::token);
        run.finish();
        run.start();
    }
}

/// One list drops its oldest entry, and another gets its newest first.
fn queue(run: &mut Run, size: usize) {
    run.set_state(json!({ "waiting": (0..size).collect::<Value>(), "done": [] }));
    for entry in 0..size {
        let newest = json!({ "op": "add", "path": "/done/0", "value": entry });
        run.patch(json!([{ "op": "remove", "path": "/waiting/0" }, newest]));
    }
}

fn removals(run: &mut Run, size: usize) {
    run.set_state((0..size).map(|n| (format!("row{n}"), n)).collect());
    (0..size).for_each(|n| run.patch(json!([{ "op": "remove", "path": format!("/row{n}") }])));
}

fn moves(run: &mut Run, size: usize) {
    run.set_state(json!({ "draft": (0..size).collect::<Value>(), "archive": {} }));
    for places in
        [["/draft", "/archive/draft"], ["/archive/draft", "/draft"]].iter().cycle().take(size)
    {
        run.patch(json!([{ "op": "move", "from": places[0], "path": places[1] }]));
    }
}

fn activity(run: &mut Run, deltas: usize) {
    run.add(json!({ "type": "ACTIVITY_SNAPSHOT", "messageId": "a", "activityType": "log", "content": { "lines": [] } }));
    for _ in 0..deltas {
        let line = json!({ "op": "add", "path": "/lines/-", "value": text::token(&mut run.rng) });
        run.add(json!({ "type": "ACTIVITY_DELTA", "messageId": "a", "activityType": "log", "patch": [line] }));
    }
}

fn sparing_snapshots(run: &mut Run, size: usize) {
    for _ in 0..size {
        let id = run.id();
        run.deltas("REASONING_MESSAGE_CHUNK", "messageId", &id, 1, text::token);
    }
    for _ in 0..size {
        let summary = json!({ "id": run.id(), "role": "user", "content": "So far." });
        run.add(json!({ "type": "MESSAGES_SNAPSHOT", "messages": [summary] }));
    }
}

fn left_open(run: &mut Run, messages: usize, starts: usize) {
    for _ in 0..messages {
        let id = run.id();
        run.add(json!({ "type": "TEXT_MESSAGE_START", "messageId": id }));
    }
    (0..starts).for_each(|_| run.start());
}

fn orphans(run: &mut Run, tokens: usize) {
    for _ in 0..tokens {
        let id = run.id();
        run.deltas("TEXT_MESSAGE_CONTENT", "messageId", &id, 1, text::token);
    }
}
