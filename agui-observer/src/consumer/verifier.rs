//! Runs each event of a stream through the stages.

use wire_core::{
    Decoded, Frame, FrameError, FrameErrorKind, FrameReader, Framing, Json, Limits, Reader,
};

use super::chunks::Lanes;
use super::read::{self, Context, Remains, Salvage, Thinking};
use super::sequence::Sequence;
use super::sink::Out;
use super::{Fault, Level, Outcome, Position, Rule, Sink};
use crate::model::{Event, Message, RunAgentInput};

/// Bytes are framed in pieces of this size, so that a large slice is never copied whole.
const PIECE: usize = 32 << 10;
const UNTERMINATED_HINT: &str = "a browser discards such a frame; end each one with two line feeds, \
                                 and check that no editor or shell trimmed a saved stream";

/// Judges a producer's stream, without stopping at a fault and without keeping its text.
///
/// ```
/// use agui_observer::consumer::{Fault, Rule, Verifier};
///
/// let (mut verifier, mut faults) = (Verifier::new(), Vec::<Fault>::new());
/// verifier.push_json(r#"{"type":"STEP_STARTED","stepName":"plan"}"#, &mut faults);
/// verifier.finish(&mut faults);
/// assert_eq!(faults.iter().map(|fault| fault.rule).collect::<Vec<_>>(), [Rule::Life1, Rule::Tr3]);
/// ```
#[derive(Debug)]
pub struct Verifier {
    frames: FrameReader,
    stages: Stages,
}

#[derive(Debug)]
struct Stages {
    framing: Framing,
    limits: Limits,
    /// Whether to recover from faults and give advice, which a consumer has no use for.
    audit: bool,
    last: Position,
    thinking: Thinking,
    lanes: Lanes,
    sequence: Sequence,
    /// The last event of which nothing could be made.
    last_blind: Option<Position>,
    /// Where the input ended inside a frame.
    cut: Option<Position>,
    finished: bool,
}

impl Default for Verifier {
    fn default() -> Self {
        Self::new()
    }
}

impl Verifier {
    /// A verifier of Server-Sent Events, with the default limits.
    pub fn new() -> Self {
        let mut stages = Stages {
            framing: Framing::Sse,
            limits: Limits::DEFAULT,
            audit: true,
            last: Position::default(),
            thinking: Thinking::default(),
            lanes: Lanes::default(),
            sequence: Sequence::default(),
            last_blind: None,
            cut: None,
            finished: false,
        };
        stages.sequence.follows_documents = true;
        Self { frames: FrameReader::new(stages.framing), stages }
    }

    pub(super) fn for_consumer() -> Self {
        let mut verifier = Self::new().ignoring_patches();
        verifier.stages.audit = false;
        verifier
    }

    /// Sets how [`push`](Self::push) finds events in bytes.
    #[must_use]
    pub fn framing(mut self, framing: Framing) -> Self {
        self.stages.framing = framing;
        let limits = self.stages.limits;
        self.limits(limits)
    }

    /// Sets the largest event and the deepest nesting.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.stages.limits = limits;
        self.stages.sequence.set_depth_limit(limits.depth);
        self.frames = FrameReader::new(self.stages.framing).limits(limits);
        self
    }

    /// Judges the stream as the answer to `request`: its ids, history, state and frontend tools.
    #[must_use]
    pub fn answering(mut self, request: &RunAgentInput) -> Self {
        self.stages.sequence.answer(request);
        self
    }

    /// Keeps no state or activity, and so does not judge whether patches apply.
    #[must_use]
    pub fn ignoring_patches(mut self) -> Self {
        self.stages.sequence.follows_documents = false;
        self
    }

    pub(super) fn recall(&mut self, messages: &[Message]) {
        self.stages.sequence.recall(messages);
    }

    /// Reads the next bytes of the stream, cut anywhere.
    pub fn push(&mut self, bytes: &[u8], sink: &mut dyn Sink) {
        for piece in bytes.chunks(PIECE) {
            if sink.is_done() {
                return;
            }
            self.frames.push(piece);
            loop {
                match &self.frames.next_frame() {
                    Ok(Some(frame)) => self.stages.frame(frame, sink),
                    Ok(None) => break,
                    Err(error) => self.stages.unframed(error, sink),
                }
            }
        }
    }

    /// Reads the next result of a [`FrameReader`] that the caller runs.
    pub fn push_frame(&mut self, frame: Result<Frame<'_>, FrameError>, sink: &mut dyn Sink) {
        match &frame {
            Ok(frame) => self.stages.frame(frame, sink),
            Err(error) => self.stages.unframed(error, sink),
        }
    }

    /// Reads the next event as JSON text, such as one message of a socket.
    pub fn push_json(&mut self, json: &str, sink: &mut dyn Sink) {
        let mut out = self.stages.next(self.events() + 1, json, sink);
        self.stages.json(json, &mut out);
    }

    /// Reads the next event.
    pub fn push_event(&mut self, event: &Event<'_>, sink: &mut dyn Sink) {
        let mut out = self.stages.next(self.events() + 1, "", sink);
        self.stages.event(event, &mut out);
    }

    /// Ends the stream. A missing ending is reported at the event after the last.
    pub fn finish(&mut self, sink: &mut dyn Sink) {
        if std::mem::replace(&mut self.stages.finished, true) {
            return;
        }
        self.frames.finish();
        while let Some(frame) = self.frames.next_frame().transpose() {
            match frame {
                Ok(frame) => self.stages.frame(&frame, sink),
                // The last bytes may be part of a character.
                Err(FrameError { kind: FrameErrorKind::NotUtf8, line }) => self.stages.cut_at(line),
                Err(error) => self.stages.unframed(&error, sink),
            }
        }
        let Stages { last, cut, last_blind, audit, .. } = self.stages;
        let at = cut.unwrap_or(Position { event: last.event + 1, line: last.line.max(1) });
        let mut out = Out::new(sink, "", at, audit);
        self.stages.sequence.end(cut.is_some(), last_blind == Some(last), &mut out);
    }

    /// How many events were received.
    pub fn events(&self) -> u64 {
        self.stages.last.event
    }

    pub(super) fn outcome(&self) -> &Outcome {
        &self.stages.sequence.outcome
    }
}

impl Stages {
    #[inline]
    fn next<'a>(&mut self, line: u64, source: &'a str, sink: &'a mut dyn Sink) -> Out<'a> {
        self.last = Position { event: self.last.event + 1, line };
        Out::new(sink, source, self.last, self.audit)
    }

    fn cut_at(&mut self, line: u64) {
        self.cut = Some(Position { event: self.last.event + 1, line });
    }

    #[inline]
    fn frame(&mut self, frame: &Frame<'_>, sink: &mut dyn Sink) {
        if frame.unterminated && is_cut_short(frame.data) {
            return self.cut_at(frame.line);
        }
        let mut out = self.next(frame.line, frame.data, sink);
        if frame.carriage_return && matches!(self.framing, Framing::Sse) {
            let hint = "end lines with LF alone; with sse-starlette, pass `sep=\"\\n\"`";
            out.advise(Rule::Sse4.error("a line ends with CR or CRLF").hint(hint));
        }
        if frame.unterminated && self.framing == Framing::Sse && Json::parse(frame.data).is_ok() {
            let fault = Rule::Sse3.error("the last frame does not end with a blank line");
            out.advise(fault.hint(UNTERMINATED_HINT));
        }
        self.json(frame.data, &mut out);
    }

    #[cold]
    fn unframed(&mut self, error: &FrameError, sink: &mut dyn Sink) {
        let mut out = self.next(error.line, "", sink);
        out.fault(match error.kind {
            FrameErrorKind::TooLarge { limit } => {
                Rule::Limit1.fatal(format!("the event is over the limit of {limit} bytes"))
            }
            _ => Rule::Sse3.fatal("the event is not UTF-8"),
        });
        self.recover("", &mut out);
    }

    #[inline]
    fn json(&mut self, json: &str, out: &mut Out<'_>) {
        let mut reader = read::reader(json, self.limits);
        // An event is large, so a clean one is judged where it lies.
        let result = reader.value::<Event<'_>>();
        let is_whole = reader.is_at_end() && json.len() <= self.limits.event_bytes;
        match &result {
            Ok(event) if is_whole && reader.notes().is_empty() => self.event(event, out),
            _ => self.unclean(json, result.ok().filter(|_| is_whole), reader, out),
        }
    }

    #[cold]
    fn unclean<'a>(
        &mut self,
        json: &'a str,
        event: Option<Event<'a>>,
        mut reader: Reader<'a>,
        out: &mut Out<'_>,
    ) {
        let result = event.map(|event| Ok(Decoded::Event(event))).unwrap_or_else(|| {
            reader = read::reader(json, self.limits);
            reader.event()
        });
        let (limits, newer) = (self.limits, self.sequence.speaks_newer);
        let context = Context { limits, newer, thinking: &mut self.thinking };
        match read::review(json, &reader, result, context, out) {
            Some(event) => self.event(&event, out),
            None if self.audit && out.erred => self.recover(json, out),
            None => {}
        }
    }

    #[inline]
    fn event(&mut self, event: &Event<'_>, out: &mut Out<'_>) {
        if let Event::RunStarted(started) = event {
            if let Some(mended) = read::without_null_state(started, out) {
                return self.event(&mended, out);
            }
            self.thinking = Thinking::in_run(&started.run_id);
        }
        read::check_event(event, out);
        self.sequence.admit(event, out);
        self.lanes.expand(event, &mut self.sequence, out);
    }

    /// Goes on as if an event that could not be read had been right.
    #[cold]
    fn recover(&mut self, json: &str, out: &mut Out<'_>) {
        if let Some(events) = read::run_together(json) {
            return out.muted(|out| events.into_iter().for_each(|json| self.json(json, out)));
        }
        let remains = Remains::of(json);
        match remains.salvage() {
            Salvage::StandIn(event) => out.muted(|out| self.event(&event, out)),
            Salvage::Inert if remains.type_name().is_none() => return,
            Salvage::Inert => {}
            Salvage::Blind => {
                self.last_blind = Some(out.at);
                self.sequence.add_blind_spot();
            }
        }
        self.sequence.forget_documents();
    }
}

/// Whether the text is the start of a JSON document, and no more.
fn is_cut_short(json: &str) -> bool {
    // The parser takes a number that stops short for a wrong one.
    let json = json.trim_end_matches(['-', '+', '.', 'e', 'E']);
    serde_json::from_str::<&serde_json::value::RawValue>(json).is_err_and(|error| error.is_eof())
}

/// Checks that events make a whole, conforming stream.
///
/// ```
/// use agui_observer::consumer::verify;
/// use agui_observer::model::{Event, RunFinished, RunStarted};
///
/// let events: [Event; 2] = [RunStarted::default().into(), RunFinished::default().into()];
/// assert!(verify(&events).is_ok());
/// assert!(verify(&events[..1]).is_err());
/// ```
///
/// # Errors
/// The first broken MUST, a missing ending included.
pub fn verify<'a, 'e: 'a>(
    events: impl IntoIterator<Item = &'a Event<'e>>,
) -> Result<(), Box<Fault>> {
    let (mut verifier, mut faults) = (Verifier::new(), Vec::<Fault>::new());
    events.into_iter().for_each(|event| verifier.push_event(event, &mut faults));
    verifier.finish(&mut faults);
    faults.into_iter().find(|fault| fault.level > Level::Warning).map_or(Ok(()), |f| Err(f.into()))
}
