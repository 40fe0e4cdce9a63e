//! Tool calls and their results.

use std::borrow::Cow;

use super::halves::LOST_HALF;
use super::{ArgumentScan, Step};
use crate::marks;
use crate::model::{
    Base, Content, EncryptedEntity, Part, ReasoningEncryptedValue, ToolCallArgs, ToolCallEnd,
    ToolCallResult, ToolCallStart, ToolRole,
};
use crate::observer::error::{ErrorKind, MaskedText, ObserveError, Result};
use crate::observer::output::Emitter;
use crate::observer::redact::omit_private_media;
use crate::observer::state::{Call, CallHandle, Id, KnownCall, Open, State};
use crate::observer::table::{Key, ROOT, Scope};
use crate::observer::{CallRef, Item, Plan};

/// What a client is told in place of a tool's error.
pub(crate) const MASKED_TOOL_FAILURE: &str = "The tool call failed.";

/// The name of a call whose start was missed.
const UNKNOWN_TOOL: &str = "unknown";

impl Call {
    fn reference(&self) -> [CallRef<'_>; 1] {
        [CallRef { id: &self.id, name: self.name.as_deref() }]
    }

    /// Whether the source has mentioned the call, and has yet to start it.
    pub fn is_expected(&self) -> bool {
        self.started.is_none() && !self.answered
    }

    /// Whether `given`, the source's present name for the tool, may be only its beginning.
    pub(super) fn name_may_grow(&self, given: Option<&str>) -> bool {
        self.is_expected() || given.is_some_and(|given| self.name.as_deref() != Some(given))
    }
}

impl State {
    /// The call that was last given this id, with its number.
    pub fn latest_call(&self, scope: Scope, source: &str) -> Option<(u64, &Call)> {
        let number = self.call_handles.get(Key::name(scope, source))?.latest;
        Some((number, self.calls.get(Key::number(scope, number))?))
    }

    pub fn earlier_call<'a>(&'a self, source: &'a str) -> Option<&'a KnownCall> {
        self.earlier_calls.get(Key::name(ROOT, source))
    }

    /// What the stream calls `source`, which is `call` if this run has seen it.
    pub(super) fn public_call<'a>(
        &'a self,
        call: Option<&'a Call>,
        source: CallRef<'a>,
    ) -> CallRef<'a> {
        let (id, name) = match (call, self.earlier_call(source.id)) {
            (Some(call), _) => (&*call.id, call.name.as_deref()),
            (None, Some(earlier)) => (&*earlier.id, Some(&*earlier.name)),
            (None, None) => (source.id, None),
        };
        CallRef { id, name: source.name.or(name) }
    }

    /// Settles the id of a call that is about to start, so that events which come before its
    /// start can already be said to belong to it.
    pub fn expect_call(&mut self, scope: Scope, source: &str, name: Option<&str>) -> u64 {
        match self.latest_call(scope, source) {
            Some((number, call)) if call.is_expected() => {
                if name.is_some() && name != call.name.as_deref() {
                    let key = Key::number(scope, number);
                    self.calls.update(key, |call| call.name = name.map(Into::into));
                }
                number
            }
            _ => {
                let id = self.taken.claim(source);
                self.add_call(scope, source, id, name.map(Into::into))
            }
        }
    }

    fn add_call(&mut self, scope: Scope, source: &str, id: Id, name: Option<Id>) -> u64 {
        let (number, response) = (self.next_number(), self.response(scope));
        let mut handle = CallHandle { latest: number, waiting: number };
        // Calls of one response that share an id are answered in call order.
        if let Some((twin, call)) = self.latest_call(scope, source)
            && !call.answered
            && call.response == response
        {
            handle.waiting = self.waiting_call(scope, source).unwrap_or(twin);
            self.calls.update(Key::number(scope, twin), |call| call.twin = Some(number));
        }
        let source = if *id == *source { id.clone() } else { source.into() };
        self.call_handles.put(Key::name(scope, source), handle);
        let call = Call {
            id,
            name,
            parent_message: None,
            response,
            started: None,
            open: None,
            hidden: false,
            is_redacted: false,
            answered: false,
            twin: None,
            argument_scan: ArgumentScan::default(),
            half: None,
        };
        self.calls.put(Key::number(scope, number), call);
        number
    }

    /// Whether an earlier call of this response has the same id, and no result yet.
    pub fn has_twin(&self, scope: Scope, source: &str) -> bool {
        self.call_handles.get(Key::name(scope, source)).is_some_and(|it| it.waiting != it.latest)
    }

    fn waiting_call(&self, scope: Scope, source: &str) -> Option<u64> {
        Some(self.call_handles.get(Key::name(scope, source))?.waiting)
    }

    /// Takes note of a call that this agent did not make in this run.
    fn adopt_call(&mut self, scope: Scope, source: &str, name: Option<&str>) -> u64 {
        let (id, name) = match self.earlier_call(source).cloned() {
            Some(earlier) => (earlier.id, Some(earlier.name)),
            None => (self.taken.claim(source), name.map(Into::into)),
        };
        self.add_call(scope, source, id, name)
    }
}

impl Step<'_, '_> {
    pub(super) fn start_call(&mut self, source: &str, name: Option<&str>) -> Result<u64> {
        let number = self.state.expect_call(self.scope(), source, name);
        self.open_call(number)?;
        Ok(number)
    }

    /// Starts a call, or reopens it for late arguments.
    fn open_call(&mut self, number: u64) -> Result {
        let scope = self.scope();
        let key = Key::number(scope, number);
        let Some(mut call) = self.state.calls.get(key).cloned() else { return Ok(()) };
        let is_new = call.started.is_none();
        if is_new {
            self.close_latest()?;
            // A client creates a parent that it does not know, so no text message is needed.
            call.parent_message = Some(match self.state.get_parent(scope, call.response) {
                Some(parent) => parent.id.clone(),
                None => self.state.taken.claim([&call.id, ":message"].concat()),
            });
        }

        let order = self.state.next_number();
        let name = call.name.clone().unwrap_or_else(|| UNKNOWN_TOOL.into());
        let start = ToolCallStart {
            tool_call_id: Cow::Borrowed(&call.id),
            tool_call_name: Cow::Borrowed(&name),
            parent_message_id: call.parent_message.as_deref().map(Cow::Borrowed),
            ..Default::default()
        };
        if call.hidden || !self.out.send_for(&call.reference(), start)? {
            call.hidden = true;
            self.state.taken.hide(&call.id);
        } else if is_new {
            let known = KnownCall { id: call.id.clone(), name };
            self.state.unanswered.put(Key::number(ROOT, order), known);
            self.state.record_call(scope, &call);
        }
        call.started = call.started.or(Some(order));
        call.open = Some(order);
        self.state.calls.put(key, call);
        self.state.open.put(Key::number(scope, order), Open::Call { number });
        Ok(())
    }

    /// The number of the call, after repairing a missing start.
    fn started_call(&mut self, source: &str) -> Result<u64> {
        match self.state.latest_call(self.scope(), source) {
            Some((number, call)) if call.started.is_some() => Ok(number),
            _ => self.start_call(source, None),
        }
    }

    pub(super) fn append_arguments(&mut self, source: &str, delta: &str) -> Result {
        let scope = self.scope();
        let (number, call) = match self.state.latest_call(scope, source) {
            Some((number, call)) if call.open.is_some() => (number, call),
            _ => {
                let number = self.started_call(source)?;
                let key = Key::number(scope, number);
                if let Some(call) = self.state.calls.get(key).filter(|call| call.open.is_none()) {
                    let scan = self.state.get_scan(number, call);
                    if !scan.is_empty() {
                        return self.drop_late_arguments(call, scan, delta);
                    }
                    self.open_call(number)?;
                }
                let Some(call) = self.state.calls.get(key) else { return Ok(()) };
                (number, call)
            }
        };
        let scan = self.state.get_scan(number, call);
        if call.half.is_none() || delta.is_empty() {
            send_arguments(&mut self.out, call, delta)?;
        } else {
            send_arguments(&mut self.out, call, &[LOST_HALF, delta].concat())?;
            self.state.calls.update(Key::number(scope, number), |call| call.half = None);
        }
        self.state.advance_scan((scope, number), scan, delta);
        Ok(())
    }

    /// Handles `delta` for a call that has arguments and has ended. More than whitespace makes them
    /// invalid JSON: the harness reports that for its own tools, but a client would run its call.
    fn drop_late_arguments(&self, call: &Call, scan: ArgumentScan, delta: &str) -> Result {
        if delta.is_empty() || scan.is_complete() && delta.trim_ascii().is_empty() {
            return Ok(());
        }
        let message =
            format!("call {:?} got {} more bytes of arguments after its end", call.id, delta.len());
        let error = ObserveError::new(ErrorKind::CallEnded, message);
        if self.state.is_frontend_tool(call.name.as_deref().unwrap_or(UNKNOWN_TOOL)) {
            return Err(error);
        }
        self.out.output.settings.report_masked(&error);
        Ok(())
    }

    pub(super) fn sign_call(&mut self, source: &str, value: &str) -> Result {
        let key = Key::number(self.scope(), self.started_call(source)?);
        if let Some(call) = self.state.calls.get(key).filter(|call| !call.hidden) {
            let event = ReasoningEncryptedValue {
                subtype: EncryptedEntity::ToolCall,
                entity_id: Cow::Borrowed(&call.id),
                encrypted_value: value.into(),
                ..Default::default()
            };
            self.out.send_for(&call.reference(), event)?;
        }
        Ok(())
    }

    pub(super) fn end_call(&mut self, source: &str) -> Result {
        match self.state.latest_call(self.scope(), source) {
            Some((number, _)) => self.close_call_unless(number, |_| true),
            None => Ok(()),
        }
    }

    /// Closes a call, unless its arguments are incomplete and it `may_continue`.
    pub(super) fn close_call_unless(
        &mut self,
        number: u64,
        may_continue: impl Fn(&Call) -> bool,
    ) -> Result {
        let call = self.state.calls.get(Key::number(self.scope(), number));
        if call
            .is_some_and(|it| self.state.has_incomplete_arguments(number, it) && may_continue(it))
        {
            return Ok(());
        }
        self.close_call(number)
    }

    fn close_call(&mut self, number: u64) -> Result {
        let scope = self.scope();
        let key = Key::number(scope, number);
        let Some(call) = self.state.calls.get(key) else { return Ok(()) };
        let Some(order) = call.open else { return Ok(()) };
        if call.half.is_some() {
            send_arguments(&mut self.out, call, LOST_HALF)?;
        }
        if !call.hidden {
            let event = ToolCallEnd { tool_call_id: Cow::Borrowed(&call.id), ..Default::default() };
            self.out.send_for(&call.reference(), event)?;
        }
        let scan = self.state.get_scan(number, call);
        self.state
            .calls
            .update(key, |it| (it.open, it.half, it.argument_scan) = (None, None, scan));
        self.state.open.remove(Key::number(scope, order));
        Ok(())
    }

    pub(super) fn answer_call(
        &mut self,
        source: &str,
        name: Option<&str>,
        content: Cow<'_, Content>,
        failed: bool,
    ) -> Result {
        let scope = self.scope();
        let number = match self.state.waiting_call(scope, source) {
            Some(number) => {
                if self.state.calls.get(Key::number(scope, number)).is_some_and(Call::is_expected) {
                    self.open_call(number)?;
                }
                self.close_call(number)?;
                number
            }
            None => self.state.adopt_call(scope, source, name),
        };
        self.forget_latest()?;
        self.state.record_result(scope);
        if let Some(twin) = self.state.calls.get(Key::number(scope, number)).and_then(|it| it.twin)
        {
            self.state.call_handles.update(Key::name(scope, source), |calls| calls.waiting = twin);
        }
        self.send_result(number, name, self.public_content(content, failed), failed)
    }

    /// Marks as failed the speaker's unanswered calls that `is_abandoned`. A client takes a call
    /// with no result for one that it must answer itself.
    pub(super) fn abandon_calls(&mut self, is_abandoned: impl Fn(&Call) -> bool) -> Result {
        let calls = self.state.calls.iter(Some(self.scope()));
        let calls = calls
            .filter(|(.., call)| call.started.is_some() && !call.answered && is_abandoned(call));
        let mut numbers: Vec<_> = calls.filter_map(|(_, slot, _)| slot.as_number()).collect();
        numbers.sort_unstable();
        numbers.into_iter().try_for_each(|number| {
            self.close_call(number)?;
            self.state.record_result(self.scope());
            self.send_result(number, None, MASKED_TOOL_FAILURE.into(), true)
        })
    }

    fn send_result(
        &mut self,
        number: u64,
        name: Option<&str>,
        content: Content,
        failed: bool,
    ) -> Result {
        let key = Key::number(self.scope(), number);
        let Some(call) = self.state.calls.get(key) else { return Ok(()) };
        // Only the client answers the tools that it advertised.
        let is_frontend = self.state.is_frontend_tool(call.name.as_deref().unwrap_or(UNKNOWN_TOOL));
        if !call.hidden && !is_frontend {
            let message_id = self.state.taken.claim([&call.id, ":result"].concat());
            let event = ToolCallResult {
                base: Base { metadata: failed.then(marks::failed), ..Base::default() },
                message_id: Cow::Borrowed(&message_id),
                tool_call_id: Cow::Borrowed(&call.id),
                content,
                role: Some(ToolRole::Tool),
                ..Default::default()
            };
            let reference = CallRef { id: &call.id, name: call.name.as_deref().or(name) };
            if let (true, Some(order)) = (self.out.send_for(&[reference], event)?, call.started) {
                self.state.unanswered.remove(Key::number(ROOT, order));
            }
        }
        self.state.calls.update(key, |call| call.answered = true);
        Ok(())
    }

    pub(super) fn public_content(&self, content: Cow<'_, Content>, failed: bool) -> Content {
        let settings = self.out.output.settings;
        if failed && !settings.reveal_tool_failures {
            settings.report_masked(&MaskedText(&text_of(&content)));
            return MASKED_TOOL_FAILURE.into();
        }
        let mut content = content.into_owned();
        omit_private_media(&mut content);
        content
    }
}

impl Plan<'_> {
    /// Makes `id` mean the call with this number during `work`, though a later call has its id.
    #[inline]
    pub(crate) fn for_call(
        &mut self,
        id: &str,
        number: u64,
        work: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let key = Key::name(self.scope(), id);
        let latest = self.state.call_handles.get(key).map(|handle| handle.latest);
        let Some(latest) = latest.filter(|&latest| latest != number) else { return work(self) };
        self.state.call_handles.update(key, |handle| handle.latest = number);
        work(self)?;
        self.state.call_handles.update(key, |handle| handle.latest = latest);
        Ok(())
    }

    /// Says that the source will never run some of its calls.
    pub(crate) fn abandon_calls(&mut self, is_abandoned: impl Fn(&Call) -> bool) -> Result {
        if self.has_ended() {
            return Ok(());
        }
        self.step(&Item::ResponseEnd).abandon_calls(is_abandoned)
    }
}

fn send_arguments(out: &mut Emitter<'_, '_>, call: &Call, delta: &str) -> Result {
    if !call.hidden {
        let (tool_call_id, delta) = (Cow::Borrowed(&*call.id), Cow::Borrowed(delta));
        out.send_for(
            &call.reference(),
            ToolCallArgs { tool_call_id, delta, ..Default::default() },
        )?;
    }
    Ok(())
}

fn text_of(content: &Content) -> Cow<'_, str> {
    match content {
        Content::Text(text) => text.into(),
        Content::Parts(parts) => {
            let texts = parts.iter().filter_map(|part| match part {
                Part::Text(part) => Some(part.text.as_str()),
                _ => None,
            });
            texts.collect::<Vec<_>>().join("\n").into()
        }
    }
}
