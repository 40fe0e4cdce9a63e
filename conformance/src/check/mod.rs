//! Judges a producer's stream as it arrives.

mod arguments;
mod excerpt;
mod leaks;
mod report;

use agui_observer::consumer::{Fault, Level, Sink, Verifier};
pub use agui_observer::consumer::{Position, Rule};
use agui_observer::model::{Event, RunAgentInput};
use wire_core::{Frame, FrameError, Framing, Limits, Reader};

use self::arguments::Arguments;
pub use self::excerpt::Excerpt;
pub use self::report::{Finding, Policy, Report, Severity};

/// Checks a stream against every producer rule that a stream can show.
///
/// It goes on after a fault and reports each cause once. Its memory grows with the number of ids
/// in the stream, not with its text.
///
/// ```
/// use wire_conformance::{Checker, Rule};
///
/// let mut checker = Checker::new();
/// checker.push_json(r#"{"type":"RUN_STARTED","threadId":"t","runId":"r","protocolVersion":"1.0"}"#);
/// let report = checker.finish();
/// assert!(!report.valid());
/// assert_eq!(report.findings()[0].rule, Rule::Tr3);
/// ```
#[derive(Debug, Default)]
pub struct Checker {
    verifier: Verifier,
    judge: Judge,
}

/// Collects the verifier's faults, and makes the checks that look at content.
#[derive(Debug, Default)]
struct Judge {
    report: Report,
    arguments: Arguments,
    checks_metadata_keys: bool,
}

impl Checker {
    /// A checker of Server-Sent Events, with the default policy and limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how [`push`](Self::push) finds events in bytes.
    #[must_use]
    pub fn framing(self, framing: Framing) -> Self {
        Self { verifier: self.verifier.framing(framing), ..self }
    }

    /// Sets the largest event and the deepest nesting.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { verifier: self.verifier.limits(limits), ..self }
    }

    /// Sets which rules count, and how much.
    #[must_use]
    pub fn policy(mut self, policy: Policy) -> Self {
        self.judge.checks_metadata_keys = policy.denies(Rule::Meta2);
        self.judge.report = Report::new(policy);
        self
    }

    /// Judges the stream as the answer to `request`: its ids, history, state and frontend tools.
    #[must_use]
    pub fn answering(self, request: &RunAgentInput) -> Self {
        Self { verifier: self.verifier.answering(request), ..self }
    }

    /// Reads the next bytes of the stream, cut anywhere.
    pub fn push(&mut self, bytes: &[u8]) {
        self.verifier.push(bytes, &mut self.judge);
    }

    /// Reads the next result of a [`FrameReader`](wire_core::FrameReader) that the caller runs.
    pub fn push_frame(&mut self, frame: Result<Frame<'_>, FrameError>) {
        self.verifier.push_frame(frame, &mut self.judge);
    }

    /// Reads the next event as JSON text.
    pub fn push_json(&mut self, json: &str) {
        self.verifier.push_json(json, &mut self.judge);
    }

    /// Reads the next event.
    pub fn push_event(&mut self, event: &Event<'_>) {
        self.verifier.push_event(event, &mut self.judge);
    }

    /// Ends the stream.
    #[must_use]
    pub fn finish(mut self) -> Report {
        self.verifier.finish(&mut self.judge);
        self.judge.report.events = self.verifier.events();
        self.judge.report
    }
}

impl Sink for Judge {
    fn fault(&mut self, fault: Fault, source: &str) {
        let Fault { rule, level, at, path, opened, message, hint, offset, .. } = fault;
        if level == Level::Fatal {
            // Some argument text may be lost with the event.
            self.arguments = Arguments::default();
        }
        let severity = if level == Level::Warning { Severity::Warning } else { Severity::Error };
        let finding =
            Finding { severity, at: Some(at), path, opened, hint, ..Finding::new(rule, message) };
        if let Some(first) = self.report.group(finding) {
            first.excerpt = Excerpt::of(source, &first.path, offset);
        }
    }

    fn event(&mut self, event: &Event<'_>, at: Position) {
        let mut report = |finding| self.report.add(Finding { at: Some(at), ..finding });
        if self.checks_metadata_keys {
            check_metadata_keys(event, &mut report);
        }
        if !matches!(event, Event::TextMessageContent(_)) {
            self.arguments.follow(event, at, &mut report);
            leaks::check(event, &mut report);
        }
    }
}

fn check_metadata_keys(event: &Event<'_>, report: &mut impl FnMut(Finding)) {
    let Some(metadata) = &event.base().metadata else { return };
    let mut bare = false;
    let read = Reader::new(metadata.as_str()).object(|key, reader| {
        bare |= !key.contains(['.', '/', ':']);
        reader.skip().map(drop)
    });
    if read.is_ok() && bare {
        let finding = Finding::new(Rule::Meta2, "a metadata key has no vendor prefix");
        report(finding.at_path("metadata").with_hint("use a key like `acme.traceId`"));
    }
}

/// Panics, listing the findings, unless `stream` is a conforming AG-UI stream.
///
/// The stream is JSON Lines if it starts with `{`, and Server-Sent Events otherwise.
///
/// ```
/// wire_conformance::assert_conforms(r#"{"type":"RUN_ERROR","message":"No agent."}"#);
/// ```
///
/// # Panics
/// The stream breaks a MUST.
#[track_caller]
pub fn assert_conforms(stream: impl AsRef<[u8]>) {
    let stream = stream.as_ref();
    let is_lines = stream.trim_ascii_start().starts_with(b"{");
    let mut checker =
        Checker::new().framing(if is_lines { Framing::JsonLines } else { Framing::Sse });
    checker.push(stream);
    let report = checker.finish();
    assert!(report.valid(), "the stream does not conform to AG-UI 1.0:\n{report}");
}
