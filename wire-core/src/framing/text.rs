//! Turns chunks of bytes into text. Checking a chunk at once is far cheaper than frame by frame.

use std::collections::VecDeque;

/// Replaces each byte that is not UTF-8. A frame that contains one is reported, never returned.
const SUBSTITUTE: char = '\u{1a}';

#[derive(Debug, Default)]
pub(super) struct Decoder {
    /// The start of a character whose other bytes have yet to come.
    pending: Vec<u8>,
    /// For each unread line with invalid bytes, the offset in the text of the last of them.
    invalid_offsets: VecDeque<usize>,
}

impl Decoder {
    pub fn push(&mut self, chunk: &[u8], text: &mut String) {
        if self.pending.is_empty() {
            return self.decode(chunk, text);
        }
        let mut joined = std::mem::take(&mut self.pending);
        joined.extend_from_slice(chunk);
        self.decode(&joined, text);
    }

    fn decode(&mut self, bytes: &[u8], text: &mut String) {
        // Only the last three bytes can be a character that is cut short.
        let mut tail = bytes.len().saturating_sub(3)..bytes.len();
        let is_cut = |&at: &usize| {
            str::from_utf8(&bytes[at..])
                .is_err_and(|e| e.valid_up_to() == 0 && e.error_len().is_none())
        };
        let (whole, cut) = bytes.split_at(tail.find(is_cut).unwrap_or(bytes.len()));
        self.pending.extend_from_slice(cut);
        match simdutf8::basic::from_utf8(whole) {
            Ok(valid) => text.push_str(valid),
            Err(_) => self.decode_lossy(whole, text),
        }
    }

    #[cold]
    fn decode_lossy(&mut self, bytes: &[u8], text: &mut String) {
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            if !chunk.invalid().is_empty() {
                let is_same_line = |offset: &mut usize| !text[*offset..].contains(['\n', '\r']);
                self.invalid_offsets.pop_back_if(is_same_line);
                self.invalid_offsets.push_back(text.len());
                text.extend(chunk.invalid().iter().map(|_| SUBSTITUTE));
            }
        }
    }

    pub fn finish(&mut self, text: &mut String) {
        let truncated = std::mem::take(&mut self.pending);
        self.decode_lossy(&truncated, text);
    }

    /// Adjusts the offsets after the first `length` bytes of the text were removed.
    pub fn shift_offsets(&mut self, length: usize) {
        self.invalid_offsets.iter_mut().for_each(|offset| *offset = offset.saturating_sub(length));
    }

    #[inline]
    pub fn has_invalid_lines(&self) -> bool {
        !self.invalid_offsets.is_empty()
    }

    /// Whether the next line, which ends at offset `end`, was valid UTF-8. Call it once per line.
    #[inline]
    pub fn validate_line(&mut self, end: usize) -> bool {
        let mut is_valid = true;
        while self.invalid_offsets.pop_front_if(|offset| *offset <= end).is_some() {
            is_valid = false;
        }
        is_valid
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_chunking_gives_the_same_text() {
        let bytes = ["a潮🌊é".as_bytes(), b"\xe6\xbdb\xff\x80\xf0\x9f"].concat();
        for size in 1..=bytes.len() {
            let (mut decoder, mut text) = (Decoder::default(), String::new());
            bytes.chunks(size).for_each(|chunk| decoder.push(chunk, &mut text));
            decoder.finish(&mut text);
            assert_eq!(text.replace(SUBSTITUTE, "?"), "a潮🌊é??b????", "in chunks of {size}");
            assert_eq!(decoder.invalid_offsets.len(), 1, "one offset per line");
        }
    }
}
