//! Logs what a turn did, and never what it said.
//!
//! Text from users and agents is recorded as string fields, which subscribers quote and escape.

use std::collections::HashMap;
use std::mem;

use agui_observer::marks;
use agui_observer::model::{Event, RunOutcome, TokenUsage};
use tokio::time::Instant;
use wire_core::PublicError;

/// Follows one turn's AG-UI events.
pub(super) struct TurnLog {
    started: Instant,
    /// The name and start of each call that has no result yet.
    calls: HashMap<String, (String, Instant)>,
    /// The milestones of the current item, which may still be rejected.
    pending: Vec<Milestone>,
}

enum Milestone {
    ToolStarted { call: String, tool: String },
    ToolFinished { call: String, is_error: bool },
    SubagentFailed { subagent: String, code: Option<String> },
    Ended { ending: Ending, stop_reason: Option<String>, usage: Vec<TokenUsage> },
}

pub(super) enum Ending {
    Success,
    Interrupt,
    Cancelled,
    Error(PublicError),
}

impl TurnLog {
    pub fn start() -> Self {
        tracing::info!("turn started");
        Self { started: Instant::now(), calls: HashMap::new(), pending: Vec::new() }
    }

    /// Buffers the event's milestone, if it has one, until `commit` or `roll_back`.
    #[inline]
    pub fn record(&mut self, event: &Event<'_>) {
        if !matches!(event, Event::TextMessageContent(_)) {
            self.pending.extend(Milestone::from_event(event));
        }
    }

    #[inline]
    pub fn commit(&mut self) {
        if !self.pending.is_empty() {
            mem::take(&mut self.pending).into_iter().for_each(|it| self.write_milestone(it));
        }
    }

    pub fn roll_back(&mut self) {
        self.pending.clear();
    }

    /// How the current item ends the turn, if it does.
    pub fn get_ending(&self) -> Option<&Ending> {
        match self.pending.last()? {
            Milestone::Ended { ending, .. } => Some(ending),
            _ => None,
        }
    }

    /// The ids and tool names of the current item's calls.
    pub fn get_call_names(&self) -> Vec<&str> {
        let names = self.pending.iter().flat_map(|milestone| match milestone {
            Milestone::ToolStarted { call, tool } => [Some(call), Some(tool)],
            Milestone::ToolFinished { call, .. } => {
                [Some(call), self.calls.get(call).map(|(tool, _)| tool)]
            }
            _ => [None, None],
        });
        names.flatten().map(String::as_str).collect()
    }

    #[inline(never)]
    fn write_milestone(&mut self, milestone: Milestone) {
        match milestone {
            Milestone::ToolStarted { call, tool } => {
                tracing::info!(tool, call, "tool started");
                self.calls.insert(call, (tool, Instant::now()));
            }
            Milestone::ToolFinished { call, is_error } => {
                let (tool, started) = self.calls.remove(&call).unzip();
                let duration_ms = started.map(get_elapsed_ms);
                tracing::info!(tool, call, duration_ms, is_error, "tool finished");
            }
            Milestone::SubagentFailed { subagent, code } => {
                tracing::warn!(child = subagent, code, "child run failed");
            }
            Milestone::Ended { ending, stop_reason, usage } => {
                let (outcome, code) = match &ending {
                    Ending::Success => ("success", None),
                    Ending::Interrupt => ("interrupt", None),
                    Ending::Cancelled => ("cancelled", None),
                    Ending::Error(error) => ("error", Some(&*error.code)),
                };
                let sum_tokens = |count: fn(&TokenUsage) -> Option<u64>| {
                    usage.iter().filter_map(count).reduce(u64::saturating_add)
                };
                tracing::info!(
                    outcome,
                    code,
                    stop_reason,
                    input_tokens = sum_tokens(|usage| usage.input_tokens),
                    output_tokens = sum_tokens(|usage| usage.output_tokens),
                    unanswered_calls = self.calls.len(),
                    duration_ms = get_elapsed_ms(self.started),
                    "turn ended"
                );
            }
        }
    }
}

impl Milestone {
    #[inline(never)]
    fn from_event(event: &Event<'_>) -> Option<Self> {
        let end_with = |ending, usage: &Option<Vec<_>>| Self::Ended {
            ending,
            stop_reason: marks::stop_reason(event),
            usage: usage.clone().unwrap_or_default(),
        };
        Some(match event {
            Event::ToolCallStart(start) => Self::ToolStarted {
                call: start.tool_call_id.to_string(),
                tool: start.tool_call_name.to_string(),
            },
            Event::ToolCallResult(result) => Self::ToolFinished {
                call: result.tool_call_id.to_string(),
                is_error: marks::is_failed(event),
            },
            Event::SubagentError(error) => Self::SubagentFailed {
                subagent: error.subagent_run_id.to_string(),
                code: error.code.as_deref().map(str::to_owned),
            },
            Event::RunFinished(end) => {
                let ending = match end.outcome {
                    Some(RunOutcome::Cancelled) => Ending::Cancelled,
                    Some(RunOutcome::Interrupt { .. }) => Ending::Interrupt,
                    _ => Ending::Success,
                };
                end_with(ending, &end.usage)
            }
            Event::RunError(end) => {
                let code = end.code.as_deref().unwrap_or_default().to_owned();
                end_with(Ending::Error(PublicError::new(code, end.message.to_string())), &end.usage)
            }
            _ => return None,
        })
    }
}

fn get_elapsed_ms(start: Instant) -> u64 {
    start.elapsed().as_millis() as u64
}
