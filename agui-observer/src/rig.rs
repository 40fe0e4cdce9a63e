//! The streams of [rig](https://docs.rs/rig) agents, as events that can be observed and served.
//!
//! ```
//! use agui_observer::{Observer, rig};
//! use futures_util::StreamExt;
//!
//! # async fn run(agent: rig_agent::Agent) -> Result<(), agui_observer::ObserveError> {
//! let mut observer = Observer::new();
//! let mut events = rig::events(agent.prompt("What is 2 + 3?").stream());
//! while let Some(event) = events.next().await {
//!     println!("{:?}", observer.observe(&event)?);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! A tool call is sent whole, once rig commits to running it: while its arguments stream, rig has not
//! yet told its id, and may still repair or reject it. Payloads that rig does not model are the
//! provider's raw data, and are not sent.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{Stream, StreamExt, stream};
use rig_agent::agent::MultiTurnStreamItem;
use rig_agent::completion::PromptError;
use rig_core::completion::{FinishReason, Usage};
use rig_core::message::{AssistantContent, DocumentSourceKind, Image, MimeType, ToolResultContent};
use rig_core::streaming::{Item as StreamItem, StreamEvent};
use wire_core::WireEvent;

use crate::model::{Content, MediaPart, Part, PartSource, TextPart, TokenUsage};
use crate::observer::redact::omit_private_media;
use crate::{Ending, Item, MessageKind, MessageRef, ObserveError, Plan, Source};

/// Turns the stream of `agent.prompt(…).stream()` into [`Event`]s.
pub fn events(
    stream: impl Stream<Item = Result<MultiTurnStreamItem, PromptError>>,
) -> impl Stream<Item = Event> {
    let mut turn = Turn::default();
    stream.flat_map(move |item| {
        let events = match item {
            Ok(item) => [turn.track_item(&item), Event::from_item(item)],
            Err(PromptError::Cancelled { reason, .. }) if !is_internal_fault(&reason) => {
                [None, Some(Event::Cancelled { reason })]
            }
            Err(error) => [None, Some(Event::Failed { error: Box::new(error) })],
        };
        stream::iter(events.into_iter().flatten())
    })
}

/// Whether rig itself, and no hook, gave `reason`. Both are `PromptError::Cancelled`, so only the
/// text tells them apart. These are all such texts in rig-agent 0.46.
fn is_internal_fault(reason: &str) -> bool {
    const PREFIXES: [&str; 8] = [
        "agent run driver protocol violation",
        "prompt loop lost its pending prompt",
        "the initial prompt can only be rewritten",
        "a completion outcome replacement does not support",
        "model-turn retry does not support",
        "invalid tool call retry produced no",
        "invalid tool call skip produced no",
        "the consumer cancelled the dispatch",
    ];
    PREFIXES.iter().any(|prefix| reason.starts_with(prefix))
}

/// What the latest model turn streamed.
#[derive(Default)]
struct Turn {
    text: String,
    has_tool_call: bool,
    is_streaming: bool,
}

impl Turn {
    /// Returns an event that rig implies before `item`, and has no item for.
    fn track_item(&mut self, item: &MultiTurnStreamItem) -> Option<Event> {
        match item {
            MultiTurnStreamItem::StreamAssistantItem(part) => {
                if !self.is_streaming {
                    *self = Self { is_streaming: true, ..Self::default() };
                }
                match part {
                    StreamItem::Event(StreamEvent::Text { text, .. }) => self.text.push_str(text),
                    StreamItem::Event(StreamEvent::End {
                        content: AssistantContent::ToolCall(_),
                        ..
                    }) => self.has_tool_call = true,
                    _ => {}
                }
            }
            MultiTurnStreamItem::CompletionCall(_) if self.is_streaming => {
                self.is_streaming = false
            }
            MultiTurnStreamItem::CompletionCall(_) => *self = Self::default(),
            // A turn that an invalid call ended may have no `CompletionCall`.
            MultiTurnStreamItem::ToolCall { .. } if self.is_streaming => {
                self.is_streaming = false;
                return Some(Event::ResponseEnd { usage: TokenUsage::default() });
            }
            // With a call, the output is the output tool's arguments and not the turn's text.
            MultiTurnStreamItem::FinalResponse(response) if !self.has_tool_call => {
                let text = response.output();
                return (text != self.text).then_some(Event::TurnReplaced { text });
            }
            _ => {}
        }
        None
    }
}

/// What a rig agent did. Its envelope holds no error text.
#[derive(Debug, WireEvent)]
#[non_exhaustive]
pub enum Event {
    /// More of the answer.
    TextDelta {
        /// The part's place in the model's response.
        part: u64,
        /// The text to append.
        delta: String,
    },
    /// A part of the answer is complete.
    TextEnd {
        /// The part's place in the model's response.
        part: u64,
    },
    /// More of the model's visible reasoning.
    ReasoningDelta {
        /// The part's place in the model's response.
        part: u64,
        /// The text to append.
        delta: String,
    },
    /// A part of the reasoning is complete.
    ReasoningEnd {
        /// The part's place in the model's response.
        part: u64,
    },
    /// The model made an image. In AG-UI it is CUSTOM `rig.Image`, without its bytes.
    Image {
        /// The image, as one part.
        content: Content,
    },
    /// One response of the model is over.
    ResponseEnd {
        /// The tokens of that response.
        usage: TokenUsage,
    },
    /// A hook rejected the last response, whose text was provisional. In AG-UI it is CUSTOM
    /// `rig.TurnRetried`, and a MESSAGES_SNAPSHOT without that response.
    TurnRetried {
        /// The rejected model call, from 1.
        turn: usize,
    },
    /// A hook replaced the last response. In AG-UI it is a MESSAGES_SNAPSHOT without that
    /// response, and a new message.
    TurnReplaced {
        /// The text that rig keeps.
        text: String,
    },
    /// The last response called a tool.
    ToolCall {
        /// The call.
        id: String,
        /// The tool.
        name: String,
        /// The arguments, as JSON unless the model wrote something else.
        arguments: String,
    },
    /// A tool answered, or failed.
    ToolResult {
        /// The call.
        id: String,
        /// The tool.
        name: String,
        /// What it returned, or why it failed.
        result: Result<Content, Content>,
    },
    /// The run succeeded.
    Finished {
        /// The last response's text, or the structured output.
        output: String,
        /// Why the model last stopped: `stop`, `length`, `tool_calls`, `content_filter` or `other`.
        stop_reason: Option<&'static str>,
    },
    /// A hook stopped the run.
    Cancelled {
        /// The hook's reason. It goes to `on_masked`, and to no client.
        #[wire(skip)]
        reason: String,
    },
    /// The run failed.
    Failed {
        /// Why; always masked.
        error: Box<PromptError>,
    },
}

impl Event {
    fn from_item(item: MultiTurnStreamItem) -> Option<Self> {
        Some(match item {
            MultiTurnStreamItem::StreamAssistantItem(StreamItem::Event(event)) => {
                let part = event.part().index() as u64;
                match event {
                    StreamEvent::Text { text, .. } => Self::TextDelta { part, delta: text },
                    StreamEvent::Reasoning { text, .. } => {
                        Self::ReasoningDelta { part, delta: text }
                    }
                    StreamEvent::End { content: AssistantContent::Text(_), .. } => {
                        Self::TextEnd { part }
                    }
                    StreamEvent::End { content: AssistantContent::Reasoning(_), .. } => {
                        Self::ReasoningEnd { part }
                    }
                    StreamEvent::End { content: AssistantContent::Image(image), .. } => {
                        Self::Image { content: vec![image_part(image)?].into() }
                    }
                    _ => return None,
                }
            }
            MultiTurnStreamItem::ToolCall { tool_call } => {
                let function = tool_call.function;
                let arguments = function
                    .invalid_arguments
                    .unwrap_or_else(|| serde_json::Value::Object(function.arguments).to_string());
                Self::ToolCall {
                    id: tool_call.id.to_string(),
                    name: function.name.into(),
                    arguments,
                }
            }
            MultiTurnStreamItem::ToolResult { tool_result } => {
                let content = content(tool_result.content);
                let result = if tool_result.is_error { Err(content) } else { Ok(content) };
                Self::ToolResult {
                    id: tool_result.call.to_string(),
                    name: tool_result.name.into(),
                    result,
                }
            }
            MultiTurnStreamItem::CompletionCall(call) => {
                Self::ResponseEnd { usage: usage(call.usage) }
            }
            MultiTurnStreamItem::ModelTurnRetried { turn } => Self::TurnRetried { turn },
            MultiTurnStreamItem::FinalResponse(response) => {
                let reason =
                    response.completion_calls.last().and_then(|call| call.finish_reason.as_ref());
                Self::Finished { output: response.output(), stop_reason: reason.map(stop_reason) }
            }
            _ => return None,
        })
    }
}

impl Source for Event {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        let text = |part: &u64| MessageRef::at(MessageKind::Text, *part);
        let reasoning = |part: &u64| MessageRef::at(MessageKind::Reasoning, *part);
        plan.require_transcript();
        let item = match self {
            Self::TextDelta { part, delta } => Item::Delta { message: text(part), text: delta },
            Self::TextEnd { part } => Item::Close(text(part)),
            Self::ReasoningDelta { part, delta } => {
                Item::Delta { message: reasoning(part), text: delta }
            }
            Self::ReasoningEnd { part } => Item::Close(reasoning(part)),
            Self::Image { content } => {
                let mut content = content.clone();
                omit_private_media(&mut content);
                Item::custom("rig.Image", plan.settings().encoder().data(&Self::Image { content })?)
            }
            Self::ResponseEnd { usage } => {
                if *usage != TokenUsage::default() {
                    plan.push(Item::Usage { id: None, usage: usage.clone() })?;
                }
                Item::ResponseEnd
            }
            Self::TurnRetried { .. } => {
                plan.retract_previous_response()?;
                Item::custom("rig.TurnRetried", plan.settings().encoder().data(self)?)
            }
            Self::TurnReplaced { text } => {
                plan.retract_previous_response()?;
                Item::text(text)
            }
            Self::ToolCall { id, name, arguments } => {
                plan.extend_previous_response(|plan| plan.push(Item::CallStart { id, name }))?;
                plan.push(Item::CallArgs { id, delta: arguments })?;
                Item::CallEnd { id }
            }
            Self::ToolResult { id, name, result: result @ (Ok(content) | Err(content)) } => {
                Item::CallResult {
                    id,
                    name: Some(name),
                    content: content.clone(),
                    failed: result.is_err(),
                }
            }
            Self::Finished { output, stop_reason } => {
                let result = (!output.is_empty()).then(|| plan.json(output)).transpose()?;
                Item::End(Ending { stop_reason: *stop_reason, result, ..Ending::default() })
            }
            Self::Cancelled { reason } => {
                plan.report_masked(reason);
                Item::cancelled()
            }
            Self::Failed { error } => Item::failed(&**error),
        };
        plan.push(item)
    }
}

fn content(items: Vec<ToolResultContent>) -> Content {
    let text = |text| Some(Part::Text(TextPart { text, ..TextPart::default() }));
    let parts = items.into_iter().filter_map(|item| match item {
        ToolResultContent::Text(item) => text(item.text),
        ToolResultContent::Json { value } => text(value.to_string()),
        ToolResultContent::Image(image) => image_part(image),
    });
    match <[Part; 1]>::try_from(Vec::from_iter(parts)) {
        Ok([Part::Text(only)]) => only.text.into(),
        Ok(only) => Vec::from(only).into(),
        Err(parts) => parts.into(),
    }
}

fn image_part(image: Image) -> Option<Part> {
    let mime_type = image.media_type.map(|media_type| media_type.to_mime_type().to_owned());
    let data = |value| PartSource::Data {
        value,
        mime_type: mime_type.clone().unwrap_or_else(|| "application/octet-stream".into()),
    };
    let source = match image.data {
        DocumentSourceKind::Url(value) => PartSource::Url { value, mime_type },
        DocumentSourceKind::FileId(value) => PartSource::File { value, provider: None, mime_type },
        DocumentSourceKind::Base64(value) => data(value),
        DocumentSourceKind::Raw(bytes) => data(BASE64_STANDARD.encode(bytes)),
        _ => return None,
    };
    Some(Part::Image(MediaPart { id: None, source, metadata: None }))
}

fn usage(usage: Usage) -> TokenUsage {
    TokenUsage {
        input_tokens: usage.input_tokens,
        output_tokens: usage.output_tokens,
        reasoning_tokens: usage.reasoning_tokens,
        cached_input_tokens: usage.cached_input_tokens,
        cache_write_input_tokens: usage.cache_creation_input_tokens,
        ..TokenUsage::default()
    }
}

/// A provider's own wording may be anything, so it is not passed on.
fn stop_reason(reason: &FinishReason) -> &'static str {
    match reason {
        FinishReason::Stop => "stop",
        FinishReason::Length => "length",
        FinishReason::ToolCalls => "tool_calls",
        FinishReason::ContentFilter => "content_filter",
        _ => "other",
    }
}
