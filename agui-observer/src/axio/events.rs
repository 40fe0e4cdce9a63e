//! axio's 28 events, with the fields and order of its envelopes.

use std::borrow::Cow;

use wire_core::{JsonObject, PublicError, WireEvent, WireValue};

/// Any of axio's events.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant is the event that it wraps")]
pub enum Event<'a> {
    TextDelta(TextDelta<'a>),
    TextSignature(TextSignature<'a>),
    ReasoningDelta(ReasoningDelta<'a>),
    ReasoningSignature(ReasoningSignature<'a>),
    Refusal(Refusal<'a>),
    Citation(Citation<'a>),
    ImageOutput(ImageOutput<'a>),
    AudioOutput(AudioOutput<'a>),
    VideoOutput(VideoOutput<'a>),
    ToolUseStart(ToolUseStart<'a>),
    ToolInputDelta(ToolInputDelta<'a>),
    ToolFieldStart(ToolFieldStart<'a>),
    ToolFieldDelta(ToolFieldDelta<'a>),
    ToolFieldEnd(ToolFieldEnd<'a>),
    ToolOutputDelta(ToolOutputDelta<'a>),
    ToolResult(ToolResult<'a>),
    BlockEnd(BlockEnd),
    IterationStart(IterationStart<'a>),
    IterationEnd(IterationEnd<'a>),
    Error(Error),
    ProviderEvent(ProviderEvent<'a>),
    ProviderOutput(ProviderOutput<'a>),
    SessionEndEvent(SessionEndEvent),
    AudioOutputDelta(AudioOutputDelta<'a>),
    TranscriptDelta(TranscriptDelta<'a>),
    SpeechStarted(SpeechStarted),
    SpeechStopped(SpeechStopped),
    TurnComplete(TurnComplete),
}

/// More of the answer.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct TextDelta<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The text to append.
    pub delta: Cow<'a, str>,
}

/// Proof for the text before it.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct TextSignature<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// Opaque.
    pub signature: Cow<'a, str>,
    /// The protocol that issued the signature.
    #[wire(default)]
    pub provider: Cow<'a, str>,
}

/// More of the reasoning.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ReasoningDelta<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The text to append.
    pub delta: Cow<'a, str>,
}

/// Proof for the reasoning before it, or a piece of that proof.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ReasoningSignature<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// Opaque.
    pub signature: Cow<'a, str>,
    /// Whether it stands in for the text.
    #[wire(default)]
    pub redacted: bool,
    /// The provider's name for the block.
    #[wire(default)]
    pub id: Cow<'a, str>,
    /// The protocol that issued the signature.
    #[wire(default)]
    pub provider: Cow<'a, str>,
}

/// The model declined, or the provider blocked the turn.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct Refusal<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The words, or a piece of them.
    #[wire(default)]
    pub text: Cow<'a, str>,
    /// Whether they are the model's own.
    pub spoken: bool,
    /// The provider's category.
    pub category: Option<Cow<'a, str>>,
    /// Whether the prompt was blocked, not the answer.
    #[wire(default)]
    pub blocked_input: bool,
    /// The provider's object.
    #[wire(default)]
    pub raw: JsonObject<'a>,
}

/// A source for a span of the answer.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct Citation<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The quotation.
    #[wire(default)]
    pub cited_text: Cow<'a, str>,
    /// The source's title.
    pub title: Option<Cow<'a, str>>,
    /// The source's address.
    pub url: Option<Cow<'a, str>>,
    /// Names the source within the request.
    pub source_id: Option<Cow<'a, str>>,
    /// Where the span begins.
    pub start: Option<i64>,
    /// Where the span ends.
    pub end: Option<i64>,
    /// What `start` and `end` count.
    #[wire(default)]
    pub unit: CitationUnit,
    /// The provider's object.
    #[wire(default)]
    pub raw: JsonObject<'a>,
}

/// An image from the model or a tool.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ImageOutput<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The bytes.
    pub data: Cow<'a, [u8]>,
    /// Their media type.
    pub media_type: Cow<'a, str>,
}

/// A sound from the model or a tool.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct AudioOutput<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The bytes.
    pub data: Cow<'a, [u8]>,
    /// Their media type.
    pub media_type: Cow<'a, str>,
}

/// A video from the model or a tool.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct VideoOutput<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The bytes.
    pub data: Cow<'a, [u8]>,
    /// Their media type.
    pub media_type: Cow<'a, str>,
}

/// The model began a call.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ToolUseStart<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The call.
    pub tool_use_id: Cow<'a, str>,
    /// The tool.
    pub name: Cow<'a, str>,
    /// Opaque proof for the call, or empty.
    #[wire(default)]
    pub signature: Cow<'a, str>,
    /// The protocol that issued the signature.
    #[wire(default)]
    pub provider: Cow<'a, str>,
}

/// More of a call's arguments.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ToolInputDelta<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The call.
    pub tool_use_id: Cow<'a, str>,
    /// The text to append.
    pub partial_json: Cow<'a, str>,
}

/// A parser found the start of one argument.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ToolFieldStart<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The call.
    pub tool_use_id: Cow<'a, str>,
    /// The argument's name.
    pub key: Cow<'a, str>,
}

/// More of that argument.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ToolFieldDelta<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The call.
    pub tool_use_id: Cow<'a, str>,
    /// The argument's name.
    pub key: Cow<'a, str>,
    /// The text to append.
    pub text: Cow<'a, str>,
}

/// That argument is complete.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ToolFieldEnd<'a> {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The call.
    pub tool_use_id: Cow<'a, str>,
    /// The argument's name.
    pub key: Cow<'a, str>,
}

/// Output of a tool that is still running.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ToolOutputDelta<'a> {
    /// The call.
    pub tool_use_id: Cow<'a, str>,
    /// The tool.
    pub name: Cow<'a, str>,
    /// The channel, such as `stdout`.
    pub key: Cow<'a, str>,
    /// The text to append.
    pub delta: Cow<'a, str>,
}

/// A tool returned or failed.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ToolResult<'a> {
    /// The call.
    pub tool_use_id: Cow<'a, str>,
    /// The tool.
    pub name: Cow<'a, str>,
    /// Whether it failed.
    pub is_error: bool,
    /// What it returned, or its exception's text.
    #[wire(default)]
    pub content: Cow<'a, str>,
    /// The arguments.
    #[wire(default)]
    pub input: JsonObject<'a>,
}

/// A block is complete. Not every provider says so.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct BlockEnd {
    /// The block, as the provider numbers it within one response.
    pub index: i64,
}

/// A model request began.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct IterationStart<'a> {
    /// Its number, if the transport counts.
    pub iteration: i64,
    /// The provider's id for the response.
    pub id: Option<Cow<'a, str>>,
    /// The model that serves it.
    pub model: Option<Cow<'a, str>>,
}

/// A model response is over.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct IterationEnd<'a> {
    /// Its number, if the transport counts.
    pub iteration: i64,
    /// Why it ended.
    pub stop_reason: StopReason,
    /// What it used.
    pub usage: Usage,
    /// The provider's own word for the reason.
    #[wire(default)]
    pub raw: Cow<'a, str>,
}

/// The turn failed.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct Error {
    /// Always the masked error.
    pub exception: PublicError,
}

/// Something from the provider that axio does not model.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ProviderEvent<'a> {
    /// The transport that produced it.
    pub provider: Cow<'a, str>,
    /// The provider's own name for it.
    pub kind: Cow<'a, str>,
    /// The provider's object.
    pub data: JsonObject<'a>,
    /// Its block, if it has one.
    pub index: Option<i64>,
}

/// An item that the next request must send back.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct ProviderOutput<'a> {
    /// The transport that produced it.
    pub provider: Cow<'a, str>,
    /// The provider's own name for it.
    pub kind: Cow<'a, str>,
    /// The provider's object.
    pub data: JsonObject<'a>,
    /// The block, as the provider numbers it within one response.
    pub index: i64,
    /// The provider's id for it.
    #[wire(default)]
    pub id: Cow<'a, str>,
}

/// The turn is over.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct SessionEndEvent {
    /// Why it ended.
    pub stop_reason: StopReason,
    /// What all its requests used.
    pub total_usage: Usage,
}

/// More speech, in a realtime session.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct AudioOutputDelta<'a> {
    /// The bytes.
    pub data: Cow<'a, [u8]>,
    /// Their media type.
    pub media_type: Cow<'a, str>,
}

/// More of a transcript, in a realtime session.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct TranscriptDelta<'a> {
    /// Who speaks.
    pub role: TranscriptRole,
    /// The text to append.
    pub delta: Cow<'a, str>,
}

/// The user began to speak.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct SpeechStarted;

/// The user stopped speaking.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct SpeechStopped;

/// The assistant is done, in a realtime session.
#[derive(Clone, Debug, PartialEq, WireEvent)]
#[wire(decode)]
pub struct TurnComplete {
    /// Why it ended.
    pub stop_reason: StopReason,
    /// What it used.
    pub usage: Option<Usage>,
}

/// Token counts. A cache or reasoning count of 0 means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, WireValue)]
#[wire(decode)]
pub struct Usage {
    /// All input, cache reads and writes included.
    pub input_tokens: u64,
    /// All output, reasoning included.
    pub output_tokens: u64,
    /// Input that was read from a cache.
    #[wire(default)]
    pub cache_read_tokens: u64,
    /// Input that was written to a cache.
    #[wire(default)]
    pub cache_write_tokens: u64,
    /// Output that was reasoning.
    #[wire(default)]
    pub reasoning_tokens: u64,
}

/// Why a response or a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, WireValue)]
#[wire(decode)]
#[non_exhaustive]
pub enum StopReason {
    /// The model was done.
    EndTurn,
    /// The model wants tools to be run.
    ToolUse,
    /// The answer was cut at the output limit.
    MaxTokens,
    /// The turn failed. An uncaught exception has no [`Error`] event before it.
    Error,
    /// The model or the provider declined.
    Refusal,
    /// The provider wants another request.
    PauseTurn,
    /// The conversation no longer fits the model.
    ContextWindowExceeded,
    /// It was stopped on purpose.
    Cancelled,
    /// The provider gave a reason that axio has no name for.
    Unknown,
    /// The loop cut an answer that repeated itself.
    Repetition,
}

/// What the offsets of a [`Citation`] count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, WireValue)]
#[wire(decode)]
#[non_exhaustive]
pub enum CitationUnit {
    /// Characters.
    Char,
    /// Bytes.
    Byte,
    /// Pages.
    Page,
    /// Content blocks.
    Block,
    /// The provider does not say.
    #[default]
    Unknown,
}

/// Who speaks in a [`TranscriptDelta`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, WireValue)]
#[wire(decode)]
#[non_exhaustive]
pub enum TranscriptRole {
    /// The person.
    User,
    /// The agent.
    Assistant,
}
