//! Splits a harness's stdout into lines. Blank lines are kept, so that line numbers are true.

use std::mem;

use anyhow::{Result, anyhow, ensure};

pub struct LineSplitter {
    max_line_bytes: usize,
    line: Vec<u8>,
    /// Of the current line, from 1.
    line_number: u64,
    /// Whether the current line was reported as too long, and its remainder is discarded.
    is_discarding: bool,
}

impl LineSplitter {
    pub fn new(max_line_bytes: usize) -> Self {
        Self { max_line_bytes, line: Vec::new(), line_number: 1, is_discarding: false }
    }

    /// Consumes `chunk` up to its first line feed. Returns the byte count, and the line if it is
    /// complete or already too long.
    pub fn push_chunk(&mut self, chunk: &[u8]) -> (usize, Option<Result<String>>) {
        let end = memchr::memchr(b'\n', chunk);
        let mut result = None;
        if !self.is_discarding {
            self.line.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
            if end.is_some() || self.is_too_long() {
                result = Some(self.take_line());
                self.is_discarding = true;
            }
        }
        if end.is_some() {
            (self.line_number, self.is_discarding) = (self.line_number + 1, false);
        }
        (end.map_or(chunk.len(), |end| end + 1), result)
    }

    /// Returns a last line that has no line feed.
    pub fn finish(&mut self) -> Option<Result<String>> {
        (!self.line.is_empty()).then(|| self.take_line())
    }

    fn is_too_long(&self) -> bool {
        self.line.trim_suffix(b"\r").len() > self.max_line_bytes
    }

    fn take_line(&mut self) -> Result<String> {
        let Self { line_number, max_line_bytes, .. } = *self;
        let (is_too_long, mut line) = (self.is_too_long(), mem::take(&mut self.line));
        ensure!(
            !is_too_long,
            "line {line_number} of the harness's output is longer than {max_line_bytes} bytes; \
             see --max-event-bytes"
        );
        line.pop_if(|byte| *byte == b'\r');
        let mut line = String::from_utf8(line).map_err(|error| {
            let offset = error.utf8_error().valid_up_to();
            anyhow!("line {line_number} of the harness's output is not UTF-8 at byte {offset}")
        })?;
        if line_number == 1 && line.starts_with('\u{feff}') {
            line.remove(0);
        }
        Ok(line)
    }
}
