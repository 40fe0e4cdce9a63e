//! Message snapshots.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::mem;

use super::{MASKED_TOOL_FAILURE, Step};
use crate::model::{Message, MessageBody, MessagesSnapshot};
use crate::observer::error::{MaskedText, Result};
use crate::observer::state::Taken;
use crate::observer::table::{Key, ROOT, Table};

impl Step<'_, '_> {
    pub(super) fn restate(&mut self, messages: &[Message]) -> Result {
        let messages = self.public_messages(messages);
        self.send_snapshot(messages)
    }

    /// Sends `messages`, which are in their public form.
    pub(super) fn send_snapshot(&mut self, messages: Vec<Message>) -> Result {
        // The snapshot may drop or replace any message, so none can be continued after it.
        let mut scopes: Vec<_> = self.state.open.rows(None).iter().map(|(key, _)| key.0).collect();
        scopes.dedup();
        let calls = messages.iter().filter_map(|message| match &message.body {
            MessageBody::Assistant { tool_calls, .. } => tool_calls.as_ref(),
            _ => None,
        });
        let call_ids: HashSet<_> = calls.flatten().map(|call| &*call.id).collect();
        for scope in scopes {
            self.speaking_as(scope, |step| step.close_parts(|call| call_ids.contains(&*call.id)))?;
        }
        self.state.messages.clear(None);
        self.state.message_handles.clear(None);
        self.state.progress.planned.snapshots += 1;
        for message in &messages {
            let restated = !matches!(message.body, MessageBody::Activity { .. });
            self.state.taken.update(Key::name(ROOT, &message.id), |id| id.restated |= restated);
        }

        self.out.send(MessagesSnapshot { messages, ..Default::default() })?;
        Ok(())
    }

    /// Leaves out what processors hid, masks failures, and resolves clashes as the stream did.
    fn public_messages(&mut self, messages: &[Message]) -> Vec<Message> {
        let (mut message_ids, mut call_ids) = (Table::<Taken>::default(), Table::default());
        let mut renamed = HashMap::new();
        let mut public = Vec::new();
        for mut message in messages.iter().cloned() {
            message.id = message_ids.claim(&*message.id).to_string();
            let mut hidden = self.state.taken.is_hidden(&message.id);
            match &mut message.body {
                MessageBody::Assistant { tool_calls: Some(calls), .. } => {
                    for call in calls.iter_mut() {
                        let id = call_ids.claim(&*call.id).to_string();
                        self.state.taken.reserve(&id);
                        renamed.insert(mem::replace(&mut call.id, id.clone()), id);
                    }
                    calls.retain(|call| !self.state.taken.is_hidden(&call.id));
                }
                MessageBody::Tool { content, tool_call_id, error, .. } => {
                    if let Some(id) = renamed.get(tool_call_id) {
                        tool_call_id.clone_from(id);
                    }
                    hidden |= self.state.taken.is_hidden(tool_call_id);
                    *content = self.public_content(Cow::Owned(mem::take(content)), error.is_some());
                    let settings = self.out.output.settings;
                    if let Some(error) = error.as_mut().filter(|_| !settings.reveal_tool_failures) {
                        settings.report_masked(&MaskedText(error));
                        MASKED_TOOL_FAILURE.clone_into(error);
                    }
                }
                _ => {}
            }
            let child = message.subagent_run_id.as_deref();
            if let Some(&scope) =
                child.and_then(|run| self.state.children.get(Key::name(ROOT, run)))
            {
                let speaker = self.state.speaker(scope);
                hidden |= speaker.hidden;
                message.subagent_run_id = speaker.tag.as_deref().map(str::to_owned);
            }
            if !hidden {
                self.state.taken.reserve(&message.id);
                public.push(message);
            }
        }
        public
    }
}
