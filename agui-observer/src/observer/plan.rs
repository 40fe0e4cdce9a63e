//! What a source writes its items to.

use std::fmt;
use std::mem::{self, ManuallyDrop};

use wire_core::{Json, WireEvent, WireValue};

use super::error::{MaskedText, Result};
use super::output::{Emitter, Output, Speaker};
use super::settings::Settings;
use super::state::{Phase, State};
use super::step::Step;
use super::table::Scope;
use super::{Item, ObserveError};
use crate::tree::MAX_SAFE_INTEGER;

const DEFAULT_VENDOR: &str = "app";

/// The items of one source event. None of them takes effect unless all are accepted.
pub struct Plan<'p> {
    pub(crate) state: &'p mut State,
    pub(super) output: Output<'p>,
}

impl fmt::Debug for Plan<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Plan").field("child", &self.output.speaker.tag).finish_non_exhaustive()
    }
}

impl<'p> Plan<'p> {
    /// Adds an item.
    ///
    /// # Errors
    ///
    /// If the item is refused. Return the error from [`Source::describe`](crate::Source).
    #[inline(always)]
    pub fn push(&mut self, mut item: Item<'_>) -> Result<(), ObserveError> {
        match &mut item {
            // A token owns nothing, and this spares it the call that would find that out.
            Item::Delta { .. } => self.apply(&ManuallyDrop::new(item)),
            // A result can be large, and only a processor would look at it in the item.
            Item::CallResult { content, .. } if self.settings().processors.is_empty() => {
                let content = mem::take(content);
                self.step(&item).apply_any(Some(content))
            }
            _ => self.apply(&item),
        }
    }

    /// Adds any event as CUSTOM, named `VENDOR.TypeName`. Its value is the `data` of the event's
    /// envelope, with errors masked and bytes omitted. A `#[wire(skip)]` variant adds nothing.
    ///
    /// # Errors
    ///
    /// As [`push`](Self::push), or if the event passes a limit.
    pub fn custom(&mut self, event: &impl WireEvent) -> Result<(), ObserveError> {
        if event.is_skipped() {
            return Ok(());
        }
        let vendor = self.settings().vendor.as_deref().unwrap_or(DEFAULT_VENDOR);
        let name = format!("{vendor}.{}", event.type_name());
        let value = self.settings().encoder().data(event)?;
        self.push(Item::custom(&name, value))
    }

    /// The public JSON of a value, for a state or a result: errors are masked and bytes omitted.
    ///
    /// # Errors
    ///
    /// If the value passes a limit.
    pub fn json(&self, value: &(impl WireValue + ?Sized)) -> Result<Json<'static>, ObserveError> {
        Ok(self.settings().encoder().to_json(value)?)
    }

    /// Gives the following items a time, in milliseconds since the Unix epoch. The observer has no
    /// clock, so without this its events have no timestamp.
    pub fn at(&mut self, unix_milliseconds: i64) {
        let is_safe = unix_milliseconds.unsigned_abs() <= MAX_SAFE_INTEGER;
        self.output.timestamp = is_safe.then_some(unix_milliseconds);
    }

    /// Makes the following items those of an inline child, or with `None` those of the root.
    ///
    /// # Errors
    ///
    /// If the observer is for a single run.
    pub fn within(&mut self, child: Option<&str>) -> Result<(), ObserveError> {
        self.output.speaker = match child {
            Some(run) => {
                let scope = self.state.scope_of(run, self.output.settings)?;
                self.state.speaker(scope)
            }
            None => Speaker::ROOT,
        };
        Ok(())
    }

    /// For a source whose events name their own thread and run: says whose the following items
    /// are. The first run that is named is the root, and any other is an inline child.
    ///
    /// # Errors
    ///
    /// If the run named another thread before, or as [`within`](Self::within).
    pub fn origin(&mut self, thread: &str, run: &str, sequence: u64) -> Result<(), ObserveError> {
        let scope = self.state.correlate(thread, run, self.output.settings)?;
        self.output.speaker = self.state.speaker(scope);
        self.output.sequence = Some(sequence);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn apply(&mut self, item: &Item<'_>) -> Result {
        self.step(item).apply()
    }

    #[inline]
    pub(super) fn step<'s>(&'s mut self, item: &'s Item<'_>) -> Step<'s, 'p> {
        Step { state: self.state, out: Emitter { output: &mut self.output, item } }
    }

    /// Forgets what one source event said about its items, before the next of a batch.
    pub(super) fn reset(&mut self) {
        self.output.speaker = Speaker::ROOT;
        self.output.timestamp = None;
        self.output.sequence = None;
    }

    pub(crate) fn settings(&self) -> &Settings {
        self.output.settings
    }

    pub(crate) fn scope(&self) -> Scope {
        self.output.speaker.scope
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.state.progress.planned.phase == Phase::Ended
    }

    pub(crate) fn report_masked(&self, text: &str) {
        self.settings().report_masked(&MaskedText(text));
    }
}
