//! The kinds of item that are opened and closed by id.

use std::borrow::Cow;

use crate::model::{
    Base, Event, ReasoningEnd, ReasoningMessageContent, ReasoningMessageEnd, ReasoningMessageStart,
    ReasoningRole, ReasoningStart, TextMessageContent, TextMessageEnd, TextMessageStart, TextRole,
    ToolCallArgs, ToolCallEnd, ToolCallStart,
};

/// A whole word, since copying an [`Item`] right after a byte of it was written stalls the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub(super) enum Kind {
    Text,
    Call,
    Reasoning,
    Span,
}

/// What an opening event says of its item beside the id.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Opening<'a> {
    pub role: Option<TextRole>,
    /// The speaker or the tool.
    pub name: Option<&'a str>,
    pub parent: Option<&'a str>,
}

/// An item as one event names it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Item<'a> {
    pub kind: Kind,
    pub id: &'a str,
    pub tag: Option<&'a str>,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Text, Self::Call, Self::Reasoning, Self::Span];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Text => "text message",
            Self::Call => "tool call",
            Self::Reasoning => "reasoning message",
            Self::Span => "reasoning span",
        }
    }

    /// What the types of its events start with.
    pub fn family(self) -> &'static str {
        match self {
            Self::Text => "TEXT_MESSAGE",
            Self::Call => "TOOL_CALL",
            Self::Reasoning => "REASONING_MESSAGE",
            Self::Span => "REASONING",
        }
    }

    pub fn id_field(self) -> &'static str {
        if self == Self::Call { "toolCallId" } else { "messageId" }
    }

    #[inline]
    pub fn item<'a>(self, id: &'a str, tag: &'a Option<Cow<'_, str>>) -> Item<'a> {
        Item { kind: self, id, tag: tag.as_deref() }
    }
}

impl<'a> Item<'a> {
    pub fn start(self, opening: Opening<'a>, base: Base<'a>) -> Event<'a> {
        let (message_id, subagent_run_id) = self.fields();
        let name = opening.name.map(Cow::Borrowed);
        match self.kind {
            Kind::Text => {
                let role = Some(opening.role.unwrap_or_default());
                TextMessageStart { base, subagent_run_id, message_id, role, name }.into()
            }
            Kind::Call => Event::from(ToolCallStart {
                base,
                subagent_run_id,
                tool_call_id: message_id,
                tool_call_name: name.unwrap_or_default(),
                parent_message_id: opening.parent.map(Cow::Borrowed),
            }),
            Kind::Reasoning => {
                let role = ReasoningRole::Reasoning;
                ReasoningMessageStart { base, subagent_run_id, message_id, role }.into()
            }
            Kind::Span => ReasoningStart { base, subagent_run_id, message_id }.into(),
        }
    }

    #[inline]
    pub fn content(self, delta: &'a str, base: Base<'a>) -> Event<'a> {
        let ((message_id, subagent_run_id), delta) = (self.fields(), delta.into());
        match self.kind {
            Kind::Text => TextMessageContent { base, subagent_run_id, message_id, delta }.into(),
            Kind::Call => {
                ToolCallArgs { base, subagent_run_id, tool_call_id: message_id, delta }.into()
            }
            Kind::Reasoning | Kind::Span => {
                ReasoningMessageContent { base, subagent_run_id, message_id, delta }.into()
            }
        }
    }

    pub fn end(self) -> Event<'a> {
        let ((message_id, subagent_run_id), base) = (self.fields(), Base::default());
        match self.kind {
            Kind::Text => TextMessageEnd { base, subagent_run_id, message_id }.into(),
            Kind::Call => ToolCallEnd { base, subagent_run_id, tool_call_id: message_id }.into(),
            Kind::Reasoning => ReasoningMessageEnd { base, subagent_run_id, message_id }.into(),
            Kind::Span => ReasoningEnd { base, subagent_run_id, message_id }.into(),
        }
    }

    fn fields(self) -> (Cow<'a, str>, Option<Cow<'a, str>>) {
        (self.id.into(), self.tag.map(Cow::Borrowed))
    }
}

impl std::fmt::Display for Item<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind.noun(), super::fault::Quoted(self.id))
    }
}
