//! The work of each row.

use std::fs;
use std::hint::black_box;

use agui_observer::fragment::Assembler;
use agui_observer::model::{Event, PatchOp, RunAgentInput};
use agui_observer::{
    Draft, Editable, Framed, HideTool, Item, Line, MessageKind, MessageRef, ObserveError, Observer,
    Plan, Sink, Source, Verdict,
};
use serde_json::{Value, json};
use timing::text::{self, Rng};
use wire_core::{EncodeError, Framing, Json, JsonObject};

pub type Work = Box<dyn FnMut()>;
/// A title, the usual size, and what prepares the work for a size.
type Row = (&'static str, usize, fn(usize) -> Work);

pub const ROWS: &[Row] = &[
    ("tokens", 10_000, |n| tokens(n, Observer::new(), text::token)),
    ("CJK tokens", 10_000, |n| tokens(n, Observer::new(), |rng| from(rng, "潮汐表は満ち引き"))),
    ("escape-heavy tokens", 10_000, |n| {
        tokens(n, Observer::new(), |rng| from(rng, "\"\\\n\t\u{1}a"))
    }),
    ("tokens, two processors", 10_000, |n| tokens(n, with_processors(), text::token)),
    ("tokens, retained", 10_000, |n| tokens(n, Observer::new().retain_events(), text::token)),
    ("short messages", 10_000, |n| each(n, |id| vec![say(id), Item::ResponseEnd])),
    ("open parts", 1_000, |n| each(n, |id| vec![say(id)])),
    ("calls that share one id", 1_000, |n| {
        each(n, |_| vec![Item::CallStart { id: "c", name: "f" }])
    }),
    ("steps", 10_000, |n| each(n, |id| vec![Item::StepStart(id)])),
    ("activities and message snapshots", 1_000, |n| {
        each(n, |id| {
            let content = JsonObject::default();
            vec![Item::Activity { id, activity_type: "plan", content }, Item::Messages(&[])]
        })
    }),
    ("children", 1_000, |n| children(n, false)),
    ("children in a chain", 1_000, |n| children(n, true)),
    ("calls in the input's history", 10_000, history),
    ("axio tool calls", 10_000, axio_calls),
    ("a13n approvals", 1_000, approvals),
    ("axio tool result, bytes", 2_000_000, |n| lines(axio_result("c", &source_code(n)))),
    ("a13n tool result, bytes", 2_000_000, a13n_result),
    ("fragments, bytes", 2_000_000, fragments),
    ("50 whole states, rows", 1_000, states),
    ("state patches, and as many rows", 1_000, patches),
    ("snapshot, events", 10_000, snapshot),
    ("resume, tokens", 10_000, resume),
    ("export and restore, open parts", 1_000, |n| {
        let mut observer = Observer::new();
        observer.resume(many(n, text::id).iter().map(|id| say(id))).unwrap();
        export(observer)
    }),
    ("export and restore, rows of state", 10_000, |n| {
        let mut observer = Observer::new();
        observer.resume([Item::State(to_json(&table(n)))]).unwrap();
        export(observer)
    }),
    ("axio long run, times", 1, |n| recorded(n, "axio/long-run", Observer::new(), false)),
    ("a13n long run, sorted keys, times", 1, |n| {
        recorded(n, "a13n/long-run.source", Observer::new(), true)
    }),
    ("a13n long run, ids replaced, times", 1, |n| {
        let observer = with_processors().with_thread_id("t").with_run_id("r");
        recorded(n, "a13n/long-run.source", observer, false)
    }),
];

/// Observes a run to its end, with the output drained after each item as a server would.
fn observe(mut observer: Observer, sources: impl IntoIterator<Item: Source>) {
    let mut out = Vec::new();
    for source in sources {
        observer.observe_into(&source, &mut Framed::new(Framing::Sse, &mut out)).unwrap();
        black_box(&mut out).clear();
    }
    observer.cancel(&mut Framed::new(Framing::Sse, &mut out)).unwrap();
}

fn from(rng: &mut Rng, alphabet: &str) -> String {
    let letters: Vec<_> = alphabet.chars().collect();
    (0..rng.usize(1..8)).map(|_| letters[rng.usize(..letters.len())]).collect()
}

pub fn many(count: usize, make: fn(&mut Rng) -> String) -> Vec<String> {
    let mut rng = Rng::with_seed(2);
    (0..count).map(|_| make(&mut rng)).collect()
}

fn say(id: &str) -> Item<'_> {
    Item::Delta { message: MessageRef::named(MessageKind::Text, id), text: "Done." }
}

fn with_processors() -> Observer {
    Observer::new().with_processor(HideTool::new("shell")).with_processor(|draft: &mut Draft| {
        match draft.content() {
            Editable::Text(delta) if delta.contains('\0') => Ok(Verdict::Omit),
            _ => Ok(Verdict::Keep),
        }
    })
}

fn tokens(count: usize, observer: Observer, make: fn(&mut Rng) -> String) -> Work {
    let texts = many(count, make);
    Box::new(move || observe(observer.clone(), texts.iter().map(|text| Item::text(text))))
}

fn each(count: usize, items: fn(&str) -> Vec<Item<'_>>) -> Work {
    let ids = many(count, text::id);
    Box::new(move || observe(Observer::new(), ids.iter().flat_map(|id| items(id))))
}

/// All run at once; half end in order, and half with the root.
fn children(count: usize, in_a_chain: bool) -> Work {
    struct Speaks<'a>(Option<&'a str>, &'a str);
    impl Source for Speaks<'_> {
        fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
            plan.within(self.0)?;
            plan.push(Item::ChildStart { id: self.1, name: "aide", call: None })?;
            plan.within(Some(self.1))?;
            plan.push(say("shared-id"))
        }
    }
    let ids = many(count, text::id);
    Box::new(move || {
        let parent = |at: usize| Some(&*ids[at.checked_sub(1).filter(|_| in_a_chain)?]);
        let starts = (0..count).map(|at| Box::new(Speaks(parent(at), &ids[at])) as Box<dyn Source>);
        let end =
            |id| Box::new(Item::ChildEnd { id, name: "aide", error: None }) as Box<dyn Source>;
        observe(Observer::new(), starts.chain(ids.iter().step_by(2).map(|id| end(id.as_str()))));
    })
}

fn history(count: usize) -> Work {
    let message = |id| {
        let call =
            json!({ "id": id, "type": "function", "function": { "name": "f", "arguments": "" } });
        json!({ "id": format!("m{id}"), "role": "assistant", "toolCalls": [call] })
    };
    let messages: Vec<_> = many(count, text::id).into_iter().map(message).collect();
    let input = json!({ "threadId": "t", "runId": "r", "messages": messages });
    let input: RunAgentInput = to_json(&input).decode().unwrap();
    Box::new(move || observe(Observer::new().for_input(&input), [Item::Start]))
}

fn lines(source: String) -> Work {
    Box::new(move || observe(Observer::new(), source.split_terminator('\n').map(Line)))
}

fn axio_line(type_name: &str, data: Value) -> String {
    format!("{}\n", json!({ "version": 1, "type": type_name, "data": data }))
}

fn axio_result(id: &str, content: &str) -> String {
    let data = json!({ "tool_use_id": id, "name": "read", "is_error": false, "content": content, "input": {} });
    axio_line("ToolResult", data)
}

fn axio_calls(count: usize) -> Work {
    let call = |id: &String| {
        let arguments =
            json!({ "index": 0, "tool_use_id": id, "partial_json": r#"{"path":"a.rs"}"# });
        axio_line("ToolUseStart", json!({ "index": 0, "tool_use_id": id, "name": "read" }))
            + &axio_line("ToolInputDelta", arguments)
            + &axio_result(id, "fn main() {}")
    };
    lines(many(count, text::id).iter().map(call).collect())
}

fn a13n_line(key: &str, body: Value) -> String {
    let time = "2027-01-02T10:00:00+00:00";
    json!({ "thread_id": "t", "run_id": "r", "sequence": 0, "occurred_at": time, key: body })
        .to_string()
}

fn a13n_result(bytes: usize) -> Work {
    let part =
        json!({ "content": source_code(bytes), "tool_call_id": "c", "part_kind": "tool-return" });
    lines(a13n_line("event", json!({ "part": part, "event_kind": "function_tool_result" })))
}

fn approvals(count: usize) -> Work {
    let ids = many(count, text::id);
    let approval = |id| {
        let call = json!({ "tool_name": "pay", "args": "{}", "tool_call_id": id, "part_kind": "tool-call" });
        json!({ "model_call": call, "target_call": call })
    };
    let deferred = json!({
        "approvals": ids.iter().map(approval).collect::<Value>(),
        "metadata": ids.iter().map(|id| (id, json!({ "amount": 5 }))).collect::<Value>(),
    });
    lines(a13n_line("result", json!({ "status": "suspended", "deferred": deferred })))
}

fn source_code(bytes: usize) -> String {
    text::source_code(&mut Rng::with_seed(3), bytes)
}

fn to_json(value: &Value) -> Json<'static> {
    Json::parse(&value.to_string()).unwrap().into_owned()
}

/// Cuts one event and puts it together again.
fn fragments(bytes: usize) -> Work {
    struct Assembling(Assembler, usize);
    impl Sink for Assembling {
        fn push(&mut self, event: Event<'_>) -> Result<(), EncodeError> {
            if let Event::Custom(frame) = event {
                self.1 += self.0.accept(frame).map_or(0, |whole| whole.value.as_str().len());
            }
            Ok(())
        }
        fn mark(&self) -> usize {
            0
        }
        fn rewind(&mut self, _: usize) {}
    }
    let value = to_json(&source_code(bytes).into());
    Box::new(move || {
        let item = Item::custom("a.b", value.borrowed());
        let mut sink = Assembling(Assembler::new(), 0);
        Observer::new().observe_into(&item, &mut sink).unwrap();
        assert_eq!(sink.1, value.as_str().len());
    })
}

fn table(rows: usize) -> Value {
    let row = |id| json!({ "id": id, "title": "Fix the stale cache entry", "done": false });
    json!({ "rows": many(rows, text::id).into_iter().map(row).collect::<Value>() })
}

fn states(rows: usize) -> Work {
    let mut state = table(rows);
    let next = |change| {
        state["rows"][change * rows / 50]["done"] = true.into();
        to_json(&state)
    };
    let states: Vec<_> = (0..50).map(next).collect();
    Box::new(move || {
        observe(Observer::new(), states.iter().map(|state| Item::State(state.borrowed())))
    })
}

fn patches(rows: usize) -> Work {
    let patch = |row| {
        let patch =
            json!([{ "op": "replace", "path": format!("/rows/{row}/done"), "value": true }]);
        to_json(&patch).decode().unwrap()
    };
    let (state, patches) =
        (to_json(&table(rows)), (0..rows).map(patch).collect::<Vec<Vec<PatchOp>>>());
    Box::new(move || {
        let patches = patches.iter().map(|patch| Item::StatePatch(patch));
        observe(Observer::new(), [Item::State(state.borrowed())].into_iter().chain(patches));
    })
}

fn snapshot(count: usize) -> Work {
    let mut observer = Observer::new().retain_events();
    observer.resume(many(count, text::token).iter().map(|text| Item::text(text))).unwrap();
    Box::new(move || drop(black_box(observer.snapshot(..).unwrap())))
}

fn resume(count: usize) -> Work {
    let texts = many(count, text::token);
    Box::new(move || Observer::new().resume(texts.iter().map(|text| Item::text(text))).unwrap())
}

fn export(observer: Observer) -> Work {
    Box::new(move || drop(Observer::new().restore(&observer.export()).unwrap()))
}

/// A recording whose middle is repeated.
fn recorded(times: usize, name: &str, observer: Observer, sort_keys: bool) -> Work {
    let shared = std::env::var("WIRE_SHARED").expect("run this with bench/run");
    let mut source = fs::read_to_string(format!("{shared}/recordings/{name}.jsonl")).unwrap();
    if sort_keys {
        let sorted = |line: &str| {
            let mut line: Value = line.parse().unwrap();
            line.sort_all_objects();
            format!("{line}\n")
        };
        source = source.split_terminator('\n').map(sorted).collect();
    }
    let (middle, ending) = source.split_at(source.trim_end().rfind('\n').unwrap() + 1);
    let source = middle.repeat(times) + ending;
    Box::new(move || observe(observer.clone(), source.split_terminator('\n').map(Line)))
}
