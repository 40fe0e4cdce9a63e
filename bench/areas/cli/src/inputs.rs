//! Seeded files of many shapes. Keys come in alphabetical order, which is not the encoder's.

use serde_json::{Value, json};
use timing::text::{self, Rng};

pub struct Input {
    /// What `size` counts.
    pub name: &'static str,
    pub size: usize,
    pub make: fn(usize) -> Vec<u8>,
    pub commands: &'static [&'static str],
    /// The exit status that each command must give.
    pub status: i32,
}

const fn agui(size: usize, name: &'static str, make: fn(usize) -> Vec<u8>) -> Input {
    Input { name, size, make, commands: &["check", "fold", "render"], status: 0 }
}

const fn harness(size: usize, name: &'static str, make: fn(usize) -> Vec<u8>) -> Input {
    Input { commands: &["observe", "render"], ..agui(size, name, make) }
}

pub const INPUTS: &[Input] = &[
    agui(1, "token", |count| sse(tokens(count, text::token))),
    agui(100_000, "tokens as SSE", |count| sse(tokens(count, text::token))),
    agui(100_000, "tokens as JSON Lines", |count| lines(tokens(count, text::token))),
    agui(100_000, "tokens as a pretty-printed array", |count| array(tokens(count, text::token))),
    agui(100_000, "tokens in UTF-16", |count| utf16(&sse(tokens(count, text::token)))),
    agui(30_000, "CJK and escape-heavy tokens", |count| sse(tokens(count, hard_token))),
    Input { status: 1, commands: &["check", "render"], ..agui(30_000, "broken lines", broken) },
    harness(100_000, "axio tokens", |count| axio(axio_tokens(count, text::token))),
    harness(30_000, "CJK and escape-heavy axio tokens", |n| axio(axio_tokens(n, hard_token))),
    harness(10_000, "axio tool calls", |count| axio(axio_calls(count, 100))),
    harness(2, "MB in one axio tool result", |megabytes| {
        axio(axio_calls(1, megabytes * 1_000_000))
    }),
    harness(30_000, "a13n tokens", a13n_tokens),
];

fn rng() -> Rng {
    Rng::with_seed(7)
}

fn hard_token(rng: &mut Rng) -> String {
    const PIECES: [&str; 8] = ["潮汐", "の時刻", "🌊", "\"", "\\", "\n\t", "\u{1b}[0m", "만조"];
    (0..rng.usize(1..6)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

/// `events` as one run.
fn run(events: impl IntoIterator<Item = Value>) -> impl Iterator<Item = Value> {
    let start =
        json!({"type": "RUN_STARTED", "threadId": "t", "runId": "r", "protocolVersion": "1.0"});
    let end = json!({"type": "RUN_FINISHED", "threadId": "t", "runId": "r"});
    [start].into_iter().chain(events).chain([end])
}

fn written(events: impl Iterator<Item = Value>, write: fn(Value) -> String) -> Vec<u8> {
    events.map(write).collect::<String>().into()
}

fn sse(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    written(run(events), |event| format!("data: {event}\n\n"))
}

fn lines(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    written(run(events), |event| format!("{event}\n"))
}

fn array(events: impl IntoIterator<Item = Value>) -> Vec<u8> {
    let elements = written(run(events), |event| format!(",\n{event:#}"));
    [b"[", &elements[1..], b"\n]\n"].concat()
}

fn utf16(bytes: &[u8]) -> Vec<u8> {
    let text = format!("\u{feff}{}", String::from_utf8_lossy(bytes));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn message(id: String, deltas: impl Iterator<Item = String>) -> impl Iterator<Item = Value> {
    let [start, end] = ["TEXT_MESSAGE_START", "TEXT_MESSAGE_END"]
        .map(|kind| json!({"type": kind, "messageId": id}));
    let content =
        move |delta| json!({"type": "TEXT_MESSAGE_CONTENT", "messageId": id, "delta": delta});
    [start].into_iter().chain(deltas.map(content)).chain([end])
}

fn tokens(count: usize, token: fn(&mut Rng) -> String) -> impl Iterator<Item = Value> {
    let mut rng = rng();
    message(text::id(&mut rng), (0..count).map(move |_| token(&mut rng)))
}

/// JSON Lines, each cut off somewhere.
fn broken(count: usize) -> Vec<u8> {
    let mut rng = rng();
    let cut = |event: Value| {
        let line = event.to_string();
        format!("{}\n", &line[..line.floor_char_boundary(rng.usize(2..line.len()))])
    };
    tokens(count, text::token).map(cut).collect::<String>().into()
}

fn axio(events: impl Iterator<Item = (&'static str, Value)>) -> Vec<u8> {
    let usage = json!({
        "input_tokens": 9, "output_tokens": 2, "cache_read_tokens": 0, "cache_write_tokens": 0,
        "reasoning_tokens": 0,
    });
    let end = ("SessionEndEvent", json!({"stop_reason": "end_turn", "total_usage": usage}));
    let envelopes =
        events.chain([end]).map(|(kind, data)| json!({"version": 1, "type": kind, "data": data}));
    written(envelopes, |envelope| format!("{envelope}\n"))
}

fn axio_tokens(
    count: usize,
    token: fn(&mut Rng) -> String,
) -> impl Iterator<Item = (&'static str, Value)> {
    let mut rng = rng();
    (0..count).map(move |_| ("TextDelta", json!({"index": 0, "delta": token(&mut rng)})))
}

fn axio_calls(count: usize, result_bytes: usize) -> impl Iterator<Item = (&'static str, Value)> {
    let mut rng = rng();
    (0..count).flat_map(move |_| {
        let (id, content) = (text::id(&mut rng), text::source_code(&mut rng, result_bytes));
        let start = json!({"index": 0, "tool_use_id": id, "name": "read", "signature": "", "provider": ""});
        let result =
            json!({"tool_use_id": id, "name": "read", "is_error": false, "content": content, "input": {}});
        [("ToolUseStart", start), ("ToolResult", result)]
    })
}

fn a13n_tokens(count: usize) -> Vec<u8> {
    let mut rng = rng();
    let delta = move |_| {
        let delta = json!({"content_delta": text::token(&mut rng), "part_delta_kind": "text"});
        ("event", json!({"index": 0, "delta": delta, "event_kind": "part_delta"}))
    };
    let end = ("result", json!({"status": "completed", "output": null, "usage": {}}));
    let line = |(sequence, (key, item)): (usize, (&str, Value))| {
        let at = "2027-01-02T10:46:17.706536+00:00";
        json!({"thread_id": "t", "run_id": "r", "sequence": sequence, "occurred_at": at, key: item})
    };
    written((0..count).map(delta).chain([end]).enumerate().map(line), |line| format!("{line}\n"))
}
