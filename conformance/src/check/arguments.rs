//! Finds calls that a successful run leaves to the client with arguments that are not JSON.

use std::collections::HashMap;

use agui_observer::model::{Event, RunOutcome};
use wire_core::{DecodeErrorKind, Json};

use super::{Finding, Position, Rule};

/// The most argument text that is held; a call that would pass it is not judged.
const BUDGET: usize = 1 << 20;

/// The run's unanswered calls.
#[derive(Debug, Default)]
pub(super) struct Arguments {
    calls: HashMap<Box<str>, Call>,
    bytes: usize,
}

#[derive(Debug)]
struct Call {
    opened: Position,
    /// `None` once it is too long to hold.
    text: Option<String>,
}

impl Arguments {
    pub fn follow(&mut self, event: &Event<'_>, at: Position, report: &mut impl FnMut(Finding)) {
        match event {
            Event::ToolCallStart(e) => {
                let new = Call { opened: at, text: Some(String::new()) };
                self.calls.entry((*e.tool_call_id).into()).or_insert(new);
            }
            Event::ToolCallArgs(e) => {
                let Some(call) = self.calls.get_mut(&*e.tool_call_id) else { return };
                match &mut call.text {
                    Some(text) if self.bytes + e.delta.len() <= BUDGET => {
                        text.push_str(&e.delta);
                        self.bytes += e.delta.len();
                    }
                    text => self.bytes -= text.take().map_or(0, |text| text.len()),
                }
            }
            Event::ToolCallResult(e) => {
                let text = self.calls.remove(&*e.tool_call_id).and_then(|call| call.text);
                self.bytes -= text.map_or(0, |text| text.len());
            }
            Event::RunFinished(e)
                if matches!(e.outcome, None | Some(RunOutcome::Success { .. })) =>
            {
                let calls = std::mem::take(self).calls.into_values();
                let mut broken: Vec<_> =
                    calls.filter(Call::is_broken).map(|it| it.opened).collect();
                broken.sort();
                for opened in broken {
                    let message = "a call is left to the client with arguments that are not JSON";
                    let hint = "if the deltas of two calls were merged, give each call its own id";
                    let finding = Finding::new(Rule::Tool1, message).with_hint(hint);
                    report(Finding { opened: Some(opened), ..finding });
                }
            }
            Event::RunStarted(_) => *self = Self::default(),
            _ => {}
        }
    }
}

impl Call {
    fn is_broken(&self) -> bool {
        let Some(text) = self.text.as_deref().filter(|text| !text.trim().is_empty()) else {
            return false;
        };
        Json::parse(text).is_err_and(|error| matches!(error.kind(), DecodeErrorKind::Syntax { .. }))
    }
}
