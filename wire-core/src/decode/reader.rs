//! A pull parser over one JSON document.

use std::borrow::Cow;
use std::str::FromStr;

use super::path::Tracer;
use crate::{DecodeError, DecodeErrorKind, Limits, Note, NoteKind, WireDecode};

/// Notes of unknown material stop here, so that a large document cannot multiply them. Those that
/// change what a known field means get as many again.
const MAX_NOTES: usize = 100;

/// Reads one JSON document, with options, and tells what it passed over.
///
/// A method fails if the text is not JSON, passes the [`Limits`], or holds another kind of value
/// than it reads. Only [`document`](Self::document) and [`event`](Self::event) add the error's
/// [`path`](DecodeError::path); the others are for a [`WireDecode`] by hand, which passes it on.
///
/// ```
/// use wire_core::{NoteKind, Reader, WireValue};
///
/// #[derive(WireValue)]
/// #[wire(decode)]
/// struct Usage {
///     tokens: u64,
/// }
///
/// let mut reader = Reader::new(r#"[{"tokens": 7, "cost": 0.1}]"#);
/// let usage: Vec<Usage> = reader.document()?;
/// assert_eq!(usage[0].tokens, 7);
/// assert_eq!(reader.notes_with_paths().next().unwrap().1, "[0].cost");
/// # Ok::<(), wire_core::DecodeError>(())
/// ```
#[derive(Debug)]
pub struct Reader<'de> {
    pub(super) text: &'de str,
    pub(super) at: usize,
    pub(super) depth: usize,
    limits: Limits,
    strips_unknown: bool,
    saw_space: bool,
    notes: Vec<Note>,
}

/// The kinds of JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "JSON defines them")]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// A place to return to.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub(super) at: usize,
    depth: usize,
    notes: usize,
}

impl<'de> Reader<'de> {
    /// A reader with the default limits.
    #[inline]
    pub fn new(text: &'de str) -> Self {
        let limits = Limits::DEFAULT;
        Self {
            text,
            at: 0,
            depth: 0,
            limits,
            strips_unknown: false,
            saw_space: false,
            notes: Vec::new(),
        }
    }

    /// Sets the limits.
    #[must_use]
    #[inline]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Makes an unknown enum value or union tag remove the nearest optional field or list element
    /// that holds it, with a note. Where there is none, it is still an error.
    #[must_use]
    #[inline]
    pub fn strip_unknown(mut self) -> Self {
        self.strips_unknown = true;
        self
    }

    /// Reads the whole text as one value.
    #[inline]
    pub fn document<T: WireDecode<'de>>(&mut self) -> Result<T, DecodeError> {
        self.whole(T::decode)
    }

    /// What was skipped or mended, also when reading failed. The first 100 are always kept.
    #[inline]
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Each note, and the way to its value, such as `messages[2].content`.
    pub fn notes_with_paths(&self) -> impl Iterator<Item = (&Note, String)> {
        let mut tracer = Tracer::new(self.text);
        self.notes.iter().map(move |note| (note, tracer.path_at(note.offset)))
    }

    /// Reads the next value.
    #[inline]
    pub fn value<T: WireDecode<'de>>(&mut self) -> Result<T, DecodeError> {
        T::decode(self)
    }

    /// Whether only white space is left.
    #[inline]
    pub fn is_at_end(&mut self) -> bool {
        self.next_byte().is_none()
    }

    /// The kind of the next value, which stays unread.
    #[inline]
    pub fn peek(&mut self) -> Result<Kind, DecodeError> {
        let byte = self.next_byte();
        kind_of(byte).ok_or_else(|| self.syntax("a value"))
    }

    /// Checks the next value and gives its text.
    pub fn skip(&mut self) -> Result<&'de str, DecodeError> {
        self.next_byte();
        let start = self.at;
        self.pass_value()?;
        Ok(&self.text[start..self.at])
    }

    /// Reads an object. `each` gets a key, and must read or skip its value.
    #[inline]
    pub fn object(
        &mut self,
        mut each: impl FnMut(Cow<'de, str>, &mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        let start = self.open_object()?;
        while let Some(key) = self.next_key(start)? {
            each(key, self)?;
        }
        Ok(())
    }

    /// Reads an array. `each` must read or skip one element.
    #[inline]
    pub fn array(
        &mut self,
        mut each: impl FnMut(&mut Self) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        let start = self.open(b'[', "an array")?;
        while self.has_more(start, b']')? {
            each(self)?;
        }
        Ok(())
    }

    /// An error that says that the next value is not what was `expected`.
    #[cold]
    pub fn invalid(&self, expected: impl Into<Cow<'static, str>>) -> DecodeError {
        let mut ahead = Reader::new(self.text).limits(self.limits);
        (ahead.at, ahead.depth) = (self.at, self.depth);
        let kind = kind_of(ahead.next_byte());
        let offset = ahead.at;
        let found = match kind {
            Some(Kind::Array) => "an array",
            Some(Kind::Object) => "an object",
            _ if let Err(not_json) = ahead.pass_value() => return not_json,
            Some(Kind::Null) | None => "null",
            Some(Kind::Bool) => "a boolean",
            Some(Kind::Number) => "a number",
            Some(Kind::String) => "a string",
        };
        DecodeError::new(DecodeErrorKind::Invalid { expected: expected.into(), found }, offset)
    }

    #[inline]
    pub(super) fn whole<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        self.within_size()?;
        let result = read(self);
        if result.is_err() || !self.is_at_end() {
            return Err(self.located(result.err()));
        }
        result
    }

    #[inline]
    pub(super) fn within_size(&self) -> Result<(), DecodeError> {
        let limit = self.limits.event_bytes;
        if self.text.len() > limit {
            return Err(DecodeError::new(DecodeErrorKind::TooLarge { limit }, 0));
        }
        Ok(())
    }

    /// The final error of a document: the one that stopped it, or else the text that follows it.
    #[cold]
    pub(super) fn located(&self, error: Option<DecodeError>) -> DecodeError {
        error.unwrap_or_else(|| self.syntax("the end of the text")).locate(self.text)
    }

    #[inline(always)]
    pub(super) fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// Moves over white space to the next token, and gives its first byte.
    #[inline(always)]
    pub(super) fn next_byte(&mut self) -> Option<u8> {
        loop {
            match self.byte() {
                Some(byte) if byte > b' ' => return Some(byte),
                Some(b' ' | b'\n' | b'\r' | b'\t') => {
                    (self.at, self.saw_space) = (self.at + 1, true)
                }
                other => return other,
            }
        }
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, literal: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(literal.as_bytes());
        if found {
            self.at += literal.len();
        }
        found
    }

    #[inline]
    pub(crate) fn eat_null(&mut self) -> bool {
        self.next_byte() == Some(b'n') && self.eat("null")
    }

    #[cold]
    pub(super) fn syntax(&self, expected: &'static str) -> DecodeError {
        DecodeError::new(DecodeErrorKind::Syntax { expected }, self.at)
    }

    /// Enters an array or object and gives its position. The reader stays on the bracket, which
    /// stands where a comma does for later items.
    #[inline]
    fn open(&mut self, bracket: u8, expected: &'static str) -> Result<usize, DecodeError> {
        if self.next_byte() != Some(bracket) {
            return Err(self.invalid(expected));
        }
        let limit = self.limits.depth;
        if self.depth >= limit {
            return Err(DecodeError::new(DecodeErrorKind::TooDeep { limit }, self.at));
        }
        self.depth += 1;
        Ok(self.at)
    }

    /// Moves to the next item of the container that opened at `start`, or out of it.
    #[inline]
    fn has_more(&mut self, start: usize, close: u8) -> Result<bool, DecodeError> {
        let is_first = self.at == start;
        self.at += usize::from(is_first);
        match self.next_byte() {
            Some(byte) if byte == close => {
                (self.at, self.depth) = (self.at + 1, self.depth - 1);
                return Ok(false);
            }
            _ if is_first => {}
            Some(b',') => self.at += 1,
            _ => return Err(self.syntax(if close == b'}' { "`,` or `}`" } else { "`,` or `]`" })),
        }
        Ok(true)
    }

    #[inline]
    fn member_key<K>(
        &mut self,
        start: usize,
        read: impl FnOnce(&mut Self) -> Result<K, DecodeError>,
    ) -> Result<Option<K>, DecodeError> {
        if !self.has_more(start, b'}')? {
            return Ok(None);
        }
        if self.next_byte() != Some(b'"') {
            return Err(self.syntax("a key in double quotes"));
        }
        let key = read(self)?;
        if self.next_byte() != Some(b':') {
            return Err(self.syntax("`:`"));
        }
        self.at += 1;
        Ok(Some(key))
    }

    #[inline(always)]
    pub(super) fn next_key(&mut self, start: usize) -> Result<Option<Cow<'de, str>>, DecodeError> {
        match self.plain_key(start) {
            Some(key) => Ok(Some(Cow::Borrowed(key))),
            None => self.other_key(start),
        }
    }

    #[inline(never)]
    fn other_key(&mut self, start: usize) -> Result<Option<Cow<'de, str>>, DecodeError> {
        self.member_key(start, Self::string)
    }

    #[inline]
    pub(super) fn pass_value(&mut self) -> Result<(), DecodeError> {
        match self.next_byte() {
            Some(b'"') => self.pass_string(),
            Some(b'{' | b'[') => self.pass_container(),
            Some(b'-' | b'0'..=b'9') => self.number().map(drop),
            _ if self.eat("null") || self.eat("true") || self.eat("false") => Ok(()),
            _ => Err(self.syntax("a value")),
        }
    }

    #[inline(never)]
    fn pass_container(&mut self) -> Result<(), DecodeError> {
        if self.byte() == Some(b'[') {
            return self.array(Self::pass_value);
        }
        let start = self.open_object()?;
        while self.member_key(start, Self::pass_string)?.is_some() {
            self.pass_value()?;
        }
        Ok(())
    }

    /// As [`skip`](Self::skip), and whether there is white space between the value's tokens.
    pub(crate) fn skip_noting_space(&mut self) -> Result<(&'de str, bool), DecodeError> {
        self.next_byte();
        self.saw_space = false;
        Ok((self.skip()?, self.saw_space))
    }

    /// Reads the number that starts here, as text.
    #[inline]
    pub(super) fn number(&mut self) -> Result<&'de str, DecodeError> {
        let start = self.at;
        self.eat("-");
        if !self.eat("0") {
            self.digits()?;
        }
        if self.eat(".") {
            self.digits()?;
        }
        if matches!(self.byte(), Some(b'e' | b'E')) {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.digits()?;
        }
        Ok(&self.text[start..self.at])
    }

    #[inline]
    fn digits(&mut self) -> Result<(), DecodeError> {
        let count =
            self.text.as_bytes()[self.at..].iter().take_while(|b| b.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.syntax("a digit")) } else { Ok(()) }
    }

    /// Reads a value and converts it, or says that it is not what was `expected`.
    #[inline]
    pub(crate) fn converted<T: WireDecode<'de>, U>(
        &mut self,
        expected: &'static str,
        convert: impl FnOnce(T) -> Option<U>,
    ) -> Result<U, DecodeError> {
        let start = self.mark();
        convert(self.value()?).ok_or_else(|| {
            self.rewind(start);
            self.invalid(expected)
        })
    }

    pub(crate) fn parsed<T: FromStr>(&mut self, expected: &'static str) -> Result<T, DecodeError> {
        self.converted(expected, |text: Cow<'de, str>| text.parse().ok())
    }

    #[cold]
    pub(super) fn note(&mut self, kind: NoteKind, offset: usize) {
        // Many unknown fields must not displace the note of a dropped value, nor those a null's.
        let capacity = match kind {
            NoteKind::Null => 3 * MAX_NOTES,
            NoteKind::LoneSurrogate { .. } if self.depth <= 1 => 3 * MAX_NOTES,
            NoteKind::UnknownVariant { .. } => 2 * MAX_NOTES,
            _ => MAX_NOTES,
        };
        if self.notes.len() < capacity {
            self.notes.push(Note { kind, offset });
        }
    }

    /// Reads a value that [`strip_unknown`](Self::strip_unknown) may remove.
    #[inline]
    pub(super) fn removable<T: WireDecode<'de>>(&mut self) -> Result<Option<T>, DecodeError> {
        let start = self.mark();
        match T::decode(self) {
            Ok(value) => Ok(Some(value)),
            Err(error) => self.remove(start, error).map(|()| None),
        }
    }

    #[cold]
    fn remove(&mut self, start: Mark, error: DecodeError) -> Result<(), DecodeError> {
        match error.kind() {
            DecodeErrorKind::UnknownVariant { name, .. } if self.strips_unknown => {
                self.rewind(start);
                self.note(NoteKind::UnknownVariant { name: name.clone() }, start.at);
                self.pass_value()
            }
            _ => Err(error),
        }
    }
}

#[doc(hidden)]
impl Reader<'_> {
    /// The start of the next value.
    #[inline]
    pub fn mark(&mut self) -> Mark {
        self.next_byte();
        Mark { at: self.at, depth: self.depth, notes: self.notes.len() }
    }

    pub fn rewind(&mut self, mark: Mark) {
        (self.at, self.depth) = (mark.at, mark.depth);
        self.notes.truncate(mark.notes);
    }

    #[inline]
    pub fn open_object(&mut self) -> Result<usize, DecodeError> {
        self.open(b'{', "an object")
    }
}

#[inline]
fn kind_of(first_byte: Option<u8>) -> Option<Kind> {
    Some(match first_byte? {
        b'"' => Kind::String,
        b'{' => Kind::Object,
        b'[' => Kind::Array,
        b'-' | b'0'..=b'9' => Kind::Number,
        b't' | b'f' => Kind::Bool,
        b'n' => Kind::Null,
        _ => return None,
    })
}
