//! Who each message and call of the thread is. It outlives runs, and holds no text.

use std::sync::Arc;

use foldhash::HashSet;

use super::items::{Owner, wrong_owner};
use crate::consumer::fault::{Quoted, Whose};
use crate::consumer::kind::{Item, Kind, Opening};
use crate::consumer::sink::Out;
use crate::consumer::{ById, Fault, Level, Position, Rule};
use crate::model::{
    ActivityDelta, ActivitySnapshot, EncryptedEntity, Message, MessageBody,
    ReasoningEncryptedValue, TextRole, ToolCallResult,
};

#[derive(Debug, Default)]
pub(super) struct History {
    messages: ById<KnownMessage>,
    calls: ById<KnownCall>,
    /// Where the current run started; whatever was seen from there on is of this run.
    pub run_start: Position,
    /// Whether earlier runs are known to exist that the stream does not show.
    pub has_past: bool,
}

#[derive(Clone, Debug)]
struct Seen {
    owner: Owner,
    at: Position,
    origin: Origin,
    /// It was made up to recover from a fault, so nothing can contradict it.
    guessed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Streamed,
    Chunked,
    /// From a snapshot or the run input.
    Restated,
    /// Only named so far, as a call's parent.
    Implied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Text(TextRole),
    Reasoning,
    Tool,
    Activity,
}

#[derive(Debug)]
struct KnownMessage {
    seen: Seen,
    role: Role,
    /// The speaker, or the call that a tool message answers.
    detail: Option<Box<str>>,
}

#[derive(Debug)]
struct KnownCall {
    seen: Seen,
    tool: Box<str>,
    /// The calls of a restated message share its id, which may be long.
    parent: Option<Arc<str>>,
    /// Where a run first started it, which a snapshot does not change.
    started: Position,
    has_result: bool,
    /// It started again after its result, so its id may stand for a second call.
    is_reused: bool,
    /// A snapshot holds its answer.
    has_tool_message: bool,
}

/// A call of this run that got no `TOOL_CALL_RESULT`.
pub(super) struct Pending<'a> {
    pub id: &'a str,
    pub tool: &'a str,
    pub started: Position,
    pub has_tool_message: bool,
}

impl Seen {
    fn new(tag: Option<&str>, at: Position, origin: Origin) -> Self {
        Self { owner: tag.map(Arc::from), at, origin, guessed: false }
    }

    fn streamed(tag: Option<&str>, out: &Out<'_>) -> Self {
        Self { guessed: out.muted, ..Self::new(tag, out.at, Origin::Streamed) }
    }

    fn disowns(&self, tag: Option<&str>) -> bool {
        tag.is_some() && tag != self.owner.as_deref() && !self.guessed
    }

    /// Consumers must refuse a change of owner only within a run.
    fn binds(&self, run_start: Position) -> bool {
        self.at >= run_start && self.origin != Origin::Implied
    }

    /// Judges a second start, which changes the `changed` field, if any, against `rule`.
    fn reopen(
        &mut self,
        item: Item<'_>,
        (rule, changed): (Rule, Option<&str>),
        run_start: Position,
        out: &mut Out<'_>,
    ) {
        if self.guessed {
            self.owner = item.tag.map(Arc::from);
        } else if self.disowns(item.tag) {
            let fault = wrong_owner(item, item.tag, &self.owner).opened(self.at);
            let binds = self.binds(run_start);
            out.fault(if binds { fault } else { Fault { rule, level: Level::Error, ..fault } });
            self.owner = item.tag.map(Arc::from);
        } else if let (None, Some(owner)) = (item.tag, self.owner.as_deref()) {
            // A consumer must accept this start, but only a continuation may omit the tag.
            let (owner, hint) = (Whose(Some(owner)), "repeat its `subagentRunId`, or use a new id");
            let fault =
                rule.error(format!("{item} belongs to {owner}, but the parent agent reopens it"));
            out.fault(fault.path(item.kind.id_field()).opened(self.at).hint(hint));
        } else if let Some(field) = changed {
            let fault = rule.error(format!("{item} is reopened with another `{field}`"));
            out.fault(fault.path(field).opened(self.at).hint("a new item needs a new id"));
        } else if self.at < run_start && self.origin != Origin::Implied {
            let message = format!("{item} is from an earlier run, so a client appends to it");
            let hint = "give a new item a new id, and restate an old one with MESSAGES_SNAPSHOT";
            let fault = Rule::Life14.warning(message).path(item.kind.id_field());
            out.advise(fault.opened(self.at).hint(hint));
        }
        (self.at, self.origin) = (out.at, Origin::Streamed);
    }
}

impl Role {
    fn noun(self) -> &'static str {
        match self {
            Self::Text(TextRole::User) => "a user message",
            Self::Text(TextRole::Assistant) => "an assistant message",
            Self::Text(_) => "an instruction",
            Self::Reasoning => "a reasoning message",
            Self::Tool => "a tool result",
            Self::Activity => "an activity",
        }
    }
}

impl KnownMessage {
    fn clash(&self, id: &str) -> Fault {
        let message = format!("message id {} already names {}", Quoted(id), self.role.noun());
        let hint = "each message, result and activity needs an id of its own";
        Rule::Evt6.error(message).path("messageId").opened(self.seen.at).hint(hint)
    }
}

impl History {
    /// Returns the message's owner.
    pub fn open_message(&mut self, item: Item<'_>, new: Opening<'_>, out: &mut Out<'_>) -> Owner {
        let role = match item.kind {
            Kind::Text => Role::Text(new.role.unwrap_or_default()),
            _ => Role::Reasoning,
        };
        match self.messages.get_mut(item.id) {
            Some(known) if std::mem::discriminant(&known.role) != std::mem::discriminant(&role) => {
                out.fault(known.clash(item.id));
            }
            Some(known) => {
                if known.seen.origin == Origin::Implied {
                    known.detail = new.name.map(Box::from);
                }
                let renamed = new.name.is_some() && new.name != known.detail.as_deref();
                let changed = (known.role != role).then_some("role").or(renamed.then_some("name"));
                known.seen.reopen(item, (Rule::Text3, changed), self.run_start, out);
                return known.seen.owner.clone();
            }
            None => {}
        }
        let seen = Seen::streamed(item.tag, out);
        let owner = seen.owner.clone();
        let detail = new.name.map(Box::from);
        self.messages.insert(item.id.into(), KnownMessage { seen, role, detail });
        owner
    }

    /// Returns the call's owner, and adds the call to `run_calls` if it is new to the run.
    pub fn open_call(
        &mut self,
        item: Item<'_>,
        new: Opening<'_>,
        run_calls: &mut Vec<usize>,
        out: &mut Out<'_>,
    ) -> Owner {
        let inherited = new.parent.and_then(|parent| self.attach(item, parent, out));
        let owner = item.tag.map(Arc::from).or(inherited);
        let tool = new.name.unwrap_or_default();
        let Some((index, _, known)) = self.calls.get_full_mut(item.id) else {
            let seen = Seen { owner: owner.clone(), ..Seen::streamed(None, out) };
            let call = KnownCall {
                started: out.at,
                ..KnownCall::new(seen, tool, new.parent.map(Arc::from))
            };
            run_calls.push(self.calls.insert_full(item.id.into(), call).0);
            return owner;
        };
        // A client holds a call that has no parent in a message with the call's own id.
        let moved = new.parent.is_some_and(|p| p != known.parent.as_deref().unwrap_or(item.id));
        let renamed = *known.tool != *tool;
        let changed = renamed.then_some("toolCallName").or(moved.then_some("parentMessageId"));
        let item = Item { tag: owner.as_deref(), ..item };
        known.seen.reopen(item, (Rule::Tool2, changed), self.run_start, out);
        if known.started < self.run_start {
            (known.started, known.has_result, known.has_tool_message) = (out.at, false, false);
            run_calls.push(index);
        }
        known.is_reused = known.has_result && !out.erred;
        known.seen.owner.clone()
    }

    /// Returns the owner that a call inherits from its parent message.
    fn attach(&mut self, call: Item<'_>, parent: &str, out: &mut Out<'_>) -> Owner {
        let assistant = Role::Text(TextRole::Assistant);
        let Some(known) = self.messages.get(parent) else {
            let seen = Seen::new(call.tag, out.at, Origin::Implied);
            self.messages
                .insert(parent.into(), KnownMessage { seen, role: assistant, detail: None });
            return None;
        };
        if known.seen.disowns(call.tag) {
            let (tag, owner) = (Whose(call.tag), Whose(known.seen.owner.as_deref()));
            let message = format!("{call} is from {tag}, but its parent message is from {owner}");
            let level = if known.seen.binds(self.run_start) { Level::Fatal } else { Level::Error };
            let fault = Rule::Sub11.broken(level, message).path("subagentRunId");
            out.fault(fault.opened(known.seen.at));
        } else if known.role != assistant {
            let message = format!("the parent of {call} is {}", known.role.noun());
            let hint = "only an assistant message holds calls, so a client makes one for this call";
            let fault = Rule::Evt6.warning(message).path("parentMessageId");
            out.fault(fault.opened(known.seen.at).hint(hint));
        }
        known.seen.owner.clone()
    }

    pub fn result(
        &mut self,
        event: &ToolCallResult<'_>,
        frontend_tools: Option<&HashSet<String>>,
        out: &mut Out<'_>,
    ) {
        let (id, call_id) = (&*event.message_id, &*event.tool_call_id);
        if let Some(call) = self.calls.get_mut(call_id) {
            call.has_result = true;
            if std::mem::take(&mut call.is_reused) && !self.messages.contains_key(id) {
                let message = format!("two calls share the id {}, and merge", Quoted(call_id));
                let hint = "models reuse ids such as `call_1`; give each call its own";
                let fault = Rule::Tool2.warning(message).path("toolCallId");
                out.advise(fault.opened(call.started).hint(hint));
            }
            let frontend = frontend_tools.is_some_and(|tools| tools.contains(&*call.tool));
            if frontend && call.started >= self.run_start {
                let message = format!("the producer answers frontend tool {}", Quoted(&call.tool));
                let hint = "end the run with the call unanswered; the client runs the tool";
                let fault = Rule::Tool7.error(message).path("toolCallId");
                out.fault(fault.opened(call.started).hint(hint));
            }
        }
        if let Some(known) = self.messages.get(id) {
            let called_again =
                self.calls.get(call_id).is_some_and(|call| call.seen.at > known.seen.at);
            if known.role != Role::Tool || known.detail.as_deref() != Some(call_id) || called_again
            {
                return out.fault(known.clash(id));
            } else if known.seen.origin == Origin::Streamed {
                let message =
                    format!("result {} is sent again, and replaces the first", Quoted(id));
                out.fault(Rule::Evt6.warning(message).path("messageId").opened(known.seen.at));
            }
        }
        let seen = Seen::streamed(event.subagent_run_id.as_deref(), out);
        let message = KnownMessage { seen, role: Role::Tool, detail: Some(call_id.into()) };
        self.messages.insert(id.into(), message);
    }

    pub fn encrypted_value(&self, event: &ReasoningEncryptedValue<'_>, out: &mut Out<'_>) {
        let (id, tag) = (&*event.entity_id, event.subagent_run_id.as_deref());
        let (noun, seen) = match event.subtype {
            EncryptedEntity::ToolCall => ("tool call", self.calls.get(id).map(|call| &call.seen)),
            EncryptedEntity::Message => {
                let message = self.messages.get(id).filter(|known| known.role != Role::Activity);
                let own_message = || self.calls.get(id).filter(|call| call.parent.is_none());
                ("message", message.map(|m| &m.seen).or_else(|| Some(&own_message()?.seen)))
            }
        };
        match seen {
            Some(seen) if seen.disowns(tag) && seen.binds(self.run_start) => {
                let what = format_args!("{noun} {}", Quoted(id));
                out.fault(wrong_owner(what, tag, &seen.owner).opened(seen.at));
            }
            Some(_) => {}
            None => {
                let message = format!("no {noun} {} is known to hold this value", Quoted(id));
                let hint = "a client drops it; send it after the start of its message or call";
                out.fault(Rule::Reas8.warning(message).path("entityId").hint(hint));
            }
        }
    }

    pub fn activity_snapshot(&mut self, event: &ActivitySnapshot<'_>, out: &mut Out<'_>) {
        let (id, tag) = (&*event.message_id, event.subagent_run_id.as_deref());
        match self.messages.get(id) {
            Some(known) if known.role != Role::Activity => out.fault(known.clash(id)),
            Some(KnownMessage { seen, .. }) if event.replace == Some(false) => {
                if seen.disowns(tag) {
                    let fault = wrong_activity_owner(id, tag, seen);
                    out.fault(Fault { rule: Rule::Act4, level: Level::Error, ..fault });
                }
                return;
            }
            _ => {}
        }
        self.add_activity(id, Seen::streamed(tag, out));
    }

    /// Returns whether the activity is known.
    pub fn activity_delta(&self, event: &ActivityDelta<'_>, out: &mut Out<'_>) -> bool {
        let (id, tag) = (&*event.message_id, event.subagent_run_id.as_deref());
        let known = self.messages.get(id).filter(|known| known.role == Role::Activity);
        let Some(KnownMessage { seen, .. }) = known else { return false };
        if seen.disowns(tag) {
            let level = if seen.binds(self.run_start) { Level::Fatal } else { Level::Error };
            out.fault(Fault { level, ..wrong_activity_owner(id, tag, seen) });
        }
        true
    }

    pub fn missing_activity(&mut self, event: &ActivityDelta<'_>, out: &mut Out<'_>) {
        let id = &*event.message_id;
        let taken = self.messages.contains_key(id);
        // The input never shows the activities of earlier runs, so one of those may be meant.
        let level = if self.has_past && !taken { Level::Warning } else { Level::Error };
        let fault = Rule::Act6.broken(level, format!("activity {} has no snapshot", Quoted(id)));
        out.fault(fault.path("messageId").hint("send ACTIVITY_SNAPSHOT first"));
        if !taken {
            self.add_activity(id, Seen { guessed: true, ..Seen::streamed(None, out) });
        }
    }

    fn add_activity(&mut self, id: &str, seen: Seen) {
        self.messages.insert(id.into(), KnownMessage { seen, role: Role::Activity, detail: None });
    }

    /// Learns the messages of a run input that are not known yet.
    pub fn recall(&mut self, messages: &[Message], at: Position) {
        for message in messages {
            self.has_past |= matches!(message.body, MessageBody::Assistant { .. });
            if !self.messages.contains_key(&*message.id) {
                self.learn(message, at);
            } else if let MessageBody::Assistant { tool_calls: Some(calls), .. } = &message.body {
                // A client keeps every message of a history that repeats an id.
                let seen = Seen::new(message.subagent_run_id.as_deref(), at, Origin::Restated);
                let parent = Some(Arc::from(&*message.id));
                for call in calls {
                    let new = || KnownCall::new(seen.clone(), &call.function.name, parent.clone());
                    self.calls.entry(call.id.as_str().into()).or_insert_with(new);
                }
            }
        }
    }

    /// Takes a snapshot's word for who each of its messages is.
    pub fn restate(&mut self, messages: &[Message], out: &mut Out<'_>) {
        for (index, message) in messages.iter().enumerate() {
            let earlier = self.learn(message, out.at);
            if earlier.is_some_and(|seen| seen.at == out.at && seen.origin == Origin::Restated) {
                let message = format!("the snapshot has message id {} twice", Quoted(&message.id));
                out.fault(Rule::Evt6.error(message).path(format!("messages[{index}].id")));
            }
        }
    }

    /// Returns how the id was seen before.
    fn learn(&mut self, message: &Message, at: Position) -> Option<Seen> {
        let seen = Seen::new(message.subagent_run_id.as_deref(), at, Origin::Restated);
        let (role, detail) = match &message.body {
            MessageBody::Developer { name, .. } => (Role::Text(TextRole::Developer), name.as_ref()),
            MessageBody::System { name, .. } => (Role::Text(TextRole::System), name.as_ref()),
            MessageBody::User { name, .. } => (Role::Text(TextRole::User), name.as_ref()),
            MessageBody::Assistant { name, tool_calls, .. } => {
                let parent = tool_calls.as_ref().map(|_| Arc::from(&*message.id));
                for call in tool_calls.iter().flatten() {
                    let new = KnownCall::new(seen.clone(), &call.function.name, parent.clone());
                    match self.calls.get_mut(&*call.id) {
                        Some(old) => {
                            *old = KnownCall {
                                started: old.started,
                                has_result: old.has_result,
                                ..new
                            };
                        }
                        None => drop(self.calls.insert(call.id.as_str().into(), new)),
                    }
                }
                (Role::Text(TextRole::Assistant), name.as_ref())
            }
            MessageBody::Tool { tool_call_id, .. } => {
                if let Some(call) = self.calls.get_mut(&**tool_call_id) {
                    call.has_tool_message = true;
                }
                (Role::Tool, Some(tool_call_id))
            }
            MessageBody::Activity { .. } => (Role::Activity, None),
            MessageBody::Reasoning { .. } => (Role::Reasoning, None),
        };
        let known = KnownMessage { seen, role, detail: detail.map(|text| text.as_str().into()) };
        match self.messages.get_mut(&*message.id) {
            Some(old) => Some(std::mem::replace(old, known).seen),
            None => self.messages.insert(message.id.as_str().into(), known).map(|old| old.seen),
        }
    }

    pub fn mark_chunked(&mut self, item: Item<'_>) {
        if let Some(seen) = self.seen(item) {
            seen.origin = Origin::Chunked;
        }
    }

    /// Whether the item has been opened or restated since `at`.
    pub fn is_seen_since(&mut self, item: Item<'_>, at: Position) -> bool {
        self.seen(item).is_none_or(|seen| seen.at >= at)
    }

    /// Where this run opened the item, and whether a chunk did.
    pub fn streamed(&mut self, item: Item<'_>) -> Option<(Position, bool)> {
        let run_start = self.run_start;
        let seen = self.seen(item).filter(|seen| seen.at >= run_start)?;
        matches!(seen.origin, Origin::Streamed | Origin::Chunked)
            .then_some((seen.at, seen.origin == Origin::Chunked))
    }

    fn seen(&mut self, item: Item<'_>) -> Option<&mut Seen> {
        if item.kind == Kind::Call {
            return self.calls.get_mut(item.id).map(|call| &mut call.seen);
        }
        let known = self.messages.get_mut(item.id)?;
        matches!(
            (item.kind, known.role),
            (Kind::Text, Role::Text(_)) | (Kind::Reasoning, Role::Reasoning)
        )
        .then_some(&mut known.seen)
    }

    pub fn pending(&self, run_calls: &[usize]) -> Vec<Pending<'_>> {
        let pending = run_calls.iter().filter_map(|&index| {
            let (id, KnownCall { tool, started, has_result, has_tool_message, .. }) =
                self.calls.get_index(index)?;
            let (started, has_tool_message) = (*started, *has_tool_message);
            (!has_result).then_some(Pending { id, tool, started, has_tool_message })
        });
        pending.collect()
    }
}

impl KnownCall {
    fn new(seen: Seen, tool: &str, parent: Option<Arc<str>>) -> Self {
        Self {
            seen,
            tool: tool.into(),
            parent,
            started: Position::default(),
            has_result: false,
            is_reused: false,
            has_tool_message: false,
        }
    }
}

fn wrong_activity_owner(id: &str, tag: Option<&str>, seen: &Seen) -> Fault {
    wrong_owner(format_args!("activity {}", Quoted(id)), tag, &seen.owner).opened(seen.at)
}
