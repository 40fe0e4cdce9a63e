//! One request and its response.

use std::fmt;
use std::time::{Duration, Instant};

use agui_observer::consumer::read_event;
use agui_observer::model::Event;
use reqwest::header::{self, HeaderName};
use reqwest::{Client, Response, StatusCode};
use wire_core::{FrameErrorKind, FrameReader, Framing};

use super::pace::Pace;
use super::{Endpoint, root_cause};
use crate::file::{FileReader, ReadError};
use crate::secrets::truncate;
use crate::{Checker, Finding, Rule};

/// How long a response may stay open after its run has ended.
const CLOSING_TIME: Duration = Duration::from_secs(5);
/// How much of a body is kept, to say what it is.
const SAMPLE_BYTES: usize = 4 << 10;
const QUOTED_CHARACTERS: usize = 160;
const PROTOBUF: &str = "application/vnd.ag-ui.event+proto";

pub(super) struct Session<'a> {
    pub client: Client,
    pub endpoint: &'a Endpoint,
}

pub(super) enum Answer {
    Stream(Stream),
    Refusal(Refusal),
}

/// A response that is not a run.
pub(super) struct Refusal {
    pub status: StatusCode,
    /// The status is an error, yet the body is an AG-UI stream.
    pub holds_events: bool,
    media_type: String,
    location: String,
    sample: Vec<u8>,
}

/// A response that is a run, or at least is framed as one.
pub(super) struct Stream {
    status: StatusCode,
    media_type: String,
    sample: Vec<u8>,
    frames: u64,
    /// The latest run that started, if it is the requested one.
    requested: bool,
    pub version: Option<String>,
    /// How the requested run ended: with `RUN_FINISHED`, or with this `RUN_ERROR` message.
    pub outcome: Option<Result<(), String>>,
    pub ending: Ending,
    pub pace: Pace,
}

#[derive(PartialEq)]
pub(super) enum Ending {
    Closed,
    TimedOut,
    Broken(String),
    /// An event was too large, so the rest was not read.
    Abandoned,
}

impl Session<'_> {
    /// Sends `body`, which asks for the run `run_id`, and reads the response to its end.
    pub async fn post(
        &self,
        body: String,
        run_id: &str,
        mut checker: Option<&mut Checker>,
    ) -> reqwest::Result<Answer> {
        let sent = Instant::now();
        let mut response = self.client.post(self.endpoint.url.clone()).body(body).send().await?;
        let status = response.status();
        let media_type = text_of(&response, header::CONTENT_TYPE);
        let media_type = media_type.split(';').next().unwrap_or_default().trim().to_owned();

        let mut chunk = Vec::new();
        if !status.is_success() || !is_sse(&media_type) {
            // SSE under a wrong label is still worth judging.
            let mislabelled = read_sample(&mut response, &mut chunk).await;
            if !status.is_success() || !mislabelled {
                let holds_events = mislabelled && chunk.windows(5).any(|bytes| bytes == b"\"RUN_");
                let location = text_of(&response, header::LOCATION);
                let refusal = Refusal { status, holds_events, media_type, location, sample: chunk };
                return Ok(Answer::Refusal(refusal));
            }
        }

        let mut stream = Stream {
            status,
            media_type,
            sample: Vec::new(),
            frames: 0,
            requested: false,
            version: None,
            outcome: None,
            ending: Ending::Closed,
            pace: Pace::new(sent, response.content_length().is_some()),
        };
        let mut frames = FrameReader::new(Framing::Sse).limits(self.endpoint.limits);
        let mut ended_at = None;
        stream.push(&chunk, &mut frames);
        loop {
            if !stream.drain(&mut frames, run_id, checker.as_deref_mut()) {
                stream.ending = Ending::Abandoned;
                return Ok(Answer::Stream(stream));
            }
            ended_at = stream.outcome.as_ref().map(|_| ended_at.unwrap_or_else(Instant::now));
            let next = match ended_at {
                Some(at) => {
                    tokio::time::timeout_at((at + CLOSING_TIME).into(), response.chunk()).await
                }
                None => Ok(response.chunk().await),
            };
            stream.ending = match next {
                Ok(Ok(Some(bytes))) => {
                    stream.push(&bytes, &mut frames);
                    continue;
                }
                Ok(Ok(None)) => Ending::Closed,
                Ok(Err(error)) if !error.is_timeout() => Ending::Broken(root_cause(error)),
                _ => Ending::TimedOut,
            };
            frames.finish();
            stream.drain(&mut frames, run_id, checker);
            return Ok(Answer::Stream(stream));
        }
    }
}

fn is_sse(media_type: &str) -> bool {
    media_type.eq_ignore_ascii_case(Framing::Sse.media_type())
}

fn text_of(response: &Response, name: HeaderName) -> String {
    let value = response.headers().get(name);
    value.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).unwrap_or_default()
}

/// Reads the start of a body. True as soon as it has shown an SSE frame.
async fn read_sample(response: &mut Response, sample: &mut Vec<u8>) -> bool {
    while sample.len() < SAMPLE_BYTES
        && let Ok(Some(bytes)) = response.chunk().await
    {
        sample.extend_from_slice(&bytes);
        let mut frames = FrameReader::new(Framing::Sse);
        frames.push(sample);
        if matches!(frames.next_frame(), Ok(Some(_))) {
            return true;
        }
    }
    sample.starts_with(b"data:")
}

impl Stream {
    fn push(&mut self, bytes: &[u8], frames: &mut FrameReader) {
        let room = SAMPLE_BYTES.saturating_sub(self.sample.len());
        self.sample.extend_from_slice(&bytes[..room.min(bytes.len())]);
        frames.push(bytes);
    }

    /// Takes the frames that have arrived. False if one is too large to go on.
    fn drain(
        &mut self,
        frames: &mut FrameReader,
        run_id: &str,
        mut checker: Option<&mut Checker>,
    ) -> bool {
        let arrived = Instant::now();
        while let Some(frame) = frames.next_frame().transpose() {
            self.frames += 1;
            self.pace.note_event(arrived);
            let too_large = matches!(&frame, Err(error) if matches!(error.kind, FrameErrorKind::TooLarge { .. }));
            if let Ok(frame) = &frame
                && frame.data.contains("\"RUN_")
                && let Ok(event) = read_event(frame.data)
            {
                self.note_boundary(event.value, run_id);
            }
            if let Some(checker) = &mut checker {
                checker.push_frame(frame);
            }
            if too_large {
                return false;
            }
        }
        true
    }

    fn note_boundary(&mut self, event: Option<Event<'_>>, run_id: &str) {
        match event {
            Some(Event::RunStarted(start)) => {
                self.requested = start.run_id == run_id;
                self.version = start.protocol_version.map(Into::into);
                self.outcome = None;
            }
            // The ending of a replayed run is not the end of the response.
            Some(Event::RunFinished(_)) if self.requested => self.outcome = Some(Ok(())),
            Some(Event::RunError(error)) if self.requested || self.frames == 1 => {
                self.outcome = Some(Err(error.message.into()));
            }
            _ => {}
        }
    }

    /// What is wrong with the response around its events.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.status != StatusCode::OK {
            findings
                .push(Finding::new(Rule::Sse2, format!("the status is {}, not 200", self.status)));
        }
        if !is_sse(&self.media_type) {
            let label = label(&self.media_type);
            let message = format!("the stream came with {label}, not `text/event-stream`");
            findings.push(Finding::new(Rule::Sse2, message));
        }
        if self.frames == 0 && self.sample.trim_ascii().first().is_some_and(|first| *first != b':')
        {
            let message = format!("the body has no `data:` line: {}", describe(&self.sample));
            let hint = "write each event as `data: `, its JSON and two line feeds";
            findings.push(Finding::new(Rule::Sse3, message).with_hint(hint));
        }
        findings.extend(match (&self.ending, self.outcome.is_some()) {
            (Ending::TimedOut, true) => Some(
                Finding::new(Rule::Sse2, "the response stayed open after the run had ended")
                    .with_hint("end the body after RUN_FINISHED or RUN_ERROR"),
            ),
            (Ending::Broken(cause), true) => Some(Finding::new(
                Rule::Sse2,
                format!("the connection broke instead of closing after the run: {cause}"),
            )),
            (Ending::Broken(cause), false) => Some(
                Finding::new(Rule::Sse6, format!("the connection broke during the run: {cause}"))
                    .with_hint("catch the failure, send RUN_ERROR and end the body"),
            ),
            _ => None,
        });
        findings
    }
}

impl Refusal {
    pub fn is_protobuf(&self) -> bool {
        self.media_type.eq_ignore_ascii_case(PROTOBUF)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.status)?;
        if self.status.is_redirection() {
            // The query of a login redirect holds tokens of its own.
            let target = self.location.split(['?', '#']).next().unwrap_or_default();
            return write!(out, " to {}", quote(target));
        }
        if self.status.is_success() {
            write!(out, " with {}", label(&self.media_type))?;
        }
        if !self.sample.trim_ascii().is_empty() {
            write!(out, ": {}", describe(&self.sample))?;
        }
        Ok(())
    }
}

fn label(media_type: &str) -> String {
    if media_type.is_empty() { "no content type".into() } else { quote(media_type) }
}

fn describe(body: &[u8]) -> String {
    let mut reader = FileReader::new(body);
    match std::iter::repeat_with(|| reader.fill()).find(|filled| !matches!(filled, Ok(true))) {
        Some(Err(ReadError::Html { title: Some(title) })) => {
            format!("an HTML page titled {}", quote(&title))
        }
        Some(Err(ReadError::Html { title: None })) => "an HTML page".into(),
        _ => quote(&String::from_utf8_lossy(body)),
    }
}

/// Quotes `text` on one line and between the only two backticks, which is how far the redaction of
/// a stack trace or private key extends.
pub(super) fn quote(text: &str) -> String {
    let line = text.trim().replace('\n', " ").replace('`', "'");
    format!("`{}`", truncate(&line, QUOTED_CHARACTERS))
}
