//! The host's choices, which no item changes and no export holds.

use std::error::Error;
use std::sync::Arc;

use wire_core::{Encoder, Limits};

use super::Processor;
use super::state::Id;

type MaskedHook = Arc<dyn Fn(&dyn Error) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Settings {
    pub takes_children: bool,
    pub vendor: Option<Id>,
    pub secret_ids: Vec<Id>,
    pub processors: Vec<Arc<dyn Processor>>,
    pub send_hidden_events: bool,
    pub reveal_tool_failures: bool,
    pub limits: Limits,
    pub on_masked: Option<MaskedHook>,
}

impl Settings {
    pub fn new(takes_children: bool) -> Self {
        Self {
            takes_children,
            vendor: None,
            secret_ids: Vec::new(),
            processors: Vec::new(),
            send_hidden_events: false,
            reveal_tool_failures: false,
            limits: Limits::DEFAULT,
            on_masked: None,
        }
    }

    /// Gives values their public form: errors masked, bytes omitted.
    pub fn encoder(&self) -> Encoder {
        let encoder = Encoder::new().limits(self.limits).omit_bytes();
        match self.on_masked.clone() {
            Some(hook) => encoder.on_masked(move |error| hook(error)),
            None => encoder,
        }
    }

    pub fn report_masked(&self, error: &dyn Error) {
        if let Some(hook) = &self.on_masked {
            hook(error);
        }
    }
}
