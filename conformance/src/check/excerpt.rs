//! The part of an event's text that a finding is about.

use std::ops::Range;

use agui_observer::render::Printable;
use wire_core::Reader;

use crate::secrets::classify_leak;

/// How many bytes are shown before, of and after the offending text.
const REACH: usize = 70;

/// One short line of an event's text, with control characters escaped and each cut marked `…`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excerpt {
    /// The line.
    pub text: String,
    /// The bytes of `text` that are at fault.
    pub span: Range<usize>,
}

impl Excerpt {
    /// Shows the word at `offset`, or else as much of `path` as the event has.
    pub(super) fn of(source: &str, path: &str, offset: Option<usize>) -> Option<Self> {
        // The whole event is searched, because an excerpt may begin or end inside a leak.
        if source.is_empty() || classify_leak(source).is_some() {
            return None;
        }
        let Range { start, end } = match offset {
            Some(offset) => {
                let word = source
                    .bytes()
                    .skip(offset)
                    .take_while(|&b| b.is_ascii_alphanumeric() || b == b'_');
                offset..offset + word.count().max(1)
            }
            None => locate(source, path),
        };
        let floor = |at| source.floor_char_boundary(at);
        let start = floor(start);
        let end = source.ceil_char_boundary(end.min(start + REACH));
        let (first, last) = (floor(start.saturating_sub(REACH)), floor(end + REACH));
        let show = |range: Range<usize>| Printable::line(&source[range]).to_string();
        let mark = |cut: bool| if cut { "…" } else { "" };

        let mut text = mark(first > 0).to_owned() + &show(first..start);
        let offending = show(start..end);
        let span = text.len()..text.len() + offending.len();
        text.extend([&offending, &show(end..last), mark(last < source.len())]);
        Some(Self { text, span })
    }
}

/// The text of the value at `path`, or of the nearest one around it; the event's type at the least.
fn locate(source: &str, path: &str) -> Range<usize> {
    let steps = path.split(['.', '[']).filter(|step| !step.is_empty());
    let mut found = None;
    for step in steps {
        let Some(inner) = member(found.unwrap_or(source), step) else { break };
        found = Some(inner);
    }
    let found = found.or_else(|| member(source, "type")).unwrap_or(source);
    source.substr_range(found).unwrap_or_default().into()
}

/// `step` is a key, or an index followed by `]`.
fn member<'a>(json: &'a str, step: &str) -> Option<&'a str> {
    let (mut reader, mut found, mut index) = (Reader::new(json), None, 0);
    let target_index: Option<usize> = step.strip_suffix(']').and_then(|index| index.parse().ok());
    let mut visit = |is_target: bool, reader: &mut Reader<'a>| {
        reader.skip().map(|text| found = found.or(is_target.then_some(text)))
    };
    // Whatever precedes a syntax error can still be shown.
    let _ = match target_index {
        Some(target_index) => reader.array(|reader| {
            index += 1;
            visit(index - 1 == target_index, reader)
        }),
        None => reader.object(|key, reader| visit(key == step, reader)),
    };
    found
}
