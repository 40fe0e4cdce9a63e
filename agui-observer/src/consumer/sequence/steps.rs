//! Steps, which are matched by name and owner.

use std::sync::Arc;

use super::items::Owner;
use crate::consumer::fault::{Quoted, Whose};
use crate::consumer::sink::Out;
use crate::consumer::{ById, Fault, Position, Rule};
use crate::model::{StepFinished, StepStarted};

#[derive(Debug, Default)]
pub(super) struct Steps(ById<ById<Step, Owner>>);

#[derive(Debug)]
struct Step {
    at: Position,
    /// Each start while it was open may be matched by a finish of its own.
    spare_finishes: u64,
    /// A reported fault leaves it unclear whether it is open.
    doubtful: bool,
}

impl Steps {
    pub fn start(&mut self, event: &StepStarted<'_>, out: &mut Out<'_>) {
        let owners = self.0.entry((*event.step_name).into()).or_default();
        let owner = event.subagent_run_id.as_deref().map(Arc::from);
        if let Some(step) = owners.get_mut(&owner).filter(|step| !step.doubtful) {
            step.spare_finishes += 1;
            let message = format!("step {} is already open", Quoted(&event.step_name));
            let hint = "finish it first, or give steps that overlap different names";
            return out
                .fault(Rule::Life6.fatal(message).path("stepName").opened(step.at).hint(hint));
        }
        owners.insert(owner, Step { at: out.at, spare_finishes: 0, doubtful: false });
    }

    /// Returns the fault if the step is not open.
    pub fn finish(&mut self, event: &StepFinished<'_>) -> Option<Fault> {
        let (name, tag) = (&*event.step_name, event.subagent_run_id.as_deref());
        let Some(owners) = self.0.get_mut(name) else { return Some(self.never_started(name)) };
        let owner = tag.map(Arc::from);
        let mut fault = None;
        if let Some(step) = owners.get_mut(&owner).filter(|step| step.spare_finishes > 0) {
            step.spare_finishes -= 1;
            step.doubtful = true;
        } else if owners.swap_remove(&owner).is_none() {
            let message = format!("step {} was not started by {}", Quoted(name), Whose(tag));
            let hint = "STEP_FINISHED repeats the `subagentRunId` of its STEP_STARTED exactly";
            let mut wrong = Rule::Sub10.fatal(message).path("subagentRunId").hint(hint);
            if owners.len() == 1 {
                wrong.opened = owners.pop().map(|(_, step)| step.at);
            }
            fault = Some(wrong);
        }
        if owners.is_empty() {
            self.0.swap_remove(name);
        }
        fault
    }

    fn never_started(&mut self, name: &str) -> Fault {
        let fault =
            Rule::Life6.fatal(format!("step {} is not open", Quoted(name))).path("stepName");
        let only = if self.0.len() == 1 { self.0.iter_mut().next() } else { None };
        let Some((other, owners)) = only.filter(|(_, owners)| owners.len() == 1) else {
            return fault.hint("send STEP_STARTED first");
        };
        owners.values_mut().for_each(|step| step.doubtful = true);
        fault.hint(format!("send STEP_STARTED first, or did you mean {}?", Quoted(other)))
    }

    /// Closes all steps, with a fault for each that was open.
    pub fn close_all(&mut self) -> impl Iterator<Item = Fault> {
        std::mem::take(&mut self.0).into_iter().flat_map(|(name, owners)| {
            owners.into_values().filter(|step| !step.doubtful).map(move |step| {
                let message = format!("the run finishes while step {} is open", Quoted(&name));
                Rule::Life3.fatal(message).opened(step.at).hint("send STEP_FINISHED first")
            })
        })
    }
}
