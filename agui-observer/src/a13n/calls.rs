//! The parts that are tool calls.
//!
//! A call's AG-UI events wait for the end of its part, because until then its name and arguments
//! may change. But a part also ends as soon as the next begins, and then its deltas can go on.

use std::borrow::Cow;

use serde_json::value::RawValue;
use wire_core::{Json, WireValue};

use super::parts::{Delta, Part, filled};
use super::{Translation, allowlist};
use crate::observer::error::Result;
use crate::observer::state::Id;
use crate::observer::table::Key;
use crate::provider::find_mcp_call;
use crate::tree::{ALREADY_CHECKED, Node};
use crate::{CallRef, ErrorKind, Item, ObserveError};

/// The call at one index of a response.
#[derive(Clone, Debug, WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct CallCursor {
    id: Id,
    /// Tells it from other calls with its id.
    number: u64,
    name: Option<Id>,
    response: u64,
    /// Whether the part is between a start or delta and its end.
    pub open: bool,
    /// Whether the call has been sent, which makes any delta a late one.
    sent: bool,
    has_arguments: bool,
}

/// A call that waits for the harness's whole copy of it.
#[derive(Clone, Debug, Default, WireValue)]
#[wire(omit_if_none, decode)]
pub(crate) struct Unsettled {
    /// Whether the client has a name or arguments that no appended text can put right.
    is_wrong: bool,
    /// The arguments to send if no such copy comes.
    withheld: Option<Id>,
}

/// Arguments are sent as the model wrote them, or in canonical form if they came as an object.
fn arguments_text<'a>(args: &'a Json<'_>) -> Result<Cow<'a, str>> {
    match Node::parse(args.as_str(), ALREADY_CHECKED)? {
        Node::String(text) => Ok(text),
        object => Ok(object.into_canonical()?.into()),
    }
}

/// Whether arguments are text that begins a JSON value and stops short of its end.
fn is_unfinished(args: &Json<'_>) -> bool {
    let text = args.as_text().filter(|text| !text.is_empty());
    text.is_some_and(|text| {
        serde_json::from_str::<&RawValue>(&text).is_err_and(|error| error.is_eof())
    })
}

fn is_object(args: &Json<'_>) -> bool {
    args.as_str().starts_with('{')
}

impl Translation<'_, '_> {
    pub(super) fn call_delta(&mut self, index: u64, delta: &Delta<'_>) -> Result {
        self.check_no_message_at(index)?;
        let given = filled(&delta.tool_call_id);
        let mut cursor = match self.cursor_at(index, given) {
            Some(cursor) if given.is_some_and(|id| *id != *cursor.id) => {
                return Err(ObserveError::new(
                    ErrorKind::PartIdChanged,
                    format_args!(
                        "an open tool call's id changed from {:?} to {:?}",
                        cursor.id,
                        given.unwrap_or_default()
                    ),
                ));
            }
            Some(cursor) => cursor,
            None => {
                let made_up = self.plan.state.part_id(self.plan.scope(), index, "tool");
                self.expect_call(index, given.unwrap_or(&made_up), None)?
            }
        };
        if cursor.sent {
            self.late_delta(&mut cursor, delta)?;
            self.plan.state.a13n_calls.put(self.key(index), cursor.clone());
        } else if let Some(more) = filled(&delta.tool_name_delta) {
            let name = [cursor.name.as_deref().unwrap_or_default(), more].concat();
            cursor = self.track_call(index, &cursor.id, Some(&name));
        }
        let call = CallRef { id: &cursor.id, name: cursor.name.as_deref() };
        match find_mcp_call(self.plan, Some(&call), delta.args_delta.as_ref()) {
            Some(inner) => {
                self.send_filtered("part_delta", allowlist::DELTA, &[call, inner.to_reference()])
            }
            None => self.send_filtered("part_delta", allowlist::DELTA, &[call]),
        }
    }

    fn late_delta(&mut self, cursor: &mut CallCursor, delta: &Delta<'_>) -> Result {
        cursor.open = true;
        let (id, args) = (&*cursor.id, delta.args_delta.as_ref());
        let key = Key::name(self.plan.scope(), id);
        let unsettled = self.plan.state.a13n_unsettled.get(key).cloned();
        let more_name = filled(&delta.tool_name_delta);
        if let Some(more) = more_name {
            cursor.name = Some([cursor.name.as_deref().unwrap_or_default(), more].concat().into());
        }
        let text = args.and_then(Json::as_text).filter(|text| !text.is_empty());
        // An object is merged into the arguments.
        let is_merged = args.is_some_and(|args| is_object(args) && args.as_str() != "{}");
        let has_content = text.as_ref().is_some_and(|text| !text.trim_ascii().is_empty());
        if more_name.is_some() || is_merged || has_content && self.has_final_arguments(cursor) {
            let mut call = unsettled.unwrap_or_default();
            call.is_wrong |= more_name.is_some() || cursor.has_arguments;
            self.plan.state.a13n_unsettled.put(key, call);
        } else if let Some(delta) = text
            && unsettled.is_none()
        {
            cursor.has_arguments = true;
            self.plan.for_call(id, cursor.number, |plan| {
                plan.push(Item::CallArgs { id, delta: &delta })
            })?;
        }
        Ok(())
    }

    /// Whether a call that the harness runs has ended with arguments, so that none can be appended.
    fn has_final_arguments(&self, cursor: &CallCursor) -> bool {
        let state = &self.plan.state;
        cursor.has_arguments
            && state.calls.get(self.key(cursor.number)).is_some_and(|call| call.open.is_none())
            && !cursor.name.as_deref().is_some_and(|name| state.is_frontend_tool(name))
    }

    pub(super) fn end_call(&mut self, index: u64, part: &Part<'_>, is_displaced: bool) -> Result {
        self.check_no_message_at(index)?;
        let (call, args) = (part.call()?, part.args.as_ref());
        let mut cursor = match self.cursor_at(index, Some(call.id)) {
            Some(cursor) if !cursor.sent || *cursor.id == *call.id => cursor,
            _ => self.expect_call(index, call.id, call.name)?,
        };
        self.apply_visibility(part)?;
        if !cursor.sent && self.delay_call(&cursor.id, part)? {
            let cursor = self.track_call(index, &cursor.id, call.name);
            self.plan.state.a13n_calls.put(self.key(index), CallCursor { open: false, ..cursor });
            return Ok(());
        }
        let id = &*cursor.id;
        // A frontend call cannot be marked as failed and made again, so its object waits for the
        // whole copy, unless that could not be told from the copy of another call with its id.
        let is_frontend = call.name.is_some_and(|name| self.plan.state.is_frontend_tool(name));
        let waits = is_displaced && is_frontend && !self.plan.state.has_twin(self.plan.scope(), id);
        let withheld = args.filter(|args| waits && is_object(args));
        if cursor.sent {
            if self.settle_call(id, call.name, args)? {
                cursor.number = self.latest_call(id).unwrap_or(cursor.number);
            }
        } else if let Some(args) = withheld {
            self.send_call(id, call.name, None)?;
            let unsettled =
                Unsettled { is_wrong: false, withheld: Some(arguments_text(args)?.into()) };
            self.plan.state.a13n_unsettled.put(Key::name(self.plan.scope(), id), unsettled);
        } else {
            self.send_call(id, call.name, args)?;
            cursor.number = self.latest_call(id).unwrap_or(cursor.number);
        }
        // The official client starts a reopened call's arguments afresh, so a call that is visibly
        // unfinished stays open.
        if withheld.is_none() && !(is_displaced && args.is_some_and(is_unfinished)) {
            self.plan.for_call(id, cursor.number, |plan| plan.push(Item::CallEnd { id }))?;
        }
        let cursor = CallCursor {
            name: call.name.map(Into::into),
            response: self.response(),
            open: false,
            sent: true,
            has_arguments: withheld.is_none() && args.is_some_and(|args| args.as_str() != r#""""#),
            ..cursor
        };
        self.plan.state.a13n_calls.put(self.key(index), cursor);
        Ok(())
    }

    /// Stores the arguments of a call that is not sent yet if a processor needs its final name,
    /// and returns whether it did.
    fn delay_call(&mut self, id: &str, part: &Part<'_>) -> Result<bool> {
        let (key, name) = (Key::name(self.plan.scope(), id), part.tool_name.as_deref());
        let mut processors = self.plan.settings().processors.iter();
        if !name.is_some_and(|name| processors.any(|it| it.needs_final_name(name))) {
            self.plan.state.a13n_unsettled.remove(key);
            return Ok(false);
        }
        let withheld = part.args.as_ref().map(arguments_text).transpose()?.map(Into::into);
        self.plan.state.a13n_unsettled.put(key, Unsettled { is_wrong: false, withheld });
        Ok(true)
    }

    /// Records the `ui_visibility` of `part` on its call. `private` hides a call that the client
    /// does not have.
    pub(super) fn apply_visibility(&mut self, part: &Part<'_>) -> Result {
        if !part.is_redacted() {
            return Ok(());
        }
        let CallRef { id, name } = part.call()?;
        // A resumed run has no part for a call of the run before.
        if part.is_private()
            && self.latest_call(id).is_none()
            && self.plan.state.earlier_call(id).is_none()
        {
            self.plan.state.expect_call(self.plan.scope(), id, name);
        }
        if let Some(number) = self.latest_call(id) {
            self.plan.state.calls.update(self.key(number), |call| {
                call.hidden |= part.is_private() && call.is_expected();
                call.is_redacted = true;
            });
        }
        Ok(())
    }

    pub(super) fn is_expected(&self, id: &str) -> bool {
        let call = self.plan.state.latest_call(self.plan.scope(), id);
        call.is_some_and(|(_, call)| call.is_expected())
    }

    pub(super) fn send_call(
        &mut self,
        id: &str,
        name: Option<&str>,
        args: Option<&Json<'_>>,
    ) -> Result {
        let name =
            name.ok_or_else(|| ObserveError::unreadable("a tool call has no `tool_name`"))?;
        self.plan.push(Item::CallStart { id, name })?;
        match args {
            Some(args) => self.plan.push(Item::CallArgs { id, delta: &arguments_text(args)? }),
            None => Ok(()),
        }
    }

    /// Completes an [`Unsettled`] call from its whole copy, and tells whether it was one.
    pub(super) fn settle_call(
        &mut self,
        id: &str,
        name: Option<&str>,
        args: Option<&Json<'_>>,
    ) -> Result<bool> {
        let key = Key::name(self.plan.scope(), id);
        let Some(call) = self.plan.state.a13n_unsettled.get(key).cloned() else { return Ok(false) };
        self.plan.state.a13n_unsettled.remove(key);
        if call.is_wrong && name.is_some() {
            self.plan.push(Item::tool_failure(id, "The call changed, and is made again."))?;
            self.send_call(id, name, args)?;
        } else {
            if let Some(name) = name.filter(|_| self.is_expected(id)) {
                self.plan.push(Item::CallStart { id, name })?;
            }
            let args = args.map(arguments_text).transpose()?;
            if let Some(delta) = args.as_deref().or(call.withheld.as_deref()) {
                self.plan.push(Item::CallArgs { id, delta })?;
            }
        }
        self.plan.push(Item::CallEnd { id })?;
        Ok(true)
    }

    /// Sends what is still withheld, and forgets the parts of a run that is over.
    pub(super) fn finish_calls(&mut self) -> Result {
        let scope = Some(self.plan.scope());
        for (key, _) in self.plan.state.a13n_unsettled.rows(scope) {
            self.settle_call(key.as_name().unwrap_or_default(), None, None)?;
        }
        self.plan.state.a13n_calls.clear(scope);
        Ok(())
    }

    pub(super) fn expect_call(
        &mut self,
        index: u64,
        id: &str,
        name: Option<&str>,
    ) -> Result<CallCursor> {
        // From here on the id means the new call.
        self.settle_call(id, None, None)?;
        Ok(self.track_call(index, id, name))
    }

    fn track_call(&mut self, index: u64, id: &str, name: Option<&str>) -> CallCursor {
        let cursor = CallCursor {
            id: id.into(),
            number: self.plan.state.expect_call(self.plan.scope(), id, name),
            name: name.map(Into::into),
            response: self.response(),
            open: true,
            sent: false,
            has_arguments: false,
        };
        self.plan.state.a13n_calls.put(self.key(index), cursor.clone());
        cursor
    }

    fn latest_call(&self, id: &str) -> Option<u64> {
        Some(self.plan.state.latest_call(self.plan.scope(), id)?.0)
    }

    /// The call that is open at `index`, or the one that ended there if `id` can still mean it.
    fn cursor_at(&self, index: u64, id: Option<&str>) -> Option<CallCursor> {
        let cursor = self.plan.state.a13n_calls.get(self.key(index))?;
        let is_late = cursor.response == self.response() && id.is_none_or(|id| *id == *cursor.id);
        (cursor.open || is_late).then(|| cursor.clone())
    }
}
