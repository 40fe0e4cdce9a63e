//! A run input, from its first byte to a validated value.

mod budget;
mod upload;

use std::borrow::Cow;

use agui_observer::consumer::read_input;
use agui_observer::model::{Content, MessageBody, RunAgentInput};

pub(crate) use self::budget::{InputBudget, Reservation};
pub(crate) use self::upload::{Upload, UploadTimer};
use crate::edge::Shared;
use crate::refusal::Refusal;

/// Ids end up in paths, keys and logs, and in every socket message.
pub(crate) const MAX_ID_BYTES: usize = 256;
/// How much client text an error message or a log line may contain.
pub(crate) const MAX_QUOTED_BYTES: usize = 2048;
/// A decoded and indexed item takes up to 4 times this much memory beyond its text, so an input of
/// many short items reserves more than its length.
const RESERVED_BYTES_PER_ITEM: usize = 96;

pub(crate) struct Input {
    pub value: RunAgentInput,
    /// The turn keeps it to its end, as the harness and the observer keep the input or parts of it.
    pub reservation: Reservation,
}

impl Input {
    pub fn parse(edge: &Shared, json: &str, mut reservation: Reservation) -> Result<Self, Refusal> {
        reservation.resize(json.len())?;
        let checked = read_input(json.trim_start_matches('\u{feff}')).map_err(|fault| {
            let separator = if fault.path.is_empty() { "" } else { " at " };
            let (path, message) = (truncate_text(&fault.path), truncate_text(&fault.message));
            Refusal::InvalidInput(format!("The run input is invalid{separator}{path}: {message}"))
        })?;
        let value = checked.value;
        validate_id("threadId", &value.thread_id)?;
        validate_id("runId", &value.run_id)?;
        if let Some(id) = value.parent_run_id.as_ref().filter(|id| !id.is_empty()) {
            validate_id("parentRunId", id)?;
        }
        // The cap is the lowest limit that a subject can have, so any input fits when it is alone.
        let weighted_bytes = json.len() + estimate_item_overhead(&value);
        reservation.resize(weighted_bytes.min(edge.limits.body_bytes.saturating_mul(2)))?;
        if let Some(first) = checked.faults.first() {
            let (subject, count) = (&*reservation.subject, checked.faults.len());
            let first = edge.policy.redactor.apply(&truncate_text(&first.path));
            tracing::warn!(subject, count, first, "passed over parts of a run input");
        }
        Ok(Self { value, reservation })
    }
}

/// The bytes to reserve for the input's items, and for the ids and names that the observer copies.
fn estimate_item_overhead(input: &RunAgentInput) -> usize {
    let mut item_count = input.messages.len()
        + input.context.as_ref().map_or(0, Vec::len)
        + input.resume.as_ref().map_or(0, Vec::len);
    let mut copied_bytes = 0;
    for tool in input.tools.iter().flatten() {
        item_count += 1;
        copied_bytes += tool.name.len();
    }
    for message in &input.messages {
        copied_bytes += message.id.len();
        match &message.body {
            MessageBody::User { content: Content::Parts(parts), .. }
            | MessageBody::Tool { content: Content::Parts(parts), .. } => item_count += parts.len(),
            MessageBody::Assistant { tool_calls: Some(calls), .. } => {
                item_count += calls.len();
                copied_bytes += calls
                    .iter()
                    .map(|call| call.id.len() + call.function.name.len())
                    .sum::<usize>();
            }
            _ => {}
        }
    }
    item_count * RESERVED_BYTES_PER_ITEM + copied_bytes
}

fn validate_id(name: &str, id: &str) -> Result<(), Refusal> {
    let message = if id.is_empty() || id.len() > MAX_ID_BYTES {
        format!("`{name}` must have 1 to {MAX_ID_BYTES} bytes.")
    } else if matches!(id, "." | "..") {
        format!("`{name}` must not be `{id}`, which clients remove from the run's URL.")
    } else {
        return Ok(());
    };
    Err(Refusal::InvalidInput(message))
}

pub(crate) fn truncate_text(text: &str) -> Cow<'_, str> {
    match text.floor_char_boundary(MAX_QUOTED_BYTES) {
        end if end == text.len() => text.into(),
        end => format!("{}…", &text[..end]).into(),
    }
}
