//! Turns one item into events and planned changes. All opening and closing happens here.

mod agents;
mod arguments;
mod calls;
mod documents;
mod ending;
mod halves;
mod messages;
mod responses;
mod restate;
#[cfg(feature = "rig")]
mod retract;
mod steps;
mod usage;

use std::borrow::Cow;

use wire_core::{Json, JsonObject};

pub(crate) use self::arguments::{ActiveScan, ArgumentScan};
pub(crate) use self::calls::MASKED_TOOL_FAILURE;
pub(crate) use self::documents::{Activity, Parsed, SharedState};
pub(crate) use self::ending::APPROVAL;
pub(crate) use self::halves::Halves;
pub(crate) use self::responses::ParentMessage;
use super::error::{ErrorKind, ObserveError, Result};
use super::output::Emitter;
use super::processor::Calls;
use super::redact::replace_ids;
use super::state::{Call, Open, Phase, State};
use super::table::{ROOT, Scope};
use super::{CallRef, Item};
use crate::marks;
use crate::model::{Base, Content, Custom};

pub(super) struct Step<'s, 'p> {
    pub state: &'s mut State,
    pub out: Emitter<'s, 'p>,
}

impl Step<'_, '_> {
    #[inline(always)]
    pub fn apply(&mut self) -> Result {
        if let Item::Delta { message, text } = self.out.item
            && let Some(sent) = self.try_append(message, text)
        {
            return sent;
        }
        self.apply_any(None)
    }

    /// `taken` is the content of a result, if that was taken out of the item.
    pub fn apply_any(&mut self, taken: Option<Content>) -> Result {
        let item = self.out.item;
        match (self.state.progress.planned.phase, item) {
            (Phase::Fresh, _) => self.start_run()?,
            (Phase::Running, _) => {}
            // A second ending, with what a source says along with it, changes nothing.
            (Phase::Ended, Item::End(_) | Item::ResponseEnd | Item::TotalUsage(_)) => return Ok(()),
            (Phase::Ended, _) => {
                return Err(ObserveError::new(
                    ErrorKind::RunEnded,
                    "the run has already ended; each run needs its own observer",
                ));
            }
        }

        let (scope, kept) = (self.scope(), self.out.output.kept);
        match item {
            Item::Start => {}
            Item::Open(message) => drop(self.open_message(message)?),
            Item::Delta { message, text } => self.append(message, text)?,
            Item::Signature { message, value } => self.sign_message(message, value)?,
            Item::Close(message) => self.end_message(message)?,
            Item::CallStart { id, name } => drop(self.start_call(id, Some(name))?),
            Item::CallArgs { id, delta } => self.append_arguments(id, delta)?,
            Item::CallSignature { id, value } => self.sign_call(id, value)?,
            Item::CallEnd { id } => self.end_call(id)?,
            Item::CallResult { id, name, content, failed } => {
                let content = taken.map_or(Cow::Borrowed(content), Cow::Owned);
                self.answer_call(id, *name, content, *failed)?;
            }
            Item::ResponseEnd => self.end_response()?,
            Item::StepStart(name) => self.start_step(name)?,
            Item::StepEnd(name) => self.end_step(name)?,
            Item::State(state) => self.set_state(state)?,
            Item::StatePatch(patch) => self.patch_state(patch)?,
            Item::Activity { id, activity_type, content } => {
                self.set_activity(id, activity_type, content)?;
            }
            Item::Messages(messages) => self.restate(messages)?,
            Item::Usage { id, usage } => self.state.add_usage(scope, *id, usage),
            Item::TotalUsage(total) => self.state.replace_usage(scope, total.as_ref()),
            Item::ChildStart { id, name, call } => self.start_child(id, name, *call)?,
            Item::ChildEnd { id, name, error } => self.end_child(id, name, error.as_ref())?,
            Item::Custom { name, value, metadata, calls } => {
                self.custom(name, value, metadata.as_ref(), calls)?;
            }
            Item::End(ending) if scope == ROOT => self.end_run(ending)?,
            Item::End(_) => self.close_all()?,
        }
        if scope != ROOT && self.out.output.kept > kept {
            self.state.note_spoken(scope);
        }
        Ok(())
    }

    #[inline]
    fn scope(&self) -> Scope {
        self.out.output.speaker.scope
    }

    /// Closes the speaker's messages and calls, in the order in which they opened. A call with
    /// incomplete arguments stays open if it `may_continue`.
    fn close_parts(&mut self, may_continue: impl Fn(&Call) -> bool) -> Result {
        for (_, open) in self.state.open.rows(Some(self.scope())) {
            match open {
                Open::Message { number } => self.close_message(number)?,
                Open::Call { number } => self.close_call_unless(number, &may_continue)?,
            }
        }
        Ok(())
    }

    fn close_all(&mut self) -> Result {
        self.close_parts(|_| false)?;
        self.close_steps()
    }

    fn end_response(&mut self) -> Result {
        let response = self.state.response(self.scope());
        self.close_parts(|call| call.response == response)?;
        self.forget_latest()?;
        self.state.update_agent(self.scope(), |agent| agent.response += 1);
        Ok(())
    }

    fn custom(
        &mut self,
        name: &str,
        value: &Json<'_>,
        metadata: Option<&JsonObject<'_>>,
        calls: &[CallRef<'_>],
    ) -> Result {
        let (state, settings, scope) = (&*self.state, self.out.output.settings, self.scope());
        if !settings.send_hidden_events && metadata.is_some_and(marks::is_hidden) {
            return Ok(());
        }
        let (mut public_calls, mut names_may_grow) = (Vec::new(), false);
        for reference in calls {
            let call = state.latest_call(scope, reference.id).map(|(_, call)| call);
            if call.is_some_and(|call| call.hidden) {
                return Ok(());
            }
            if !settings.processors.is_empty() {
                names_may_grow |= call.is_some_and(|call| call.name_may_grow(reference.name));
                public_calls.push(state.public_call(call, *reference));
            }
        }

        let event = Custom {
            base: Base { metadata: metadata.map(JsonObject::borrowed), ..Base::default() },
            name: name.into(),
            value: replace_ids(value, state, settings)?,
            ..Custom::default()
        };
        let (thread, run) = state.public_ids(scope);
        let sequence = self.out.output.sequence.unwrap_or(state.progress.planned.items);
        let calls = Calls { list: &public_calls, names_may_grow };
        self.out.send_custom(calls, event, format_args!("{thread}:{run}:{sequence}"))?;
        Ok(())
    }
}
