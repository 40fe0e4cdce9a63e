//! The 31 events.

use std::borrow::Cow;

use wire_core::{Json, JsonObject, WireEvent, WireValue};

use super::owned::IntoOwned;
use super::{Content, Message, PatchOp, RunAgentInput, RunOutcome, SubagentOutcome, TokenUsage};

/// The fields that every event may carry.
#[derive(Clone, Debug, Default, PartialEq, WireValue)]
#[wire(rename_all = "camelCase", omit_if_none, decode)]
pub struct Base<'a> {
    /// When the event was made, by convention in milliseconds since the Unix epoch.
    pub timestamp: Option<i64>,
    /// The source event that this one was made from.
    pub raw_event: Option<Json<'a>>,
    /// Open data, merged by key into the message or call that the event belongs to.
    pub metadata: Option<JsonObject<'a>>,
}

/// Who speaks in a streamed text message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, WireValue)]
#[wire(decode)]
pub enum TextRole {
    /// The application's author.
    Developer,
    /// The system prompt.
    System,
    /// The agent; what an absent role means.
    #[default]
    Assistant,
    /// The person.
    User,
}

/// The only role of a tool result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, WireValue)]
#[wire(decode, closed)]
pub enum ToolRole {
    /// `"tool"`
    #[default]
    Tool,
}

/// The only role of a reasoning message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, WireValue)]
#[wire(decode, closed)]
pub enum ReasoningRole {
    /// `"reasoning"`
    #[default]
    Reasoning,
}

/// What an encrypted value is attached to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, WireValue)]
#[wire(rename_all = "kebab-case", decode)]
pub enum EncryptedEntity {
    /// A message.
    #[default]
    Message,
    /// A tool call.
    ToolCall,
}

/// Declares each event as a struct with a [`Base`], and [`Event`] as their union.
/// Events in the `attributable` group also get `subagent_run_id`.
macro_rules! events {
    (
        attributable { $($(#[$a_doc:meta])* $a:ident { $($a_fields:tt)* })* }
        unattributed { $($(#[$u_doc:meta])* $u:ident { $($u_fields:tt)* })* }
    ) => {
        $(events! { @struct $(#[$a_doc])* $a {
            /// The subagent that this event belongs to; absent for the parent run.
            subagent_run_id: Option<Cow<'a, str>>,
            $($a_fields)*
        } })*
        $(events! { @struct $(#[$u_doc])* $u { $($u_fields)* } })*
        events! { @union $($(#[$a_doc])* $a)* $($(#[$u_doc])* $u)* }

        impl<'a> Event<'a> {
            /// The subagent that this event is attributed to. `SUBAGENT_*` events name a
            /// subagent but are not attributed to it, so they give `None`.
            pub fn subagent_run_id(&self) -> Option<&str> {
                match self {
                    $(Self::$a(event) => event.subagent_run_id.as_deref(),)*
                    _ => None,
                }
            }

            /// The attribution field, if this type of event has one.
            pub fn subagent_run_id_mut(&mut self) -> Option<&mut Option<Cow<'a, str>>> {
                match self {
                    $(Self::$a(event) => Some(&mut event.subagent_run_id),)*
                    _ => None,
                }
            }
        }
    };

    (@struct $(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, WireEvent)]
        #[wire(tag = "type", type_case = "SCREAMING_SNAKE_CASE")]
        #[wire(rename_all = "camelCase", omit_if_none, decode)]
        pub struct $name<'a> {
            /// The fields that every event may carry.
            #[wire(flatten)]
            pub base: Base<'a>,
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        impl $name<'_> {
            /// Copies whatever is borrowed.
            pub fn into_owned(self) -> $name<'static> {
                $name { base: self.base.owned(), $($field: self.$field.owned(),)* }
            }
        }

        impl<'a> From<$name<'a>> for Event<'a> {
            #[inline]
            fn from(event: $name<'a>) -> Self {
                Self::$name(event)
            }
        }
    };

    (@union $($(#[$doc:meta])* $name:ident)*) => {
        /// Any AG-UI event.
        #[derive(Clone, Debug, PartialEq, WireEvent)]
        #[wire(tag = "type", decode)]
        #[non_exhaustive]
        pub enum Event<'a> {
            $($(#[$doc])* $name($name<'a>),)*
        }

        impl<'a> Event<'a> {
            /// The fields that every event may carry.
            pub fn base(&self) -> &Base<'a> {
                match self {
                    $(Self::$name(event) => &event.base,)*
                }
            }

            /// The fields that every event may carry, to change them.
            pub fn base_mut(&mut self) -> &mut Base<'a> {
                match self {
                    $(Self::$name(event) => &mut event.base,)*
                }
            }

            /// Copies whatever is borrowed.
            pub fn into_owned(self) -> Event<'static> {
                match self {
                    $(Self::$name(event) => Event::$name(event.into_owned()),)*
                }
            }
        }
    };
}

events! {
    attributable {
        /// Appends to an open text message.
        TextMessageContent {
            /// The open message.
            message_id: Cow<'a, str>,
            /// The text to append; it may be empty.
            delta: Cow<'a, str>,
        }
        /// Opens a text message, or reopens a closed one.
        TextMessageStart {
            /// Unique in the thread.
            message_id: Cow<'a, str>,
            /// Absent means assistant.
            role: Option<TextRole>,
            /// The speaker's name.
            name: Option<Cow<'a, str>>,
        }
        /// Closes a text message.
        TextMessageEnd {
            /// The open message.
            message_id: Cow<'a, str>,
        }
        /// Shorthand for a text message's start, content and end.
        TextMessageChunk {
            /// Required on the first chunk.
            message_id: Option<Cow<'a, str>>,
            /// Absent means assistant.
            role: Option<TextRole>,
            /// The text to append.
            delta: Option<Cow<'a, str>>,
            /// The speaker's name.
            name: Option<Cow<'a, str>>,
        }
        /// Opens a tool call, or reopens a closed one.
        ToolCallStart {
            /// Names the call in later events.
            tool_call_id: Cow<'a, str>,
            /// The tool.
            tool_call_name: Cow<'a, str>,
            /// The assistant message that makes the call.
            parent_message_id: Option<Cow<'a, str>>,
        }
        /// Appends to an open call's arguments.
        ToolCallArgs {
            /// The open call.
            tool_call_id: Cow<'a, str>,
            /// The argument text to append.
            delta: Cow<'a, str>,
        }
        /// Closes a tool call: its arguments are complete.
        ToolCallEnd {
            /// The open call.
            tool_call_id: Cow<'a, str>,
        }
        /// Shorthand for a tool call's start, arguments and end.
        ToolCallChunk {
            /// Required on the first chunk.
            tool_call_id: Option<Cow<'a, str>>,
            /// Required on the first chunk.
            tool_call_name: Option<Cow<'a, str>>,
            /// The assistant message that makes the call.
            parent_message_id: Option<Cow<'a, str>>,
            /// The argument text to append.
            delta: Option<Cow<'a, str>>,
        }
        /// Answers a tool call with a new tool message.
        ToolCallResult {
            /// The id of the tool message.
            message_id: Cow<'a, str>,
            /// The call that is answered.
            tool_call_id: Cow<'a, str>,
            /// What the tool returned.
            content: Content,
            /// Always `tool` when present.
            role: Option<ToolRole>,
        }
        /// Opens a span of reasoning.
        ReasoningStart {
            /// The span's id.
            message_id: Cow<'a, str>,
        }
        /// Closes a span of reasoning.
        ReasoningEnd {
            /// The open span.
            message_id: Cow<'a, str>,
        }
        /// Opens a reasoning message.
        ReasoningMessageStart {
            /// Unique in the thread.
            message_id: Cow<'a, str>,
            /// Always `reasoning`.
            role: ReasoningRole,
        }
        /// Appends to an open reasoning message.
        ReasoningMessageContent {
            /// The open message.
            message_id: Cow<'a, str>,
            /// The text to append.
            delta: Cow<'a, str>,
        }
        /// Closes a reasoning message.
        ReasoningMessageEnd {
            /// The open message.
            message_id: Cow<'a, str>,
        }
        /// Shorthand for a reasoning message's start, content and end.
        ReasoningMessageChunk {
            /// Required on the first chunk.
            message_id: Option<Cow<'a, str>>,
            /// The text to append.
            delta: Option<Cow<'a, str>>,
        }
        /// Attaches a provider's opaque value to a message or call.
        ReasoningEncryptedValue {
            /// What `entity_id` names.
            subtype: EncryptedEntity,
            /// The message or call.
            entity_id: Cow<'a, str>,
            /// Returned unchanged in later input.
            encrypted_value: Cow<'a, str>,
            /// A label for the value, from AG-UI 1.1.
            encrypted_value_type: Option<Cow<'a, str>>,
        }
        /// Opens a named step.
        StepStarted {
            /// Unique among its owner's open steps.
            step_name: Cow<'a, str>,
        }
        /// Closes a named step.
        StepFinished {
            /// The open step.
            step_name: Cow<'a, str>,
        }
        /// Replaces the state.
        StateSnapshot {
            /// Any JSON.
            snapshot: Json<'a>,
        }
        /// Patches the state.
        StateDelta {
            /// Applied wholly or not at all.
            delta: Vec<PatchOp>,
        }
        /// Creates or replaces an activity message.
        ActivitySnapshot {
            /// Unique in the thread.
            message_id: Cow<'a, str>,
            /// Tells the client how to show the content.
            activity_type: Cow<'a, str>,
            /// The whole content.
            content: JsonObject<'a>,
            /// `false` leaves an existing activity as it is.
            replace: Option<bool>,
        }
        /// Patches an activity message's content.
        ActivityDelta {
            /// The activity.
            message_id: Cow<'a, str>,
            /// The activity's type from now on.
            activity_type: Cow<'a, str>,
            /// Applied wholly or not at all.
            patch: Vec<PatchOp>,
        }
        /// Passes a foreign event through.
        Raw {
            /// The foreign event.
            event: Json<'a>,
            /// The system that it came from.
            source: Option<Cow<'a, str>>,
        }
        /// An application's own event.
        Custom {
            /// Should have a vendor prefix.
            name: Cow<'a, str>,
            /// Any JSON.
            value: Json<'a>,
        }
    }

    unattributed {
        /// Opens a run.
        RunStarted {
            /// The conversation.
            thread_id: Cow<'a, str>,
            /// Unique in the thread.
            run_id: Cow<'a, str>,
            /// The version that the producer speaks.
            protocol_version: Option<Cow<'a, str>>,
            /// The run that this one branches from.
            parent_run_id: Option<Cow<'a, str>>,
            /// The input that started the run.
            input: Option<Box<RunAgentInput>>,
        }
        /// Ends a run in order.
        RunFinished {
            /// As on `RUN_STARTED`.
            thread_id: Cow<'a, str>,
            /// As on `RUN_STARTED`.
            run_id: Cow<'a, str>,
            /// The run's output.
            result: Option<Json<'a>>,
            /// Absent means success.
            outcome: Option<RunOutcome>,
            /// One entry for each provider and model.
            usage: Option<Vec<TokenUsage>>,
        }
        /// Ends a run as failed, with whatever is open.
        RunError {
            /// For a person to read.
            message: Cow<'a, str>,
            /// For a program to read.
            code: Option<Cow<'a, str>>,
            /// One entry for each provider and model.
            usage: Option<Vec<TokenUsage>>,
        }
        /// Restates the conversation.
        MessagesSnapshot {
            /// The whole history.
            messages: Vec<Message>,
        }
        /// Announces a subagent.
        SubagentStarted {
            /// Unique in the run.
            subagent_run_id: Cow<'a, str>,
            /// The subagent's name.
            name: Cow<'a, str>,
            /// What it was asked to do.
            description: Option<Cow<'a, str>>,
            /// The subagent that started this one.
            parent_subagent_run_id: Option<Cow<'a, str>>,
            /// The call that started it.
            parent_tool_call_id: Option<Cow<'a, str>>,
            /// The message that started it.
            parent_message_id: Option<Cow<'a, str>>,
        }
        /// Ends a subagent in order.
        SubagentFinished {
            /// The open subagent.
            subagent_run_id: Cow<'a, str>,
            /// Its output.
            result: Option<Json<'a>>,
            /// Absent means success.
            outcome: Option<SubagentOutcome>,
        }
        /// Ends a subagent as failed; the run goes on.
        SubagentError {
            /// The open subagent.
            subagent_run_id: Cow<'a, str>,
            /// For a person to read.
            message: Cow<'a, str>,
            /// For a program to read.
            code: Option<Cow<'a, str>>,
        }
    }
}
