//! Replaces text in an event while it is encoded.

use super::text::write_string;
use super::writer::Writer;
use crate::decode::string_end;
use crate::{EncodeError, Encoder, Reader, WireEvent};

/// Returns the replacement for a text, or `None` to keep it.
pub(super) type Replacer<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Encoder {
    /// Appends an event, with each text for which `replace` returns `Some` replaced by that.
    ///
    /// `replace` gets every string value, inside JSON and `#[wire(serde)]` fields too, and bytes as
    /// lossy UTF-8. It does not get what the event's schema constrains: keys, variant names, public
    /// errors, and ids, times and numbers that are written as strings.
    ///
    /// ```
    /// #[derive(wire_core::WireEvent)]
    /// struct Ran {
    ///     output: [&'static str; 2],
    /// }
    ///
    /// let (event, mut out) = (Ran { output: ["ok", "key=sk-1"] }, Vec::new());
    /// let replace = |text: &str| text.contains("sk-").then(|| "[redacted]".to_owned());
    /// wire_core::Encoder::new().encode_replacing(&event, &mut out, &replace)?;
    /// assert!(out.ends_with(br#"{"output":["ok","[redacted]"]}}"#));
    /// # Ok::<(), wire_core::EncodeError>(())
    /// ```
    pub fn encode_replacing(
        &self,
        event: &(impl WireEvent + ?Sized),
        out: &mut Vec<u8>,
        replace: &dyn Fn(&str) -> Option<String>,
    ) -> Result<(), EncodeError> {
        Writer::append(self, out, None, |writer| {
            writer.replacer = Some(replace);
            event.walk_event(writer)
        })
    }
}

/// Takes `out` and not the writer, which the compiler can then keep in registers.
#[cold]
pub(super) fn write_replaced_string(text: &str, replace: Replacer<'_>, out: &mut Vec<u8>) {
    write_string(replace(text).as_deref().unwrap_or(text), out);
}

/// Writes valid, compact `json` with its string values replaced.
#[cold]
pub(super) fn write_replaced_json(json: &str, replace: Replacer<'_>, out: &mut Vec<u8>) {
    let (mut copied, mut end) = (0, 0);
    while let Some(offset) = json[end..].find('"') {
        let start = end + offset;
        end = string_end(json.as_bytes(), start + 1);
        if json[end..].starts_with(':') {
            continue;
        }
        let quoted = &json[start..end];
        let text = Reader::new(quoted).string().unwrap_or(quoted.into());
        if let Some(replacement) = replace(&text) {
            out.extend_from_slice(&json.as_bytes()[copied..start]);
            write_string(&replacement, out);
            copied = end;
        }
    }
    out.extend_from_slice(&json.as_bytes()[copied..]);
}
