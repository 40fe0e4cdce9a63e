//! Where the verifier's results go.

use super::surrogates::Halves;
use super::{Fault, Level, Position};
use crate::model::Event;

/// Receives what a [`Verifier`](super::Verifier) finds. `Vec<Fault>` collects the faults.
pub trait Sink {
    /// A broken rule, with the text of the offending event if it came as text.
    fn fault(&mut self, fault: Fault, source: &str);

    /// An event as an application would get it, after the faults that it caused.
    fn event(&mut self, event: &Event<'_>, at: Position) {
        let _ = (event, at);
    }

    /// Whether the rest of the bytes at hand can be left unread.
    fn is_done(&self) -> bool {
        false
    }
}

impl Sink for Vec<Fault> {
    fn fault(&mut self, fault: Fault, _: &str) {
        self.push(fault);
    }
}

/// The sink, with what every stage knows about the event in hand.
pub(super) struct Out<'a> {
    sink: &'a mut dyn Sink,
    source: &'a str,
    pub at: Position,
    /// Whether the stream is read to judge its producer, not to use it.
    pub audit: bool,
    /// Set while a stand-in for an event that was already reported passes the stages.
    pub muted: bool,
    pub halves: Halves,
    /// Whether the event has broken a MUST.
    pub erred: bool,
}

impl<'a> Out<'a> {
    pub fn new(sink: &'a mut dyn Sink, source: &'a str, at: Position, audit: bool) -> Self {
        Self { sink, source, at, audit, muted: false, halves: Halves::default(), erred: false }
    }

    #[cold]
    pub fn fault(&mut self, fault: Fault) {
        if !self.muted {
            self.erred |= fault.level > Level::Warning;
            self.sink.fault(Fault { at: self.at, ..fault }, self.source);
        }
    }

    /// Reports what concerns the producer's author but not a client.
    #[cold]
    pub fn advise(&mut self, fault: Fault) {
        if self.audit {
            self.fault(fault);
        }
    }

    #[inline]
    pub fn event(&mut self, event: &Event<'_>) {
        if !self.muted {
            self.sink.event(event, self.at);
        }
    }

    pub fn muted(&mut self, work: impl FnOnce(&mut Self)) {
        let before = std::mem::replace(&mut self.muted, true);
        work(self);
        self.muted = before;
    }
}
