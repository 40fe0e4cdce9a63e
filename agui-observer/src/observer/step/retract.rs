//! For a source that reports a response's calls, or its rejection, after the response's end.

use std::collections::HashSet;

use crate::model::MessageBody;
use crate::observer::error::Result;
use crate::observer::{Item, Plan};

impl Plan<'_> {
    /// Keeps the history that [`Self::retract_previous_response`] needs for the rest of the run.
    pub(crate) fn require_transcript(&mut self) {
        self.output.transcript.require();
    }

    /// Adds the items of `work` to the response that ended last.
    pub(crate) fn extend_previous_response(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let scope = self.scope();
        if self.state.response(scope) == 0 {
            self.push(Item::ResponseEnd)?;
        }
        let current = self.state.response(scope);
        self.state.update_agent(scope, |agent| agent.response = current.saturating_sub(1));
        work(self)?;
        self.state.update_agent(scope, |agent| agent.response = current);
        Ok(())
    }

    /// Sends a snapshot without the indexed messages of the response that ended last.
    pub(crate) fn retract_previous_response(&mut self) -> Result {
        let response = self.state.response(self.scope()).checked_sub(1);
        let rows = self.state.messages.iter(Some(self.scope())).map(|(.., message)| message);
        let rejected = rows.filter(|message| Some(message.response) == response && !message.hidden);
        let rejected_ids: HashSet<_> = rejected.map(|message| &*message.id).collect();
        if rejected_ids.is_empty() || !self.output.transcript.is_recording() || self.has_ended() {
            return Ok(());
        }

        let mut messages = self.output.transcript.fold_messages()?;
        let is_reasoning = |body: &_| matches!(body, MessageBody::Reasoning { .. });
        let has_accepted_reasoning =
            messages.iter().any(|it| is_reasoning(&it.body) && !rejected_ids.contains(&*it.id));
        messages.retain_mut(|message| match &mut message.body {
            _ if !rejected_ids.contains(&*message.id) => true,
            // A snapshot with no reasoning leaves the client's unchanged, so it is emptied instead.
            MessageBody::Reasoning { content, .. } if !has_accepted_reasoning => {
                content.clear();
                true
            }
            _ => false,
        });
        self.step(&Item::Messages(&messages)).send_snapshot(messages.clone())
    }
}
