//! JSON strings.

use std::borrow::Cow;

use crate::{DecodeError, NoteKind, Reader, blocks};

/// From this length on, a string is worth reading in blocks.
const LONG: usize = 64;

/// The position of the first quote, backslash or control byte from `at`, or the end.
#[inline(always)]
fn plain_end(bytes: &[u8], mut at: usize) -> usize {
    let long = at + LONG;
    while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        if let Some(offset) = first_special(u64::from_le_bytes(*word)) {
            return at + offset;
        }
        at += 8;
        if at == long {
            at += blocks::pass_plain(&bytes[at..]);
        }
    }
    // The last string of a document ends here. The zeros that are shifted in count as controls.
    if let (Some(word), left @ 1..) = (bytes.last_chunk(), bytes.len().saturating_sub(at)) {
        return at + first_special(u64::from_le_bytes(*word) >> (64 - 8 * left)).unwrap_or(left);
    }
    while bytes.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')) {
        at += 1;
    }
    at
}

/// The first of eight bytes that is a quote, a backslash or a control character.
#[inline(always)]
pub(crate) fn first_special(word: u64) -> Option<usize> {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    // A subtraction sets the high bit of each byte that was too small. Flipping bit 1 makes the
    // quote (0x22) the neighbour of the controls (0x00 to 0x1f).
    let quote_or_control = (word ^ (ONES * 0x02)).wrapping_sub(ONES * 0x21);
    let backslash = (word ^ (ONES * b'\\' as u64)).wrapping_sub(ONES);
    let found = (quote_or_control | backslash) & !word & (ONES * 0x80);
    (found != 0).then(|| found.trailing_zeros() as usize / 8)
}

/// Says when a string that has escapes is read in blocks: once it has proved long, and not again
/// at once where that got nowhere, as in text that is all `\u` escapes.
struct Pace {
    next_leap: usize,
}

impl Pace {
    #[inline]
    fn new(start: usize) -> Self {
        Self { next_leap: start + LONG }
    }

    /// The position after `at` and as many bytes as `read` takes, if it is time to try.
    #[inline]
    fn leap(&mut self, at: usize, read: impl FnOnce(usize) -> usize) -> usize {
        if at < self.next_leap {
            return at;
        }
        let length = read(at);
        if length < LONG {
            self.next_leap = at + 8 * LONG;
        }
        at + length
    }
}

/// The position after the closing quote of a valid string whose content starts at `at`.
pub(crate) fn string_end(bytes: &[u8], mut at: usize) -> usize {
    let mut pace = Pace::new(at);
    loop {
        at = plain_end(bytes, at);
        match bytes.get(at) {
            Some(b'\\') => {
                at = pace.leap(at + 2, |at| blocks::pass_simple(bytes.get(at..).unwrap_or(&[])))
            }
            Some(_) => return at + 1,
            None => return bytes.len(),
        }
    }
}

/// The lone surrogates that began and ended a string.
type Halves = (Option<u16>, Option<u16>);

impl<'de> Reader<'de> {
    /// Reads a string, which is borrowed unless it has escapes.
    #[inline(always)]
    pub fn string(&mut self) -> Result<Cow<'de, str>, DecodeError> {
        match self.plain_string() {
            Some(text) => Ok(Cow::Borrowed(text)),
            None => self.unescape().map(Cow::Owned),
        }
    }

    /// Reads the next value if it is a string with no escape. The result fits in registers.
    #[inline]
    fn plain_string(&mut self) -> Option<&'de str> {
        if self.next_byte() != Some(b'"') {
            return None;
        }
        let start = self.at + 1;
        let end = plain_end(self.text.as_bytes(), start);
        if self.text.as_bytes().get(end) != Some(&b'"') {
            return None;
        }
        self.at = end + 1;
        self.text.get(start..end)
    }

    /// Reads the next key and its colon if they are written in the usual way.
    #[inline]
    pub(super) fn plain_key(&mut self, object: usize) -> Option<&'de str> {
        let bytes = self.text.as_bytes();
        let separator = if self.at == object { b'{' } else { b',' };
        let start = match *bytes.get(self.at..)? {
            [first, b'"', ..] if first == separator => self.at + 2,
            [first, b' ', b'"', ..] if first == separator => self.at + 3,
            _ => return None,
        };
        let end = plain_end(bytes, start);
        bytes.get(end..)?.starts_with(b"\":").then_some(())?;
        self.at = end + 2;
        self.text.get(start..end)
    }

    /// Checks the string that starts here.
    #[inline]
    pub(super) fn pass_string(&mut self) -> Result<(), DecodeError> {
        let start = self.at + 1;
        self.at = plain_end(self.text.as_bytes(), start);
        if self.eat("\"") { Ok(()) } else { self.pass_escapes(start) }
    }

    #[inline(never)]
    fn pass_escapes(&mut self, start: usize) -> Result<(), DecodeError> {
        let (bytes, mut pace) = (self.text.as_bytes(), Pace::new(start));
        while !self.eat("\"") {
            self.escape()?;
            while self.byte() == Some(b'\\') {
                self.escape()?;
            }
            self.at = plain_end(bytes, pace.leap(self.at, |at| blocks::pass_simple(&bytes[at..])));
        }
        Ok(())
    }

    #[inline(never)]
    fn unescape(&mut self) -> Result<String, DecodeError> {
        if self.byte() != Some(b'"') {
            return Err(self.invalid("a string"));
        }
        let start = self.at + 1;
        self.at = plain_end(self.text.as_bytes(), start);
        let mut text = String::with_capacity(self.at - start + 24);
        let (mut plain_from, mut pace, mut lone) = (start, Pace::new(start), None);
        loop {
            text.push_str(&self.text[plain_from..self.at]);
            if self.eat("\"") {
                break;
            }
            // Python writes all text that is not ASCII as one escape after another.
            loop {
                let unit = self.escape()?;
                text.push(match char::from_u32(unit.into()) {
                    Some(character) => character,
                    None => self.surrogate(unit, start, &mut lone),
                });
                if self.byte() != Some(b'\\') {
                    break;
                }
            }
            plain_from = pace.leap(self.at, |at| blocks::unescape(&self.text[at..], &mut text));
            self.at = plain_end(self.text.as_bytes(), plain_from);
        }
        // The text may be kept for long, and doubling has left up to as much again unused.
        if text.capacity() - text.len() > (text.len() / 8).clamp(64, 4096) {
            text.shrink_to_fit();
        }
        if let Some((leading, trailing)) = lone {
            self.note(NoteKind::LoneSurrogate { leading, trailing }, start - 1);
        }
        Ok(text)
    }

    /// The character that `first` makes with the next escape. If it stands alone, at an end of the
    /// string that began at `start`, it is recorded in `lone`.
    #[inline(never)]
    fn surrogate(&mut self, first: u16, start: usize, lone: &mut Option<Halves>) -> char {
        let after = self.at;
        let second = (self.byte() == Some(b'\\')).then(|| self.escape().ok()).flatten();
        if let Some(pair) =
            second.and_then(|second| char::decode_utf16([first, second]).next()?.ok())
        {
            return pair;
        }
        self.at = after;
        let (leading, trailing) = lone.get_or_insert_default();
        match first {
            0xdc00.. if after == start + r"\udc00".len() => *leading = Some(first),
            ..0xdc00 if self.byte() == Some(b'"') => *trailing = Some(first),
            _ => {}
        }
        char::REPLACEMENT_CHARACTER
    }

    /// Reads an escape, as a UTF-16 unit. Anything else that stops a string is an error.
    #[inline(always)]
    fn escape(&mut self) -> Result<u16, DecodeError> {
        let (unit, length) = match self.text.as_bytes()[self.at..] {
            [b'\\', b'u', a, b, c, d, ..] if let Some(unit) = hex([a, b, c, d]) => (unit, 6),
            [b'\\', b'n', ..] => (b'\n'.into(), 2),
            [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (byte.into(), 2),
            [b'\\', b't', ..] => (b'\t'.into(), 2),
            [b'\\', b'r', ..] => (b'\r'.into(), 2),
            [b'\\', b'b', ..] => (0x08, 2),
            [b'\\', b'f', ..] => (0x0c, 2),
            [b'\\', _, ..] => return Err(self.syntax("a valid escape")),
            [] | [b'\\'] => return Err(self.syntax("a closing quote")),
            _ => return Err(self.syntax("an escape for this control character")),
        };
        self.at += length;
        Ok(unit)
    }
}

#[inline(always)]
fn hex(digits: [u8; 4]) -> Option<u16> {
    // All bits are set for what is no digit, so one test at the end does for all four.
    const VALUES: [i8; 256] = {
        let (mut values, mut byte) = ([-1; 256], 0);
        while byte < 256 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value as i8;
            }
            byte += 1;
        }
        values
    };
    let [a, b, c, d] = digits.map(|digit| i32::from(VALUES[usize::from(digit)]));
    u16::try_from(a << 12 | b << 8 | c << 4 | d).ok()
}
