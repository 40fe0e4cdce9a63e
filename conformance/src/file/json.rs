//! Splits plain JSON into its top-level values, whatever their layout.
//!
//! JSON Lines take a short cut: after a value that stood alone on its line, a line that begins
//! with `{`, ends with `}` and holds no `}{` is a frame, unread. Everything else is scanned for
//! its brackets.
//! The scan does not validate. It only has to find where a broken value ends, and for that it
//! trusts the indentation: a `{` that stands no deeper than the open value begins the next one.

use std::ops::Range;

use memchr::{memchr_iter, memchr2, memchr3};
use wire_core::{Frame, FrameError, FrameErrorKind};

use super::BYTE_ORDER_MARK;
use super::layout::SEARCH_BYTES;

pub(super) struct JsonSplitter {
    buffer: Vec<u8>,
    /// The first byte that is still needed.
    start: usize,
    /// The first byte that has not been scanned.
    cursor: usize,
    /// How many bytes from the cursor on are known to hold no line break.
    searched: usize,
    position: Position,
    limit: usize,
    ended: bool,
    one_per_line: bool,
    in_array: bool,
    /// An object has stood outside any array, so an array is no longer a list of events.
    seen_object: bool,
    open: Option<OpenValue>,
}

/// Where in its line the cursor is.
struct Position {
    line: u64,
    indent: usize,
    /// Only white space has come on this line.
    blank: bool,
    after_carriage_return: bool,
}

impl Position {
    fn start_of(line: u64) -> Self {
        Self { line, indent: 0, blank: true, after_carriage_return: false }
    }

    fn advance(&mut self, byte: u8) {
        match byte {
            b'\n' if self.after_carriage_return => {}
            b'\n' | b'\r' => *self = Self::start_of(self.line + 1),
            b' ' | b'\t' => self.indent += usize::from(self.blank),
            _ => self.blank = false,
        }
        self.after_carriage_return = byte == b'\r';
    }
}

/// A value whose end has not been found.
#[derive(Default)]
struct OpenValue {
    line: u64,
    indent: usize,
    began_its_line: bool,
    /// It is no object and in no array, so it ends with its line.
    stray: bool,
    /// Its first line holds only its `{`.
    pretty: bool,
    /// One of its lines stood deeper than its first.
    indented: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// Its last byte outside strings that is not white space.
    last: u8,
    /// It has been reported as too large, and is only being passed over.
    refused: bool,
}

impl OpenValue {
    /// Whether a line that begins with `byte` goes on with this value.
    fn continues_with(&mut self, byte: u8, indent: usize) -> bool {
        if indent > self.indent {
            self.indented = true;
            true
        } else if self.pretty {
            byte != b'{' || !self.indented && matches!(self.last, b'[' | b',' | b':')
        } else {
            matches!(byte, b'}' | b']' | b',' | b'"')
        }
    }
}

/// Whether the `[` before `rest` opens an array of events; `None` until more has come.
pub(super) fn opens_array(rest: &[u8]) -> Option<bool> {
    rest.trim_ascii_start().first().map(|byte| matches!(byte, b'{' | b']' | b'"'))
}

/// Whether an object may begin right after another, as when a file that lacks its last newline is
/// joined to the next.
#[inline]
fn may_be_joined(line: &[u8]) -> bool {
    memchr_iter(b'{', line).any(|at| {
        let before = &line[..at];
        before.trim_suffix(BYTE_ORDER_MARK).trim_ascii_end().ends_with(b"}")
    })
}

impl JsonSplitter {
    pub fn new(limit: usize) -> Self {
        Self {
            buffer: Vec::new(),
            start: 0,
            cursor: 0,
            searched: 0,
            position: Position::start_of(1),
            limit,
            ended: false,
            one_per_line: false,
            in_array: false,
            seen_object: false,
            open: None,
        }
    }

    pub fn push(&mut self, bytes: &[u8], last: bool) {
        self.buffer.drain(..self.start);
        self.cursor -= std::mem::take(&mut self.start);
        self.buffer.extend_from_slice(bytes);
        self.ended = last;
    }

    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>, FrameError> {
        let Some((range, line)) = self.next_value() else { return Ok(None) };
        let unterminated = self.ended && range.end == self.buffer.len();
        if range.len() > self.limit || self.open.is_some() {
            return Err(FrameError { line, kind: FrameErrorKind::TooLarge { limit: self.limit } });
        }
        let bytes = self.buffer[range].trim_ascii_end();
        let data = simdutf8::basic::from_utf8(bytes)
            .map_err(|_| FrameError { line, kind: FrameErrorKind::NotUtf8 })?;
        let mut frame = Frame::new(data, line);
        frame.unterminated = unterminated;
        Ok(Some(frame))
    }

    /// The next value and its line. One that is over the limit comes early, and stays open.
    #[inline]
    fn next_value(&mut self) -> Option<(Range<usize>, u64)> {
        loop {
            let mut open = match self.open.take() {
                Some(open) => open,
                None => {
                    let first = self.skip_to_value()?;
                    if first == b'{'
                        && self.one_per_line
                        && self.position.blank
                        && let Some(line) = self.whole_line()?
                    {
                        return Some(line);
                    }
                    self.seen_object |= first == b'{' && !self.in_array;
                    OpenValue {
                        line: self.position.line,
                        indent: self.position.indent,
                        began_its_line: self.position.blank,
                        stray: first != b'{' && !self.in_array,
                        ..OpenValue::default()
                    }
                }
            };

            let complete = self.scan(&mut open) || self.ended;
            let (range, line, refused) = (self.start..self.cursor, open.line, open.refused);
            if complete {
                self.one_per_line =
                    self.seen_object && open.began_its_line && !open.pretty && !self.in_array;
                self.start = self.cursor;
                // A stream that was pasted from a bug report may keep its Markdown fence.
                let is_fence = open.stray && self.buffer[range.clone()].starts_with(b"```");
                if refused || is_fence && range.len() <= self.limit {
                    continue;
                }
                return Some((range, line));
            }

            open.refused |= range.len() > self.limit;
            if open.refused {
                self.start = self.cursor;
            }
            let just_refused = open.refused && !refused;
            self.open = Some(open);
            return just_refused.then_some((range, line));
        }
    }

    /// Passes over whatever separates values, and gives the first byte of the next.
    #[inline]
    fn skip_to_value(&mut self) -> Option<u8> {
        loop {
            self.start = self.cursor;
            let rest = &self.buffer[self.cursor..];
            let byte = *rest.first()?;
            match byte {
                b'{' => return Some(byte),
                b' ' | b'\t' | b'\r' | b'\n' | b',' => {}
                b']' if self.in_array => self.in_array = false,
                b'[' if !self.in_array && !self.seen_object => match opens_array(&rest[1..]) {
                    Some(true) => (self.in_array, self.one_per_line) = (true, false),
                    None if !self.ended && rest.len() <= SEARCH_BYTES => return None,
                    _ => return Some(byte),
                },
                // Joined files have a mark at the start of each.
                _ if rest.starts_with(BYTE_ORDER_MARK) => {
                    self.cursor += BYTE_ORDER_MARK.len();
                    continue;
                }
                _ if !self.ended && BYTE_ORDER_MARK.starts_with(rest) => return None,
                _ => return Some(byte),
            }
            self.position.advance(byte);
            self.cursor += 1;
        }
    }

    /// Takes the cursor's line if it looks like one object. `None` until the line has arrived.
    #[inline]
    fn whole_line(&mut self) -> Option<Option<(Range<usize>, u64)>> {
        let rest = &self.buffer[self.cursor..];
        let Some(found) = memchr2(b'\n', b'\r', &rest[self.searched..]) else {
            let waiting = !self.ended && rest.len() <= self.limit;
            self.searched = if waiting { rest.len() } else { 0 };
            return (!waiting).then_some(None);
        };
        let length = std::mem::take(&mut self.searched) + found;
        // A line over the limit is scanned, as it is when it arrives in several chunks.
        if length > self.limit || rest[length - 1] != b'}' || may_be_joined(&rest[1..length]) {
            return Some(None);
        }
        let line = (self.cursor..self.cursor + length, self.position.line);
        self.position.after_carriage_return = false;
        self.position.advance(rest[length]);
        self.cursor += length + 1;
        self.start = self.cursor;
        Some(Some(line))
    }

    /// Moves the cursor to the end of `open`, or of the buffer. True if it found the former.
    fn scan(&mut self, open: &mut OpenValue) -> bool {
        loop {
            if open.in_string && !open.escaped {
                let rest = &self.buffer[self.cursor..];
                self.cursor += memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
            }
            let Some(&byte) = self.buffer.get(self.cursor) else { return false };

            let mut closed = false;
            match byte {
                b'\n' | b'\r' => {
                    if self.position.line == open.line {
                        open.pretty = open.depth == 1 && open.last == b'{';
                    }
                    if open.depth == 0 || open.in_string && !open.pretty {
                        return true;
                    }
                    (open.in_string, open.escaped) = (false, false);
                }
                _ if open.stray => {}
                _ if open.in_string => {
                    open.in_string = open.escaped || byte != b'"';
                    open.escaped = !open.escaped && byte == b'\\';
                }
                b' ' | b'\t' => {}
                _ if self.position.blank
                    && self.position.line > open.line
                    && !open.continues_with(byte, self.position.indent) =>
                {
                    return true;
                }
                b',' | b']' if open.depth == 0 => return true,
                _ => {
                    match byte {
                        b'"' => open.in_string = true,
                        b'{' | b'[' => open.depth += 1,
                        b'}' | b']' => {
                            open.depth = open.depth.saturating_sub(1);
                            closed = open.depth == 0;
                        }
                        _ => {}
                    }
                    open.last = byte;
                }
            }
            self.position.advance(byte);
            self.cursor += 1;
            if closed {
                return true;
            }
        }
    }
}
