//! The state machine that judges the order of events.
//!
//! After a fault it takes the reading under which the rest of the stream most likely makes sense,
//! so that one cause earns one fault.

mod documents;
mod ending;
mod history;
mod items;
mod lifecycle;
mod steps;
mod subagents;

use foldhash::HashSet;

use self::documents::Documents;
use self::history::History;
use self::items::{Open, Owner};
use self::lifecycle::{Ids, Phase};
use self::steps::Steps;
use self::subagents::Subagents;
use super::fault::Quoted;
use super::kind::{Kind, Opening};
use super::sink::Out;
use super::{ById, Outcome, Position, Rule};
use crate::fragment::{self, Assembler};
use crate::model::{Custom, Event, Message, MessageBody, RunAgentInput};

#[derive(Debug, Default)]
pub(super) struct Sequence {
    phase: Phase,
    run: Run,
    history: History,
    /// The input that the stream answers, if it is known.
    request: Option<Request>,
    thread_id: Option<(String, Position)>,
    run_ids: ById<Position>,
    documents: Documents,
    pub follows_documents: bool,
    fragments: Assembler,
    pub outcome: Outcome,
    /// Whether the run declared a version whose additions are unknown here.
    pub speaks_newer: bool,
}

/// What a run tracks. Each run starts with nothing open.
#[derive(Debug, Default)]
struct Run {
    opened: Position,
    ids: Option<Ids>,
    /// The open items of each [`Kind`].
    items: [ById<Open>; 4],
    /// For each [`Kind`], the last snapshot that dropped the items which it did not restate.
    snapshots: [Position; 4],
    /// The owner and start of each reasoning span, also after its end.
    span_owners: ById<(Owner, Position)>,
    steps: Steps,
    subagents: Subagents,
    /// The calls that it started, in order, by their place in the history.
    calls: Vec<usize>,
    /// The tools that its input advertised, if the input is known.
    frontend_tools: Option<HashSet<String>>,
    /// Another run started inside it, so it is unclear which ending belongs to which.
    overlapped: bool,
    /// The items that were opened since that last happened.
    opened_since_overlap: Option<Vec<(Kind, Box<str>)>>,
    /// Unreadable events, each of which may have been the one that a later event misses.
    blind_spots: u64,
}

#[derive(Debug)]
struct Request {
    ids: Ids,
    tools: HashSet<String>,
}

fn tool_names(input: &RunAgentInput) -> HashSet<String> {
    input.tools.iter().flatten().map(|tool| tool.name.clone()).collect()
}

impl Sequence {
    /// Learns the messages that the client already holds.
    pub fn recall(&mut self, messages: &[Message]) {
        self.history.recall(messages, Position::default());
    }

    pub fn answer(&mut self, request: &RunAgentInput) {
        self.recall(&request.messages);
        self.documents.start_from(request);
        let ids = Ids { thread: request.thread_id.clone(), run: request.run_id.clone() };
        self.request = Some(Request { ids, tools: tool_names(request) });
    }

    pub fn set_depth_limit(&mut self, depth: usize) {
        self.documents.patcher.depth = depth;
    }

    /// Judges an event that is no chunk, and delivers it.
    #[inline]
    pub fn accept(&mut self, event: &Event<'_>, out: &mut Out<'_>) {
        if !self.accept_content(event, false, out) {
            self.accept_other(event, out);
        }
    }

    /// Judges and delivers the content that a chunk stands for.
    pub fn extend_chunked(&mut self, event: &Event<'_>, out: &mut Out<'_>) {
        self.accept_content(event, true, out);
    }

    #[inline]
    fn accept_content(&mut self, event: &Event<'_>, chunked: bool, out: &mut Out<'_>) -> bool {
        let (item, delta) = match event {
            Event::TextMessageContent(e) => {
                (Kind::Text.item(&e.message_id, &e.subagent_run_id), &e.delta)
            }
            Event::ToolCallArgs(e) => {
                (Kind::Call.item(&e.tool_call_id, &e.subagent_run_id), &e.delta)
            }
            Event::ReasoningMessageContent(e) => {
                (Kind::Reasoning.item(&e.message_id, &e.subagent_run_id), &e.delta)
            }
            _ => return false,
        };
        match self.extend(item, delta, chunked, out) {
            None => out.event(event),
            Some(mended) => out.event(&item.content(&mended, event.base().clone())),
        }
        true
    }

    fn accept_other(&mut self, event: &Event<'_>, out: &mut Out<'_>) {
        if let Some(tag) = event.subagent_run_id() {
            self.run.subagents.note_tag(tag, out);
        }
        let plain = Opening::default();
        match event {
            Event::TextMessageStart(e) => {
                let opening = Opening { role: e.role, name: e.name.as_deref(), ..plain };
                self.open(Kind::Text.item(&e.message_id, &e.subagent_run_id), opening, out);
            }
            Event::ToolCallStart(e) => {
                let parent = e.parent_message_id.as_deref();
                let opening = Opening { name: Some(&e.tool_call_name), parent, ..plain };
                self.open(Kind::Call.item(&e.tool_call_id, &e.subagent_run_id), opening, out);
            }
            Event::ReasoningMessageStart(e) => {
                self.open(Kind::Reasoning.item(&e.message_id, &e.subagent_run_id), plain, out);
            }
            Event::ReasoningStart(e) => {
                self.open(Kind::Span.item(&e.message_id, &e.subagent_run_id), plain, out);
            }
            Event::TextMessageEnd(e) => {
                self.close(Kind::Text.item(&e.message_id, &e.subagent_run_id), false, out);
            }
            Event::ToolCallEnd(e) => {
                self.close(Kind::Call.item(&e.tool_call_id, &e.subagent_run_id), false, out);
            }
            Event::ReasoningMessageEnd(e) => {
                self.close(Kind::Reasoning.item(&e.message_id, &e.subagent_run_id), false, out);
            }
            Event::ReasoningEnd(e) => {
                self.close(Kind::Span.item(&e.message_id, &e.subagent_run_id), false, out);
            }
            Event::ToolCallResult(e) => {
                self.history.result(e, self.run.frontend_tools.as_ref(), out);
            }
            Event::ReasoningEncryptedValue(e) => self.history.encrypted_value(e, out),
            Event::MessagesSnapshot(e) => self.restate(&e.messages, out),
            Event::ActivitySnapshot(e) => self.history.activity_snapshot(e, out),
            Event::ActivityDelta(e) => {
                let is_known = self.history.activity_delta(e, out);
                if !is_known && !self.excuses_orphan() {
                    self.history.missing_activity(e, out);
                }
            }
            Event::StepStarted(e) => self.run.steps.start(e, out),
            Event::StepFinished(e) => {
                let fault = self.run.steps.finish(e);
                self.report_orphan(fault, out);
            }
            Event::SubagentStarted(e) => {
                let fault = self.run.subagents.start(e, out);
                self.report_orphan(fault, out);
            }
            Event::SubagentFinished(e) => self.end_subagent(&e.subagent_run_id, out),
            Event::SubagentError(e) => self.end_subagent(&e.subagent_run_id, out),
            Event::RunStarted(e) => self.start_run(e, out),
            Event::RunFinished(e) => self.finish_run(e, out),
            Event::RunError(e) => self.fail_run(e, out),
            Event::Custom(e) if e.name == fragment::NAME => return self.reassemble(e, out),
            Event::Custom(e) if out.audit => check_custom_name(e, out),
            _ => {}
        }
        if self.follows_documents {
            self.documents.follow(event, out);
        }
        out.event(event);
    }

    fn restate(&mut self, messages: &[Message], out: &mut Out<'_>) {
        self.history.restate(messages, out);
        self.run.snapshots[Kind::Text as usize] = out.at;
        self.run.snapshots[Kind::Call as usize] = out.at;
        if messages.iter().any(|message| matches!(message.body, MessageBody::Reasoning { .. })) {
            self.run.snapshots[Kind::Reasoning as usize] = out.at;
        }
    }

    /// Delivers a large event in place of its last fragment.
    fn reassemble(&mut self, frame: &Custom<'_>, out: &mut Out<'_>) {
        let had_gap = self.fragments.gap();
        let whole = self.fragments.accept(frame.clone());
        self.report_gap(had_gap, out);
        if let Some(whole) = whole {
            out.event(&whole.into());
        }
    }

    fn end_fragments(&mut self, out: &mut Out<'_>) {
        let had_gap = self.fragments.gap();
        self.fragments.finish();
        self.report_gap(had_gap, out);
    }

    fn report_gap(&self, had_gap: bool, out: &mut Out<'_>) {
        if self.fragments.gap() && !had_gap {
            let message = "a large event is lost: its fragments are incomplete or inconsistent";
            out.fault(Rule::Frag1.warning(message));
        }
    }

    fn end_subagent(&mut self, id: &str, out: &mut Out<'_>) {
        let fault = self.run.subagents.end(id, out.at);
        self.report_orphan(fault, out);
    }

    fn report_orphan(&mut self, fault: Option<super::Fault>, out: &mut Out<'_>) {
        if let Some(fault) = fault
            && !self.excuses_orphan()
        {
            out.fault(fault);
        }
    }

    /// Whether a fault that was already reported explains why something was never opened.
    pub fn excuses_orphan(&mut self) -> bool {
        matches!(self.phase, Phase::Headless | Phase::Stray) || self.use_blind_spot()
    }

    fn use_blind_spot(&mut self) -> bool {
        let any = self.run.blind_spots > 0;
        self.run.blind_spots -= u64::from(any);
        any
    }

    /// Notes an unreadable event that may have opened or closed anything.
    pub fn add_blind_spot(&mut self) {
        self.run.blind_spots += 1;
    }

    /// Notes an unreadable event that may have changed the state or an activity.
    pub fn forget_documents(&mut self) {
        self.documents.forget();
    }
}

fn check_custom_name(event: &Custom<'_>, out: &mut Out<'_>) {
    if !event.name.contains(['.', '/', ':']) {
        let message = format!("custom event {} has no vendor prefix", Quoted(&event.name));
        let hint = "bare names are reserved for the protocol; use one like `acme.progress`";
        out.advise(Rule::Pass4.warning(message).path("name").hint(hint));
    }
}
