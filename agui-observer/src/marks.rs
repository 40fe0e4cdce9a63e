//! What the observer says in `metadata`, because AG-UI has no field for it.

use std::collections::BTreeMap;

use wire_core::{Encoder, JsonObject};

use crate::model::Event;
use crate::observer::error::Result;
use crate::tree::member;

/// `true` on the result of a tool that failed, was denied or must be retried.
pub const FAILED: &str = "wire.failed";
/// The content of such a result, unless the host reveals tool failures.
pub const FAILED_TEXT: &str = crate::observer::step::MASKED_TOOL_FAILURE;
/// `true` on a message in which the model or its provider declines.
pub const REFUSAL: &str = "wire.refusal";
/// On a run's ending: why the model stopped, such as `end_turn` or `max_tokens`.
pub const STOP_REASON: &str = "wire.stopReason";

/// Whether the event is marked with [`FAILED`].
pub fn is_failed(event: &Event<'_>) -> bool {
    mark(event, FAILED) == Some("true")
}

/// Whether the event is marked with [`REFUSAL`].
pub fn is_refusal(event: &Event<'_>) -> bool {
    mark(event, REFUSAL) == Some("true")
}

/// Whether `metadata` has `"display": false`, which marks context that is not for the user.
pub fn is_hidden(metadata: &JsonObject<'_>) -> bool {
    member(metadata.as_str(), "display") == Some("false")
}

/// The event's [`STOP_REASON`].
pub fn stop_reason(event: &Event<'_>) -> Option<String> {
    wire_core::decode_value(mark(event, STOP_REASON)?).ok()
}

fn mark<'a>(event: &'a Event<'_>, key: &str) -> Option<&'a str> {
    member(event.base().metadata.as_ref()?.as_str(), key)
}

pub(crate) fn failed<'a>() -> JsonObject<'a> {
    JsonObject::parse(r#"{"wire.failed":true}"#).unwrap_or_default()
}

pub(crate) fn refusal<'a>() -> JsonObject<'a> {
    JsonObject::parse(r#"{"wire.refusal":true}"#).unwrap_or_default()
}

pub(crate) fn stopped(reason: &str) -> Result<JsonObject<'static>> {
    let json = Encoder::new().to_json(&BTreeMap::from([(STOP_REASON, reason)]))?;
    Ok(json.try_into().unwrap_or_default())
}
