//! What derived decoders are made of: objects, tags and variants.

use std::borrow::Cow;

use super::Read;
use crate::walk::Key;
use crate::{DecodeError, DecodeErrorKind, Kind, Names, NoteKind, Reader, WireDecode};

/// A value that is read from an object's members, which it may share with others.
///
/// `start` is always the position of the object's opening brace.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be decoded as flattened members",
    note = "add `#[wire(decode)]` to the type"
)]
#[doc(hidden)]
pub trait DecodeMembers<'de>: Sized {
    /// The members that have been read so far.
    type PartlyRead;

    fn begin(reader: &mut Reader<'de>, start: usize) -> Read<Self::PartlyRead>;

    /// The fast path: reads members for as long as they are spelt as the encoder spells them.
    fn in_order(_: &mut Self::PartlyRead, _: &mut Reader<'de>, _start: usize) -> Read<()> {
        Ok(())
    }

    /// Reads the value if `key` is one of the type's. Maps take a key only once it is `left_over`.
    fn member(
        partial: &mut Self::PartlyRead,
        key: &str,
        left_over: bool,
        reader: &mut Reader<'de>,
    ) -> Read<bool>;

    fn names(_: &Self::PartlyRead) -> &'static Names {
        Names::NONE
    }

    fn finish(partial: Self::PartlyRead, start: usize) -> Read<Self>;
}

#[doc(hidden)]
impl<'de> Reader<'de> {
    /// Reads a whole object.
    #[inline]
    pub fn members<T: DecodeMembers<'de>>(&mut self) -> Read<T> {
        let start = self.open_object()?;
        let partial = T::begin(self, start)?;
        self.fill(partial, start)
    }

    /// Reads the rest of the object that opened at `start`.
    #[inline(always)]
    pub fn fill<T: DecodeMembers<'de>>(
        &mut self,
        mut partial: T::PartlyRead,
        start: usize,
    ) -> Read<T> {
        T::in_order(&mut partial, self, start)?;
        if !self.eat("}") {
            // Moved, not lent, so that on the usual path the fields can stay in registers.
            return self.in_any_order(partial, start);
        }
        self.depth -= 1;
        T::finish(partial, start)
    }

    #[inline(never)]
    fn in_any_order<T: DecodeMembers<'de>>(
        &mut self,
        mut partial: T::PartlyRead,
        start: usize,
    ) -> Read<T> {
        while let Some(key) = self.next_key(start)? {
            if !T::member(&mut partial, &key, false, self)?
                && !T::member(&mut partial, &key, true, self)?
            {
                self.skip_unknown(key, T::names(&partial))?;
            }
        }
        T::finish(partial, start)
    }

    #[cold]
    pub(super) fn skip_unknown(&mut self, key: Cow<'_, str>, known: &'static Names) -> Read<()> {
        let value = self.mark();
        self.note(NoteKind::UnknownField { name: key.into_owned(), known }, value.at);
        self.skip().map(drop)
    }

    /// Reads the separator and key that come next, if they are exactly `key`'s.
    #[inline(always)]
    pub fn eat_key(&mut self, Key(_, text): Key, start: usize) -> bool {
        let separator = if self.at == start { b'{' } else { b',' };
        let found = matches!(
            self.text.as_bytes().get(self.at..self.at + text.len()),
            Some([first, rest @ ..]) if *rest == text.as_bytes()[1..] && *first == separator
        );
        if found {
            self.at += text.len();
        }
        found
    }

    /// Finds an object's tag and its position. The reader moves only if the tag comes first.
    #[inline(always)]
    pub fn tag(&mut self, tag: Key, start: usize) -> Read<(Cow<'de, str>, usize)> {
        if self.at == start && self.eat_key(tag, start) {
            let at = self.at;
            return Ok((self.string()?, at));
        }
        self.look_ahead(tag.0, start)
    }

    #[inline(never)]
    fn look_ahead(&mut self, tag: &'static str, start: usize) -> Read<(Cow<'de, str>, usize)> {
        let (at, depth) = (std::mem::replace(&mut self.at, start), self.depth);
        let mut found = None;
        while let Some(key) = self.next_key(start)? {
            if key == tag {
                let at = self.mark().at;
                found = Some((self.string()?, at));
                break;
            }
            self.pass_value()?;
        }
        (self.at, self.depth) = (at, depth);
        found.ok_or_else(|| Self::missing_field(tag, start))
    }

    #[cold]
    pub fn missing_field(name: &'static str, start: usize) -> DecodeError {
        DecodeError::new(DecodeErrorKind::MissingField { name }, start)
    }

    #[inline(always)]
    pub fn required<T>(value: Option<T>, name: &'static str, start: usize) -> Read<T> {
        value.ok_or_else(|| Self::missing_field(name, start))
    }

    /// A `closed` enum will never gain a value, so another one is malformed and not just unknown.
    #[cold]
    pub fn unknown_variant(
        name: &str,
        at: usize,
        known: &'static Names,
        closed: bool,
    ) -> DecodeError {
        let kind = if closed {
            let expected = known.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>();
            DecodeErrorKind::Invalid {
                expected: expected.join(" or ").into(),
                found: "another string",
            }
        } else {
            DecodeErrorKind::UnknownVariant { name: name.to_owned(), known }
        };
        DecodeError::new(kind, at)
    }

    /// Reads `"name"` or `{"name": data}`. `variant` gets the name, its position, and whether data
    /// follows.
    #[inline]
    pub fn external<T>(
        &mut self,
        variant: impl FnOnce(&str, usize, bool, &mut Self) -> Read<T>,
    ) -> Read<T> {
        let whole = self.mark();
        if self.peek()? != Kind::Object {
            return variant(&self.string()?, whole.at, false, self);
        }
        let start = self.open_object()?;
        if let Some(name) = self.next_key(start)? {
            let value = variant(&name, start, true, self)?;
            if self.next_key(start)?.is_none() {
                return Ok(value);
            }
        }
        self.rewind(whole);
        Err(self.invalid("an object with exactly one key"))
    }

    #[cold]
    pub fn wrong_form(at: usize, has_data: bool) -> DecodeError {
        let (expected, found) =
            if has_data { ("a string", "an object") } else { ("an object", "a string") };
        DecodeError::new(DecodeErrorKind::Invalid { expected: expected.into(), found }, at)
    }

    /// Tries each variant. If none fits, the one that got furthest explains why.
    pub fn untagged<T>(&mut self, variants: &[fn(&mut Self) -> Read<T>]) -> Read<T> {
        let start = self.mark();
        let mut errors = Vec::new();
        for variant in variants {
            self.rewind(start);
            match variant(self) {
                Ok(value) => return Ok(value),
                Err(error) => errors.push(error),
            }
        }
        let wrong_kind = |error: &DecodeError| match error.kind() {
            DecodeErrorKind::Invalid { expected, .. } if error.offset() == start.at => {
                Some(expected.clone())
            }
            _ => None,
        };
        if let Some(kinds) = errors.iter().map(wrong_kind).collect::<Option<Vec<_>>>() {
            self.rewind(start);
            return Err(self.invalid(kinds.join(" or ")));
        }
        let furthest =
            errors.into_iter().max_by_key(|error| (error.offset(), wrong_kind(error).is_none()));
        Err(furthest.expect("with no errors, all are of the wrong kind"))
    }

    /// Reads an array of exactly `count` elements; `read` takes each with [`Self::element`].
    pub fn tuple<T>(&mut self, count: usize, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        let (whole, mut found) = (self.mark(), 0);
        self.array(|reader| reader.skip().map(|_| found += 1))?;
        let end = self.at;
        self.rewind(whole);
        if found != count {
            return Err(self.invalid(format!("an array of {count} elements")));
        }
        self.depth += 1;
        let value = read(self)?;
        (self.at, self.depth) = (end, self.depth - 1);
        Ok(value)
    }

    /// Moves over the bracket or comma before an element of a [`Self::tuple`].
    pub fn element(&mut self) -> &mut Self {
        self.next_byte();
        self.at += 1;
        self
    }

    /// Reads an optional field in which `null` is a value.
    pub fn keeping_null<T: WireDecode<'de>>(&mut self) -> Read<Option<T>> {
        self.removable()
    }
}

#[diagnostic::do_not_recommend]
impl<'de, T: DecodeMembers<'de>> DecodeMembers<'de> for Option<T> {
    /// None if the tag of `T` is missing; otherwise also whether any member was there.
    type PartlyRead = Option<(T::PartlyRead, bool)>;

    fn begin(reader: &mut Reader<'de>, start: usize) -> Read<Self::PartlyRead> {
        let before = reader.at;
        match T::begin(reader, start) {
            Ok(partial) => Ok(Some((partial, reader.at != before))),
            Err(error) if matches!(error.kind(), DecodeErrorKind::MissingField { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn member(
        partial: &mut Self::PartlyRead,
        key: &str,
        left_over: bool,
        reader: &mut Reader<'de>,
    ) -> Read<bool> {
        let Some((partial, seen)) = partial else { return Ok(false) };
        T::member(partial, key, left_over, reader).inspect(|taken| *seen |= taken)
    }

    fn finish(partial: Self::PartlyRead, start: usize) -> Read<Self> {
        partial.filter(|(_, seen)| *seen).map(|(partial, _)| T::finish(partial, start)).transpose()
    }
}

#[diagnostic::do_not_recommend]
impl<'de, T: DecodeMembers<'de>> DecodeMembers<'de> for Box<T> {
    type PartlyRead = T::PartlyRead;

    fn begin(reader: &mut Reader<'de>, start: usize) -> Read<T::PartlyRead> {
        T::begin(reader, start)
    }

    fn member(
        partial: &mut T::PartlyRead,
        key: &str,
        left_over: bool,
        reader: &mut Reader<'de>,
    ) -> Read<bool> {
        T::member(partial, key, left_over, reader)
    }

    fn finish(partial: T::PartlyRead, start: usize) -> Read<Self> {
        T::finish(partial, start).map(Box::new)
    }
}
