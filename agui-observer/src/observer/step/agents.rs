//! The root run's identity and its inline children.

use std::borrow::Cow;
use std::mem;

use wire_core::PublicError;

use super::Step;
use crate::model::{
    PROTOCOL_VERSION, RunStarted, SubagentError, SubagentFinished, SubagentOutcome, SubagentStarted,
};
use crate::observer::CallRef;
use crate::observer::error::{ErrorKind, ObserveError, Result};
use crate::observer::output::Speaker;
use crate::observer::settings::Settings;
use crate::observer::state::{Agent, Id, Phase, Stage, State};
use crate::observer::table::{Key, ROOT, Scope};

const DEFAULT_THREAD: &str = "thread-1";
const DEFAULT_RUN: &str = "run-1";

/// How a child's part in the stream ends.
pub(super) enum ChildOutcome<'a> {
    Finished(SubagentOutcome),
    /// Its calls fail with it.
    Failed(&'a PublicError),
    /// The run was stopped or waits, so its calls stay as they are.
    Cut(&'a PublicError),
}

impl Agent {
    fn new(id: Id, thread: Option<Id>, source_run: Option<Id>) -> Self {
        let (source_thread, parent_message, stage, hidden) = (None, None, Stage::Silent, false);
        Self { id, thread, source_run, source_thread, stage, hidden, response: 0, parent_message }
    }

    fn was_announced(&self) -> bool {
        matches!(self.stage, Stage::Announced | Stage::Finished)
    }
}

impl State {
    /// The thread and run of an agent, as the stream names them.
    pub fn public_ids(&self, scope: Scope) -> (&str, &str) {
        let agent = self.agent(scope);
        let thread = agent.and_then(|agent| agent.thread.as_deref());
        let thread = thread.or_else(|| self.agent(ROOT)?.thread.as_deref());
        (thread.unwrap_or(DEFAULT_THREAD), agent.map_or(DEFAULT_RUN, |agent| &agent.id))
    }

    /// An id for the part at `index` of the response in progress.
    pub fn part_id(&self, scope: Scope, index: u64, kind: &str) -> String {
        let (_, run) = self.public_ids(scope);
        format!("{run}:request-{}:part-{index}:{kind}", self.response(scope))
    }

    pub fn speaker(&self, scope: Scope) -> Speaker {
        match scope {
            ROOT => Speaker::ROOT,
            _ => Speaker {
                scope,
                tag: self.agent(scope).map(|child| child.id.clone()),
                hidden: self.agent(scope).is_some_and(|child| child.hidden),
            },
        }
    }

    /// Settles the stream's ids: the host's, else the source's, else the defaults.
    fn bind(&mut self, thread: &str, run: &str) {
        if self.agent(ROOT).is_none() {
            let thread = self.host.thread.clone().unwrap_or_else(|| thread.into());
            let run = self.host.run.clone().unwrap_or_else(|| run.into());
            self.agents.put(Key::number(ROOT, 0), Agent::new(run, Some(thread), None));
        }
    }

    /// The scope of `run`, after checking that it stays in its thread.
    pub fn correlate(&mut self, thread: &str, run: &str, settings: &Settings) -> Result<Scope> {
        if self.agent(ROOT).is_none_or(|root| root.source_run.is_none()) {
            self.bind(thread, run);
            self.update_agent(ROOT, |root| root.source_run = Some(run.into()));
        }
        let scope = self.scope_of(run, settings)?;
        match self.agent(scope).and_then(|agent| agent.source_thread.as_deref()) {
            Some(known) if known == thread => {}
            Some(_) => {
                return Err(ObserveError::new(
                    ErrorKind::ThreadChanged,
                    format_args!("the thread of run {run:?} changed"),
                ));
            }
            None => {
                let root = self.agent(ROOT).and_then(|root| root.source_thread.as_deref());
                let own_thread = (root != Some(thread)).then(|| thread.into());
                self.update_agent(scope, |agent| {
                    agent.source_thread = Some(thread.into());
                    agent.thread = agent.thread.take().or(own_thread);
                });
            }
        }
        Ok(scope)
    }

    pub(super) fn known_scope(&self, run: &str) -> Option<Scope> {
        if self.agent(ROOT).is_some_and(|root| root.source_run.as_deref() == Some(run)) {
            return Some(ROOT);
        }
        self.children.get(Key::name(ROOT, run)).copied()
    }

    pub fn scope_of(&mut self, run: &str, settings: &Settings) -> Result<Scope> {
        match self.known_scope(run) {
            Some(scope) => Ok(scope),
            None if settings.takes_children => Ok(self.add_child(run)),
            None => Err(ObserveError::new(
                ErrorKind::RunChanged,
                format_args!(
                    "the run changed to {run:?}; for inline children use `Observer::new`, \
                     not `Observer::single_run`"
                ),
            )),
        }
    }

    fn add_child(&mut self, run: &str) -> Scope {
        let run = Id::from(run);
        let (scope, id) = (self.next_number(), self.taken_children.claim(run.clone()));
        self.agents.put(Key::number(scope, 0), Agent::new(id, None, Some(run.clone())));
        self.children.put(Key::name(ROOT, run), scope);
        scope
    }

    fn stage(&self, scope: Scope) -> Stage {
        self.agent(scope).map_or(Stage::Gone, |agent| agent.stage)
    }

    pub(super) fn note_spoken(&mut self, scope: Scope) {
        if self.stage(scope) == Stage::Silent {
            self.update_agent(scope, |child| child.stage = Stage::Unannounced);
        }
    }
}

impl Step<'_, '_> {
    /// Runs `work` as another agent.
    pub(super) fn speaking_as(
        &mut self,
        scope: Scope,
        work: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let speaker = mem::replace(&mut self.out.output.speaker, self.state.speaker(scope));
        let done = work(self);
        self.out.output.speaker = speaker;
        done
    }

    pub(super) fn start_run(&mut self) -> Result {
        self.state.bind(DEFAULT_THREAD, DEFAULT_RUN);
        self.state.progress.planned.phase = Phase::Running;
        self.speaking_as(ROOT, |step| {
            let (thread, run) = step.state.public_ids(ROOT);
            step.out.send(RunStarted {
                thread_id: thread.into(),
                run_id: run.into(),
                protocol_version: Some(PROTOCOL_VERSION.into()),
                parent_run_id: step.state.host.parent_run.as_deref().map(Cow::Borrowed),
                ..Default::default()
            })?;
            Ok(())
        })
    }

    pub(super) fn start_child(&mut self, run: &str, name: &str, call: Option<&str>) -> Result {
        let parent = self.scope();
        let scope = self.state.scope_of(run, self.out.output.settings)?;
        let scope = match self.state.stage(scope) {
            _ if scope == ROOT || scope == parent => return Ok(()),
            Stage::Silent => scope,
            Stage::Announced | Stage::Unannounced => return Ok(()),
            // The id stands for a new invocation now.
            Stage::Finished | Stage::Gone => self.state.add_child(run),
        };

        let state = &*self.state;
        let known = call.and_then(|id| state.latest_call(parent, id)).map(|(_, call)| call);
        let call = call.filter(|_| known.is_none_or(|call| !call.hidden));
        let call = call.map(|id| state.public_call(known, CallRef { id, name: None }));
        let parent = state.agent(parent).filter(|parent| parent.was_announced());
        let event = SubagentStarted {
            subagent_run_id: state.public_ids(scope).1.into(),
            name: name.into(),
            parent_subagent_run_id: parent.map(|parent| Cow::Borrowed(&*parent.id)),
            parent_tool_call_id: call.map(|call| call.id.into()),
            ..Default::default()
        };
        let sent = self.out.send_for(call.as_slice(), event)?;
        self.state.update_agent(scope, |child| {
            child.stage = Stage::Announced;
            child.hidden = !sent;
        });
        Ok(())
    }

    pub(super) fn end_child(
        &mut self,
        run: &str,
        name: &str,
        error: Option<&PublicError>,
    ) -> Result {
        let scope = self.state.scope_of(run, self.out.output.settings)?;
        if scope == ROOT {
            return Ok(());
        }
        if self.state.stage(scope) == Stage::Silent {
            self.start_child(run, name, None)?;
        }
        let success = ChildOutcome::Finished(SubagentOutcome::Success);
        self.close_child(scope, error.map_or(success, ChildOutcome::Failed))
    }

    pub(super) fn close_child(&mut self, scope: Scope, outcome: ChildOutcome<'_>) -> Result {
        self.speaking_as(scope, |step| {
            step.close_all()?;
            if matches!(outcome, ChildOutcome::Failed(_)) {
                step.abandon_calls(|_| true)?;
            }
            let subagent_run_id = step.state.public_ids(scope).1.into();
            let stage = step.state.stage(scope);
            match outcome {
                _ if stage != Stage::Announced => false,
                ChildOutcome::Finished(outcome) => step.out.send(SubagentFinished {
                    subagent_run_id,
                    outcome: Some(outcome),
                    ..Default::default()
                })?,
                ChildOutcome::Failed(error) | ChildOutcome::Cut(error) => {
                    step.out.send(SubagentError {
                        subagent_run_id,
                        message: Cow::Borrowed(&error.message),
                        code: Some(Cow::Borrowed(&error.code)),
                        ..Default::default()
                    })?
                }
            };
            step.state.release(scope);
            step.state.update_agent(scope, |child| {
                child.parent_message = None;
                child.stage = if child.was_announced() { Stage::Finished } else { Stage::Gone };
            });
            Ok(())
        })
    }
}
