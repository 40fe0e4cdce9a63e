//! How runs and subagents end.

use wire_core::{JsonObject, WireValue};

/// How a run that did not fail ended.
#[derive(Clone, Debug, PartialEq, WireValue)]
#[wire(tag = "type", rename_all_fields = "camelCase", omit_if_none, decode)]
#[non_exhaustive]
pub enum RunOutcome {
    /// The agent is done, or waits only on the client's tools.
    Success {
        /// The calls that have no result, in call order.
        pending_tool_call_ids: Option<Vec<String>>,
    },
    /// The agent stopped to ask.
    Interrupt {
        /// One or more questions.
        interrupts: Vec<Interrupt>,
    },
    /// The run was stopped on purpose.
    Cancelled,
}

/// How a subagent that did not fail ended.
#[derive(Clone, Debug, PartialEq, WireValue)]
#[wire(tag = "type", rename_all_fields = "camelCase", omit_if_none, decode)]
#[non_exhaustive]
pub enum SubagentOutcome {
    /// It is done.
    Success,
    /// It may go on in a later run.
    Suspended {
        /// The interrupts that it waits on.
        interrupt_ids: Option<Vec<String>>,
    },
}

/// A question that the next run's input must answer.
#[derive(Clone, Debug, Default, PartialEq, WireValue)]
#[wire(rename_all = "camelCase", omit_if_none, decode)]
pub struct Interrupt {
    /// Unique in the run.
    pub id: String,
    /// Why the run stopped, for a program to read.
    pub reason: String,
    /// The question, for a person to read.
    pub message: Option<String>,
    /// The call that waits on the answer.
    pub tool_call_id: Option<String>,
    /// A JSON Schema of the answer.
    pub response_schema: Option<JsonObject<'static>>,
    /// When the question lapses; the format is the producer's.
    pub expires_at: Option<String>,
    /// The subagent that asks.
    pub subagent_run_id: Option<String>,
    /// Open data.
    pub metadata: Option<JsonObject<'static>>,
}

/// Token counts for one provider and model. An absent count is unknown, not zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, WireValue)]
#[wire(rename_all = "camelCase", omit_if_none, decode)]
pub struct TokenUsage {
    /// The vendor, in lowercase.
    pub provider: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// All input, cache reads and writes included.
    pub input_tokens: Option<u64>,
    /// All output, reasoning included.
    pub output_tokens: Option<u64>,
    /// Input plus output.
    pub total_tokens: Option<u64>,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: Option<u64>,
    /// The part of the input that was read from a cache.
    pub cached_input_tokens: Option<u64>,
    /// The part of the input that was written to a cache.
    pub cache_write_input_tokens: Option<u64>,
}
