//! The walker that writes JSON.

use base64_simd::STANDARD as BASE64;
use serde::Serialize;

use super::replace::{Replacer, write_replaced_json, write_replaced_string};
use super::serde_field::SerdeFormat;
use super::text::{MAX_UNCHUNKED_LENGTH, write_long_string, write_short_key, write_string};
use crate::event::{EventWalker, Head};
use crate::walk::{Key, Next};
use crate::{Elements, EncodeError, EncodeErrorKind, Encoder, Members, Walker, WireValue};

type Written = Result<(), EncodeError>;

pub(super) struct Writer<'a> {
    out: &'a mut Vec<u8>,
    encoder: &'a Encoder,
    blobs: Option<&'a mut Vec<Vec<u8>>>,
    pub(super) replacer: Option<Replacer<'a>>,
    /// The length of `out` that the size limit allows.
    stop: usize,
    levels_left: usize,
}

impl<'a> Writer<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn append(
        encoder: &'a Encoder,
        out: &'a mut Vec<u8>,
        blobs: Option<&'a mut Vec<Vec<u8>>>,
        write: impl FnOnce(&mut Self) -> Written,
    ) -> Written {
        let (start, limits) = (out.len(), encoder.limits);
        let stop = start.saturating_add(limits.event_bytes);
        let mut writer =
            Self { out, encoder, blobs, replacer: None, stop, levels_left: limits.depth };
        write(&mut writer).and_then(|()| writer.fits(0)).inspect_err(|_| writer.out.truncate(start))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn put(&mut self, text: &str) -> Written {
        self.out.extend_from_slice(text.as_bytes());
        Ok(())
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn fits(&self, more: usize) -> Written {
        if self.out.len() + more <= self.stop {
            return Ok(());
        }
        Err(too_large(self.encoder))
    }

    /// Writes `text`, which starts `levels` arrays or objects.
    #[inline]
    fn open(&mut self, text: &str, levels: usize) -> Written {
        let Some(levels_left) = self.levels_left.checked_sub(levels) else {
            return Err(too_deep(self.encoder));
        };
        self.levels_left = levels_left;
        self.put(text)
    }

    #[inline]
    fn close(&mut self, brackets: &str) -> Written {
        self.levels_left += brackets.len();
        self.put(brackets)
    }

    #[inline]
    fn nest<'w>(
        &'w mut self,
        (open, close): (&str, &str),
        next: Next,
        inside: impl FnOnce(&mut Open<'w, 'a>) -> Written,
    ) -> Written {
        self.open(open, 1)?;
        let mut container = Open { writer: self, next };
        inside(&mut container)?;
        container.writer.close(close)
    }

    #[inline]
    fn open_event(&mut self, head: &Head) -> Written {
        self.open(head.text, if head.tag.is_some() { 1 } else { 2 })
    }

    #[inline]
    fn close_event(&mut self, head: &Head, so_far: Written) -> Written {
        so_far?;
        if head.tag.is_some() { self.close("}") } else { self.close("}}") }
    }

    #[inline(never)]
    fn open_shared(&mut self, head: &Head) -> Written {
        self.open_event(head)
    }

    #[inline(never)]
    fn close_shared(&mut self, head: &Head, so_far: Written) -> Written {
        self.close_event(head, so_far)
    }

    #[inline(never)]
    fn value_after<T: WireValue + ?Sized>(
        &mut self,
        so_far: Written,
        before: &[u8],
        value: &T,
    ) -> Written {
        so_far?;
        self.out.extend_from_slice(before);
        value.walk(self)
    }
}

impl<'w, 'a> Walker for &'w mut Writer<'a> {
    type Ok = ();
    type Error = EncodeError;
    type Elements = Open<'w, 'a>;
    type Members = Open<'w, 'a>;

    #[inline]
    fn null(self) -> Written {
        self.put("null")
    }

    fn bool(self, value: bool) -> Written {
        if value { self.put("true") } else { self.put("false") }
    }

    #[inline]
    fn u64(self, value: u64) -> Written {
        if value < 10 {
            self.out.push(b'0' + value as u8);
            return Ok(());
        }
        write_integer(value, self.out);
        Ok(())
    }

    #[inline]
    fn i64(self, value: i64) -> Written {
        write_integer(value, self.out);
        Ok(())
    }

    fn f32(self, value: f32) -> Written {
        if value.is_finite() {
            self.put(zmij::Buffer::new().format_finite(value))
        } else {
            self.null()
        }
    }

    fn f64(self, value: f64) -> Written {
        if value.is_finite() {
            self.put(zmij::Buffer::new().format_finite(value))
        } else {
            self.null()
        }
    }

    #[inline]
    fn str(self, value: &str) -> Written {
        let Some(replace) = self.replacer else { return self.literal(value) };
        write_replaced_string(value, replace, self.out);
        Ok(())
    }

    #[inline]
    fn literal(self, value: &str) -> Written {
        if value.len() > MAX_UNCHUNKED_LENGTH {
            let fits = write_long_string(value, self.out, self.stop);
            return if fits { Ok(()) } else { Err(too_large(self.encoder)) };
        }
        write_string(value, self.out);
        Ok(())
    }

    fn bytes(self, value: &[u8]) -> Written {
        let replacement =
            self.replacer.and_then(|replace| replace(&String::from_utf8_lossy(value)));
        let value = replacement.as_ref().map_or(value, String::as_bytes);
        if self.encoder.omits_bytes {
            write_omitted(value, self.out);
            return Ok(());
        }
        if let Some(blobs) = &mut self.blobs {
            let (index, size) = (blobs.len(), value.len());
            blobs.push(value.to_vec());
            return self
                .put(&format!(r#"{{"encoding":"binary","index":{index},"size_bytes":{size}}}"#));
        }
        self.fits(BASE64.encoded_length(value.len()))?;
        self.nest((r#"{"encoding":"base64","data":""#, "}"), Next::Value, |open| {
            BASE64.encode_append(value, open.writer.out);
            open.writer.put("\"")
        })
    }

    fn serde<T: Serialize + ?Sized>(self, value: &T) -> Written {
        if self.replacer.is_some() {
            let json = self.encoder.to_json(&crate::attributes::ViaSerde(value))?;
            return self.json(json.as_str());
        }
        let formatter =
            SerdeFormat { omits_bytes: self.encoder.omits_bytes, levels_left: self.levels_left };
        let mut serializer = serde_json::Serializer::with_formatter(&mut *self.out, formatter);
        value.serialize(&mut serializer).map_err(|error| {
            // A `Vec` never fails, so an I/O error is the formatter's refusal.
            let limit = self.encoder.limits.depth;
            if error.is_io() {
                EncodeErrorKind::TooDeep { limit }
            } else {
                EncodeErrorKind::Serde(error)
            }
        })?;
        Ok(())
    }

    #[inline]
    fn array(self, elements: impl FnOnce(&mut Open<'w, 'a>) -> Written) -> Written {
        self.nest(("[", "]"), Next::Value, elements)
    }

    #[inline]
    fn object(self, members: impl FnOnce(&mut Open<'w, 'a>) -> Written) -> Written {
        self.nest(("{", "}"), Next::Key, members)
    }

    #[inline]
    fn json(self, text: &str) -> Written {
        self.fits(text.len())?;
        let Some(replace) = self.replacer else { return self.put(text) };
        write_replaced_json(text, replace, self.out);
        Ok(())
    }

    fn encoder(&self) -> &Encoder {
        self.encoder
    }
}

impl<'w, 'a> EventWalker for &'w mut Writer<'a> {
    type Ok = ();
    type Error = EncodeError;
    type Members = Open<'w, 'a>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn members(
        self,
        head: &'static Head,
        members: impl FnOnce(&mut Open<'w, 'a>) -> Written,
    ) -> Written {
        self.open_event(head)?;
        let mut object = Open { writer: self, next: head.next };
        let so_far = members(&mut object);
        object.writer.close_event(head, so_far)
    }

    #[inline]
    fn shared_members(
        self,
        head: &'static Head,
        members: impl FnOnce(&mut Open<'w, 'a>) -> Written,
    ) -> Written {
        self.open_shared(head)?;
        let mut object = Open { writer: self, next: head.next };
        let so_far = members(&mut object);
        object.writer.close_shared(head, so_far)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn payload<T: WireValue + ?Sized>(self, head: &'static Head, data: &T) -> Written {
        self.nest((head.text, "}"), Next::Value, |open| data.walk(&mut *open.writer))
    }
}

/// An array or object that is being written. Inlining turns `next` into a constant for a struct.
pub(super) struct Open<'w, 'a> {
    writer: &'w mut Writer<'a>,
    next: Next,
}

impl Open<'_, '_> {
    /// What is still to be written of the separator and the key.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn before_value(&mut self, Key(_, text): Key) -> &'static [u8] {
        match std::mem::replace(&mut self.next, Next::Comma) {
            Next::Value => &[],
            Next::Key => &text.as_bytes()[1..],
            Next::Comma => text.as_bytes(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn separate(&mut self) -> Written {
        if std::mem::replace(&mut self.next, Next::Comma) == Next::Comma {
            self.writer.out.push(b',');
        }
        self.writer.fits(0)
    }
}

impl Elements for Open<'_, '_> {
    type Error = EncodeError;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn element<T: WireValue + ?Sized>(&mut self, value: &T) -> Written {
        self.separate()?;
        value.walk(&mut *self.writer)
    }
}

impl Members for Open<'_, '_> {
    type Error = EncodeError;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn entry<T: WireValue + ?Sized>(&mut self, key: &str, value: &T) -> Written {
        self.separate()?;
        if !write_short_key(key, self.writer.out) {
            self.writer.literal(key)?;
            self.writer.out.push(b':');
        }
        value.walk(&mut *self.writer)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn field<T: WireValue + ?Sized>(&mut self, key: Key, value: &T) -> Written {
        let before = self.before_value(key);
        self.writer.out.extend_from_slice(before);
        value.walk(&mut *self.writer)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn shared_field<T: WireValue + ?Sized>(
        &mut self,
        so_far: Written,
        key: Key,
        value: &T,
    ) -> Written {
        let before = self.before_value(key);
        self.writer.value_after(so_far, before, value)
    }

    fn encoder(&self) -> &Encoder {
        self.writer.encoder
    }

    fn fail(error: EncodeError) -> EncodeError {
        error
    }
}

#[cold]
#[inline(never)]
fn too_deep(encoder: &Encoder) -> EncodeError {
    EncodeErrorKind::TooDeep { limit: encoder.limits.depth }.into()
}

#[cold]
#[inline(never)]
fn too_large(encoder: &Encoder) -> EncodeError {
    EncodeErrorKind::TooLarge { limit: encoder.limits.event_bytes }.into()
}

#[inline(never)]
fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    // `format_into` is not inlined, and is measurably slower.
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn write_omitted(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(br#"{"payload_omitted":true,"size_bytes":"#);
    write_integer(bytes.len(), out);
    out.push(b'}');
}
