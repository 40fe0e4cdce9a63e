//! The neutral items that every source is translated into.

use std::error::Error;
use std::fmt::Display;

use wire_core::{Json, JsonObject, PublicError, WireValue};

use crate::model::{Content, Interrupt, Message, PatchOp, TokenUsage};

/// One thing that happened in a run.
///
/// An item says what happened, never what to send: the observer opens and closes messages, calls,
/// steps, children and the run. Ids are the source's own, and the observer changes one only if it
/// would clash.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use = "an item does nothing until it is pushed to a plan or observed"]
pub enum Item<'a> {
    /// The run began. Optional: any first item starts the run.
    Start,
    /// A message began. Optional, unless it must be told from the message before it.
    Open(MessageRef<'a>),
    /// More of a message.
    Delta {
        /// The message.
        message: MessageRef<'a>,
        /// The text to append.
        text: &'a str,
    },
    /// A provider's opaque proof for a message, which the client returns in later input.
    Signature {
        /// The message.
        message: MessageRef<'a>,
        /// The whole value.
        value: &'a str,
    },
    /// A message is complete. Optional.
    Close(MessageRef<'a>),
    /// The model began a tool call.
    CallStart {
        /// The call.
        id: &'a str,
        /// The tool.
        name: &'a str,
    },
    /// More of a call's arguments.
    CallArgs {
        /// The call.
        id: &'a str,
        /// The text to append.
        delta: &'a str,
    },
    /// A provider's opaque proof for a call.
    CallSignature {
        /// The call.
        id: &'a str,
        /// The whole value.
        value: &'a str,
    },
    /// A call's arguments are complete. Optional.
    CallEnd {
        /// The call.
        id: &'a str,
    },
    /// A tool answered a call of this run or of an earlier one.
    CallResult {
        /// The call.
        id: &'a str,
        /// The tool, in case the observer has not seen the call.
        name: Option<&'a str>,
        /// What the tool returned, or why it failed.
        content: Content,
        /// Marks the result as failed, and masks `content`.
        failed: bool,
    },
    /// One response of the model is over, so its messages and calls are complete. Optional.
    ResponseEnd,
    /// A named step began.
    StepStart(&'a str),
    /// A named step is over.
    StepEnd(&'a str),
    /// The whole new state. It is sent as a patch or a snapshot, whichever is smaller.
    State(Json<'a>),
    /// A change to the state, which is the run input's or `{}` until an item sets it. It costs
    /// only as much as the change, and is refused if it does not apply.
    StatePatch(&'a [PatchOp]),
    /// The whole new content of an activity, sent as the state is.
    Activity {
        /// The activity.
        id: &'a str,
        /// Tells the client how to show the content.
        activity_type: &'a str,
        /// The content.
        content: JsonObject<'a>,
    },
    /// The whole conversation, restated.
    Messages(&'a [Message]),
    /// Tokens that the agent used, added to the usage that the run's ending reports.
    Usage {
        /// A later report with this id replaces this one.
        id: Option<&'a str>,
        /// The counts.
        usage: TokenUsage,
    },
    /// Replaces all that this agent has reported. Its children's reports still count.
    TotalUsage(Option<TokenUsage>),
    /// The agent delegated to an inline child, whose items follow
    /// [`Plan::within`](crate::Plan::within).
    ChildStart {
        /// The child's run.
        id: &'a str,
        /// The child's name.
        name: &'a str,
        /// The call that delegated.
        call: Option<&'a str>,
    },
    /// The agent has its child's outcome.
    ChildEnd {
        /// The child's run.
        id: &'a str,
        /// The child's name, in case its start was missed.
        name: &'a str,
        /// What the client is told, if the child failed.
        error: Option<PublicError>,
    },
    /// Something that AG-UI has no event for.
    Custom {
        /// Should have a vendor prefix.
        name: &'a str,
        /// The payload.
        value: Json<'a>,
        /// Open data, such as `display`.
        metadata: Option<JsonObject<'a>>,
        /// The calls whose arguments or results the payload may repeat.
        calls: &'a [CallRef<'a>],
    },
    /// The run ended. From a child, it only closes what the child has open.
    End(Ending<'a>),
}

impl<'a> Item<'a> {
    /// More of the answer. Consecutive pieces are one message.
    #[inline]
    pub fn text(text: &'a str) -> Self {
        Self::Delta { message: MessageRef::latest(MessageKind::Text), text }
    }

    /// More of the model's visible reasoning.
    #[inline]
    pub fn reasoning(text: &'a str) -> Self {
        Self::Delta { message: MessageRef::latest(MessageKind::Reasoning), text }
    }

    /// More of a refusal.
    pub fn refusal(text: &'a str) -> Self {
        Self::Delta { message: MessageRef::latest(MessageKind::Refusal), text }
    }

    /// What a tool returned: text, or a list of parts.
    pub fn tool_result(id: &'a str, content: impl Into<Content>) -> Self {
        Self::CallResult { id, name: None, content: content.into(), failed: false }
    }

    /// A tool failed. The client is told that it did, and not why.
    pub fn tool_failure(id: &'a str, why: impl Display) -> Self {
        Self::CallResult { id, name: None, content: why.to_string().into(), failed: true }
    }

    /// A CUSTOM event under a name of your own, that has no metadata and belongs to no call.
    pub fn custom(name: &'a str, value: Json<'a>) -> Self {
        Self::Custom { name, value, metadata: None, calls: &[] }
    }

    /// The run succeeded.
    pub fn finished() -> Self {
        Self::End(Ending::default())
    }

    /// The run was stopped on purpose.
    pub fn cancelled() -> Self {
        Self::End(Outcome::Cancelled.into())
    }

    /// The run stopped to ask.
    pub fn interrupted(interrupts: Vec<Interrupt>) -> Self {
        Self::End(Outcome::Interrupted(interrupts).into())
    }

    /// The run failed. The error is masked unless it is a [`PublicError`] or has a
    /// `#[wire(error)]` code.
    pub fn failed(error: &'a (dyn Error + 'static)) -> Self {
        Self::End(Outcome::Failed(error).into())
    }
}

/// What a streamed message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, WireValue)]
#[wire(decode)]
#[non_exhaustive]
pub enum MessageKind {
    /// The answer.
    Text,
    /// The model's visible reasoning.
    Reasoning,
    /// A text message that is marked with `wire.refusal`.
    Refusal,
}

/// Names a streamed message: by index if it has one, else by id, else as the latest of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MessageRef<'a> {
    /// What the message is.
    pub kind: MessageKind,
    /// Its place in the model's response. A new message there replaces the old one.
    pub index: Option<u64>,
    /// The source's id for it. Without one, the observer makes one from the run's id.
    pub id: Option<&'a str>,
}

impl<'a> MessageRef<'a> {
    /// The message in progress. A call, a result or a message of another kind ends it.
    #[inline]
    pub const fn latest(kind: MessageKind) -> Self {
        Self { kind, index: None, id: None }
    }

    /// A message with an id. Several may be open at once.
    pub const fn named(kind: MessageKind, id: &'a str) -> Self {
        Self { kind, index: None, id: Some(id) }
    }

    /// The message at a place in the model's response. Several may be open at once.
    pub const fn at(kind: MessageKind, index: u64) -> Self {
        Self { kind, index: Some(index), id: None }
    }

    pub(crate) fn is_latest(&self) -> bool {
        self.index.is_none() && self.id.is_none()
    }
}

/// A tool call that an event belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallRef<'a> {
    /// The call. A processor is given the id that the stream uses.
    pub id: &'a str,
    /// The tool, if it is known yet.
    pub name: Option<&'a str>,
}

/// How a run ended.
#[derive(Clone, Debug, Default)]
pub struct Ending<'a> {
    /// Whether it succeeded.
    pub outcome: Outcome<'a>,
    /// Why the model stopped, sent as `wire.stopReason`.
    pub stop_reason: Option<&'a str>,
    /// The output of a run that succeeded.
    pub result: Option<Json<'a>>,
    /// The source's own account, sent as `rawEvent`. It must hold nothing private.
    pub raw_event: Option<Json<'a>>,
}

impl<'a> From<Outcome<'a>> for Ending<'a> {
    fn from(outcome: Outcome<'a>) -> Self {
        Self { outcome, ..Self::default() }
    }
}

/// The verdict of an [`Ending`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Outcome<'a> {
    /// The agent is done, or waits on the client's tools.
    #[default]
    Success,
    /// The agent stopped to ask. If it only waits for the results of tools that the run input
    /// advertised, the run ends in success; an interrupt whose reason is `approval` is never such
    /// a wait.
    Interrupted(Vec<Interrupt>),
    /// The run was stopped on purpose.
    Cancelled,
    /// The run failed. The error is masked as by [`Item::failed`].
    Failed(&'a (dyn Error + 'static)),
}
