//! What the host lets a client see.

use agui_observer::Observer;

use crate::Limits;
use crate::log::Redactor;

#[derive(Default)]
pub(crate) struct Policy {
    /// The template of each turn's observer.
    pub observer: Observer,
    pub redactor: Redactor,
    pub agui_only: bool,
    pub send_hidden_events: bool,
    pub reveal_tool_failures: bool,
}

impl Policy {
    /// Moves the settings into the template.
    pub fn finish(mut self, limits: &Limits) -> Self {
        let redactor = self.redactor.clone();
        self.observer = (self.observer.with_limits(limits.encoding()))
            .on_masked(move |error| redactor.log_masked(error));
        if self.send_hidden_events {
            self.observer = self.observer.send_hidden_events();
        }
        if self.reveal_tool_failures {
            self.observer = self.observer.reveal_tool_failures();
        }
        self
    }
}
