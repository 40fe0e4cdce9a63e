//! Envelopes that are safe to show: axio's own leave a failed tool's exception text in.

use std::borrow::Cow;

use wire_core::{Encoder, Json, PublicError, Reader, WireValue};

use super::{Error, Event};
use crate::ObserveError;
use crate::observer::step::MASKED_TOOL_FAILURE;
use crate::provider::mask_raw_errors;
use crate::tree::{ALREADY_CHECKED, ANY_SIZE, Node, member};

/// An event of any type, known or not.
#[derive(WireValue)]
#[wire(decode)]
pub(super) struct Envelope<'a> {
    version: u32,
    #[wire(rename = "type")]
    pub type_name: Cow<'a, str>,
    pub data: Json<'a>,
}

/// Whether events of this type hold a provider's own objects.
pub(super) fn is_raw(type_name: &str) -> bool {
    matches!(type_name, "Refusal" | "Citation" | "ProviderEvent" | "ProviderOutput")
}

impl Event<'_> {
    /// Masks the text of a failed tool or of an error, and returns it for the host's log.
    pub fn mask_failure(&mut self) -> Option<String> {
        match self {
            Self::ToolResult(result) if result.is_error => {
                Some(std::mem::replace(&mut result.content, MASKED_TOOL_FAILURE.into()).into())
            }
            Self::Error(error) if error.exception != PublicError::MASKED => {
                Some(std::mem::replace(&mut error.exception, PublicError::MASKED).message.into())
            }
            _ => None,
        }
    }
}

/// An envelope as one compact line, with error text masked: that of a failed tool or an `Error`,
/// and that in a provider's objects and in types and fields that this release does not know.
/// A failed tool's result and an `Error` lose their unknown fields.
///
/// # Errors
///
/// If `line` is not an envelope.
///
/// ```
/// let line = r#"{"version":1,"type":"Error","data":{"exception":"no key at /srv"}}"#;
/// assert!(!agui_observer::axio::public_envelope(line)?.contains("/srv"));
/// # Ok::<(), agui_observer::ObserveError>(())
/// ```
pub fn public_envelope(line: &str) -> Result<Cow<'_, str>, ObserveError> {
    let Envelope { version, type_name, data } = Reader::new(line).limits(ANY_SIZE).document()?;
    let encoder = Encoder::new().limits(ALREADY_CHECKED);
    let data = match &*type_name {
        "Error" => encoder.data(&Error { exception: PublicError::MASKED })?,
        "ToolResult" if member(data.as_str(), "is_error") != Some("false") => {
            mask_failed_result(&data)?
        }
        _ => mask_unknown_data(line, &type_name, &data)?.unwrap_or(data),
    };
    let pieces = [r#"{"version":1,"type":""#, &type_name, r#"","data":"#, data.as_str(), "}"];
    if pieces.iter().try_fold(line, |rest, piece| rest.strip_prefix(piece)) == Some("") {
        return Ok(line.into());
    }
    let type_name = encoder.to_json(&type_name)?;
    Ok(format!(r#"{{"version":{version},"type":{type_name},"data":{data}}}"#).into())
}

fn mask_failed_result(data: &Json<'_>) -> Result<Json<'static>, ObserveError> {
    let result = Node::parse(data.as_str(), ALREADY_CHECKED)?;
    let members = result.members().iter().filter_map(|(key, value)| match (&**key, value) {
        ("content", _) => Some((key.clone(), MASKED_TOOL_FAILURE.into())),
        ("tool_use_id" | "name", Node::String(_))
        | ("is_error", Node::Literal(_))
        | ("input", Node::Object(_)) => Some((key.clone(), value.clone())),
        _ => None,
    });
    Node::Object(members.collect()).to_json()
}

/// Masks error text outside the fields that axio's own types define. Returns `None` if there is none.
fn mask_unknown_data(
    line: &str,
    type_name: &str,
    data: &Json<'_>,
) -> Result<Option<Json<'static>>, ObserveError> {
    let mut reader = Reader::new(line).limits(ALREADY_CHECKED);
    let event = (!is_raw(type_name)).then(|| reader.known_event::<Event<'_>>().ok()).flatten();
    if event.is_some() && reader.notes().is_empty() {
        return Ok(None);
    }
    let mut original = Node::parse(data.as_str(), ALREADY_CHECKED)?;
    let (mut masked, mut is_changed) = (original.clone(), false);
    mask_raw_errors(type_name, &mut masked, &mut |_| is_changed = true);
    if let Some(event) = event {
        // The model's text and a tool's input and output may mention errors.
        let known = Encoder::new().limits(ALREADY_CHECKED).data(&event)?;
        for (key, value) in Node::parse(known.as_str(), ALREADY_CHECKED)?.members() {
            if value.as_str().is_some() || matches!(&**key, "input" | "data") {
                masked.replace(key, original.take(key));
            }
        }
    }
    is_changed.then(|| masked.to_json()).transpose()
}
