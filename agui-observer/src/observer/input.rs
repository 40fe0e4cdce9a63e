//! What the observer learns from a run's input.

use super::state::{HostIds, KnownCall, State};
use super::table::{Key, ROOT};
use crate::model::{MessageBody, RunAgentInput, ToolCall};

impl State {
    /// Commits after each item, so that the undo log does not grow with the history.
    pub fn learn(&mut self, input: &RunAgentInput) {
        self.host = HostIds {
            thread: Some(input.thread_id.as_str().into()),
            run: Some(input.run_id.as_str().into()),
            parent_run: input.parent_run_id.as_deref().map(Into::into),
        };
        for message in &input.messages {
            self.taken.reserve(&message.id);
            if let MessageBody::Assistant { tool_calls: Some(calls), .. } = &message.body {
                calls.iter().for_each(|call| self.learn_call(call));
            }
            self.commit();
        }
        for tool in input.tools.iter().flatten() {
            self.frontend_tools.put(Key::name(ROOT, &*tool.name), true);
            self.commit();
        }
        self.learn_state(input.state.as_ref());
        self.commit();
    }

    fn learn_call(&mut self, call: &ToolCall) {
        let id = call.id.as_str();
        // The tables share one copy of the id.
        let shared_id = if self.taken.contains(id) { id.into() } else { self.taken.claim(id) };
        let known = KnownCall { id: shared_id, name: call.function.name.as_str().into() };
        // A harness that resumes a call still uses its own id, which an earlier run may have
        // changed to avoid a clash.
        if let Some((source, copy)) = id.rsplit_once('-')
            && copy.parse::<u64>().is_ok_and(|copy| copy > 1)
            && self.taken.contains(source)
        {
            self.earlier_calls.put(Key::name(ROOT, source), known.clone());
        }
        self.earlier_calls.put(Key::name(ROOT, known.id.clone()), known);
        self.commit();
    }
}
