//! The consumer: the verifier, then the fold.

use std::collections::BTreeSet;

use wire_core::{Frame, FrameError, Framing, Limits};

use super::fault::Quoted;
use super::fold::{Fold, is_activity};
use super::{Change, Fault, Level, Outcome, Position, Sink, State, Subagent, Verifier};
use crate::model::{
    Event, Message, PROTOCOL_VERSION, ResumeEntry, RunAgentInput, TokenUsage, ToolCall,
};

const MAX_WARNINGS: usize = 1000;

/// Turns a stream into the messages and state that a client ends up with.
///
/// Each `push` method takes a closure that is called with every event once it is folded, and with
/// what it changed. Chunks arrive expanded, retired shapes translated, fragments reassembled and
/// split characters rejoined.
///
/// The first fatal fault rejects the stream: that call and every later one returns it, and what
/// was delivered before stands.
///
/// ```
/// use agui_observer::consumer::{Change, Consumer};
///
/// let mut consumer = Consumer::new();
/// let mut changed = Vec::new();
/// for json in [
///     r#"{"type":"RUN_STARTED","threadId":"t","runId":"r"}"#,
///     r#"{"type":"STATE_SNAPSHOT","snapshot":{"tide":"low"}}"#,
/// ] {
///     consumer.push_json(json, |_event, change| {
///         if let Change::State(state) = change {
///             changed.push(state["tide"].clone());
///         }
///     })?;
/// }
/// assert_eq!(changed, ["low"]);
/// # Ok::<(), Box<agui_observer::consumer::Fault>>(())
/// ```
#[derive(Debug)]
pub struct Consumer {
    verifier: Verifier,
    view: View,
    /// The tools, context and thread of the request, for the next one.
    request: RunAgentInput,
}

#[derive(Debug, Default)]
struct View {
    fold: Fold,
    warnings: Vec<Fault>,
    rejection: Option<Outcome>,
}

/// Why [`Consumer::next_input`] refuses a list of answers.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ResumeError {
    /// An interrupt of the last run has no entry.
    #[error("interrupt {} has no resume entry; resolve or cancel it", Quoted(.0))]
    Unanswered(String),
    /// An entry names no open interrupt of the last run.
    #[error("the last run has no open interrupt {}", Quoted(.0))]
    Unknown(String),
}

impl Default for Consumer {
    fn default() -> Self {
        Self::new()
    }
}

impl Consumer {
    /// A consumer of Server-Sent Events with no messages, the state `{}` and the default limits.
    pub fn new() -> Self {
        let (view, request) = Default::default();
        Self { verifier: Verifier::for_consumer(), view, request }
    }

    /// Sets how [`push`](Self::push) finds events in bytes.
    #[must_use]
    pub fn framing(self, framing: Framing) -> Self {
        Self { verifier: self.verifier.framing(framing), ..self }
    }

    /// Sets the largest event and the deepest nesting, which also bounds the state.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.view.fold.patcher.depth = limits.depth;
        Self { verifier: self.verifier.limits(limits), ..self }
    }

    /// Starts from the messages and state of the request that the stream answers.
    #[must_use]
    pub fn starting_from(mut self, input: &RunAgentInput) -> Self {
        self.verifier.recall(&input.messages);
        self.view.fold.start_from(input);
        (self.request.tools, self.request.context) = (input.tools.clone(), input.context.clone());
        self.request.thread_id.clone_from(&input.thread_id);
        self
    }

    /// Reads the next bytes of the stream, cut anywhere.
    ///
    /// # Errors
    /// The stream is rejected.
    pub fn push(
        &mut self,
        bytes: &[u8],
        on: impl FnMut(&Event<'_>, Change<'_>),
    ) -> Result<(), Box<Fault>> {
        self.run(on, |verifier, sink| verifier.push(bytes, sink))
    }

    /// Reads the next result of a [`FrameReader`](wire_core::FrameReader) that the caller runs.
    ///
    /// # Errors
    /// The stream is rejected.
    pub fn push_frame(
        &mut self,
        frame: Result<Frame<'_>, FrameError>,
        on: impl FnMut(&Event<'_>, Change<'_>),
    ) -> Result<(), Box<Fault>> {
        self.run(on, |verifier, sink| verifier.push_frame(frame, sink))
    }

    /// Reads the next event as JSON text, such as one message of a socket.
    ///
    /// # Errors
    /// The stream is rejected.
    pub fn push_json(
        &mut self,
        json: &str,
        on: impl FnMut(&Event<'_>, Change<'_>),
    ) -> Result<(), Box<Fault>> {
        self.run(on, |verifier, sink| verifier.push_json(json, sink))
    }

    /// Reads the next event.
    ///
    /// # Errors
    /// The stream is rejected.
    pub fn push_event(
        &mut self,
        event: &Event<'_>,
        on: impl FnMut(&Event<'_>, Change<'_>),
    ) -> Result<(), Box<Fault>> {
        self.run(on, |verifier, sink| verifier.push_event(event, sink))
    }

    /// Ends the stream, reading a last event that lacks its terminator.
    pub fn finish(&mut self, on: impl FnMut(&Event<'_>, Change<'_>)) -> &Outcome {
        // The outcome holds a rejection too.
        let _ = self.run(on, Verifier::finish);
        self.outcome()
    }

    fn run(
        &mut self,
        on: impl FnMut(&Event<'_>, Change<'_>),
        work: impl FnOnce(&mut Verifier, &mut dyn Sink),
    ) -> Result<(), Box<Fault>> {
        if self.view.rejection.is_none() {
            work(&mut self.verifier, &mut Folding { view: &mut self.view, on });
        }
        match &self.view.rejection {
            Some(Outcome::Rejected(fault)) => Err(fault.clone()),
            _ => Ok(()),
        }
    }

    /// How the last run ended; [`Outcome::Truncated`] while it has not.
    pub fn outcome(&self) -> &Outcome {
        self.view.rejection.as_ref().unwrap_or(self.verifier.outcome())
    }

    /// The conversation, in order. A result follows the message that made its call.
    pub fn messages(
        &self,
    ) -> impl DoubleEndedIterator<Item = &Message> + ExactSizeIterator + Clone {
        self.view.fold.messages.iter()
    }

    /// The message with this id.
    pub fn message(&self, id: &str) -> Option<&Message> {
        self.view.fold.messages.get(id)
    }

    /// The call with this id, such as one that the outcome leaves to the client.
    pub fn tool_call(&self, id: &str) -> Option<&ToolCall> {
        self.view.fold.messages.call(id)
    }

    /// The shared state, which dereferences to a `serde_json::Value`.
    pub fn state(&self) -> &State {
        &self.view.fold.state
    }

    /// The token counts of the last run.
    pub fn usage(&self) -> &[TokenUsage] {
        &self.view.fold.usage
    }

    /// The subagents that the last run announced, in order.
    pub fn subagents(&self) -> &[Subagent] {
        self.view.fold.subagents.all()
    }

    /// The first 1,000 faults that were read past, such as stripped fields and skipped patches.
    pub fn warnings(&self) -> &[Fault] {
        &self.view.warnings
    }

    /// The request that continues the thread: its messages without activities, its state, and the
    /// tools and context given to [`starting_from`](Self::starting_from). Add the user's next
    /// message, and a tool message for each pending call.
    ///
    /// # Errors
    /// `resume` does not answer exactly the interrupts of the last run.
    pub fn next_input(
        &self,
        run_id: &str,
        resume: Vec<ResumeEntry>,
    ) -> Result<RunAgentInput, ResumeError> {
        let mut open = BTreeSet::new();
        if let Outcome::Interrupt { interrupts, .. } = self.outcome() {
            open.extend(interrupts.iter().map(|interrupt| &interrupt.id));
        }
        if let Some(entry) = resume.iter().find(|entry| !open.remove(&entry.interrupt_id)) {
            return Err(ResumeError::Unknown(entry.interrupt_id.clone()));
        }
        if let Some(&id) = open.first() {
            return Err(ResumeError::Unanswered(id.clone()));
        }
        let mut input = self.request.clone();
        if input.thread_id.is_empty() {
            input.thread_id.clone_from(&self.view.fold.thread_id);
        }
        Ok(RunAgentInput {
            run_id: run_id.to_owned(),
            protocol_version: Some(PROTOCOL_VERSION.to_owned()),
            state: Some(self.state().as_json().to_compact()).filter(|state| !state.is_null()),
            messages: self.messages().filter(|message| !is_activity(message)).cloned().collect(),
            resume: Some(resume).filter(|entries| !entries.is_empty()),
            ..input
        })
    }
}

struct Folding<'a, F> {
    view: &'a mut View,
    on: F,
}

impl<F: FnMut(&Event<'_>, Change<'_>)> Sink for Folding<'_, F> {
    fn fault(&mut self, fault: Fault, _: &str) {
        if self.is_done() {
            return;
        }
        if fault.level == Level::Fatal {
            self.view.rejection = Some(Outcome::Rejected(fault.into()));
        } else if self.view.warnings.len() < MAX_WARNINGS {
            self.view.warnings.push(fault);
        }
    }

    fn event(&mut self, event: &Event<'_>, at: Position) {
        if self.is_done() {
            return;
        }
        match self.view.fold.apply(event) {
            Ok(change) => (self.on)(event, change),
            Err(fault) => {
                let said = |last: &Fault| last.at == at && last.rule == fault.rule;
                if !self.view.warnings.last().is_some_and(said) {
                    self.fault(Fault { at, ..*fault }, "");
                }
                if !self.is_done() {
                    (self.on)(event, Change::None);
                }
            }
        }
    }

    fn is_done(&self) -> bool {
        self.view.rejection.is_some()
    }
}
