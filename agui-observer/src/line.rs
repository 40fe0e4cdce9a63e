//! Harness lines of either format.

use wire_core::{Limits, Reader};

use crate::tree::ANY_SIZE;
use crate::{ObserveError, Plan, Source, a13n, axio};

/// One line that a harness wrote: an [`axio`] envelope or an a13n item, told apart by its keys.
///
/// ```
/// use agui_observer::{Line, Observer};
///
/// let line = r#"{"version":1,"type":"TextDelta","data":{"index":0,"delta":"Hi"}}"#;
/// assert_eq!(Observer::new().observe(&Line(line))?.len(), 3);
/// # Ok::<(), agui_observer::ObserveError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Line<'a>(pub &'a str);

/// The harness that wrote a [`Line`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LineFormat {
    /// `{"version", "type", "data"}`
    Axio,
    /// `{"thread_id", "run_id", "sequence", "occurred_at"}` with `event` or `result`.
    A13n,
}

impl Line<'_> {
    /// Tells the format from the line's keys, without checking the rest of it.
    ///
    /// # Errors
    ///
    /// If the line has the keys of neither.
    pub fn format(&self) -> Result<LineFormat, ObserveError> {
        self.format_within(ANY_SIZE)
    }

    fn format_within(&self, limits: Limits) -> Result<LineFormat, ObserveError> {
        if self.0.starts_with(r#"{"thread_id":"#) {
            return Ok(LineFormat::A13n);
        }
        if self.0.starts_with(r#"{"version":1,"type":"#) {
            return Ok(LineFormat::Axio);
        }
        let (mut envelope, mut item, mut typed) = (false, false, false);
        Reader::new(self.0).limits(limits).object(|key, reader| {
            envelope |= key == "version" || key == "data";
            item |= key == "thread_id" || key == "run_id" || key == "occurred_at";
            typed |= key == "type";
            reader.skip().map(drop)
        })?;
        match (envelope && typed, item, typed) {
            (true, ..) => Ok(LineFormat::Axio),
            (_, true, _) => Ok(LineFormat::A13n),
            (.., true) => Err(ObserveError::unreadable(
                "not a harness line: it has a `type` but no `version` or `data`, \
                 so it may be AG-UI already",
            )),
            _ => Err(ObserveError::unreadable(
                "not a harness line: an axio envelope has `version`, `type` and `data`, \
                 and an a13n item has `thread_id`, `run_id`, `sequence` and `occurred_at`",
            )),
        }
    }
}

impl Source for Line<'_> {
    fn describe(&self, plan: &mut Plan<'_>) -> Result<(), ObserveError> {
        match self.format_within(plan.settings().limits)? {
            LineFormat::Axio => axio::describe_line(self.0, plan),
            LineFormat::A13n => a13n::describe_line(self.0, plan),
        }
    }
}
