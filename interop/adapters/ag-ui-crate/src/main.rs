//! Lets `wire suite` test the `ag-ui` crate: its client and its encoder.

use std::convert::Infallible;
use std::error::Error;
use std::sync::mpsc;

use ag_ui::client::transport::{
    RawTransportFuture, TransportFuture, boxed_raw_stream, boxed_stream, decode_events,
    decode_raw_events,
};
use ag_ui::client::{RunEnd, Thread, Transport, Update};
use ag_ui::{Event, Message, RunAgentInput, SseFormatter};
use futures_executor::{block_on, block_on_stream};
use futures_util::{Stream, TryStreamExt, stream};
use serde_json::{Value, from_value, json};

/// A reply without its id. An error is the adapter's own, and ends it.
type Reply = Result<Value, Box<dyn Error>>;

fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        let request: Value = line?.parse()?;
        let input = &request["input"];
        let text = |key: &str| input[key].as_str().unwrap_or_default();
        let mut reply = match request["operation"].as_str().unwrap_or_default() {
            "read-sse" => {
                let events = decode_raw_events(body(from_value(input["chunks"].clone())?));
                verdict(block_on(events.try_collect()).map(|all: Vec<_>| json!({"events": all})))
            }
            "write-sse" => {
                let event: Event = from_value(input["event"].clone())?;
                verdict(SseFormatter.encode_to_string(&event).map(|text| json!({"text": text})))
            }
            "parse" => {
                let frame = format!("data: {}\n\n", text("text")).into_bytes();
                let events = block_on(decode_events(body(vec![frame])).try_collect());
                verdict(events.map(|all: Vec<_>| json!({"event": all.first()})))
            }
            "consume" => consume(from_value(input["run"].clone())?, text("body"))?,
            _ => json!({"status": "ok", "output": {
                "protocol": 1,
                "name": "ag-ui crate",
                "version": "0.5.0-alpha.3",
                "operations": ["read-sse", "write-sse", "parse", "consume"],
            }}),
        };
        reply["id"] = request["id"].clone();
        println!("{reply}");
    }
    Ok(())
}

fn verdict(result: Result<Value, impl ToString>) -> Value {
    match result {
        Ok(output) => json!({"status": "ok", "output": output}),
        Err(error) => json!({"status": "rejected", "reason": error.to_string()}),
    }
}

fn body(chunks: Vec<Vec<u8>>) -> impl Stream<Item = Result<Vec<u8>, Infallible>> {
    stream::iter(chunks.into_iter().map(Ok))
}

/// Answers a run with one SSE body, as the crate's HTTP transport would.
struct Recorded(Vec<u8>, mpsc::Sender<RunAgentInput>);

impl Transport for Recorded {
    fn run(&self, _: RunAgentInput) -> TransportFuture {
        let events = boxed_stream(decode_events(body(vec![self.0.clone()])));
        Box::pin(async { Ok(events) })
    }

    fn run_raw(&self, request: RunAgentInput) -> RawTransportFuture {
        let _ = self.1.send(request);
        let events = boxed_raw_stream(decode_raw_events(body(vec![self.0.clone()])));
        Box::pin(async { Ok(events) })
    }
}

/// The crate warns on stderr, and shows events before it expands chunks, so neither `warnings`
/// nor `events` is reported.
fn consume(run: RunAgentInput, body: &str) -> Reply {
    let (sent, request) = mpsc::channel();
    let builder = Thread::<_, Value>::builder(Recorded(body.into(), sent), run.thread_id);
    let mut thread = builder.messages(run.messages).state(run.state).tools(run.tools).build()?;
    thread.set_next_run_id(run.run_id);
    let mut run_failed = false;
    let updates = match thread.run() {
        Ok(updates) => updates,
        Err(error) => return Ok(json!({"status": "unsupported", "reason": error.to_string()})),
    };
    for update in block_on_stream(updates) {
        run_failed |= matches!(update, Update::Error(ag_ui::client::Error::Run { .. }));
    }
    // The crate keeps streamed reasoning in a list of its own.
    let mut messages = thread.messages().to_vec();
    for thought in thread.reasoning() {
        if messages.iter().all(|message| *message.id() != thought.id) {
            messages.push(Message::Reasoning(thought.clone()));
        }
    }
    let mut reply = json!({"status": "ok", "output": {
        "messages": messages,
        "state": thread.raw_state(),
        "request": request.try_recv()?,
    }});
    reply["output"]["outcome"] = match thread.last_run_end() {
        Some(RunEnd::Success { .. } | RunEnd::SuccessWithPendingToolCalls { .. }) => "success",
        Some(RunEnd::Interrupted { .. }) => "interrupt",
        Some(RunEnd::Cancelled) => "cancelled",
        _ if run_failed => "error",
        end => {
            (reply["status"], reply["reason"]) = ("rejected".into(), format!("{end:?}").into());
            return Ok(reply);
        }
    }
    .into();
    Ok(reply)
}
