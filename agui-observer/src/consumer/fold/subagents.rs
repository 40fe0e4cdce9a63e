//! The subagents of a run and how each stands.

use wire_core::Json;

use super::Change;
use crate::consumer::ById;
use crate::model::{SubagentError, SubagentFinished, SubagentOutcome, SubagentStarted};

/// One announced invocation of a subagent.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Subagent {
    /// The `subagentRunId` that its events and messages carry.
    pub id: String,
    /// The subagent's name.
    pub name: String,
    /// What it was asked to do.
    pub description: Option<String>,
    /// The subagent that started it; `None` for the parent agent.
    pub parent: Option<String>,
    /// The call that started it.
    pub parent_tool_call_id: Option<String>,
    /// How it stands.
    pub status: SubagentStatus,
}

/// How a [`Subagent`] stands.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum SubagentStatus {
    /// It has not ended.
    Running,
    /// It is done.
    Finished {
        /// Its output.
        result: Option<Json<'static>>,
    },
    /// It may go on in a later run.
    Suspended {
        /// The interrupts that it waits on.
        interrupt_ids: Vec<String>,
    },
    /// It failed, and the run went on.
    Failed {
        /// For a person to read.
        message: String,
        /// For a program to read.
        code: Option<String>,
    },
    /// The run failed before it ended.
    Abandoned,
}

#[derive(Debug, Default)]
pub struct Subagents {
    all: Vec<Subagent>,
    running: ById<usize>,
}

impl Subagents {
    pub fn all(&self) -> &[Subagent] {
        &self.all
    }

    pub fn start(&mut self, event: &SubagentStarted<'_>) -> &Subagent {
        self.running.insert((*event.subagent_run_id).into(), self.all.len());
        self.all.push_mut(Subagent {
            id: event.subagent_run_id.to_string(),
            name: event.name.to_string(),
            description: event.description.as_deref().map(str::to_owned),
            parent: event.parent_subagent_run_id.as_deref().map(str::to_owned),
            parent_tool_call_id: event.parent_tool_call_id.as_deref().map(str::to_owned),
            status: SubagentStatus::Running,
        })
    }

    pub fn finish(&mut self, event: &SubagentFinished<'_>) -> Change<'_> {
        let status = match &event.outcome {
            Some(SubagentOutcome::Suspended { interrupt_ids }) => SubagentStatus::Suspended {
                interrupt_ids: interrupt_ids.clone().unwrap_or_default(),
            },
            _ => SubagentStatus::Finished { result: event.result.clone().map(Json::into_owned) },
        };
        self.end(&event.subagent_run_id, status)
    }

    pub fn fail(&mut self, event: &SubagentError<'_>) -> Change<'_> {
        let (message, code) = (event.message.to_string(), event.code.as_deref().map(str::to_owned));
        self.end(&event.subagent_run_id, SubagentStatus::Failed { message, code })
    }

    fn end(&mut self, id: &str, status: SubagentStatus) -> Change<'_> {
        let Some(index) = self.running.swap_remove(id) else { return Change::None };
        self.all[index].status = status;
        Change::Subagent(&self.all[index])
    }

    pub fn abandon(&mut self) {
        for (_, index) in std::mem::take(&mut self.running) {
            self.all[index].status = SubagentStatus::Abandoned;
        }
    }
}
