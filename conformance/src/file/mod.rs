//! Reads a stream of events from a file as people save it.
//!
//! The layout is told from the content, never from the name: SSE, JSON Lines, a JSON array or
//! pretty-printed objects. A byte-order mark, UTF-16, any line ending, blank lines, a missing
//! final newline, the header block of `curl -i` and a JSON request above SSE make no difference.

mod json;
mod layout;

use std::fmt;
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, OnceLock};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use wire_core::{Frame, FrameError, FrameReader, Framing, Json, Limits};

use self::json::JsonSplitter;
use self::layout::Preamble;

const READ_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Why a file, or one frame of it, cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The source failed. Every other error is the fault of the content.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// There is nothing but white space.
    #[error("the input is empty: it holds no events")]
    Empty,
    /// The file is a web page, as servers and proxies send for errors and logins.
    #[error(
        "this is an HTML page{}, not a stream of events; check the address and the credentials",
        title.as_ref().map(|title| format!(" titled \"{title}\"")).unwrap_or_default()
    )]
    Html {
        /// The page's title.
        title: Option<String>,
    },
    /// The file is a saved HTTP response that did not start a run.
    #[error(
        "this is an HTTP response with status {status}, not a stream of events; \
         its body may say what the server wants"
    )]
    Status {
        /// The response's status code.
        status: u16,
    },
    /// The file is something else.
    #[error("this is neither SSE nor JSON: {reason}")]
    NotEvents {
        /// What it looks like instead.
        reason: &'static str,
    },
    /// One frame is too large or not UTF-8. The frames after it can still be read.
    #[error(transparent)]
    Frame(#[from] FrameError),
}

/// Splits a saved stream into frames, in memory bounded by the largest one.
///
/// Only [`fill`](Self::fill) waits for input, so a caller that flushes its output before each
/// call keeps pace with a live pipe.
///
/// ```
/// use wire_conformance::file::FileReader;
///
/// let saved = "[\n  {\"type\": \"RUN_ERROR\",\n   \"message\": \"No.\"}\n]";
/// let mut reader = FileReader::new(saved.as_bytes());
/// let mut lines = Vec::new();
/// while reader.fill()? {
///     while let Some(frame) = reader.next_frame()? {
///         lines.push(frame.line);
///     }
/// }
/// assert_eq!(lines, [2]);
/// # Ok::<(), wire_conformance::file::ReadError>(())
/// ```
pub struct FileReader<R> {
    source: DecodeReaderBytes<FirstByte<R>, Vec<u8>>,
    first_byte: Arc<OnceLock<u8>>,
    chunk: Box<[u8]>,
    limits: Limits,
    stage: Stage,
    /// The lines that came before the first byte that the splitter got.
    skipped_lines: u64,
    ended: bool,
}

enum Stage {
    Undecided(Preamble),
    Sse(FrameReader),
    Json(JsonSplitter),
}

impl<R: Read> FileReader<R> {
    /// Reads from `source`, which needs no buffer of its own.
    pub fn new(source: R) -> Self {
        let first_byte = Arc::default();
        let source = FirstByte { source, seen: Arc::clone(&first_byte) };
        Self {
            source: DecodeReaderBytesBuilder::new().utf8_passthru(true).build(source),
            first_byte,
            chunk: vec![0; READ_BYTES].into(),
            limits: Limits::DEFAULT,
            stage: Stage::Undecided(Preamble::default()),
            skipped_lines: 0,
            ended: false,
        }
    }

    /// Replaces the limit on the size of one frame.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// How the events are framed, once enough has been read to tell. Every layout of plain JSON
    /// counts as JSON Lines.
    pub fn framing(&self) -> Option<Framing> {
        match self.stage {
            Stage::Undecided(_) => None,
            Stage::Sse(_) => Some(Framing::Sse),
            Stage::Json(_) => Some(Framing::JsonLines),
        }
    }

    /// Waits for more input. Take frames until there are none, then call it again, until it
    /// returns `false`.
    ///
    /// # Errors
    ///
    /// If the source fails or holds no stream of events. Nothing can be read after that.
    pub fn fill(&mut self) -> Result<bool, ReadError> {
        if self.ended {
            return Ok(false);
        }
        self.read_chunk().inspect_err(|_| self.ended = true)?;
        Ok(true)
    }

    fn read_chunk(&mut self) -> Result<(), ReadError> {
        let length = match self.source.read(&mut self.chunk) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        };
        self.ended = length == 0;
        let chunk = &self.chunk[..length];

        let Stage::Undecided(preamble) = &mut self.stage else {
            self.stage.push(chunk, self.ended);
            return Ok(());
        };
        if let Some(body) = preamble.push(chunk, self.ended)? {
            self.skipped_lines = body.skipped_lines;
            self.stage = match body.framing {
                Framing::Sse => Stage::Sse(FrameReader::new(Framing::Sse).limits(self.limits)),
                Framing::JsonLines => Stage::Json(JsonSplitter::new(self.limits.event_bytes)),
            };
            self.stage.push(&body.bytes, self.ended);
        }
        Ok(())
    }

    /// The next frame of what has been read, with its line in the file.
    ///
    /// A frame need not be valid JSON: a broken line is a frame of its own, and the line after
    /// it is the next. `carriage_return` is set only for SSE that was not saved as UTF-16, and
    /// `unterminated` only if the file ends inside a JSON value or before an SSE frame's blank line.
    ///
    /// # Errors
    ///
    /// If the frame is too large or not UTF-8. The next call goes on with the following frame.
    #[inline]
    pub fn next_frame(&mut self) -> Result<Option<Frame<'_>>, FrameError> {
        let is_sse = matches!(self.stage, Stage::Sse(_));
        let next = match &mut self.stage {
            Stage::Undecided(_) => return Ok(None),
            Stage::Sse(frames) => frames.next_frame(),
            Stage::Json(values) => values.next_frame(),
        };
        match next {
            Ok(None) => Ok(None),
            Ok(Some(mut frame)) => {
                frame.line += self.skipped_lines;
                // A shell that transcodes to UTF-16 writes its own line endings, too.
                frame.carriage_return =
                    frame.carriage_return && !matches!(self.first_byte.get(), Some(0xfe | 0xff));
                // Only SSE needs a terminator after its last frame.
                frame.unterminated =
                    frame.unterminated && (is_sse || Json::parse(frame.data).is_err());
                Ok(Some(frame))
            }
            Err(mut error) => {
                error.line += self.skipped_lines;
                Err(error)
            }
        }
    }
}

impl<R> fmt::Debug for FileReader<R> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reader = out.debug_struct("FileReader");
        reader.field("limits", &self.limits).field("ended", &self.ended).finish_non_exhaustive()
    }
}

impl Stage {
    fn push(&mut self, bytes: &[u8], last: bool) {
        match self {
            Self::Undecided(_) => {}
            Self::Sse(frames) => {
                frames.push(bytes);
                if last {
                    frames.finish();
                }
            }
            Self::Json(values) => values.push(bytes, last),
        }
    }
}

/// Notes the first byte, since the decoder does not tell which byte-order mark it removed.
struct FirstByte<R> {
    source: R,
    seen: Arc<OnceLock<u8>>,
}

impl<R: Read> Read for FirstByte<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        if length > 0 {
            self.seen.get_or_init(|| buffer[0]);
        }
        Ok(length)
    }
}

/// A whole small file as UTF-8, whether it was saved with a byte-order mark or as UTF-16.
pub(crate) fn text_of(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}
