//! Input parsing and frame recording for the targets that read a stream in chunks.

use wire_core::{Frame, FrameError, Limits};

/// A fuzz input: a stream, followed by three bytes of parameters.
pub struct StreamInput<'a> {
    pub bytes: &'a [u8],
    /// A size limit that is small enough for short inputs to exceed.
    pub small_limits: Limits,
    chunk_sizes: [usize; 2],
}

impl<'a> StreamInput<'a> {
    pub fn parse(input: &'a [u8]) -> Option<Self> {
        let (bytes, parameters) = input.split_last_chunk()?;
        let [limit, first_size, second_size] = parameters.map(usize::from);
        let small_limits = Limits::DEFAULT.with_event_bytes(limit);
        Some(Self { bytes, small_limits, chunk_sizes: [first_size + 1, second_size + 1] })
    }

    /// Splits the stream into chunks that alternate between the two sizes.
    pub fn split_into_chunks(&self) -> Vec<&'a [u8]> {
        let [first_size, second_size] = self.chunk_sizes;
        (self.bytes.chunks(first_size + second_size))
            .flat_map(|pair| <[_; 2]>::from(pair.split_at(first_size.min(pair.len()))))
            .filter(|chunk| !chunk.is_empty())
            .collect()
    }
}

/// A [`Frame`] that outlives its reader.
#[derive(Debug, PartialEq)]
pub struct OwnedFrame {
    pub data: String,
    pub line: u64,
    pub id: Option<String>,
    pub carriage_return: bool,
    pub unterminated: bool,
}

impl From<Frame<'_>> for OwnedFrame {
    fn from(frame: Frame<'_>) -> Self {
        let Frame { data, line, id, carriage_return, unterminated, .. } = frame;
        Self { data: data.into(), line, id: id.map(Into::into), carriage_return, unterminated }
    }
}

pub type FrameResult = Result<OwnedFrame, FrameError>;
