//! The schema's constraints that the model's types do not express.

use jsonptr::Pointer;
use wire_core::{DecodeError, Kind, Reader};

use super::diagnose;
use crate::consumer::fault::Quoted;
use crate::consumer::sink::Out;
use crate::consumer::{Level, Rule, patch};
use crate::model::{
    Content, Event, Message, MessageBody, Part, PartSource, PatchOp, RunAgentInput, RunOutcome,
    RunStarted, TokenUsage,
};
use crate::tree::{ANY_SIZE, MAX_SAFE_INTEGER};

/// The most messages, content parts, tool calls, tools, context entries and resume entries that one
/// input may have in total. Each takes up to 200 bytes of memory, however short its text is.
const MAX_INPUT_ITEM_COUNT: usize = 100_000;
/// The length of the shortest such item, `{"type":"text","text":""}`.
const MIN_ITEM_BYTES: usize = 25;

#[inline]
pub fn check_event(event: &Event<'_>, out: &mut Out<'_>) {
    if event.base().timestamp.is_some_and(|time| time.unsigned_abs() > MAX_SAFE_INTEGER) {
        unsafe_integer("timestamp", "send milliseconds since the Unix epoch", out);
    }
    if !matches!(event, Event::TextMessageContent(_) | Event::ToolCallArgs(_)) {
        check_payload(event, out);
    }
}

fn check_payload(event: &Event<'_>, out: &mut Out<'_>) {
    match event {
        Event::StateDelta(e) => check_patch(&e.delta, "delta", out),
        Event::ActivityDelta(e) => check_patch(&e.patch, "patch", out),
        Event::ToolCallResult(e) => check_content(&e.content, &|| "content".into(), out),
        Event::MessagesSnapshot(e) => check_messages(&e.messages, "", out),
        Event::RunStarted(e) => {
            e.input.iter().for_each(|it| check_messages(&it.messages, "input.", out))
        }
        Event::RunError(e) => check_usage(e.usage.as_deref(), out),
        Event::RunFinished(e) => {
            check_usage(e.usage.as_deref(), out);
            if matches!(&e.outcome, Some(RunOutcome::Interrupt { interrupts }) if interrupts.is_empty())
            {
                let fault = Rule::Proc2.fatal("an interrupt outcome has no interrupts");
                out.fault(fault.path("outcome.interrupts").hint("list one, or end in success"));
            }
        }
        _ => {}
    }
}

/// Counts the items of an input before any is decoded. Returns whether they are within the limit.
pub fn check_item_count(json: &str, out: &mut Out<'_>) -> bool {
    let mut item_count = 0;
    if json.len() > MAX_INPUT_ITEM_COUNT * MIN_ITEM_BYTES {
        let lists = ["messages", "tools", "context", "resume"];
        // The decoder reports a syntax error.
        let _ = count_items(&mut Reader::new(json).limits(ANY_SIZE), &lists, &mut item_count);
    }
    if item_count > MAX_INPUT_ITEM_COUNT {
        let fault = Rule::Limit1.fatal(format!(
            "the input has {item_count} messages, content parts, tool calls, tools, context \
             entries and resume entries in total, and the limit is {MAX_INPUT_ITEM_COUNT}"
        ));
        out.fault(fault.hint("send a shorter history, such as a summary and the latest messages"));
    }
    item_count <= MAX_INPUT_ITEM_COUNT
}

/// Adds to `item_count` the elements of the next object's members whose key is in `lists`.
fn count_items(
    reader: &mut Reader<'_>,
    lists: &[&str],
    item_count: &mut usize,
) -> Result<(), DecodeError> {
    if reader.peek()? != Kind::Object {
        return reader.skip().map(drop);
    }
    reader.object(|key, reader| {
        if !lists.contains(&&*key) || reader.peek()? != Kind::Array {
            return reader.skip().map(drop);
        }
        let nested_lists: &[_] = if key == "messages" { &["content", "toolCalls"] } else { &[] };
        reader.array(|reader| {
            *item_count += 1;
            count_items(reader, nested_lists, item_count)
        })
    })
}

pub fn check_input(input: &mut RunAgentInput, out: &mut Out<'_>) {
    if input.state.take_if(|state| state.is_null()).is_some() {
        out.fault(diagnose::null("state", Level::Error));
    }
    check_messages(&input.messages, "", out);
}

/// The event as it is read, if its input has the retired `state: null`.
#[cold]
pub fn without_null_state<'a>(event: &RunStarted<'a>, out: &mut Out<'_>) -> Option<Event<'a>> {
    event.input.as_ref()?.state.as_ref().filter(|state| state.is_null())?;
    out.fault(diagnose::null("input.state", Level::Error));
    let mut event = event.clone();
    event.input.as_mut()?.state = None;
    Some(event.into())
}

#[cold]
fn unsafe_integer(path: &str, hint: &str, out: &mut Out<'_>) {
    let message = format!("`{path}` is beyond 2^53 - 1, the largest safe integer");
    out.fault(Rule::Proc2.fatal(message).path(path).hint(hint));
}

fn check_usage(usage: Option<&[TokenUsage]>, out: &mut Out<'_>) {
    for (index, entry) in usage.unwrap_or_default().iter().enumerate() {
        let counts = [
            ("inputTokens", entry.input_tokens),
            ("outputTokens", entry.output_tokens),
            ("totalTokens", entry.total_tokens),
            ("reasoningTokens", entry.reasoning_tokens),
            ("cachedInputTokens", entry.cached_input_tokens),
            ("cacheWriteInputTokens", entry.cache_write_input_tokens),
        ];
        for (field, _) in counts.iter().filter(|(_, count)| *count > Some(MAX_SAFE_INTEGER)) {
            unsafe_integer(&format!("usage[{index}].{field}"), "omit an unknown count", out);
        }
    }
}

fn check_patch(ops: &[PatchOp], field: &str, out: &mut Out<'_>) {
    for (index, op) in ops.iter().enumerate() {
        let (path, from) = patch::pointers(op);
        for (member, pointer) in [("path", path), ("from", from.unwrap_or_default())] {
            if Pointer::parse(pointer).is_err() {
                let fault = Rule::Proc2.fatal(format!("{} is no JSON Pointer", Quoted(pointer)));
                let hint =
                    "put `/` before each key, and write `~` as `~0` and `/` in a key as `~1`";
                out.fault(fault.path(format!("{field}[{index}].{member}")).hint(hint));
            }
        }
    }
}

fn check_messages(messages: &[Message], prefix: &str, out: &mut Out<'_>) {
    for (index, message) in messages.iter().enumerate() {
        if let MessageBody::User { content, .. } | MessageBody::Tool { content, .. } = &message.body
        {
            check_content(content, &|| format!("{prefix}messages[{index}].content"), out);
        }
    }
}

fn check_content(content: &Content, path: &dyn Fn() -> String, out: &mut Out<'_>) {
    let Content::Parts(parts) = content else { return };
    for (index, part) in parts.iter().enumerate() {
        if let Part::Image(media) | Part::Audio(media) | Part::Video(media) | Part::Document(media) =
            part
            && let PartSource::File { provider: Some(provider), .. } = &media.source
            && provider.contains(char::is_uppercase)
        {
            let fault =
                Rule::In8.warning(format!("provider {} is not lowercase", Quoted(provider)));
            out.advise(fault.path(format!("{}[{index}].source.provider", path())));
        }
    }
}
