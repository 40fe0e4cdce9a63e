//! Text and reasoning messages.

use std::borrow::Cow;

use super::Step;
use super::halves::LOST_HALF;
use crate::marks;
use crate::model::{
    Base, EncryptedEntity, ReasoningEncryptedValue, ReasoningMessageEnd, ReasoningMessageStart,
    TextMessageEnd, TextMessageStart, TextRole,
};
use crate::observer::error::{ErrorKind, ObserveError, Result};
use crate::observer::output::Emitter;
use crate::observer::sink::Token;
use crate::observer::state::{Id, LastMessage, Message, Open, State};
use crate::observer::table::{Key, Scope, Slot};
use crate::observer::{MessageKind, MessageRef};

const KINDS: [MessageKind; 3] = [MessageKind::Text, MessageKind::Reasoning, MessageKind::Refusal];

impl MessageKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Reasoning => "reasoning",
            Self::Refusal => "refusal",
        }
    }
}

impl<'a> MessageRef<'a> {
    #[inline]
    fn key(&self, scope: Scope) -> Key<&'a str> {
        match (self.index, self.id) {
            (Some(index), _) => Key::number(scope, index),
            (None, Some(id)) => Key::name(scope, id),
            (None, None) => Key(scope, Slot::Latest(self.kind)),
        }
    }

    #[inline]
    pub(crate) fn matches(&self, message: &Message) -> bool {
        self.kind == message.kind && self.id.is_none_or(|id| *id == *message.source)
    }

    /// Refuses to go on with an open message as something else.
    fn check(&self, open: &Message) -> Result {
        let (kind, was) = (self.kind.name(), open.kind.name());
        match self.id {
            _ if self.kind != open.kind => Err(ObserveError::new(
                ErrorKind::PartKindChanged,
                format_args!("an open part's kind changed from {was} to {kind}"),
            )),
            Some(id) if *id != *open.source => Err(ObserveError::new(
                ErrorKind::PartIdChanged,
                format_args!("an open {kind} part's id changed from {:?} to {id:?}", open.source),
            )),
            _ => Ok(()),
        }
    }
}

impl State {
    /// The message that was last given this name, with its number.
    #[inline]
    pub fn message(&self, scope: Scope, name: &MessageRef<'_>) -> Option<(u64, &Message)> {
        let number = *self.message_handles.get(name.key(scope))?;
        Some((number, self.messages.get(Key::number(scope, number))?))
    }
}

impl Step<'_, '_> {
    /// Nearly every item is another token of the same message, so that is tried first.
    #[inline(always)]
    pub(super) fn try_append(&mut self, name: &MessageRef<'_>, text: &str) -> Option<Result> {
        let last = self.state.last_message()?;
        let is_same = (last.scope, last.kind, last.index) == (self.scope(), name.kind, name.index);
        if !is_same || name.id.is_some() || text.is_empty() {
            return None;
        }
        let is_reasoning = last.kind == MessageKind::Reasoning;
        Some(self.out.send_token(&Token { is_reasoning, message_id: &last.id, delta: text }))
    }

    pub(super) fn append(&mut self, name: &MessageRef<'_>, text: &str) -> Result {
        let scope = self.scope();
        match self.state.message(scope, name) {
            Some((_, message))
                if message.open.is_some()
                    && message.has_text
                    && message.half.is_none()
                    && name.matches(message) =>
            {
                send_text(&mut self.out, message, text)?;
                if name.id.is_none() && !message.hidden {
                    let (kind, index, id) = (name.kind, name.index, message.id.clone());
                    self.state.remember(LastMessage { scope, kind, index, id });
                }
                Ok(())
            }
            _ => self.append_first(name, text),
        }
    }

    fn append_first(&mut self, name: &MessageRef<'_>, text: &str) -> Result {
        // A refusal must be seen even if it has no words.
        if text.is_empty() && name.is_latest() && name.kind != MessageKind::Refusal {
            return Ok(());
        }
        let key = Key::number(self.scope(), self.ensure_open(name)?);
        if let Some(message) = self.state.messages.get(key)
            && !text.is_empty()
        {
            send_lost_half(&mut self.out, message)?;
            send_text(&mut self.out, message, text)?;
            self.state.messages.update(key, |it| (it.has_text, it.half) = (true, None));
        }
        Ok(())
    }

    /// Repairs a missing start, and reopens a message for a late delta.
    pub(super) fn ensure_open(&mut self, name: &MessageRef<'_>) -> Result<u64> {
        match self.state.message(self.scope(), name) {
            Some((number, message)) if message.open.is_some() => {
                name.check(message)?;
                Ok(number)
            }
            Some((number, message))
                if !name.is_latest() && !message.is_superseded && self.continues(name, message) =>
            {
                self.send_start(number)?;
                Ok(number)
            }
            _ => self.open_message(name),
        }
    }

    /// Whether `name` still means a closed message. An index means nothing in the next response.
    fn continues(&self, name: &MessageRef<'_>, closed: &Message) -> bool {
        let in_this_response = closed.response == self.state.response(self.scope());
        name.matches(closed) && (name.index.is_none() || in_this_response)
    }

    pub(super) fn open_message(&mut self, name: &MessageRef<'_>) -> Result<u64> {
        let scope = self.scope();
        let source = self.source_id(name);
        let response = self.state.response(scope);

        // A provider may give one id to several parts of a response, one after the other.
        let by_id = MessageRef::named(name.kind, &source);
        let same = self.state.message(scope, &by_id).filter(|(_, message)| {
            let can_reopen = message.open.is_none() && !message.is_superseded;
            can_reopen && message.kind == name.kind && message.response == response
        });
        let same = same.map(|(number, message)| (number, message.id.clone(), message.hidden));

        if name.is_latest() {
            self.close_latest()?;
            self.forget(name);
        } else if let Some((replaced, _)) = self.state.message(scope, name) {
            self.close_message(replaced)?;
        }

        let (number, id, hidden) = match same.filter(|_| !name.is_latest()) {
            Some(same) => same,
            None => {
                let parent = self.join_parent(name.kind)?;
                let id = parent.unwrap_or_else(|| self.state.taken.claim(source.clone()));
                (self.state.next_number(), id, false)
            }
        };
        if name.index.is_some() || name.is_latest() {
            self.state.message_handles.put(name.key(scope), number);
        }
        if !name.is_latest() {
            self.state.message_handles.put(Key::name(scope, source.clone()), number);
        }
        let message = Message {
            id: id.clone(),
            source: source.clone(),
            kind: name.kind,
            response,
            open: None,
            hidden,
            has_text: false,
            signed: false,
            is_superseded: false,
            half: None,
        };
        self.state.messages.put(Key::number(scope, number), message);
        let sent = self.send_start(number)?;
        let is_joined = self.state.get_parent(scope, response).is_some_and(|it| it.id == id);
        if name.kind != MessageKind::Reasoning && (sent || is_joined) {
            self.state.record_text(scope, number, &id);
        }
        if is_joined && !sent {
            // A snapshot has the text under the source's id.
            self.state.taken.reserve(&source);
            self.state.taken.hide(&source);
        }
        Ok(number)
    }

    fn source_id(&mut self, name: &MessageRef<'_>) -> Id {
        let scope = self.scope();
        if name.is_latest() {
            self.state.progress.planned.unnamed_messages += 1;
        }
        let (_, run) = self.state.public_ids(scope);
        match (name.id, name.index) {
            (Some(id), _) => id.into(),
            (None, Some(index)) => self.state.part_id(scope, index, name.kind.name()).into(),
            (None, None) => {
                format!("{run}:message-{}", self.state.progress.planned.unnamed_messages).into()
            }
        }
    }

    /// Returns whether the start was sent.
    fn send_start(&mut self, number: u64) -> Result<bool> {
        let (scope, order) = (self.scope(), self.state.next_number());
        let key = Key::number(scope, number);
        let Some(message) = self.state.messages.get(key) else { return Ok(false) };
        let message_id = Cow::Borrowed(&*message.id);
        let sent = !message.hidden
            && match message.kind {
                MessageKind::Reasoning => {
                    self.out.send(ReasoningMessageStart { message_id, ..Default::default() })?
                }
                kind => self.out.send(TextMessageStart {
                    base: Base {
                        metadata: (kind == MessageKind::Refusal).then(marks::refusal),
                        ..Base::default()
                    },
                    message_id,
                    role: Some(TextRole::Assistant),
                    ..Default::default()
                })?,
            };
        if !sent {
            self.state.taken.hide(&message.id);
        }
        self.state.messages.update(key, |it| (it.open, it.hidden) = (Some(order), !sent));
        self.state.open.put(Key::number(scope, order), Open::Message { number });
        Ok(sent)
    }

    pub(super) fn sign_message(&mut self, name: &MessageRef<'_>, value: &str) -> Result {
        let scope = self.scope();
        let number = match self.state.message(scope, name) {
            // A client keeps one value for each message, so a second one needs its own message.
            Some((_, message)) if name.is_latest() && message.signed => self.open_message(name)?,
            Some((number, message)) if message.open.is_none() && self.continues(name, message) => {
                number
            }
            _ => self.ensure_open(name)?,
        };
        let key = Key::number(scope, number);
        if let Some(message) = self.state.messages.get(key).filter(|message| !message.hidden) {
            self.out.send(ReasoningEncryptedValue {
                subtype: EncryptedEntity::Message,
                entity_id: Cow::Borrowed(&message.id),
                encrypted_value: value.into(),
                ..Default::default()
            })?;
            self.state.record_signature(scope, &message.id.clone());
        }
        self.state.messages.update(key, |message| message.signed = true);
        Ok(())
    }

    pub(super) fn end_message(&mut self, name: &MessageRef<'_>) -> Result {
        let is_closed = match self.state.message(self.scope(), name) {
            Some((_, message)) => message.open.is_none() && self.continues(name, message),
            None => name.is_latest(),
        };
        if is_closed {
            return Ok(());
        }
        let number = self.ensure_open(name)?;
        self.close_message(number)
    }

    pub(super) fn close_message(&mut self, number: u64) -> Result {
        let scope = self.scope();
        let key = Key::number(scope, number);
        let Some(message) = self.state.messages.get(key) else { return Ok(()) };
        let Some(order) = message.open else { return Ok(()) };
        send_lost_half(&mut self.out, message)?;
        let message_id = Cow::Borrowed(&*message.id);
        match message.kind {
            _ if message.hidden => false,
            MessageKind::Reasoning => {
                self.out.send(ReasoningMessageEnd { message_id, ..Default::default() })?
            }
            _ => self.out.send(TextMessageEnd { message_id, ..Default::default() })?,
        };
        self.state.messages.update(key, |it| (it.open, it.half) = (None, None));
        self.state.open.remove(Key::number(scope, order));
        Ok(())
    }

    /// Closes the message in progress that has no name.
    pub(super) fn close_latest(&mut self) -> Result {
        for kind in KINDS {
            if let Some((number, _)) = self.state.message(self.scope(), &MessageRef::latest(kind)) {
                self.close_message(number)?;
            }
        }
        Ok(())
    }

    /// Also keeps later signatures from being attached to any message with no name.
    pub(super) fn forget_latest(&mut self) -> Result {
        self.close_latest()?;
        KINDS.into_iter().for_each(|kind| self.forget(&MessageRef::latest(kind)));
        Ok(())
    }

    fn forget(&mut self, name: &MessageRef<'_>) {
        let scope = self.scope();
        if let Some((number, _)) = self.state.message(scope, name) {
            self.state.messages.remove(Key::number(scope, number));
            self.state.message_handles.remove(name.key(scope));
        }
    }
}

fn send_lost_half(out: &mut Emitter<'_, '_>, message: &Message) -> Result {
    message.half.map_or(Ok(()), |_| send_text(out, message, LOST_HALF))
}

fn send_text(out: &mut Emitter<'_, '_>, message: &Message, text: &str) -> Result {
    if message.hidden || text.is_empty() {
        return Ok(());
    }
    let is_reasoning = message.kind == MessageKind::Reasoning;
    out.send_token(&Token { is_reasoning, message_id: &message.id, delta: text })
}
