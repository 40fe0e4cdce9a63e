//! Splits bytes into frames.
//!
//! An SSE library would do for a client, but a checker also needs line numbers and to know how
//! lines ended, and a fast consumer needs frames that borrow.

use std::error::Error;
use std::fmt;
use std::ops::Range;

use super::text::Decoder;
use crate::{Framing, Limits};

const BOM: char = '\u{feff}';
/// What a line may hold beside its event: `data: ` or a carriage return.
const LINE_OVERHEAD: usize = 6;

/// Reads frames from bytes that arrive in any chunking. It does no I/O.
///
/// It skips a leading byte-order mark, blank lines, SSE comments and SSE fields other than `data`
/// and `id`. SSE lines may end with LF, CRLF or CR; JSON Lines with LF or CRLF.
///
/// ```
/// use wire_core::{FrameReader, Framing};
///
/// let mut reader = FrameReader::new(Framing::Sse);
/// reader.push(b": ping\n\ndata: {\"a\"");
/// assert!(reader.next_frame()?.is_none());
/// reader.push(b":1}\n\n");
/// let frame = reader.next_frame()?.unwrap();
/// assert_eq!((frame.data, frame.line), (r#"{"a":1}"#, 3));
/// # Ok::<(), wire_core::FrameError>(())
/// ```
#[derive(Debug)]
pub struct FrameReader {
    framing: Framing,
    limit: usize,
    decoder: Decoder,
    buffer: String,
    /// Where the current line starts, and how far it is known to hold no line end.
    start: usize,
    searched: usize,
    /// The number of the current line.
    line: u64,
    before_bom: bool,
    /// The last line ended with CR, so an LF that comes next belongs to it.
    after_cr: bool,
    finished: bool,
    /// The rest of a line that passed the limit is being dropped.
    dropping_line: bool,
    event: SseEvent,
}

/// The SSE event that is being read.
#[derive(Debug, Default)]
struct SseEvent {
    data: Data,
    joined: String,
    id: String,
    has_id: bool,
    is_data_utf8: bool,
    is_id_utf8: bool,
    line: u64,
    carriage_return: bool,
}

#[derive(Debug, Default)]
enum Data {
    #[default]
    None,
    /// One line, which is still in the buffer.
    Line(Range<usize>),
    /// Several lines, in `joined`.
    Joined,
    /// It passed the limit.
    Refused,
}

/// One event's text, and where it stood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame<'a> {
    /// The event. Several SSE `data` lines are joined with LF.
    pub data: &'a str,
    /// The line on which the data starts, from 1.
    pub line: u64,
    /// The frame's own SSE `id` field.
    pub id: Option<&'a str>,
    /// Whether CR or CRLF ended one of its lines or, in SSE, any line since the previous frame.
    pub carriage_return: bool,
    /// Whether the input ended before the frame did. An SSE client discards such a frame.
    pub unterminated: bool,
}

impl<'a> Frame<'a> {
    /// A frame with no id, ended by LF.
    #[inline]
    pub fn new(data: &'a str, line: u64) -> Self {
        Self { data, line, id: None, carriage_return: false, unterminated: false }
    }
}

/// A frame that could not be read. The reader goes on with the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameError {
    /// The line, from 1.
    pub line: u64,
    /// The cause.
    pub kind: FrameErrorKind,
}

/// The cause of a [`FrameError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FrameErrorKind {
    /// The frame is larger than [`Limits::event_bytes`].
    TooLarge {
        /// The limit in force.
        limit: usize,
    },
    /// The frame is not UTF-8.
    NotUtf8,
}

impl fmt::Display for FrameErrorKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge { limit } => {
                write!(formatter, "the event is larger than the limit of {limit} bytes")
            }
            Self::NotUtf8 => formatter.write_str("the event is not valid UTF-8"),
        }
    }
}

impl fmt::Display for FrameError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.kind)
    }
}

impl Error for FrameError {}

struct Line {
    number: u64,
    text: Range<usize>,
    /// CR or LF; none at the end of the input.
    end: Option<u8>,
    is_utf8: bool,
}

impl FrameReader {
    /// A reader with the default limits.
    pub fn new(framing: Framing) -> Self {
        Self {
            framing,
            limit: Limits::DEFAULT.event_bytes,
            decoder: Decoder::default(),
            buffer: String::new(),
            start: 0,
            searched: 0,
            line: 1,
            before_bom: true,
            after_cr: false,
            finished: false,
            dropping_line: false,
            event: SseEvent::default(),
        }
    }

    /// Sets the limit on one frame.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limit = limits.event_bytes;
        self
    }

    /// Adds input. Call [`next_frame`](Self::next_frame) until it gives `None` before adding more,
    /// and the reader holds no more than one frame and one chunk.
    pub fn push(&mut self, chunk: &[u8]) {
        // A line of data stays where it is, unless more lines have come since.
        let used = match &self.event.data {
            Data::Line(range) if self.start - range.end <= "\r\n".len() => range.start,
            _ => {
                self.event.detach(&self.buffer);
                self.start
            }
        };
        if used > 0 {
            self.buffer.drain(..used);
            self.decoder.shift_offsets(used);
            (self.start, self.searched) = (self.start - used, self.searched - used);
            if let Data::Line(range) = &mut self.event.data {
                *range = 0..range.len();
            }
            give_back(&mut self.buffer, chunk.len());
        }
        if matches!(self.event.data, Data::None) {
            self.event.joined.clear();
            give_back(&mut self.event.joined, 0);
        }
        self.decoder.push(chunk, &mut self.buffer);
    }

    /// Marks the end of the input, so that [`next_frame`](Self::next_frame) gives what is left.
    pub fn finish(&mut self) {
        self.decoder.finish(&mut self.buffer);
        self.finished = true;
    }

    /// The next frame, or `None` until there is more input.
    ///
    /// # Errors
    ///
    /// If a frame passes the limit or is not UTF-8. The next call goes on after it.
    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>, FrameError> {
        if self.before_bom && !self.skip_bom() {
            return Ok(None);
        }
        match self.framing {
            Framing::Sse => match self.next_simple_sse() {
                Some(data) => {
                    let line = self.line - 2;
                    Ok(Some(Frame::new(self.validate(&self.buffer[data], true, line)?, line)))
                }
                None => self.next_sse(),
            },
            Framing::JsonLines => self.next_json_line(),
        }
    }

    /// False while too little has arrived to tell.
    #[cold]
    fn skip_bom(&mut self) -> bool {
        if self.buffer.starts_with(BOM) {
            self.advance(BOM.len_utf8());
        } else if self.buffer.is_empty() {
            return false;
        }
        self.before_bom = false;
        true
    }

    #[inline]
    fn advance(&mut self, to: usize) {
        (self.start, self.searched) = (to, to);
    }

    #[inline]
    fn next_line(&mut self) -> Result<Option<Line>, FrameError> {
        loop {
            if self.after_cr && self.start < self.buffer.len() {
                self.after_cr = false;
                self.advance(self.start + usize::from(self.buffer.as_bytes()[self.start] == b'\n'));
            }
            let rest = &self.buffer.as_bytes()[self.searched..];
            let found = match self.framing {
                _ if rest.first() == Some(&b'\n') => Some(0),
                Framing::Sse => memchr::memchr2(b'\n', b'\r', rest),
                Framing::JsonLines => memchr::memchr(b'\n', rest),
            };
            let Some(at) = found.map(|at| self.searched + at) else {
                return self.unfinished_line();
            };
            let line = Line {
                number: self.line,
                text: self.start..at,
                end: Some(self.buffer.as_bytes()[at]),
                is_utf8: self.decoder.validate_line(at),
            };
            self.after_cr = line.end == Some(b'\r');
            self.line += 1;
            self.advance(at + 1);
            if !std::mem::take(&mut self.dropping_line) {
                return self.within_limit(line.number, line.text.len()).map(|()| Some(line));
            }
        }
    }

    fn unfinished_line(&mut self) -> Result<Option<Line>, FrameError> {
        let text = self.start..self.buffer.len();
        self.searched = text.end;
        if self.dropping_line {
            self.advance(text.end);
        } else if let Err(error) = self.within_limit(self.line, text.len()) {
            self.dropping_line = true;
            self.advance(text.end);
            return Err(error);
        } else if self.finished && !text.is_empty() {
            self.advance(text.end);
            let is_utf8 = self.decoder.validate_line(text.end);
            return Ok(Some(Line { number: self.line, text, end: None, is_utf8 }));
        }
        Ok(None)
    }

    #[inline]
    fn within_limit(&mut self, line: u64, length: usize) -> Result<(), FrameError> {
        if length.saturating_sub(LINE_OVERHEAD) <= self.limit {
            return Ok(());
        }
        self.event.data = Data::Refused;
        Err(FrameError { line, kind: FrameErrorKind::TooLarge { limit: self.limit } })
    }

    #[inline]
    fn validate<'a>(&self, data: &'a str, is_utf8: bool, line: u64) -> Result<&'a str, FrameError> {
        let kind = if data.len() > self.limit {
            FrameErrorKind::TooLarge { limit: self.limit }
        } else if !is_utf8 {
            FrameErrorKind::NotUtf8
        } else {
            return Ok(data);
        };
        Err(FrameError { line, kind })
    }

    fn next_json_line(&mut self) -> Result<Option<Frame<'_>>, FrameError> {
        while let Some(Line { number: line, text, end, is_utf8 }) = self.next_line()? {
            if self.buffer[text.clone()].trim_ascii_start().is_empty() {
                continue;
            }
            let text = &self.buffer[text];
            let without_cr = text.strip_suffix('\r');
            let data = self.validate(without_cr.unwrap_or(text), is_utf8, line)?;
            let (carriage_return, unterminated) = (without_cr.is_some(), end.is_none());
            return Ok(Some(Frame { data, line, id: None, carriage_return, unterminated }));
        }
        Ok(None)
    }

    /// Takes the usual frame in one step: one `data` line and a blank one, each ended by LF.
    #[inline]
    fn next_simple_sse(&mut self) -> Option<Range<usize>> {
        let SseEvent { data: Data::None, has_id: false, carriage_return: false, .. } = self.event
        else {
            return None;
        };
        if self.searched != self.start
            || self.dropping_line
            || self.after_cr
            || self.decoder.has_invalid_lines()
        {
            return None;
        }
        let rest = self.buffer.as_bytes()[self.start..].strip_prefix(b"data: ")?;
        let length = memchr::memchr2(b'\n', b'\r', rest)?;
        let start = self.buffer.len() - rest.len();
        rest[length..].starts_with(b"\n\n").then_some(())?;
        self.line += 2;
        self.advance(start + length + 2);
        Some(start..start + length)
    }

    fn next_sse(&mut self) -> Result<Option<Frame<'_>>, FrameError> {
        let unterminated = loop {
            let Some(line) = self.next_line()? else {
                if self.finished && self.event.has_data() {
                    break true;
                }
                return Ok(None);
            };
            self.event.carriage_return |= line.end == Some(b'\r');
            if !line.text.is_empty() {
                self.event.read_field(&self.buffer, &line);
                if matches!(self.event.data, Data::Joined) {
                    self.within_limit(self.event.line, self.event.joined.len())?;
                }
            } else if self.event.has_data() {
                break false;
            } else {
                (self.event.data, self.event.has_id) = (Data::None, false);
            }
        };

        let data = std::mem::take(&mut self.event.data);
        let has_id = std::mem::take(&mut self.event.has_id);
        let carriage_return = std::mem::take(&mut self.event.carriage_return);
        let line = self.event.line;
        let data =
            if let Data::Line(range) = data { &self.buffer[range] } else { &self.event.joined };
        let id = has_id
            .then(|| self.validate(&self.event.id, self.event.is_id_utf8, line))
            .transpose()?;
        let data = self.validate(data, self.event.is_data_utf8, line)?;
        Ok(Some(Frame { data, line, id, carriage_return, unterminated }))
    }
}

impl SseEvent {
    #[inline]
    fn has_data(&self) -> bool {
        matches!(self.data, Data::Line(_) | Data::Joined)
    }

    /// Copies the data out of the buffer.
    fn detach(&mut self, buffer: &str) {
        if let Data::Line(range) = &self.data {
            self.joined.clear();
            self.joined.push_str(&buffer[range.clone()]);
            self.data = Data::Joined;
        }
    }

    #[inline]
    fn read_field(&mut self, buffer: &str, line: &Line) {
        let text = &buffer[line.text.clone()];
        if let Some(value) = field_value(text, "data") {
            match self.data {
                Data::None => {
                    self.data = Data::Line(line.text.end - value.len()..line.text.end);
                    (self.line, self.is_data_utf8) = (line.number, line.is_utf8);
                }
                Data::Line(_) | Data::Joined => {
                    self.detach(buffer);
                    self.joined.push('\n');
                    self.joined.push_str(value);
                    self.is_data_utf8 &= line.is_utf8;
                }
                Data::Refused => {}
            }
        } else if let Some(value) = field_value(text, "id")
            // The standard ignores such an id, which a `Last-Event-ID` header could not carry.
            && !value.contains('\0')
        {
            self.id.clear();
            self.id.push_str(value);
            (self.has_id, self.is_id_utf8) = (true, line.is_utf8);
        }
    }
}

/// Frees the room that one large frame took, which a long stream would otherwise hold to its end.
fn give_back(buffer: &mut String, coming: usize) {
    const KEPT: usize = 1 << 20;
    let needed = KEPT.max(2 * (buffer.len() + coming));
    if buffer.capacity() > 2 * needed {
        buffer.shrink_to(needed);
    }
}

#[inline]
fn field_value<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let rest = line.strip_prefix(name)?;
    let value = rest.strip_prefix(':').or(rest.is_empty().then_some(rest))?;
    Some(value.trim_prefix(' '))
}
