//! Translates axio's events into items.

use std::mem;

use wire_core::{Decoded, Json, PublicError, Reader, WireEvent, WireValue, decode_value};

use super::envelope::{Envelope, is_raw};
use super::{Error, Event, ReasoningSignature, SessionEndEvent, StopReason, ToolResult, Usage};
use crate::model::TokenUsage;
use crate::observer::error::Result;
use crate::observer::state::Id;
use crate::observer::step::Halves;
use crate::observer::table::Key;
use crate::provider::{ProviderCall, find_tool_calls, mask_raw_errors, omit_raw_media};
use crate::tree::{ALREADY_CHECKED, Node, member};
use crate::{CallRef, Ending, Item, MessageKind, MessageRef, Outcome, Plan, Source};

/// Where the stream is in the provider's blocks.
#[derive(Clone, Copy, Debug, Default, WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct Cursor {
    text_index: Option<i64>,
    reasoning_index: Option<i64>,
    /// Whether the last event was a piece of a reasoning signature.
    signing: bool,
    /// Whether there was an Error event.
    failed: bool,
}

/// The call that began at one index of the response in progress.
#[derive(Clone, Debug, WireValue)]
#[wire(decode)]
pub(crate) struct Block {
    id: Id,
    /// Tells it from other calls with its id.
    number: u64,
}

/// Where an envelope has text that goes on in the next one.
const STREAMED: &[&str] = &["data.delta", "data.text", "data.partial_json"];

pub(crate) fn describe_line(line: &str, plan: &mut Plan<'_>) -> Result {
    let limits = plan.settings().limits;
    let mut reader = Reader::new(line).limits(limits);
    match reader.event::<Event<'_>>()? {
        // A line's own copy of a large result can be handed on.
        Decoded::Event(Event::ToolResult(mut result)) => {
            let content = mem::take(&mut result.content).into_owned();
            answer(plan, &result, content)
        }
        Decoded::Event(event) => event.translate(plan, Halves::at(&reader, STREAMED)),
        Decoded::Unknown { .. } => {
            let envelope: Envelope<'_> = Reader::new(line).limits(limits).document()?;
            finish_signature(plan)?;
            raw_custom(plan, &envelope.type_name, &envelope.data)
        }
    }
}

impl Source for Event<'_> {
    fn describe(&self, plan: &mut Plan<'_>) -> Result {
        self.translate(plan, Halves::default())
    }
}

impl Event<'_> {
    fn translate(&self, plan: &mut Plan<'_>, halves: Halves) -> Result {
        if cursor(plan).signing && !matches!(self, Self::ReasoningSignature(_)) {
            finish_signature(plan)?;
        }
        match self {
            Self::TextDelta(event) => {
                cursor(plan).text_index = Some(event.index);
                plan.push_delta(Item::text(&event.delta), halves)
            }
            Self::ReasoningDelta(event) => {
                if !event.delta.is_empty() {
                    cursor(plan).reasoning_index = Some(event.index);
                }
                plan.push_delta(Item::reasoning(&event.delta), halves)
            }
            Self::ReasoningSignature(event) => add_to_signature(plan, event),
            Self::TextSignature(event) => sign(plan, MessageKind::Text, &event.signature),
            Self::Refusal(event) => {
                plan.push_delta(Item::refusal(&event.text), halves)?;
                self.as_custom(plan)
            }
            Self::ToolUseStart(event) => {
                let id = &*event.tool_use_id;
                plan.push(Item::CallStart { id, name: &event.name })?;
                if let Some((number, _)) = plan.state.latest_call(plan.scope(), id) {
                    let key = block(plan, event.index);
                    plan.state.axio_calls.put(key, Block { id: id.into(), number });
                }
                match &*event.signature {
                    "" => Ok(()),
                    value => plan.push(Item::CallSignature { id, value }),
                }
            }
            Self::ToolInputDelta(event) => {
                let id = &*event.tool_use_id;
                let item = Item::CallArgs { id, delta: &event.partial_json };
                match plan.state.axio_calls.get(block(plan, event.index)) {
                    Some(call) if *call.id == *id => {
                        plan.for_call(id, call.number, |plan| plan.push_delta(item, halves))
                    }
                    _ => plan.push_delta(item, halves),
                }
            }
            Self::ToolResult(event) => answer(plan, event, event.content.to_string()),
            Self::BlockEnd(event) => match end_block(plan, event.index)? {
                true => Ok(()),
                false => self.as_custom(plan),
            },
            Self::IterationStart(_) => {
                end_response(plan)?;
                self.as_custom(plan)
            }
            Self::IterationEnd(event) => {
                end_response(plan)?;
                // The session's total replaces these, unless the host has to end the run.
                if let Some(usage) = event.usage.known() {
                    plan.push(Item::Usage { id: None, usage })?;
                }
                self.as_custom(plan)
            }
            // A second ending may be a failure, and that begins with an Error event.
            Self::Error(_) if plan.has_ended() => Ok(()),
            Self::Error(event) => {
                if event.exception != PublicError::MASKED {
                    plan.report_masked(&event.exception.message);
                }
                cursor(plan).failed = true;
                end_response(plan)?;
                Self::Error(Error { exception: PublicError::MASKED }).as_custom(plan)
            }
            Self::SessionEndEvent(event) => end_session(plan, event),
            _ => self.as_custom(plan),
        }
    }

    fn as_custom(&self, plan: &mut Plan<'_>) -> Result {
        let data = plan.settings().encoder().data(self)?;
        if is_raw(self.type_name()) {
            raw_custom(plan, self.type_name(), &data)
        } else {
            custom(plan, self.type_name(), &without_bytes(&data)?)
        }
    }
}

impl Usage {
    fn known(&self) -> Option<TokenUsage> {
        let known = |count| Some(count).filter(|&count| count > 0);
        (*self != Self::default()).then(|| TokenUsage {
            input_tokens: Some(self.input_tokens),
            output_tokens: Some(self.output_tokens),
            reasoning_tokens: known(self.reasoning_tokens),
            cached_input_tokens: known(self.cache_read_tokens),
            cache_write_input_tokens: known(self.cache_write_tokens),
            ..TokenUsage::default()
        })
    }
}

fn cursor<'a>(plan: &'a mut Plan<'_>) -> &'a mut Cursor {
    &mut plan.state.progress.planned.axio
}

fn block(plan: &Plan<'_>, index: i64) -> Key<&'static str> {
    Key::number(plan.scope(), index.cast_unsigned())
}

fn custom(plan: &mut Plan<'_>, type_name: &str, data: &Json<'_>) -> Result {
    let text = |key| decode_value::<String>(member(data.as_str(), key)?).ok();
    let id = data.as_str().contains(r#""tool_use_id":"#).then(|| text("tool_use_id")).flatten();
    let name = id.as_ref().and_then(|_| text("name"));
    let call = id.as_deref().map(|id| CallRef { id, name: name.as_deref() });
    plan.push(Item::Custom {
        name: &["axio.", type_name].concat(),
        value: data.borrowed(),
        metadata: None,
        calls: call.as_slice(),
    })
}

/// A provider's own objects can hold media, error text and tool calls in that provider's format.
fn raw_custom(plan: &mut Plan<'_>, type_name: &str, data: &Json<'_>) -> Result {
    let mut tree = Node::parse(data.as_str(), ALREADY_CHECKED)?;
    let calls = find_tool_calls(plan, type_name, &tree);
    let calls: Vec<_> = calls.iter().map(ProviderCall::to_reference).collect();
    omit_bytes(&mut tree);
    omit_raw_media(&mut tree);
    mask_raw_errors(type_name, &mut tree, &mut |text| plan.report_masked(text));
    let name = &["axio.", type_name].concat();
    plan.push(Item::Custom { name, value: tree.to_json()?, metadata: None, calls: &calls })
}

fn without_bytes<'a>(json: &'a Json<'_>) -> Result<Json<'a>> {
    if !json.as_str().contains(r#""base64""#) {
        return Ok(json.borrowed());
    }
    let mut tree = Node::parse(json.as_str(), ALREADY_CHECKED)?;
    omit_bytes(&mut tree);
    tree.to_json()
}

/// In a free-form object, bytes are known by the shape that the envelope gave them.
fn omit_bytes(tree: &mut Node<'_>) {
    tree.each_node(&mut |node| {
        if let (Some("base64"), Some(data)) = (node.text("encoding"), node.text("data")) {
            let omitted = Node::omitted_bytes(data).map(|(key, node)| (key.into(), node));
            node.remove("encoding");
            node.remove("data");
            if let Node::Object(members) = node {
                members.extend(omitted);
            }
        }
    });
}

/// A client keeps only the last value that it is sent, so the pieces wait until all are there.
fn add_to_signature(plan: &mut Plan<'_>, piece: &ReasoningSignature<'_>) -> Result {
    let Cursor { signing, reasoning_index, .. } = *cursor(plan);
    if reasoning_index != Some(piece.index) || (piece.redacted && !signing) {
        finish_signature(plan)?;
        plan.push(Item::Open(MessageRef::latest(MessageKind::Reasoning)))?;
    }
    // Refuses the piece if the run has ended.
    plan.push(Item::Start)?;
    let key = Key::number(plan.scope(), plan.state.next_number());
    plan.state.axio_signature.put(key, piece.signature.to_string());
    *cursor(plan) = Cursor { signing: true, reasoning_index: Some(piece.index), ..*cursor(plan) };
    Ok(())
}

fn finish_signature(plan: &mut Plan<'_>) -> Result {
    cursor(plan).signing = false;
    let value: String = plan.state.axio_signature.rows(None).into_iter().map(|row| row.1).collect();
    plan.state.axio_signature.clear(None);
    sign(plan, MessageKind::Reasoning, &value)
}

/// A signature covers the text so far, so it also ends the message.
fn sign(plan: &mut Plan<'_>, kind: MessageKind, value: &str) -> Result {
    if value.is_empty() || plan.has_ended() && kind == MessageKind::Reasoning {
        return Ok(());
    }
    let message = MessageRef::latest(kind);
    plan.push(Item::Signature { message, value })?;
    plan.push(Item::Close(message))
}

/// Ends what is in the block, and tells whether that was a message or a call.
fn end_block(plan: &mut Plan<'_>, index: i64) -> Result<bool> {
    let mut ended = false;
    let Cursor { text_index, reasoning_index, .. } = *cursor(plan);
    for (kind, at) in [(MessageKind::Text, text_index), (MessageKind::Reasoning, reasoning_index)] {
        let message = MessageRef::latest(kind);
        if at == Some(index) && plan.state.message(plan.scope(), &message).is_some() {
            plan.push(Item::Close(message))?;
            ended = true;
        }
    }
    let block = block(plan, index);
    if let Some(Block { id, number }) = plan.state.axio_calls.get(block).cloned() {
        plan.for_call(&id, number, |plan| plan.push(Item::CallEnd { id: &id }))?;
        plan.state.axio_calls.remove(block);
        ended = true;
    }
    Ok(ended)
}

fn end_response(plan: &mut Plan<'_>) -> Result {
    plan.state.axio_calls.clear(Some(plan.scope()));
    *cursor(plan) = Cursor { failed: cursor(plan).failed, ..Cursor::default() };
    plan.push(Item::ResponseEnd)
}

fn answer(plan: &mut Plan<'_>, result: &ToolResult<'_>, content: String) -> Result {
    if cursor(plan).signing {
        finish_signature(plan)?;
    }
    let (id, name) = (&*result.tool_use_id, &*result.name);
    if plan.state.latest_call(plan.scope(), id).is_none() && plan.state.earlier_call(id).is_none() {
        plan.push(Item::CallStart { id, name })?;
        plan.push(Item::CallArgs { id, delta: without_bytes(&result.input)?.as_str() })?;
    }
    let content = content.into();
    plan.push(Item::CallResult { id, name: Some(name), content, failed: result.is_error })
}

fn end_session(plan: &mut Plan<'_>, event: &SessionEndEvent) -> Result {
    if let Some(total) = event.total_usage.known() {
        plan.push(Item::TotalUsage(Some(total)))?;
    }
    // The loop cuts such a response short, and neither runs nor answers its calls.
    if event.stop_reason == StopReason::Repetition {
        plan.abandon_calls(|_| true)?;
    }
    // An uncaught exception, including the cancellation of the task, has no Error event.
    if event.stop_reason == StopReason::Error && !cursor(plan).failed && !plan.has_ended() {
        plan.report_masked("the axio session ended with stop reason `error` and no Error event");
    }
    let masked = PublicError::MASKED;
    let outcome = match event.stop_reason {
        StopReason::Error => Outcome::Failed(&masked),
        StopReason::Cancelled => Outcome::Cancelled,
        _ => Outcome::Success,
    };
    let reason = plan.json(&event.stop_reason)?;
    let reason: String = reason.decode()?;
    plan.push(Item::End(Ending { outcome, stop_reason: Some(&reason), ..Ending::default() }))
}
