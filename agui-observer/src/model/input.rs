//! What a client sends to start a run.

use wire_core::{Json, JsonObject, WireValue};

use super::Message;

/// The body of a request for a run.
#[derive(Clone, Debug, Default, PartialEq, WireValue)]
#[wire(rename_all = "camelCase", omit_if_none, decode)]
pub struct RunAgentInput {
    /// The conversation, as the client names it.
    pub thread_id: String,
    /// This run; unique in the thread.
    pub run_id: String,
    /// The version that the client speaks.
    pub protocol_version: Option<String>,
    /// The run that this one branches from.
    pub parent_run_id: Option<String>,
    /// The client's copy of the state; absent means `{}`.
    #[wire(keep_null)]
    pub state: Option<Json<'static>>,
    /// The whole history.
    pub messages: Vec<Message>,
    /// Tools that the client runs itself.
    pub tools: Option<Vec<Tool>>,
    /// Facts to show to the model.
    pub context: Option<Vec<Context>>,
    /// Passed to the agent unchanged.
    pub forwarded_props: Option<Json<'static>>,
    /// Answers to the interrupts of the thread's last run.
    pub resume: Option<Vec<ResumeEntry>>,
}

/// A frontend tool: the agent may call it, and the client answers in the next run.
#[derive(Clone, Debug, Default, PartialEq, WireValue)]
#[wire(omit_if_none, decode)]
pub struct Tool {
    /// The name that calls use.
    pub name: String,
    /// What it does, for the model.
    pub description: String,
    /// A JSON Schema of its arguments.
    pub parameters: Option<Json<'static>>,
    /// Open data.
    pub metadata: Option<JsonObject<'static>>,
}

/// A fact that the client wants the model to know.
#[derive(Clone, Debug, Default, PartialEq, Eq, WireValue)]
#[wire(decode)]
pub struct Context {
    /// What the value is.
    pub description: String,
    /// The fact.
    pub value: String,
}

/// The answer to one interrupt.
#[derive(Clone, Debug, PartialEq, WireValue)]
#[wire(rename_all = "camelCase", omit_if_none, decode)]
pub struct ResumeEntry {
    /// The interrupt that is answered.
    pub interrupt_id: String,
    /// Whether it was answered or given up.
    pub status: ResumeStatus,
    /// The answer.
    pub payload: Option<Json<'static>>,
    /// Open data.
    pub metadata: Option<JsonObject<'static>>,
}

impl ResumeEntry {
    /// Answers an interrupt.
    pub fn resolved(interrupt_id: impl Into<String>, payload: impl Into<Json<'static>>) -> Self {
        // An optional field is omitted, never null.
        let payload = Some(payload.into()).filter(|payload| !payload.is_null());
        Self { status: ResumeStatus::Resolved, payload, ..Self::cancelled(interrupt_id) }
    }

    /// Gives an interrupt up.
    pub fn cancelled(interrupt_id: impl Into<String>) -> Self {
        let (interrupt_id, status) = (interrupt_id.into(), ResumeStatus::Cancelled);
        Self { interrupt_id, status, payload: None, metadata: None }
    }
}

/// Whether an interrupt was answered or given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, WireValue)]
#[wire(decode)]
pub enum ResumeStatus {
    /// It was answered.
    Resolved,
    /// It was given up.
    Cancelled,
}
