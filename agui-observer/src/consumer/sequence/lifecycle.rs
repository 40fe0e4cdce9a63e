//! Where runs begin and end.

use wire_core::WireEvent;

use super::{Run, Sequence, ending, tool_names};
use crate::consumer::fault::Quoted;
use crate::consumer::kind::{Item, Kind};
use crate::consumer::read::{is_newer, major_minor};
use crate::consumer::sink::Out;
use crate::consumer::{Fault, Outcome, Position, Rule};
use crate::model::{Event, PROTOCOL_VERSION, RunError, RunFinished, RunStarted};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Before,
    Running,
    /// Events flow though no run was started. That was reported.
    Headless,
    /// Events flow though the run has ended. That was reported.
    Stray,
    Finished(Position),
    Failed(Position),
}

#[derive(Debug)]
pub(super) struct Ids {
    pub thread: String,
    pub run: String,
}

impl Sequence {
    /// Judges whether an event, before any expansion, may come at this point.
    #[inline]
    pub fn admit(&mut self, event: &Event<'_>, out: &mut Out<'_>) {
        if self.phase != Phase::Running {
            self.admit_outside_run(event, out);
        }
    }

    fn admit_outside_run(&mut self, event: &Event<'_>, out: &mut Out<'_>) {
        let name = event.type_name();
        let (fault, phase) = match (self.phase, event) {
            (Phase::Running | Phase::Headless | Phase::Stray, _)
            | (_, Event::RunStarted(_))
            | (Phase::Before | Phase::Finished(_), Event::RunError(_)) => return,
            (Phase::Before, _) => {
                self.history.run_start = out.at;
                let fault = Rule::Life1.fatal(format!("the stream starts with {name}"));
                (fault.hint("send RUN_STARTED first, also after a reconnect"), Phase::Headless)
            }
            (Phase::Finished(at), _) => {
                let fault = Rule::Life4.fatal(format!("{name} follows RUN_FINISHED"));
                (fault.opened(at).hint("send RUN_FINISHED once, and last"), Phase::Stray)
            }
            (Phase::Failed(at), _) => {
                let fault = Rule::Life5.fatal(format!("{name} follows RUN_ERROR"));
                (fault.opened(at).hint("RUN_ERROR ends the run and all that is open"), Phase::Stray)
            }
        };
        self.phase = phase;
        if !self.use_blind_spot() {
            out.fault(fault.path("type"));
        }
    }

    pub(super) fn start_run(&mut self, event: &RunStarted<'_>, out: &mut Out<'_>) {
        if self.phase == Phase::Running && !self.use_blind_spot() {
            let fault = Rule::Life2.fatal("a run starts while another is open").path("type");
            let hint = "end the open run first; a child agent's run is announced as a subagent";
            out.fault(fault.opened(self.run.opened).hint(hint));
            (self.run.overlapped, self.run.ids) = (true, None);
            return self.doubt_open_items();
        }
        // What came before a late start belongs to the run.
        if self.phase != Phase::Headless {
            self.run = Run::default();
            self.history.run_start = out.at;
        }
        (self.phase, self.outcome, self.run.opened) = (Phase::Running, Outcome::Truncated, out.at);
        if out.muted {
            return;
        }
        self.check_version(event.protocol_version.as_deref(), out);
        self.check_ids(event, out);
        self.history.has_past |= event.parent_run_id.is_some();
        if let Some(input) = &event.input {
            self.history.recall(&input.messages, out.at);
            self.run.frontend_tools = Some(tool_names(input));
        }
        if let Some(request) = self.request.as_ref().filter(|r| r.ids.run == event.run_id) {
            self.run.frontend_tools = Some(request.tools.clone());
        }
    }

    fn check_version(&mut self, declared: Option<&str>, out: &mut Out<'_>) {
        self.speaks_newer = false;
        let Some(declared) = declared else {
            let fault = Rule::Ver1.warning("no `protocolVersion`, so the producer predates 1.0");
            let hint = format!(r#"add `"protocolVersion":"{PROTOCOL_VERSION}"` to RUN_STARTED"#);
            return out.advise(fault.hint(hint));
        };
        if !is_newer(declared) {
            return;
        }
        let problem = major_minor(declared).map_or("is not MAJOR.MINOR", |_| "is newer than 1.0");
        self.speaks_newer = true;
        let fault = Rule::Ver4.warning(format!("protocol version {} {problem}", Quoted(declared)));
        out.fault(fault.path("protocolVersion").hint("whatever it adds is dropped"));
    }

    fn check_ids(&mut self, event: &RunStarted<'_>, out: &mut Out<'_>) {
        let (thread, run) = (&*event.thread_id, &*event.run_id);
        if let Some(first) = self.run_ids.insert(run.into(), out.at) {
            let fault = Rule::Evt5.error(format!("run id {} is used again", Quoted(run)));
            out.fault(fault.path("runId").opened(first).hint("each run needs an id of its own"));
        }
        let requested = self.request.as_ref().map(|request| &request.ids.thread);
        match (requested.or(event.input.as_ref().map(|input| &input.thread_id)), &self.thread_id) {
            (Some(expected), _) if expected != thread => {
                out.fault(other_id(Rule::In1, "threadId", thread, "the input", expected));
            }
            (None, Some((first, at))) if first != thread => {
                let fault = other_id(Rule::In1, "threadId", thread, "the first run", first);
                out.fault(fault.opened(*at));
            }
            _ => {}
        }
        self.thread_id.get_or_insert_with(|| (thread.to_owned(), out.at));
        self.run.ids = Some(Ids { thread: thread.to_owned(), run: run.to_owned() });
    }

    pub(super) fn finish_run(&mut self, event: &RunFinished<'_>, out: &mut Out<'_>) {
        let orderly = self.phase == Phase::Running && !self.run.overlapped;
        let mut left_open = false;
        if self.phase != Phase::Stray && !self.run.overlapped {
            left_open = self.report_open(out);
        }
        if let Some(ids) = self.run.ids.as_ref().filter(|_| orderly) {
            let pairs = [
                (Rule::In2, "runId", &event.run_id, &ids.run),
                (Rule::In1, "threadId", &event.thread_id, &ids.thread),
            ];
            for (rule, field, found, started) in pairs {
                if found != started {
                    let fault = other_id(rule, field, found, "RUN_STARTED", started);
                    out.fault(fault.opened(self.run.opened));
                }
            }
        }
        self.end_fragments(out);
        let calls = ending::Calls {
            pending: self.history.pending(&self.run.calls),
            frontend_tools: self.run.frontend_tools.as_ref(),
            all_seen: orderly && !left_open && self.run.blind_spots == 0,
        };
        self.outcome = ending::judge(event, &calls, out);
        // After an early or nested ending, what follows is the same fault.
        let unsettled = left_open || std::mem::take(&mut self.run.overlapped);
        self.phase = if unsettled { Phase::Stray } else { Phase::Finished(out.at) };
        self.run.blind_spots = 0;
        self.run.calls.clear();
    }

    /// Reports what is still open, in the order of opening, and returns whether anything is.
    fn report_open(&mut self, out: &mut Out<'_>) -> bool {
        let Run { items, steps, subagents, .. } = &mut self.run;
        let mut faults: Vec<Fault> = steps.close_all().chain(subagents.close_all()).collect();
        for kind in Kind::ALL {
            let items = std::mem::take(&mut items[kind as usize]);
            faults.extend(items.iter().filter(|(_, open)| !open.doubtful).map(|(id, open)| {
                let item = Item { kind, id, tag: None };
                let fault = Rule::Life3.fatal(format!("the run finishes while {item} is open"));
                fault.opened(open.at).hint(format!("send {}_END first", kind.family()))
            }));
        }
        faults.sort_by_key(|fault| fault.opened);
        let any = !faults.is_empty();
        for fault in faults {
            if !self.use_blind_spot() {
                out.fault(fault);
            }
        }
        any
    }

    pub(super) fn fail_run(&mut self, event: &RunError<'_>, out: &mut Out<'_>) {
        ending::check_usage(event.usage.as_deref(), out);
        let code = event.code.as_deref().map(str::to_owned);
        self.outcome = Outcome::Error { message: event.message.to_string(), code };
        self.phase = if self.run.overlapped { Phase::Stray } else { Phase::Failed(out.at) };
        self.run.blind_spots = 0;
    }

    /// Judges the end of the stream, whose last frame may be `cut` off or `unreadable`.
    pub fn end(&mut self, cut: bool, unreadable: bool, out: &mut Out<'_>) {
        let open = matches!(self.phase, Phase::Before | Phase::Running | Phase::Headless);
        if cut || open {
            self.outcome = Outcome::Truncated;
            let message = match self.phase {
                _ if cut => "the stream ends in the middle of an event",
                _ if unreadable => return,
                Phase::Before => "the stream ends before any run starts",
                _ => "the stream ends before the run does",
            };
            let hint = "end each run with RUN_FINISHED or RUN_ERROR, also when it fails";
            out.advise(Rule::Tr3.error(message).opened(self.run.opened).hint(hint));
        }
        if let (Some(request), Some(ids)) = (&self.request, &self.run.ids)
            && request.ids.run != ids.run
        {
            out.at = self.run.opened;
            out.fault(other_id(Rule::In1, "runId", &ids.run, "the input", &request.ids.run));
        }
    }
}

fn other_id(rule: Rule, field: &str, found: &str, source: &str, expected: &str) -> Fault {
    let (found, expected) = (Quoted(found), Quoted(expected));
    rule.error(format!("`{field}` is {found}, but {source} has {expected}")).path(field)
}
