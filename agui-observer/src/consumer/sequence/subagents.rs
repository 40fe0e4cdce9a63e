//! The lifecycle of subagents.

use crate::consumer::fault::Quoted;
use crate::consumer::sink::Out;
use crate::consumer::{ById, Fault, Position, Rule};
use crate::model::SubagentStarted;

/// Each id of the run, with the event that gave it its present standing.
#[derive(Debug, Default)]
pub(super) struct Subagents(ById<(Standing, Position)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    /// Events carry its tag, but it was not announced, which is legal.
    Tagged,
    Active,
    /// It was announced again while active, so it may be closed twice.
    Doubled,
    Ended,
    /// A reported fault leaves it unclear whether it is active.
    Doubtful,
}

impl Subagents {
    pub fn note_tag(&mut self, id: &str, out: &mut Out<'_>) {
        match self.0.get(id) {
            None => drop(self.0.insert(id.into(), (Standing::Tagged, out.at))),
            Some(&(Standing::Ended, at)) if out.audit => {
                let message = format!("subagent {} sends an event after its end", Quoted(id));
                let fault = Rule::Sub2.warning(message).path("subagentRunId").opened(at);
                out.advise(fault.hint("end it last, or give a new invocation a new id"));
            }
            Some(_) => {}
        }
    }

    /// Returns the fault if the parent that it names was never announced.
    pub fn start(&mut self, event: &SubagentStarted<'_>, out: &mut Out<'_>) -> Option<Fault> {
        let unannounced = event.parent_subagent_run_id.as_deref().filter(|parent| {
            self.0.get(*parent).is_none_or(|(standing, _)| *standing == Standing::Tagged)
        });
        let id = Quoted(&event.subagent_run_id);
        let (mut standing, mut at) = (Standing::Active, out.at);
        match self.0.get(id.0) {
            None | Some((Standing::Doubtful, _)) => {}
            Some(&(Standing::Tagged, first)) => {
                let message = format!("subagent {id} is announced after its first event");
                out.fault(Rule::Sub3.error(message).path("subagentRunId").opened(first));
            }
            Some(&(before, first)) => {
                if before != Standing::Ended {
                    (standing, at) = (Standing::Doubled, first);
                }
                let fault = Rule::Sub2.fatal(format!("subagent {id} is announced a second time"));
                let hint = "each invocation needs an id of its own, even of the same subagent";
                out.fault(fault.path("subagentRunId").opened(first).hint(hint));
            }
        }
        self.0.insert(id.0.into(), (standing, at));
        unannounced.map(|parent| {
            self.0.insert(parent.into(), (Standing::Doubtful, out.at));
            let message = format!("parent subagent {} was not announced", Quoted(parent));
            let hint = "leave the field out if the parent agent started this subagent";
            Rule::Sub12.fatal(message).path("parentSubagentRunId").hint(hint)
        })
    }

    /// Returns the fault if the subagent is not active.
    pub fn end(&mut self, id: &str, at: Position) -> Option<Fault> {
        let before = self.0.get(id).copied();
        let doubled = matches!(before, Some((Standing::Doubled, _)));
        self.0.insert(id.into(), (if doubled { Standing::Doubtful } else { Standing::Ended }, at));
        let fault = |what| Rule::Sub4.fatal(format!("subagent {} {what}", Quoted(id)));
        let fault = match before {
            Some((Standing::Active | Standing::Doubled | Standing::Doubtful, _)) => return None,
            Some((Standing::Ended, first)) => fault("has already ended").opened(first),
            None | Some((Standing::Tagged, _)) => {
                fault("was not announced").hint("send SUBAGENT_STARTED first")
            }
        };
        Some(fault.path("subagentRunId"))
    }

    /// Closes all subagents, with a fault for each that was active.
    pub fn close_all(&mut self) -> impl Iterator<Item = Fault> {
        std::mem::take(&mut self.0).into_iter().filter_map(|(id, (standing, at))| {
            matches!(standing, Standing::Active | Standing::Doubled).then(|| {
                let message = format!("the run finishes while subagent {} is active", Quoted(&id));
                let hint = "send SUBAGENT_FINISHED or SUBAGENT_ERROR first";
                Rule::Sub4.fatal(message).opened(at).hint(hint)
            })
        })
    }
}
