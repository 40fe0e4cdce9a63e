//! Groups a model response's calls, and the text around them, into one assistant message.
//!
//! Providers require a call's result to follow the assistant message that contains the call, with
//! no other assistant message between them.

use wire_core::WireValue;

use super::Step;
use crate::observer::MessageKind;
use crate::observer::error::Result;
use crate::observer::state::{Call, Id, State};
use crate::observer::table::{Key, Scope};

/// The assistant message that is the parent of a response's calls.
#[derive(Clone, Debug, Default, WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct ParentMessage {
    pub id: Id,
    response: u64,
    /// `Progress::snapshots` at its creation. A later snapshot may have dropped the message.
    snapshot_count: u64,
    /// The row in `messages` that last wrote text under `id`.
    text_number: Option<u64>,
    has_calls: bool,
    has_frontend_call: bool,
    is_signed: bool,
}

impl State {
    pub(super) fn get_parent(&self, scope: Scope, response: u64) -> Option<&ParentMessage> {
        let parent = self.agent(scope)?.parent_message.as_ref()?;
        let key = (response, self.progress.planned.snapshots);
        ((parent.response, parent.snapshot_count) == key).then_some(parent)
    }

    /// Applies `change` to the parent of `response`, which is replaced first unless it has `id`.
    fn update_parent(
        &mut self,
        (scope, response): (Scope, u64),
        id: &Id,
        change: impl FnOnce(&mut ParentMessage),
    ) {
        let snapshot_count = self.progress.planned.snapshots;
        let existing = self.get_parent(scope, response).filter(|parent| parent.id == *id).cloned();
        let mut parent = existing.unwrap_or_else(|| ParentMessage {
            id: id.clone(),
            response,
            snapshot_count,
            ..ParentMessage::default()
        });
        change(&mut parent);
        self.update_agent(scope, |agent| agent.parent_message = Some(parent));
    }

    /// Records that the text message in row `number` has started. Until a response has a call, its
    /// latest text is the parent.
    pub(super) fn record_text(&mut self, scope: Scope, number: u64, id: &Id) {
        let response = self.response(scope);
        if self.get_parent(scope, response).is_none_or(|it| !it.has_calls || it.id == *id) {
            self.update_parent((scope, response), id, |parent| parent.text_number = Some(number));
        }
    }

    /// Records that `call` has started.
    pub(super) fn record_call(&mut self, scope: Scope, call: &Call) {
        let is_frontend = call.name.as_deref().is_some_and(|name| self.is_frontend_tool(name));
        // A client stores a call that names no parent in a message with the call's id.
        let id = call.parent_message.as_ref().unwrap_or(&call.id);
        self.update_parent((scope, call.response), id, |parent| {
            parent.has_calls = true;
            parent.has_frontend_call |= is_frontend;
        });
    }

    pub(super) fn record_signature(&mut self, scope: Scope, id: &str) {
        self.update_agent(scope, |agent| {
            agent.parent_message.iter_mut().for_each(|it| it.is_signed |= *it.id == *id);
        });
    }

    /// A result implies that its response is over. The exception is a response with a frontend
    /// call: the client appends that result to the history, so nothing may come between.
    pub(super) fn record_result(&mut self, scope: Scope) {
        let parent = self.agent(scope).and_then(|agent| agent.parent_message.as_ref());
        if parent.is_some_and(|parent| !parent.has_frontend_call) {
            self.update_agent(scope, |agent| agent.parent_message = None);
        }
    }

    /// Derives each agent's parent message for an export of version 1, which has none.
    pub(in crate::observer) fn migrate_parents(&mut self) {
        for (Key(scope, _), agent) in self.agents.rows(None) {
            let mut calls = self.calls.rows(Some(scope));
            calls.retain(|(_, call)| call.response == agent.response && !call.hidden);
            let last_start = calls.iter().filter_map(|(_, call)| call.started).max();
            for (_, call) in calls.iter().filter(|(_, it)| it.started.is_some() && !it.answered) {
                self.record_call(scope, call);
            }
            for (Key(_, slot), message) in self.messages.rows(Some(scope)) {
                let is_text = message.kind != MessageKind::Reasoning && !message.hidden;
                if let Some(number) = slot.as_number().filter(|&number| Some(number) > last_start)
                    && is_text
                    && message.response == agent.response
                {
                    self.record_text(scope, number, &message.id);
                }
                if message.signed {
                    self.record_signature(scope, &message.id);
                }
            }
        }
        self.commit();
    }
}

impl Step<'_, '_> {
    /// The id of the parent that a new message of `kind` continues, if the response has calls.
    /// The previous text under that id is closed, as an id can be open only once.
    pub(super) fn join_parent(&mut self, kind: MessageKind) -> Result<Option<Id>> {
        let scope = self.scope();
        let parent = self.state.get_parent(scope, self.state.response(scope));
        // A signature covers the text, so appending would invalidate it.
        let parent = parent.filter(|it| it.has_calls && !it.is_signed);
        let Some(parent) = parent.filter(|_| kind != MessageKind::Reasoning).cloned() else {
            return Ok(None);
        };
        if let Some(number) = parent.text_number {
            self.close_message(number)?;
            self.state.messages.update(Key::number(scope, number), |it| it.is_superseded = true);
        }
        Ok(Some(parent.id))
    }
}
