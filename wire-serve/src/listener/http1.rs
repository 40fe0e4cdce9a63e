//! Finds HTTP/1 message boundaries in a connection's bytes, to tell when it awaits a request.
//!
//! `axum::serve` does not expose hyper's header read timeout, and the edge does not see requests
//! for the host's own routes, so only the bytes can tell. The result drives timers alone: hyper
//! validates the messages, and closes the connection on a malformed one.

use std::collections::VecDeque;
use std::mem;

use memchr::memchr;

/// What a connection without a request in progress is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    /// The first request's head, or the rest of a later one.
    RequestHead,
    /// The first byte of another request.
    NextRequest,
}

#[derive(Default)]
pub(super) struct Tracker {
    request: Parser,
    response: Parser,
    /// For each request without a complete response, whether its method is HEAD.
    pending_requests: VecDeque<bool>,
    /// Whether a request's head has ended, and no byte of the next has been read.
    is_after_head: bool,
}

impl Tracker {
    #[inline]
    pub fn get_wait(&self) -> Option<Wait> {
        if !self.pending_requests.is_empty() || self.is_opaque() {
            return None;
        }
        match self.request.state {
            State::StartLine if self.is_after_head => Some(Wait::NextRequest),
            State::StartLine | State::Headers(_) => Some(Wait::RequestHead),
            _ => None,
        }
    }

    #[inline]
    pub fn record_read(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.is_opaque() {
            self.is_after_head &= self.request.state != State::StartLine;
            let was_in_head = matches!(self.request.state, State::Headers(_));
            self.request.advance(&mut bytes, false);
            if was_in_head && !matches!(self.request.state, State::Headers(_)) {
                self.pending_requests.push_back(self.request.kind == Kind::HeadRequest);
                self.is_after_head = true;
            }
        }
    }

    #[inline]
    pub fn record_write(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.is_opaque() {
            let was_between_messages = self.response.state == State::StartLine;
            // Anything but a status line is HTTP/2, or TLS that the host layered on top.
            if was_between_messages && self.response.partial_line.is_empty() && bytes[0] != b'H' {
                self.response.state = State::UntilClose;
                return;
            }
            self.response.advance(&mut bytes, self.pending_requests.front() == Some(&true));
            let has_ended = !was_between_messages && self.response.state == State::StartLine;
            if has_ended && self.response.kind != Kind::InterimResponse {
                self.pending_requests.pop_front();
            }
        }
    }

    /// Whether the rest of the connection has no HTTP/1 framing, as after an upgrade.
    fn is_opaque(&self) -> bool {
        self.response.state == State::UntilClose
    }
}

/// One direction of a connection.
#[derive(Default)]
struct Parser {
    state: State,
    kind: Kind,
    /// A line that is split over reads or writes. hyper's limit on a head bounds it.
    partial_line: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    StartLine,
    Headers(Body),
    /// The remaining bytes of a body with `Content-Length`.
    Content(u64),
    ChunkSize,
    /// The remaining bytes of a chunk, with its CRLF.
    Chunk(u64),
    Trailers,
    UntilClose,
}

/// The framing that the headers so far declare.
#[derive(Clone, Copy, PartialEq)]
enum Body {
    Undeclared,
    Length(u64),
    Chunked,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Request,
    HeadRequest,
    Response,
    InterimResponse,
    EmptyResponse,
    UpgradeResponse,
}

impl Parser {
    /// Consumes at most one line, or one run of body bytes.
    #[inline]
    fn advance(&mut self, bytes: &mut &[u8], is_response_to_head: bool) {
        if let State::Content(remaining) | State::Chunk(remaining) = &mut self.state {
            let length = (*remaining).min(bytes.len() as u64);
            *remaining -= length;
            *bytes = &bytes[length as usize..];
            match self.state {
                State::Content(0) => self.state = State::StartLine,
                State::Chunk(0) => self.state = State::ChunkSize,
                _ => {}
            }
        } else if let Some(end) = memchr(b'\n', bytes) {
            let mut joined = mem::take(&mut self.partial_line);
            let mut line = &bytes[..end];
            if !joined.is_empty() {
                joined.extend_from_slice(line);
                line = &joined;
            }
            self.state = self.parse_line(line.trim_ascii(), is_response_to_head);
            *bytes = &bytes[end + 1..];
        } else {
            self.partial_line.extend_from_slice(mem::take(bytes));
        }
    }

    /// Returns the state after `line`.
    fn parse_line(&mut self, line: &[u8], is_response_to_head: bool) -> State {
        match (self.state, line) {
            // The HTTP/2 preface is complete only after its second line, `SM`.
            (State::StartLine, b"" | b"PRI * HTTP/2.0") => State::StartLine,
            (State::StartLine, _) => {
                self.kind = classify_start_line(line);
                State::Headers(Body::Undeclared)
            }
            (State::Headers(body), b"") => match (self.kind, body) {
                (Kind::UpgradeResponse, _) => State::UntilClose,
                (Kind::InterimResponse | Kind::EmptyResponse, _) => State::StartLine,
                _ if is_response_to_head => State::StartLine,
                (Kind::Response, Body::Undeclared) => State::UntilClose,
                (_, Body::Undeclared | Body::Length(0)) => State::StartLine,
                (_, Body::Length(length)) => State::Content(length),
                (_, Body::Chunked) => State::ChunkSize,
            },
            (State::Headers(Body::Undeclared | Body::Length(_)), _) => {
                let (name, value) = line.split_at(memchr(b':', line).map_or(0, |index| index + 1));
                if name.eq_ignore_ascii_case(b"transfer-encoding:") {
                    State::Headers(Body::Chunked)
                } else if name.eq_ignore_ascii_case(b"content-length:") {
                    State::Headers(Body::Length(parse_number(value.trim_ascii(), 10)))
                } else {
                    self.state
                }
            }
            (State::ChunkSize, _) => match parse_number(line, 16) {
                0 => State::Trailers,
                size => State::Chunk(size.saturating_add(2)),
            },
            (State::Trailers, b"") => State::StartLine,
            (state, _) => state,
        }
    }
}

fn classify_start_line(line: &[u8]) -> Kind {
    match line.strip_prefix(b"HTTP/1.").and_then(|rest| rest.get(2..5)) {
        Some(b"101") => Kind::UpgradeResponse,
        Some([b'1', ..]) => Kind::InterimResponse,
        Some(b"204" | b"304") => Kind::EmptyResponse,
        Some(_) => Kind::Response,
        None if line.starts_with(b"HEAD ") => Kind::HeadRequest,
        None => Kind::Request,
    }
}

/// The value of the leading digits.
fn parse_number(text: &[u8], radix: u32) -> u64 {
    let digits = text.iter().map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold(0, |value, digit| value.saturating_mul(radix.into()).saturating_add(digit.into()))
}

#[cfg(test)]
mod tests {
    use super::Wait::{NextRequest, RequestHead};
    use super::*;

    const GET: &str = ">GET / HTTP/1.1\r\nhost: x\r\n\r\n";
    const OK: &str = "<HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\na\n\nb";
    const STREAM: &str =
        "<HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nA\r\nabc\r\n0\r\n\r\n\r\n";

    /// Each step is read from the client (`>`) or written to it (`<`).
    #[test]
    fn the_wait_state_is_the_same_in_any_chunking() {
        let post = ">POST / HTTP/1.1\ncontent-length:  0019\n\nGET / HTTP/1.1\r\n\r\n.";
        let chunked = ">POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\n\n\n\r\n0\r\nx: y\r\n\r\n";
        let cases: &[(&[&str], Option<Wait>)] = &[
            (&[], Some(RequestHead)),
            (&[">\r\n\r\nGET / HTTP/1.1\r\n"], Some(RequestHead)),
            (&[GET], None),
            (&[GET, OK], Some(NextRequest)),
            (&[GET, OK, ">\r\n"], Some(RequestHead)),
            (&[GET, ">GET /", OK], Some(RequestHead)),
            (&[GET, GET, OK], None),
            (&[GET, GET, OK, OK], Some(NextRequest)),
            (&[GET, STREAM], None),
            (&[GET, STREAM, "<0\r\n\r\n"], Some(NextRequest)),
            (&[post, OK], Some(NextRequest)),
            (&[chunked, OK], Some(NextRequest)),
            (&[post, "<HTTP/1.1 100 Continue\r\n\r\n"], None),
            (&[GET, "<HTTP/1.1 204 No Content\r\n\r\n"], Some(NextRequest)),
            (&[">HEAD / HTTP/1.1\r\n\r\n", OK.trim_suffix("a\n\nb")], Some(NextRequest)),
            (&[GET, "<HTTP/1.0 200 OK\r\n\r\n"], None),
            (&[GET, "<HTTP/1.1 101 Switching Protocols\r\n\r\n", OK, ">GET"], None),
            (&[">PRI * HTTP/2.0\r\n\r\n"], Some(RequestHead)),
            (&[">\x16\x03\x01", "<\x16\x03\x03"], None),
        ];
        for (steps, expected) in cases {
            for chunk_bytes in [1, 2, 7, 1000] {
                let mut tracker = Tracker::default();
                for (direction, text) in steps.iter().map(|step| step.split_at(1)) {
                    text.as_bytes().chunks(chunk_bytes).for_each(|chunk| match direction {
                        ">" => tracker.record_read(chunk),
                        _ => tracker.record_write(chunk),
                    });
                }
                assert_eq!(tracker.get_wait(), *expected, "{steps:?} in chunks of {chunk_bytes}");
            }
        }
    }
}
