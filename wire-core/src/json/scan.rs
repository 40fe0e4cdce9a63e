//! Scanners for text that is known to be valid JSON.

use std::borrow::Cow;

use crate::decode::string_end;
use crate::{Limits, Reader};

/// The text was checked against its reader's limits, which may be above the defaults.
pub(super) const NO_LIMITS: Limits =
    Limits::DEFAULT.with_event_bytes(usize::MAX).with_depth(usize::MAX);

#[inline]
pub(super) fn reader(text: &str) -> Reader<'_> {
    Reader::new(text).limits(NO_LIMITS)
}

/// The value at the start of `text`, if there is one.
fn first_value(text: &str) -> Option<&str> {
    if text.is_empty() || text.starts_with([']', '}']) { None } else { reader(text).skip().ok() }
}

/// The values of a compact list, separated by `,` or `:`, up to its closing bracket or its end.
pub(super) fn values(mut list: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let value = first_value(list)?;
        list = list[value.len()..].strip_prefix([',', ':']).unwrap_or_default();
        Some(value)
    })
}

/// The quoted key at the start of `text`.
pub(super) fn first_key(text: &str) -> &str {
    &text[..string_end(text.as_bytes(), 1)]
}

/// The quoted key and the value of the member at the start of `text`.
pub(super) fn first_member(text: &str) -> (&str, &str) {
    let key = first_key(text);
    (key, first_value(&text[key.len() + 1..]).unwrap_or("null"))
}

/// The quoted keys and the values of a compact object.
pub(super) fn members(object: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut values = values(object.strip_prefix('{').unwrap_or_default());
    std::iter::from_fn(move || Some((values.next()?, values.next()?)))
}

/// The content of a quoted string, for comparison. A string with a lone surrogate is returned as
/// it is written, because decoding would make different surrogates equal.
pub(super) fn unquote(quoted: &str) -> Cow<'_, str> {
    let mut reader = reader(quoted);
    reader.string().ok().filter(|_| reader.notes().is_empty()).unwrap_or(Cow::Borrowed(quoted))
}

/// The nesting depth of arrays and objects in `json`.
pub(super) fn depth(json: &str) -> usize {
    let (bytes, mut offset, mut depth, mut max_depth) = (json.as_bytes(), 0, 0, 0);
    while let Some(&byte) = bytes.get(offset) {
        offset += 1;
        match byte {
            b'"' => offset = string_end(bytes, offset),
            b'[' | b'{' => (depth, max_depth) = (depth + 1, max_depth.max(depth + 1)),
            b']' | b'}' => depth -= 1,
            _ => {}
        }
    }
    max_depth
}

/// Removes the white space between the tokens of valid JSON; a line break would split a frame.
pub(crate) fn compact(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let (mut compacted, mut kept_from, mut at) = (String::new(), 0, 0);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        if byte == b'"' {
            at = string_end(bytes, at);
        } else if byte <= b' ' {
            if kept_from == 0 {
                compacted.reserve_exact(json.len());
            }
            compacted.push_str(&json[kept_from..at - 1]);
            kept_from = at;
        }
    }
    if kept_from == 0 { Cow::Borrowed(json) } else { Cow::Owned(compacted + &json[kept_from..]) }
}
