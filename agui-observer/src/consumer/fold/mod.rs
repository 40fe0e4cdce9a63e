//! Folds verified events into messages and state.

mod list;
mod messages;
mod state;
mod subagents;

use wire_core::{Json, JsonObject};

use self::messages::Messages;
pub use self::state::State;
use self::subagents::Subagents;
pub use self::subagents::{Subagent, SubagentStatus};
use super::fault::Quoted;
use super::patch::{Patcher, Target};
use super::{Fault, Rule};
use crate::model::{
    ActivityDelta, ActivitySnapshot, Content, Encrypted, EncryptedEntity, Event, FunctionCall,
    Message, MessageBody, Part, ReasoningEncryptedValue, RunAgentInput, TextMessageStart, TextPart,
    TextRole, TokenUsage, ToolCall, ToolCallResult, ToolCallStart,
};

/// What an event changed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Change<'a> {
    /// Nothing that a [`Consumer`](super::Consumer) holds.
    None,
    /// This message was added, extended or closed.
    Message(&'a Message),
    /// This call was added, extended or closed.
    ToolCall {
        /// The assistant message that holds the call.
        message: &'a Message,
        /// The call.
        call: &'a ToolCall,
    },
    /// Any of the messages may have changed.
    Messages,
    /// The state is now this.
    State(&'a State),
    /// This subagent was announced or ended.
    Subagent(&'a Subagent),
    /// A run started or ended. A start that echoes its input may add messages, and sets the
    /// state if nothing has set it yet.
    Run,
}

/// An `Err` means that the event was skipped.
type Applied<'a> = Result<Change<'a>, Box<Fault>>;

#[derive(Debug, Default)]
pub(crate) struct Fold {
    pub messages: Messages,
    pub state: State,
    /// Whether the request or an event has set the state. An echoed input then leaves it unchanged.
    is_state_set: bool,
    pub usage: Vec<TokenUsage>,
    pub subagents: Subagents,
    pub thread_id: String,
    pub patcher: Patcher,
}

impl Fold {
    pub fn start_from(&mut self, input: &RunAgentInput) {
        input.messages.iter().for_each(|message| _ = self.messages.push(message.clone()));
        input.state.iter().for_each(|state| self.set_state(state));
    }

    fn set_state(&mut self, state: &Json<'_>) {
        let old = std::mem::replace(&mut self.state, State::new(state.to_compact()));
        self.patcher.release(old.as_json());
        self.is_state_set = true;
    }

    #[inline]
    pub fn apply(&mut self, event: &Event<'_>) -> Applied<'_> {
        match event {
            Event::TextMessageContent(e) => self.append(&e.message_id, &e.delta, &e.base.metadata),
            Event::ReasoningMessageContent(e) => {
                self.append(&e.message_id, &e.delta, &e.base.metadata)
            }
            Event::ToolCallArgs(e) => self.append_call(&e.tool_call_id, &e.delta, &e.base.metadata),
            _ => self.apply_other(event),
        }
    }

    fn apply_other(&mut self, event: &Event<'_>) -> Applied<'_> {
        let metadata = &event.base().metadata;
        match event {
            Event::TextMessageStart(e) => {
                self.messages.ensure(&e.message_id, || message(event, &e.message_id, text_body(e)));
                self.append(&e.message_id, "", metadata)
            }
            Event::ReasoningMessageStart(e) => {
                let (content, encrypted) = Default::default();
                let body = MessageBody::Reasoning { content, encrypted };
                self.messages.ensure(&e.message_id, || message(event, &e.message_id, body));
                self.append(&e.message_id, "", metadata)
            }
            Event::TextMessageEnd(e) => self.append(&e.message_id, "", metadata),
            Event::ReasoningMessageEnd(e) => self.append(&e.message_id, "", metadata),
            Event::ToolCallStart(e) => self.start_call(event, e),
            Event::ToolCallEnd(e) => self.append_call(&e.tool_call_id, "", metadata),
            Event::ToolCallResult(e) => self.add_result(event, e),
            Event::ReasoningEncryptedValue(e) => self.encrypt(e),
            Event::StateSnapshot(e) => {
                self.set_state(&e.snapshot);
                Ok(Change::State(&self.state))
            }
            Event::StateDelta(e) => {
                self.is_state_set = true;
                self.state.apply_patch(&mut self.patcher, &e.delta)?;
                Ok(Change::State(&self.state))
            }
            Event::MessagesSnapshot(e) => {
                self.messages.reconcile(&e.messages);
                Ok(Change::Messages)
            }
            Event::ActivitySnapshot(e) => self.set_activity(event, e),
            Event::ActivityDelta(e) => self.patch_activity(e),
            Event::SubagentStarted(e) => Ok(Change::Subagent(self.subagents.start(e))),
            Event::SubagentFinished(e) => Ok(self.subagents.finish(e)),
            Event::SubagentError(e) => Ok(self.subagents.fail(e)),
            Event::RunStarted(e) => {
                (self.usage, self.subagents) = Default::default();
                self.thread_id = e.thread_id.to_string();
                if !self.is_state_set
                    && let Some(state) = e.input.as_ref().and_then(|input| input.state.as_ref())
                {
                    self.set_state(state);
                }
                for message in e.input.iter().flat_map(|input| &input.messages) {
                    self.messages.ensure(&message.id, || message.clone());
                }
                Ok(Change::Run)
            }
            Event::RunFinished(e) => Ok(self.end_run(&e.usage)),
            Event::RunError(e) => Ok(self.end_run(&e.usage)),
            _ => Ok(Change::None),
        }
    }

    fn end_run(&mut self, usage: &Option<Vec<TokenUsage>>) -> Change<'_> {
        // A late failure need not repeat what the finish reported.
        usage.iter().for_each(|usage| self.usage.clone_from(usage));
        self.subagents.abandon();
        Change::Run
    }

    #[inline]
    fn append(&mut self, id: &str, delta: &str, metadata: &Option<JsonObject<'_>>) -> Applied<'_> {
        let message = self.messages.get_mut(id).ok_or_else(|| dropped("message", id))?;
        match &mut message.body {
            MessageBody::Assistant { content, .. } => {
                content.get_or_insert_default().push_str(delta)
            }
            MessageBody::Reasoning { content, .. }
            | MessageBody::Developer { content, .. }
            | MessageBody::System { content, .. } => content.push_str(delta),
            MessageBody::User { content, .. } | MessageBody::Tool { content, .. } => {
                append_content(content, delta);
            }
            MessageBody::Activity { .. } => {
                let message = format!("text for activity {} is skipped", Quoted(id));
                return Err(Rule::Evt6.warning(message).into());
            }
        }
        merge(&mut message.metadata, metadata);
        Ok(Change::Message(message))
    }

    fn start_call(&mut self, event: &Event<'_>, start: &ToolCallStart<'_>) -> Applied<'_> {
        let id = &*start.tool_call_id;
        if self.messages.call_mut(id).is_none() {
            let function =
                FunctionCall { name: start.tool_call_name.to_string(), ..Default::default() };
            let call = ToolCall { id: id.to_owned(), function, ..ToolCall::default() };
            self.messages.add_call(start.parent_message_id.as_deref(), call, |id| {
                let (content, name, tool_calls, encrypted) = Default::default();
                message(event, id, MessageBody::Assistant { content, name, tool_calls, encrypted })
            });
        }
        self.append_call(id, "", &start.base.metadata)
    }

    #[inline]
    fn append_call(
        &mut self,
        id: &str,
        delta: &str,
        metadata: &Option<JsonObject<'_>>,
    ) -> Applied<'_> {
        let (place, call) = self.messages.call_mut(id).ok_or_else(|| dropped("tool call", id))?;
        call.function.arguments.push_str(delta);
        merge(&mut call.metadata, metadata);
        Ok(self.messages.call_change(place))
    }

    fn add_result(&mut self, event: &Event<'_>, result: &ToolCallResult<'_>) -> Applied<'_> {
        let message = self.messages.result_mut(&result.message_id, &result.tool_call_id, || {
            let (content, error, encrypted) = Default::default();
            let tool_call_id = result.tool_call_id.to_string();
            let body = MessageBody::Tool { content, tool_call_id, error, encrypted };
            message(event, &result.message_id, body)
        });
        if let MessageBody::Tool { content, .. } = &mut message.body {
            content.clone_from(&result.content);
        }
        message.subagent_run_id = owner(event);
        merge(&mut message.metadata, &result.base.metadata);
        Ok(Change::Message(message))
    }

    fn encrypt(&mut self, event: &ReasoningEncryptedValue<'_>) -> Applied<'_> {
        let id = &*event.entity_id;
        let value = Encrypted {
            value: Some(event.encrypted_value.to_string()),
            value_type: event.encrypted_value_type.as_deref().map(str::to_owned),
        };
        let unheld = || Rule::Reas8.warning(format!("{} cannot hold this value", Quoted(id)));
        if event.subtype == EncryptedEntity::ToolCall {
            let (place, call) = self.messages.call_mut(id).ok_or_else(unheld)?;
            call.encrypted = value;
            return Ok(self.messages.call_change(place));
        }
        let message = self.messages.get_mut(id).ok_or_else(unheld)?;
        match &mut message.body {
            MessageBody::Developer { encrypted, .. }
            | MessageBody::System { encrypted, .. }
            | MessageBody::Assistant { encrypted, .. }
            | MessageBody::User { encrypted, .. }
            | MessageBody::Tool { encrypted, .. }
            | MessageBody::Reasoning { encrypted, .. } => *encrypted = value,
            MessageBody::Activity { .. } => return Err(unheld().into()),
        }
        Ok(Change::Message(message))
    }

    fn set_activity(&mut self, event: &Event<'_>, snapshot: &ActivitySnapshot<'_>) -> Applied<'_> {
        let id = &*snapshot.message_id;
        let replace = snapshot.replace != Some(false);
        let activity_type = snapshot.activity_type.to_string();
        let content = snapshot.content.clone().into_owned();
        let body = MessageBody::Activity { activity_type, content };
        let new = message(event, id, body);
        let message = match self.messages.get(id).map(is_activity) {
            Some(false) if !replace => return Ok(Change::None),
            None | Some(false) => self.messages.put(new),
            Some(true) => {
                let old = self.messages.get_mut(id).ok_or_else(|| dropped("activity", id))?;
                if replace {
                    old.subagent_run_id = new.subagent_run_id;
                    if let MessageBody::Activity { content, .. } =
                        std::mem::replace(&mut old.body, new.body)
                    {
                        self.patcher.release(&content);
                    }
                }
                old
            }
        };
        merge(&mut message.metadata, &snapshot.base.metadata);
        Ok(Change::Message(message))
    }

    fn patch_activity(&mut self, delta: &ActivityDelta<'_>) -> Applied<'_> {
        let id = &*delta.message_id;
        let missing = || Rule::Act6.warning(format!("there is no activity {}", Quoted(id)));
        let message = self.messages.get_mut(id).ok_or_else(missing)?;
        let MessageBody::Activity { activity_type, content } = &mut message.body else {
            return Err(missing().into());
        };
        merge(&mut message.metadata, &delta.base.metadata);
        let mut document = Json::from(std::mem::take(content));
        let patched = self.patcher.edit(&mut document, &delta.patch, Target::Activity);
        *content = document.try_into().expect("the patcher keeps an activity's content an object");
        patched?;
        (*delta.activity_type).clone_into(activity_type);
        Ok(Change::Message(message))
    }
}

pub(super) fn is_activity(message: &Message) -> bool {
    matches!(message.body, MessageBody::Activity { .. })
}

fn owner(event: &Event<'_>) -> Option<String> {
    event.subagent_run_id().map(str::to_owned)
}

fn message(event: &Event<'_>, id: &str, body: MessageBody) -> Message {
    Message { id: id.to_owned(), body, subagent_run_id: owner(event), metadata: None }
}

fn text_body(start: &TextMessageStart<'_>) -> MessageBody {
    let name = start.name.as_deref().map(str::to_owned);
    let (content, encrypted) = (String::new(), Encrypted::default());
    match start.role.unwrap_or_default() {
        TextRole::Developer => MessageBody::Developer { content, name, encrypted },
        TextRole::System => MessageBody::System { content, name, encrypted },
        TextRole::User => MessageBody::User { content: content.into(), name, encrypted },
        TextRole::Assistant => {
            MessageBody::Assistant { content: Some(content), name, tool_calls: None, encrypted }
        }
    }
}

fn append_content(content: &mut Content, delta: &str) {
    match content {
        Content::Text(text) => text.push_str(delta),
        Content::Parts(_) if delta.is_empty() => {}
        Content::Parts(parts) => match parts.last_mut() {
            Some(Part::Text(part)) => part.text.push_str(delta),
            _ => parts.push(Part::Text(TextPart { text: delta.to_owned(), ..TextPart::default() })),
        },
    }
}

#[inline]
fn merge(into: &mut Option<JsonObject<'static>>, new: &Option<JsonObject<'_>>) {
    if let Some(new) = new {
        into.get_or_insert_default().merge(new);
    }
}

#[cold]
fn dropped(noun: &str, id: &str) -> Box<Fault> {
    let message = format!("a snapshot dropped {noun} {}, so the rest of it is skipped", Quoted(id));
    Rule::Strm2.warning(message).into()
}
