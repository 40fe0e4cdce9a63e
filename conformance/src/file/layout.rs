//! Tells from a file's first lines what it holds.

use memchr::{memchr2, memmem};
use serde::Deserialize;
use serde::de::IgnoredAny;
use wire_core::Framing;

use super::{BYTE_ORDER_MARK, ReadError};
use crate::secrets::{redact_leaks, truncate};

/// A file that has shown no event within this many bytes is taken to hold none.
pub(super) const SEARCH_BYTES: usize = 64 << 10;
/// Enough of a line to tell what it is.
const TELLING_BYTES: usize = 1 << 10;
const TITLE_CHARACTERS: usize = 80;

const SSE_FIELDS: [&[u8]; 5] = [b"data:", b"event:", b"id:", b"retry:", b":"];
const COMPRESSED: [&[u8]; 3] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"];

/// The start of the events.
pub(super) struct Body {
    pub framing: Framing,
    pub bytes: Vec<u8>,
    pub skipped_lines: u64,
}

/// Collects input until the framing is plain, dropping HTTP headers, leading blank lines and a
/// request that was logged above SSE.
#[derive(Default)]
pub(super) struct Preamble {
    bytes: Vec<u8>,
    /// Where the first line that may belong to the events begins.
    body: usize,
    /// Where the first line that has not been judged begins.
    cursor: usize,
    skipped_lines: u64,
    /// The status of the latest header block; redirects and proxies make several.
    status: Option<u16>,
    in_headers: bool,
}

impl Preamble {
    pub fn push(&mut self, chunk: &[u8], ended: bool) -> Result<Option<Body>, ReadError> {
        self.bytes.drain(..self.body);
        self.cursor -= std::mem::take(&mut self.body);
        self.bytes.extend_from_slice(chunk);

        let framing = self.find_framing(ended);
        let body = &self.bytes[self.body..];
        if framing.is_none() && !ended && body.len() <= SEARCH_BYTES {
            return Ok(None);
        }
        match (self.status, framing) {
            (Some(status @ 300..), _) => Err(ReadError::Status { status }),
            (_, Some(framing)) => {
                Ok(Some(Body { framing, bytes: body.to_vec(), skipped_lines: self.skipped_lines }))
            }
            (_, None) => Err(explain(body)),
        }
    }

    fn find_framing(&mut self, ended: bool) -> Option<Framing> {
        while self.cursor < self.bytes.len() {
            let at_body = self.cursor == self.body;
            let rest = &self.bytes[self.cursor..];
            let text = rest.trim_prefix(BYTE_ORDER_MARK);
            if !self.in_headers {
                if is_markup(&self.bytes[self.body..]) || is_binary(&self.bytes[self.body..]) {
                    return None;
                }
                let (start, limit) = (self.bytes.len() - text.len(), self.body + SEARCH_BYTES);
                let window = &text[..text.len().min(limit.saturating_sub(start))];
                if text.starts_with(b"{")
                    && let Some(length) =
                        measure_json_title(window, ended || self.bytes.len() > limit)?
                {
                    self.skip_to(start + length);
                    continue;
                }
                if let Some(framing) = framing_of(text) {
                    return Some(framing);
                }
                // What follows a bracket tells an array from a log line.
                if !ended && text.trim_ascii() == b"[" {
                    return None;
                }
            }

            let length = line_length(rest, ended)?;
            let line = text[..length - (rest.len() - text.len())].trim_ascii();
            let skip = if self.in_headers {
                self.in_headers = !line.is_empty();
                true
            } else if at_body && let Some(status) = status_of(line) {
                (self.status, self.in_headers) = (Some(status), true);
                true
            } else {
                at_body && line.is_empty()
            };
            self.cursor += length;
            if skip {
                self.skip_to(self.cursor);
            }
        }
        None
    }

    /// Drops the lines before `offset`, which is the start of a line.
    fn skip_to(&mut self, offset: usize) {
        while self.body < offset {
            self.body += line_length(&self.bytes[self.body..offset], true).unwrap_or(offset);
            self.skipped_lines += 1;
        }
        self.cursor = offset;
    }
}

/// The members that identify an AG-UI event or a harness line.
#[derive(Deserialize)]
struct EventKeys {
    r#type: Option<IgnoredAny>,
    occurred_at: Option<IgnoredAny>,
}

/// If `text` starts with JSON that is no event and has SSE or an HTTP response below it, returns
/// the offset of that. The outer `None` means that more input is needed.
fn measure_json_title(text: &[u8], is_final: bool) -> Option<Option<usize>> {
    let incomplete = is_final.then_some(None);
    let mut rest = text;
    loop {
        if rest.starts_with(b"{") {
            let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
            match values.next() {
                Some(Ok(EventKeys { r#type: None, occurred_at: None })) => {}
                Some(Err(error)) if error.is_eof() => return incomplete,
                _ => return Some(None),
            }
            rest = &rest[values.byte_offset()..];
        } else if rest.starts_with(b"HTTP/") || framing_of(rest) == Some(Framing::Sse) {
            return Some(Some(text.len() - rest.len()));
        } else if framing_of(rest).is_some() {
            return Some(None);
        }
        let Some(length) = line_length(rest, false) else { return incomplete };
        rest = &rest[length..];
    }
}

/// The length of the first line with its ending, if that has arrived.
fn line_length(text: &[u8], ended: bool) -> Option<usize> {
    match memchr2(b'\n', b'\r', text).map(|at| (at, &text[at..])) {
        Some((at, [b'\r', b'\n', ..])) => Some(at + 2),
        Some((_, [b'\r'])) | None => ended.then_some(text.len()),
        Some((at, _)) => Some(at + 1),
    }
}

/// The framing that a line starting with `text` proves.
fn framing_of(text: &[u8]) -> Option<Framing> {
    let indent = text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    match &text[indent..] {
        [b'{', next, ..] if *next != 0 => Some(Framing::JsonLines),
        [b'[', rest @ ..] if super::json::opens_array(rest) == Some(true) => {
            Some(Framing::JsonLines)
        }
        _ => SSE_FIELDS.iter().any(|field| text.starts_with(field)).then_some(Framing::Sse),
    }
}

fn status_of(line: &[u8]) -> Option<u16> {
    let line = str::from_utf8(line.strip_prefix(b"HTTP/")?).ok()?;
    line.split_ascii_whitespace().nth(1)?.parse().ok()
}

fn is_markup(body: &[u8]) -> bool {
    let body = body.trim_prefix(BYTE_ORDER_MARK);
    matches!(body.trim_ascii_start(), [b'<', b'!' | b'?' | b'a'..=b'z' | b'A'..=b'Z', ..])
}

fn is_binary(body: &[u8]) -> bool {
    body.first() == Some(&0) || COMPRESSED.iter().any(|magic| body.starts_with(magic))
}

/// Says what a file with no events is.
fn explain(body: &[u8]) -> ReadError {
    let start = &body[..body.len().min(TELLING_BYTES)];
    // The decoder passes on a UTF-16 mark that nothing follows.
    let reason = if matches!(body, [] | [0xff, 0xfe] | [0xfe, 0xff]) {
        return ReadError::Empty;
    } else if is_markup(body) {
        return ReadError::Html { title: title_of(body) };
    } else if COMPRESSED.iter().any(|magic| body.starts_with(magic)) {
        "it is compressed; unpack it first"
    } else if start.contains(&0) {
        "it is binary, or UTF-16 without a byte-order mark; save it as UTF-8 text"
    } else if memmem::find(start, b"data:").is_some() {
        "`data:` must stand at the very start of its line"
    } else {
        "no line begins with `data:` or `{`"
    };
    ReadError::NotEvents { reason }
}

fn title_of(page: &[u8]) -> Option<String> {
    let start = memmem::find(&page.to_ascii_lowercase(), b"<title>")? + "<title>".len();
    let title = String::from_utf8_lossy(page[start..].split(|&byte| byte == b'<').next()?);
    let words: Vec<_> = title.split_whitespace().collect();
    (!words.is_empty()).then(|| truncate(&redact_leaks(&words.join(" ")), TITLE_CHARACTERS))
}
