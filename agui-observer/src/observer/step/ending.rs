//! The end of the root run.

use std::borrow::Cow;
use std::collections::HashMap;
use std::error::Error;

use wire_core::{Json, PublicError};

use super::Step;
use super::agents::ChildOutcome;
use crate::marks;
use crate::model::{Base, Interrupt, RunError, RunFinished, RunOutcome, SubagentOutcome};
use crate::observer::error::Result;
use crate::observer::processor::{conceal, tool_name};
use crate::observer::redact::replace_ids;
use crate::observer::state::{Id, Phase, Stage, State};
use crate::observer::table::{Key, ROOT, Table};
use crate::observer::{CallRef, Ending, Outcome, Plan};

/// The reason of an interrupt that asks for a person's consent.
pub(crate) const APPROVAL: &str = "approval";

/// An interrupt as the client gets it, and the tool that it is about.
struct Question {
    interrupt: Interrupt,
    tool: Option<Id>,
}

impl Step<'_, '_> {
    pub(super) fn end_run(&mut self, ending: &Ending<'_>) -> Result {
        let raw_event = ending.raw_event.as_ref().filter(|raw| !raw.is_null());
        let raw_event = raw_event.map(|raw| replace_ids(raw, self.state, self.out.output.settings));
        let mut base = Base { raw_event: raw_event.transpose()?, ..Base::default() };
        base.metadata = ending.stop_reason.map(marks::stopped).transpose()?;

        let mut questions = Vec::new();
        let mut result = None;
        let outcome = match &ending.outcome {
            // RUN_ERROR abandons the children, so they need no ending of their own.
            Outcome::Failed(error) => {
                self.close_all()?;
                return self.send_error(*error, base);
            }
            Outcome::Cancelled => RunOutcome::Cancelled,
            Outcome::Interrupted(interrupts) if !interrupts.is_empty() => {
                questions = self.state.questions(interrupts);
                if questions.iter().all(|question| self.state.waits_on_client(question)) {
                    questions.clear();
                    self.state.success(true)
                } else {
                    let interrupts = questions.iter().map(|asked| asked.interrupt.clone());
                    RunOutcome::Interrupt { interrupts: interrupts.collect() }
                }
            }
            Outcome::Success | Outcome::Interrupted(_) => {
                result = ending.result.as_ref().filter(|result| !result.is_null());
                self.state.success(false)
            }
        };
        self.close_children(&outcome)?;
        self.close_all()?;

        let calls: Vec<_> = questions.iter().filter_map(Question::call).collect();
        let (thread, run) = self.state.public_ids(ROOT);
        let event = RunFinished {
            base,
            thread_id: thread.into(),
            run_id: run.into(),
            result: result.map(Json::borrowed),
            outcome: Some(outcome),
            usage: self.state.total_usage(),
        };
        self.out.send_for(&calls, event)?;
        self.state.progress.planned.phase = Phase::Ended;
        Ok(())
    }

    fn send_error(&mut self, error: &(dyn Error + 'static), base: Base<'_>) -> Result {
        if !error.is::<PublicError>() {
            self.out.output.settings.report_masked(error);
        }
        let public = PublicError::from_error(error).unwrap_or(PublicError::MASKED);
        self.out.send(RunError {
            base,
            message: Cow::Borrowed(&public.message),
            code: Some(Cow::Borrowed(&public.code)),
            usage: self.state.total_usage(),
        })?;
        self.state.progress.planned.phase = Phase::Ended;
        Ok(())
    }

    /// Ends the children that outlive the root, the youngest first.
    fn close_children(&mut self, outcome: &RunOutcome) -> Result {
        let (interrupts, waits) = match outcome {
            RunOutcome::Interrupt { interrupts } => (interrupts.as_slice(), true),
            RunOutcome::Success { pending_tool_call_ids } => {
                (&[][..], pending_tool_call_ids.is_some())
            }
            RunOutcome::Cancelled => (&[][..], false),
        };
        let mut asked = HashMap::<_, Vec<_>>::new();
        for interrupt in interrupts {
            asked.entry(interrupt.subagent_run_id.as_deref()).or_default().push(&interrupt.id);
        }
        let is_cancelled = *outcome == RunOutcome::Cancelled;
        let code = if is_cancelled { "cancelled" } else { "abandoned" };
        let error = PublicError::new(code, "The run ended before this subagent did.");

        for (Key(scope, _), child) in self.state.agents.rows(None).into_iter().skip(1).rev() {
            let outcome = if waits && child.stage == Stage::Announced {
                let ids = asked.get(&Some(&*child.id));
                let interrupt_ids = ids.map(|ids| ids.iter().copied().cloned().collect());
                ChildOutcome::Finished(SubagentOutcome::Suspended { interrupt_ids })
            } else if is_cancelled || waits {
                ChildOutcome::Cut(&error)
            } else {
                ChildOutcome::Failed(&error)
            };
            self.close_child(scope, outcome)?;
        }
        Ok(())
    }
}

impl Plan<'_> {
    /// Ends the run with RUN_ERROR alone, so that what was cut off does not look complete.
    pub(in crate::observer) fn abort(&mut self, error: &PublicError) -> Result {
        self.push(crate::Item::Start)?;
        self.step(&crate::Item::failed(error)).send_error(error, Base::default())
    }
}

impl Question {
    fn call(&self) -> Option<CallRef<'_>> {
        Some(CallRef { id: self.interrupt.tool_call_id.as_deref()?, name: self.tool.as_deref() })
    }
}

impl State {
    /// Gives the interrupts unique ids, and the stream's ids for their calls and children.
    fn questions(&self, interrupts: &[Interrupt]) -> Vec<Question> {
        // An interrupt may name a child's call without naming the child, which may have ended.
        let handles = self.call_handles.rows(None);
        let owners: HashMap<_, _> =
            handles.iter().filter_map(|(key, _)| Some((key.as_name()?, key.0))).collect();
        let unanswered = self.unanswered.rows(None).into_iter();
        let tools: HashMap<_, _> = unanswered.map(|(_, call)| (call.id, call.name)).collect();

        let mut ids = Table::default();
        let question = |source: &Interrupt| {
            let mut interrupt = source.clone();
            interrupt.id = ids.claim(&*source.id).to_string();

            let child = source.subagent_run_id.as_deref().and_then(|run| self.known_scope(run));
            let speaker = self.speaker(child.unwrap_or(ROOT));
            let tag = speaker.tag.filter(|_| !speaker.hidden);
            interrupt.subagent_run_id = tag.as_deref().map(str::to_owned);

            let id = source.tool_call_id.as_deref();
            let known = id.and_then(|id| {
                let own = self.latest_call(speaker.scope, id);
                Some(own.or_else(|| self.latest_call(*owners.get(id)?, id))?.1)
            });
            let call = id.map(|id| self.public_call(known, CallRef { id, name: None }));
            interrupt.tool_call_id = call.map(|call| call.id.to_owned());
            if speaker.hidden || call.is_some_and(|call| self.taken.is_hidden(call.id)) {
                interrupt.tool_call_id = None;
                conceal(&mut interrupt);
            }
            let tool =
                call.and_then(|call| tools.get(call.id).cloned().or(call.name.map(Into::into)));
            Question { interrupt, tool }
        };
        interrupts.iter().map(question).collect()
    }

    fn waits_on_client(&self, Question { interrupt, tool }: &Question) -> bool {
        let declared_name = tool_name(interrupt);
        let mut names = [tool.as_deref(), declared_name.as_deref()].into_iter().flatten();
        interrupt.reason != APPROVAL
            && interrupt.tool_call_id.is_some()
            && names.any(|name| self.is_frontend_tool(name))
    }

    fn success(&self, waits_on_client: bool) -> RunOutcome {
        let calls = self.unanswered.rows(None);
        let is_pending = !calls.is_empty()
            && (waits_on_client || calls.iter().any(|(_, call)| self.is_frontend_tool(&call.name)));
        let ids = calls.iter().map(|(_, call)| call.id.to_string());
        RunOutcome::Success { pending_tool_call_ids: is_pending.then(|| ids.collect()) }
    }
}
