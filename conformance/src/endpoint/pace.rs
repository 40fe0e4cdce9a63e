//! Tells a buffered response from a streamed one.

use std::time::{Duration, Instant};

use crate::{Finding, Rule};

/// A whole answer that comes sooner than this kept no reader waiting, buffered or not.
const NOTICEABLE_WAIT: Duration = Duration::from_millis(500);
/// The events came at once if they took less than this share of the wait.
const BURST_SHARE: u32 = 20;
/// A run's start and end alone may rightly come together.
const TELLING_EVENTS: u64 = 4;

pub(super) struct Pace {
    sent: Instant,
    has_length: bool,
    events: u64,
    first: Duration,
    last: Duration,
}

impl Pace {
    pub fn new(sent: Instant, has_length: bool) -> Self {
        Self { sent, has_length, events: 0, first: Duration::ZERO, last: Duration::ZERO }
    }

    pub fn note_event(&mut self, arrived: Instant) {
        self.last = arrived - self.sent;
        if self.events == 0 {
            self.first = self.last;
        }
        self.events += 1;
    }

    /// A finding if nothing came for a while, not even `RUN_STARTED`, and then everything.
    pub fn buffered(&self) -> Option<Finding> {
        let at_once = self.last - self.first < self.first / BURST_SHARE;
        (self.events >= TELLING_EVENTS && self.first >= NOTICEABLE_WAIT && at_once).then(|| {
            let (events, wait) = (self.events, self.first.as_secs_f64());
            let message =
                format!("all {events} events arrived at once, after {wait:.1} s of silence");
            Finding::new(Rule::Buffer1, message).with_hint(if self.has_length {
                "the response has a Content-Length, so it was collected before it was sent"
            } else {
                "flush after each event, and turn off compression and proxy buffering \
                 (`X-Accel-Buffering: no`)"
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buffered(arrivals_ms: &[u64]) -> bool {
        let sent = Instant::now();
        let mut pace = Pace::new(sent, false);
        arrivals_ms.iter().for_each(|ms| pace.note_event(sent + Duration::from_millis(*ms)));
        pace.buffered().is_some()
    }

    #[test]
    fn only_a_late_burst_is_buffered() {
        assert!(buffered(&[2000, 2000, 2001, 2003, 2003]));
        assert!(!buffered(&[3, 3, 3, 3, 3]), "a fast server");
        assert!(!buffered(&[3, 2000, 2000, 2000, 2000]), "a slow model with one answer");
        assert!(!buffered(&[2000, 2100, 2200, 2300, 2400]), "a slow start");
        assert!(!buffered(&[2000, 2000]), "an empty run");
    }
}
