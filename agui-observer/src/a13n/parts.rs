//! The starts, deltas and ends of a model response's parts.

use std::borrow::Cow;

use wire_core::{Json, WireValue};

use super::{Translation, allowlist, read};
use crate::observer::error::Result;
use crate::observer::state::Message;
use crate::observer::table::Key;
use crate::provider::{find_mcp_call, is_failure};
use crate::tree::{ALREADY_CHECKED, Node};
use crate::{CallRef, ErrorKind, Item, MessageKind, MessageRef, ObserveError};

#[derive(WireValue)]
#[wire(decode)]
pub(super) struct PartEvent<'a> {
    #[wire(default)]
    pub index: u64,
    pub part: Part<'a>,
    next_part_kind: Option<Cow<'a, str>>,
}

/// Any kind of part. Only the fields that its kind has are set.
#[derive(WireValue)]
#[wire(decode)]
pub(super) struct Part<'a> {
    pub content: Option<Json<'a>>,
    pub id: Option<Cow<'a, str>>,
    pub signature: Option<Cow<'a, str>>,
    pub tool_name: Option<Cow<'a, str>>,
    pub args: Option<Json<'a>>,
    pub tool_call_id: Option<Cow<'a, str>>,
    pub metadata: Option<Json<'a>>,
    pub outcome: Option<Cow<'a, str>>,
    ui_visibility: Option<Cow<'a, str>>,
    provider_details: Option<Json<'a>>,
    pub part_kind: Cow<'a, str>,
}

#[derive(WireValue)]
#[wire(decode)]
pub(super) struct DeltaEvent<'a> {
    index: u64,
    delta: Delta<'a>,
    origin: Option<Json<'a>>,
    event_kind: Cow<'a, str>,
}

/// Any kind of delta. The fields that are not read are listed, as an unknown one is slower.
#[derive(WireValue)]
#[wire(decode)]
pub(super) struct Delta<'a> {
    content_delta: Option<Cow<'a, str>>,
    signature_delta: Option<Cow<'a, str>>,
    pub tool_name_delta: Option<Cow<'a, str>>,
    pub args_delta: Option<Json<'a>>,
    pub tool_call_id: Option<Cow<'a, str>>,
    provider_name: Option<Json<'a>>,
    provider_details: Option<Json<'a>>,
    citations_delta: Option<Json<'a>>,
    part_delta_kind: Cow<'a, str>,
}

impl DeltaEvent<'_> {
    pub fn is_token(&self) -> bool {
        matches!(&*self.delta.part_delta_kind, "text" | "thinking")
            && filled(&self.delta.content_delta).is_some()
    }
}

impl Part<'_> {
    fn message(&self, index: u64) -> Option<MessageRef<'_>> {
        match &*self.part_kind {
            "text" => Some(MessageRef {
                id: filled(&self.id),
                ..MessageRef::at(MessageKind::Text, index)
            }),
            // One reasoning item of a provider can hold several parts with the same id.
            "thinking" => Some(MessageRef::at(MessageKind::Reasoning, index)),
            _ => None,
        }
    }

    pub fn call(&self) -> Result<CallRef<'_>> {
        match &self.tool_call_id {
            Some(id) => Ok(CallRef { id, name: self.tool_name.as_deref() }),
            None => Err(ObserveError::unreadable(format_args!(
                "a {:?} part has no `tool_call_id`",
                self.part_kind
            ))),
        }
    }

    /// Whether the tool's `ui_visibility` withholds its result from clients.
    pub fn is_redacted(&self) -> bool {
        self.ui_visibility.as_ref().is_some_and(|visibility| visibility != "public")
    }

    pub fn is_private(&self) -> bool {
        self.ui_visibility.as_deref().is_some_and(withholds_call)
    }

    pub fn has_failed(&self) -> bool {
        self.part_kind == "retry-prompt" || self.outcome.as_ref().is_some_and(|is| is != "success")
    }
}

/// Whether a tool's `ui_visibility` withholds its calls as well as its results. An unknown one does.
pub(super) fn withholds_call(visibility: &str) -> bool {
    !matches!(visibility, "public" | "redacted")
}

pub(super) fn filled<'a>(text: &'a Option<Cow<'_, str>>) -> Option<&'a str> {
    text.as_deref().filter(|text| !text.is_empty())
}

fn kind_changed(from: &str, to: &str) -> ObserveError {
    let message = format!("an open part's kind changed from {from} to {to}");
    ObserveError::new(ErrorKind::PartKindChanged, message)
}

impl Translation<'_, '_> {
    pub(super) fn part_start(&mut self) -> Result {
        let PartEvent { index, part, .. } = read(self.body, "event")?;
        if let Some(message) = part.message(index) {
            self.plan.state.a13n_calls.remove(self.key(index));
            self.plan.push(Item::Open(message))?;
            return self.complete(message, &part);
        }
        if matches!(&*part.part_kind, "tool-call" | "builtin-tool-call") {
            self.close_message_at(index)?;
            let call = part.call()?;
            self.expect_call(index, call.id, call.name)?;
            self.apply_visibility(&part)?;
        }
        self.other_part("part_start", &part)
    }

    pub(super) fn part_delta(&mut self, event: DeltaEvent<'_>) -> Result {
        let DeltaEvent { index, delta, .. } = event;
        let (text, signature) = (filled(&delta.content_delta), filled(&delta.signature_delta));
        let kind = match &*delta.part_delta_kind {
            "text" if text.is_some() => MessageKind::Text,
            "thinking" => MessageKind::Reasoning,
            "tool_call" => return self.call_delta(index, &delta),
            "text" | "speech" => return self.send_filtered("part_delta", allowlist::DELTA, &[]),
            _ => return self.send_filtered("part_delta", allowlist::UNKNOWN_PART, &[]),
        };
        self.check_no_call_at(index, kind)?;
        let message = MessageRef::at(kind, index);
        let says_nothing = text.or(signature).is_none() && self.open_message_at(index).is_some();
        self.plan.push(Item::Delta { message, text: text.unwrap_or_default() })?;
        match signature {
            Some(value) => self.plan.push(Item::Signature { message, value }),
            None if says_nothing => self.send_filtered("part_delta", allowlist::DELTA, &[]),
            None => Ok(()),
        }
    }

    pub(super) fn part_end(&mut self) -> Result {
        let PartEvent { index, part, next_part_kind } = read(self.body, "event")?;
        if let Some(message) = part.message(index) {
            self.check_no_call_at(index, message.kind)?;
            return self.end_message(index, message, &part);
        }
        if part.part_kind == "tool-call" {
            return self.end_call(index, &part, next_part_kind.is_some());
        }
        self.close_message_at(index)?;
        self.plan.state.a13n_calls.remove(self.key(index));
        self.other_part("part_end", &part)
    }

    /// Sends a part that has no AG-UI event, or none yet.
    fn other_part(&mut self, kind: &str, part: &Part<'_>) -> Result {
        if part.is_private() {
            return Ok(());
        }
        let mut calls = Vec::from_iter(part.call().ok());
        let mcp_call = find_mcp_call(self.plan, calls.first(), part.args.as_ref());
        calls.extend(mcp_call.as_ref().map(|call| call.to_reference()));
        let rule = match &*part.part_kind {
            "builtin-tool-return" if part.is_redacted() => allowlist::UNKNOWN_PART,
            "builtin-tool-return" => {
                // pydantic-ai leaves `outcome` at "success" for most failures of such a tool.
                let details = part.provider_details.as_ref().map_or("null", Json::as_str);
                match part.has_failed() || is_failure(&Node::parse(details, ALREADY_CHECKED)?) {
                    true => allowlist::FAILED_PROVIDER_RESULT,
                    false => allowlist::PROVIDER_RESULT,
                }
            }
            kind => allowlist::for_part(kind),
        };
        self.send_filtered(kind, rule, &calls)
    }

    /// Sends the text and signature of a whole part, unless its deltas have.
    fn complete(&mut self, message: MessageRef<'_>, part: &Part<'_>) -> Result {
        let sent = self.plan.state.message(self.plan.scope(), &message);
        let (has_text, signed) = sent.map_or((false, false), |(_, it)| (it.has_text, it.signed));
        if let Some(content) = part.content.as_ref().filter(|_| !has_text) {
            let text: Cow<'_, str> = read(content, "event.part.content")?;
            self.plan.push(Item::Delta { message, text: &text })?;
        }
        match filled(&part.signature).filter(|_| !signed) {
            Some(value) => self.plan.push(Item::Signature { message, value }),
            None => Ok(()),
        }
    }

    fn end_message(&mut self, index: u64, message: MessageRef<'_>, part: &Part<'_>) -> Result {
        let has_ended = self.message_at(index).is_some_and(|last| {
            last.open.is_none() && last.response == self.response() && message.matches(last)
        });
        if has_ended && self.has_text_at(index) {
            return Ok(());
        }
        self.plan.push(Item::Delta { message, text: "" })?;
        self.complete(message, part)?;
        self.plan.push(Item::Close(message))
    }

    fn check_no_call_at(&self, index: u64, kind: MessageKind) -> Result {
        match self.plan.state.a13n_calls.get(self.key(index)) {
            Some(cursor) if cursor.open => Err(kind_changed("tool call", kind.name())),
            _ => Ok(()),
        }
    }

    pub(super) fn check_no_message_at(&self, index: u64) -> Result {
        self.open_message_at(index)
            .map_or(Ok(()), |kind| Err(kind_changed(kind.name(), "tool call")))
    }

    fn close_message_at(&mut self, index: u64) -> Result {
        match self.open_message_at(index) {
            Some(kind) => self.plan.push(Item::Close(MessageRef::at(kind, index))),
            None => Ok(()),
        }
    }

    fn open_message_at(&self, index: u64) -> Option<MessageKind> {
        self.message_at(index).filter(|message| message.open.is_some()).map(|message| message.kind)
    }

    fn has_text_at(&self, index: u64) -> bool {
        self.message_at(index).is_some_and(|message| message.has_text)
    }

    fn message_at(&self, index: u64) -> Option<&Message> {
        let any_kind = MessageRef::at(MessageKind::Text, index);
        Some(self.plan.state.message(self.plan.scope(), &any_kind)?.1)
    }

    pub(super) fn response(&self) -> u64 {
        self.plan.state.response(self.plan.scope())
    }

    pub(super) fn key(&self, index: u64) -> Key<&'static str> {
        Key::number(self.plan.scope(), index)
    }
}
