//! Keeps from an envelope what the observer would keep from AG-UI.
//!
//! The derive masks errors by type, but a failed tool's text is often a plain string. Only the
//! event's `Source` mapping says so, and what the observer masks is then masked here too.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashSet;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agui_observer::model::Event;
use agui_observer::{Draft, Line, LineFormat, Observer, Processor, Verdict, axio, marks};
use wire_core::{Encoder, Json, PublicError, WireEvent, WireValue};

use super::Policy;
use super::failure::Failure;
use super::failure_text::find_private_values;
use super::log::TurnLog;
use crate::Limits;
use crate::limits::admitted;
use crate::log::{Redactor, list_texts};

const NOT_ENVELOPES: PublicError = PublicError {
    code: Cow::Borrowed("not_envelopes"),
    message: Cow::Borrowed(
        "This harness writes a13n items, which are not envelopes. Ask for AG-UI, at /agui.",
    ),
};

pub(super) struct Envelopes {
    encoder: Encoder,
    report: Shared<ItemReport>,
    redactor: Redactor,
    send_hidden_events: bool,
    reveal_tool_failures: bool,
}

/// An envelope, without its data.
#[derive(WireValue)]
#[wire(decode)]
struct Header {
    r#type: String,
}

/// What the observer withheld of the current item.
#[derive(Default)]
struct ItemReport {
    is_hidden: bool,
    /// The text of each masked failure, and of each of its sources.
    failures: Vec<String>,
}

#[derive(Default)]
struct Shared<T>(Arc<Mutex<T>>);

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn share(&self) -> Self {
        Self(self.0.clone())
    }
}

impl Processor for Shared<ItemReport> {
    fn process(&self, draft: &mut Draft<'_, '_>) -> Result<Verdict, Failure> {
        let Event::Custom(custom) = draft.event() else { return Ok(Verdict::Keep) };
        if custom.base.metadata.as_ref().is_some_and(marks::is_hidden) {
            self.lock().is_hidden = true;
        }
        // Nobody reads these events, so spare the observer their fragments.
        Ok(Verdict::Omit)
    }
}

impl Envelopes {
    /// Also returns the observer that reports to it.
    pub fn new(policy: &Policy, limits: &Limits) -> (Observer, Self) {
        let &Policy { send_hidden_events, reveal_tool_failures, ref redactor, .. } = policy;
        let report = Shared::<ItemReport>::default();
        let encoder = Encoder::new().limits(limits.encoding()).on_masked({
            let redactor = redactor.clone();
            move |error| redactor.log_masked(error)
        });
        let observer = Observer::new().with_limits(limits.encoding()).on_masked({
            let (report, redactor) = (report.share(), redactor.clone());
            move |error| {
                redactor.log_masked(error);
                report.lock().failures.extend(list_texts(error));
            }
        });
        let observer = observer.send_hidden_events().with_processor(report.share());
        let observer =
            if reveal_tool_failures { observer.reveal_tool_failures() } else { observer };
        let redactor = redactor.clone();
        (observer, Self { encoder, report, redactor, send_hidden_events, reveal_tool_failures })
    }

    /// Whether the item that was just observed must not be sent.
    pub fn is_hidden(&self) -> bool {
        !self.send_hidden_events && self.report.lock().is_hidden
    }

    /// Prepares for the next item.
    pub fn reset(&self) {
        *self.report.lock() = ItemReport::default();
    }

    /// Appends the event that was just observed.
    #[inline]
    pub fn write_event(
        &self,
        event: &impl WireEvent,
        log: &TurnLog,
        out: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let failures = mem::take(&mut self.report.lock().failures);
        if failures.is_empty() {
            return Ok(self.encoder.encode(event, out)?);
        }
        self.write_failure(event, &failures, log, out)
    }

    /// Encodes twice: once to list the event's texts, and once to mask the private ones.
    #[cold]
    fn write_failure(
        &self,
        event: &impl WireEvent,
        failures: &[String],
        log: &TurnLog,
        out: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let (values, typed_errors) = (RefCell::new(Vec::new()), Shared::<Vec<String>>::default());
        let lister = self.encoder.clone().on_masked({
            let (typed_errors, redactor) = (typed_errors.share(), self.redactor.clone());
            let logged: HashSet<_> = failures.iter().cloned().collect();
            move |error| {
                if !logged.contains(&error.to_string()) {
                    redactor.log_masked(error);
                }
                typed_errors.lock().extend(list_texts(error));
            }
        });
        lister.encode_replacing(event, &mut Vec::new(), &|text| {
            values.borrow_mut().push(text.to_owned());
            Some(String::new())
        })?;

        let (values, call_names) = (values.into_inner(), log.get_call_names());
        let mut private = find_private_values(&values, &typed_errors.lock(), failures);
        // The stream has named these already.
        call_names.iter().for_each(|name| _ = private.remove(name));
        let generic = match call_names.is_empty() {
            true => &*PublicError::MASKED.message,
            false => marks::FAILED_TEXT,
        };
        let replace = |text: &str| private.contains(text).then(|| generic.to_owned());
        Ok(self.encoder.clone().on_masked(|_| ()).encode_replacing(event, out, &replace)?)
    }

    /// Appends the harness line that was just observed.
    pub fn write_line(&self, line: &str, out: &mut Vec<u8>) -> Result<(), Failure> {
        if Line(line).format()? == LineFormat::A13n {
            return Err(NOT_ENVELOPES.into());
        }
        let public = axio::public_envelope(line)?;
        if self.reveal_tool_failures
            && line != public
            && admitted(line).document::<Header>()?.r#type == "ToolResult"
        {
            out.extend_from_slice(admitted(line).document::<Json<'_>>()?.as_str().as_bytes());
        } else {
            out.extend_from_slice(public.as_bytes());
        }
        Ok(())
    }
}
