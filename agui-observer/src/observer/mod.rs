//! The state machine that turns source items into a valid AG-UI stream.
//!
//! A [`Source`] writes [`Item`]s to a [`Plan`]. `step` turns each into events and changes
//! of the `state`; `output` passes the events through processors to the [`Sink`]. The changes are
//! committed when the whole source event has been accepted, and otherwise taken back.

mod diff;
pub(crate) mod error;
mod input;
mod item;
mod map;
mod output;
mod plan;
pub(crate) mod processor;
pub(crate) mod redact;
mod settings;
mod sink;
mod source;
pub(crate) mod state;
pub(crate) mod step;
pub(crate) mod table;
mod transcript;

use std::error::Error;
use std::future::poll_fn;
use std::ops::RangeBounds;
use std::pin::pin;
use std::sync::Arc;
use std::{fmt, mem};

use futures_core::Stream;
use wire_core::{Limits, PublicError};

pub use self::error::{BoxError, ErrorKind, ObserveError};
pub use self::item::{CallRef, Ending, Item, MessageKind, MessageRef, Outcome};
use self::output::{Output, Speaker};
pub use self::plan::Plan;
pub use self::processor::{Draft, Editable, HideTool, Processor, Verdict};
use self::settings::Settings;
pub use self::sink::{Framed, Sink};
pub use self::source::{AsCustom, Source};
use self::state::{Phase, State};
use self::table::ROOT;
use self::transcript::Transcript;
use crate::model::{Event, RunAgentInput};

/// Turns one run's events into AG-UI. Whatever it accepts, what comes out is valid.
///
/// It has no clock, task or socket. Make the settings first, then [`observe`](Self::observe) each
/// event in order. It invents no ending: if the source stops without one, call
/// [`fail`](Self::fail) or [`cancel`](Self::cancel).
///
/// ```
/// use agui_observer::{Framed, Item, Observer};
/// use wire_core::Framing;
///
/// let mut observer = Observer::new().with_thread_id("t").with_run_id("r");
/// let mut sse = Vec::new();
/// for item in [Item::text("Hel"), Item::text("lo"), Item::finished()] {
///     observer.observe_into(&item, &mut Framed::new(Framing::Sse, &mut sse))?;
/// }
/// assert!(sse.starts_with(br#"data: {"type":"RUN_STARTED","threadId":"t","runId":"r""#));
/// assert!(observer.has_ended());
/// # Ok::<(), agui_observer::ObserveError>(())
/// ```
#[derive(Clone)]
#[must_use = "a setting returns the observer that has it"]
pub struct Observer {
    settings: Settings,
    state: State,
    retained: Option<Vec<Event<'static>>>,
    transcript: Transcript,
    /// Still set if a source or a processor panicked in the middle of a plan.
    planning: bool,
}

impl Default for Observer {
    fn default() -> Self {
        Self::new()
    }
}

/// Settings.
impl Observer {
    /// An observer for a root run and its inline children.
    ///
    /// The stream has the ids that the first item names, or else `thread-1` and `run-1`. Generated
    /// ids begin with the run's, so give each run of a thread its own. A child that runs on its
    /// own takes its own observer.
    pub fn new() -> Self {
        let settings = Settings::new(true);
        Self {
            settings,
            state: State::default(),
            retained: None,
            transcript: Transcript::new(),
            planning: false,
        }
    }

    /// An observer that refuses the items of any run but the first.
    pub fn single_run() -> Self {
        Self { settings: Settings::new(false), ..Self::new() }
    }

    /// Answers a request: the stream has its thread and run ids, reuses no id of its history,
    /// leaves its tools for the client to answer, and patches its state. To give it other ids,
    /// name them after this.
    pub fn for_input(mut self, input: &RunAgentInput) -> Self {
        self.state.learn(input);
        self.transcript.record_input(&input.messages);
        self
    }

    /// Names the thread. The id replaces the source's own, in CUSTOM values too.
    pub fn with_thread_id(mut self, id: &str) -> Self {
        self.state.host.thread = Some(id.into());
        self
    }

    /// Names the run. The id replaces the source's own, in CUSTOM values too.
    pub fn with_run_id(mut self, id: &str) -> Self {
        self.state.host.run = Some(id.into());
        self
    }

    /// Also puts the thread's id in place of `id`, such as an internal session id, in CUSTOM
    /// values and `rawEvent`. Each call adds one id.
    pub fn with_secret_id(mut self, id: &str) -> Self {
        self.settings.secret_ids.push(id.into());
        self
    }

    /// Sets the prefix that [`Plan::custom`] gives names, in place of `app`.
    pub fn with_vendor(mut self, vendor: &str) -> Self {
        self.settings.vendor = Some(vendor.into());
        self
    }

    /// Adds a processor after those that are already there.
    pub fn with_processor(mut self, processor: impl Processor + 'static) -> Self {
        self.settings.processors.push(Arc::new(processor));
        self
    }

    /// Sets the limits for harness lines and CUSTOM values.
    pub fn with_limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Also sends CUSTOM events whose metadata has `"display": false`, such as injected context.
    pub fn send_hidden_events(mut self) -> Self {
        self.settings.send_hidden_events = true;
        self
    }

    /// Leaves out hidden events, as by default; it reverts
    /// [`send_hidden_events`](Self::send_hidden_events).
    pub fn omit_undisplayed(mut self) -> Self {
        self.settings.send_hidden_events = false;
        self
    }

    /// Shows the client why tools failed. That text can hold paths, queries and credentials.
    pub fn reveal_tool_failures(mut self) -> Self {
        self.settings.reveal_tool_failures = true;
        self
    }

    /// Keeps every event for [`snapshot`](Self::snapshot). Without this, memory does not grow
    /// with tokens.
    pub fn retain_events(mut self) -> Self {
        self.retained.get_or_insert_default();
        self
    }

    /// Calls `hook` with each error and failure text that the stream masks, for the host's log.
    pub fn on_masked(mut self, hook: impl Fn(&dyn Error) + Send + Sync + 'static) -> Self {
        self.settings.on_masked = Some(Arc::new(hook));
        self
    }
}

/// Observing.
impl Observer {
    /// Returns the events that `source` causes.
    ///
    /// # Errors
    ///
    /// See [`ErrorKind`]. A refused item leaves no trace, and the observer can go on.
    pub fn observe(
        &mut self,
        source: &(impl Source + ?Sized),
    ) -> Result<Vec<Event<'static>>, ObserveError> {
        let mut events = Vec::new();
        self.observe_into(source, &mut events)?;
        Ok(events)
    }

    /// Writes the events that `source` causes to `sink`. A token allocates nothing.
    ///
    /// # Errors
    ///
    /// As [`observe`](Self::observe); the sink is then as it was.
    #[inline]
    pub fn observe_into(
        &mut self,
        source: &(impl Source + ?Sized),
        sink: &mut impl Sink,
    ) -> Result<(), ObserveError> {
        self.transact(sink, |plan| source.describe(plan))
    }

    /// Ends an unfinished run with RUN_ERROR. It does nothing if the run has ended.
    ///
    /// What is open stays open, so that a client does not take it for complete. If a processor
    /// fails here, the masked error is sent without processors.
    ///
    /// # Errors
    ///
    /// Only if the sink refuses.
    pub fn fail(&mut self, error: PublicError, sink: &mut impl Sink) -> Result<(), ObserveError> {
        self.force_ending(sink, |plan| plan.abort(&error))
    }

    /// Closes all that is open and ends an unfinished run as cancelled. It does nothing if the run
    /// has ended. If a processor fails here, so does the run.
    ///
    /// # Errors
    ///
    /// Only if the sink refuses.
    pub fn cancel(&mut self, sink: &mut impl Sink) -> Result<(), ObserveError> {
        self.force_ending(sink, |plan| plan.push(Item::cancelled()))
    }

    /// Whether the run's last event has been sent.
    pub fn has_ended(&self) -> bool {
        self.state.progress.committed().phase == Phase::Ended
    }

    /// The stream's thread, once the host or an item has named it.
    pub fn thread_id(&self) -> Option<&str> {
        let bound = self.state.agent(ROOT).and_then(|root| root.thread.as_deref());
        bound.or(self.state.host.thread.as_deref())
    }

    /// The stream's run, once the host or an item has named it.
    pub fn run_id(&self) -> Option<&str> {
        self.state.agent(ROOT).map(|root| &*root.id).or(self.state.host.run.as_deref())
    }

    #[inline]
    fn transact(
        &mut self,
        sink: &mut impl Sink,
        describe: impl FnOnce(&mut Plan<'_>) -> Result<(), ObserveError>,
    ) -> Result<(), ObserveError> {
        if mem::replace(&mut self.planning, true) {
            self.state.discard();
        }
        let (mark, retained) = (sink.mark(), self.event_count());
        let transcript_len = self.transcript.len();
        let output = Output {
            settings: &self.settings,
            sink,
            retained: self.retained.as_mut(),
            transcript: &mut self.transcript,
            speaker: Speaker::ROOT,
            timestamp: None,
            sequence: None,
            kept: 0,
        };
        let planned = describe(&mut Plan { state: &mut self.state, output });
        if planned.is_ok() {
            self.state.commit();
            self.state.progress.set(|progress| progress.items += 1);
        } else {
            self.state.discard();
            sink.rewind(mark);
            self.transcript.truncate(transcript_len);
            self.retained.iter_mut().for_each(|events| events.truncate(retained));
        }
        self.planning = false;
        planned
    }

    fn force_ending(
        &mut self,
        sink: &mut impl Sink,
        end: impl FnOnce(&mut Plan<'_>) -> Result<(), ObserveError>,
    ) -> Result<(), ObserveError> {
        if self.has_ended() {
            return Ok(());
        }
        let Err(error) = self.transact(sink, end) else { return Ok(()) };
        self.settings.report_masked(&error);
        let processors = mem::take(&mut self.settings.processors);
        let ended = self.transact(sink, |plan| plan.abort(&PublicError::MASKED));
        self.settings.processors = processors;
        ended
    }
}

/// Looking back and carrying on.
impl Observer {
    /// How many events are retained.
    #[inline]
    pub fn event_count(&self) -> usize {
        self.retained.as_ref().map_or(0, Vec::len)
    }

    /// Copies of the events that were sent: all with `..`, or a range of their positions.
    ///
    /// # Errors
    ///
    /// Without [`retain_events`](Self::retain_events), or if the range is out of bounds.
    pub fn snapshot(
        &self,
        range: impl RangeBounds<usize>,
    ) -> Result<Vec<Event<'static>>, ObserveError> {
        let events = self.retained.as_ref();
        let events = events.ok_or_else(|| misuse("a snapshot needs `Observer::retain_events`"))?;
        match events.get((range.start_bound().cloned(), range.end_bound().cloned())) {
            Some(events) => Ok(events.to_vec()),
            None => Err(misuse(format!("the range is outside the {} events", events.len()))),
        }
    }

    /// Brings a fresh observer to where `history` ends, without sending its events again.
    ///
    /// ```
    /// use agui_observer::{Item, Observer};
    ///
    /// let mut observer = Observer::new().retain_events();
    /// observer.resume([Item::text("Hel")])?;
    /// let new = observer.observe(&Item::text("lo"))?;
    /// assert_eq!((new.len(), observer.snapshot(3..)?), (1, new));
    /// # Ok::<(), agui_observer::ObserveError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the observer is not fresh, or an item is refused. The observer is then as it was.
    pub fn resume(&mut self, history: impl IntoIterator<Item: Source>) -> Result<(), ObserveError> {
        let mut replay = self.begin_replay()?;
        for source in history {
            replay.observe_into(&source, &mut ())?;
        }
        self.adopt(replay);
        Ok(())
    }

    /// [`resume`](Self::resume) from a stream. Dropping the future leaves the observer fresh.
    ///
    /// # Errors
    ///
    /// As [`resume`](Self::resume).
    pub async fn resume_stream(
        &mut self,
        history: impl Stream<Item: Source>,
    ) -> Result<(), ObserveError> {
        let mut replay = self.begin_replay()?;
        let mut history = pin!(history);
        while let Some(source) = poll_fn(|context| history.as_mut().poll_next(context)).await {
            replay.observe_into(&source, &mut ())?;
        }
        self.adopt(replay);
        Ok(())
    }

    /// The conversion state as versioned JSON, from which [`restore`](Self::restore) goes on in
    /// the middle of a message. It holds ids, the source's own among them, the shared state and
    /// activities; it holds no settings, and message text only for a rig run.
    #[must_use]
    pub fn export(&self) -> String {
        self.state.export(self.transcript.export())
    }

    /// Goes on from an [`export`](Self::export), with this observer's settings. The ids, history
    /// and tools of the run's input come from the export.
    ///
    /// ```
    /// use agui_observer::{Item, Observer};
    ///
    /// let mut first = Observer::new();
    /// first.observe(&Item::text("Hel"))?;
    /// let mut second = Observer::new().restore(&first.export())?;
    /// assert_eq!(second.observe(&Item::text("lo"))?, first.observe(&Item::text("lo"))?);
    /// # Ok::<(), agui_observer::ObserveError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the observer is not fresh, or `exported` is damaged or from a newer release.
    pub fn restore(self, exported: &str) -> Result<Self, ObserveError> {
        self.check_fresh()?;
        let (state, transcript) = State::restore(exported)?;
        Ok(Self { state, transcript: Transcript::restore(transcript), ..self })
    }

    fn check_fresh(&self) -> Result<(), ObserveError> {
        match self.state.progress.committed().items {
            0 => Ok(()),
            _ => Err(misuse("this observer has seen items; resume or restore a fresh one")),
        }
    }

    fn begin_replay(&self) -> Result<Self, ObserveError> {
        self.check_fresh()?;
        let mut replay = self.clone();
        // The host has logged the history's errors once already.
        replay.settings.on_masked = None;
        Ok(replay)
    }

    fn adopt(&mut self, replay: Self) {
        (self.state, self.retained) = (replay.state, replay.retained);
        self.transcript = replay.transcript;
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Observer")
            .field("thread_id", &self.thread_id())
            .field("run_id", &self.run_id())
            .field("has_ended", &self.has_ended())
            .finish_non_exhaustive()
    }
}

fn misuse(message: impl fmt::Display) -> ObserveError {
    ObserveError::new(ErrorKind::Misuse, message)
}
