//! Reading a request's body and headers, with a refusal for each way that they can be wrong.

use std::time::Duration;

use axum::body::BodyDataStream;
use axum::http::HeaderMap;
use axum::http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, EXPECT};
use futures_util::StreamExt;
use mime::Mime;
use tokio::time::timeout;
use wire_core::Framing;

use crate::Limits;
use crate::edge::Shared;
use crate::feed::LOST_RUN_ID;
use crate::input::{Upload, UploadTimer};
use crate::refusal::Refusal;
use crate::store::Protocol;

/// How long the body of a refused request may pause before its connection is closed.
const DISCARD_SILENCE: Duration = Duration::from_secs(2);

pub(super) async fn read_body(
    edge: &Shared,
    subject: &str,
    headers: &HeaderMap,
    chunks: &mut BodyDataStream,
) -> Result<Upload, Refusal> {
    // No page can send this type to another origin without asking first, which guards cookies.
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse().ok());
    if media_type.is_none_or(|found: Mime| found.essence_str() != "application/json") {
        return Err(Refusal::UnsupportedMediaType);
    }
    let length = headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    let mut upload = Upload::for_request(edge, subject)?;
    upload.reserve(length.unwrap_or(0))?;

    let mut timer = UploadTimer::new(&edge.limits);
    while let Some(chunk) = timer.wait_for(chunks.next()).await? {
        let chunk = chunk.map_err(|_| {
            let message = format!("The body is truncated or malformed at byte {}.", upload.len());
            Refusal::InvalidInput(message)
        })?;
        upload.append(&chunk)?;
        timer.record_bytes(chunk.len());
    }
    Ok(upload)
}

pub(super) fn decode_utf8(body: &[u8]) -> Result<&str, Refusal> {
    str::from_utf8(body).map_err(|error| {
        Refusal::InvalidInput(format!("The body is not UTF-8 at byte {}.", error.valid_up_to()))
    })
}

/// Takes the rest of a refused request's body, beside the answer. Many clients read nothing until
/// they have sent it all, and would see a broken connection in place of the refusal.
pub(super) fn discard(headers: &HeaderMap, mut chunks: BodyDataStream, limits: &Limits) {
    // This client reads first, and to take its body would ask for it.
    if headers.contains_key(EXPECT) {
        return;
    }
    tokio::spawn(timeout(limits.request_timeout.min(limits.stall), async move {
        while let Ok(Some(Ok(_))) = timeout(DISCARD_SILENCE, chunks.next()).await {}
    }));
}

/// SSE, unless `Accept` prefers JSON Lines for envelopes. No `Accept` is refused: AG-UI requires SSE
/// as the fallback, and `curl --json` asks for `application/json`.
pub(super) fn negotiate(headers: &HeaderMap, protocol: Protocol) -> Framing {
    let ranges: Vec<Mime> = (headers.get_all(ACCEPT).iter())
        .filter_map(|value| value.to_str().ok())
        .flat_map(|list| list.split(','))
        .filter_map(|range| range.trim().parse().ok())
        .collect();
    let sse = preference(&ranges, "text", &["event-stream"]);
    let lines = preference(&ranges, "application", &["jsonl", "x-ndjson", "ndjson", "jsonlines"]);
    if protocol == Protocol::Events && lines.0 > 0.0 && lines > sse {
        Framing::JsonLines
    } else {
        Framing::Sse
    }
}

/// The weight of the most specific range that covers the type, and how specific that range is.
fn preference(ranges: &[Mime], kind: &str, subtypes: &[&str]) -> (f32, u8) {
    let matches = ranges.iter().filter_map(|range| {
        let specific = match (range.type_().as_str(), range.subtype().as_str()) {
            ("*", "*") => 0,
            (found, "*") if found == kind => 1,
            (found, subtype) if found == kind && subtypes.contains(&subtype) => 2,
            _ => return None,
        };
        let weight = range.get_param("q").and_then(|q| q.as_str().parse().ok());
        Some((weight.unwrap_or(1.0), specific))
    });
    matches.max_by_key(|&(_, specific)| specific).unwrap_or_default()
}

/// The position that the client has reached; 0 if it has none.
pub(super) fn last_event_id(headers: &HeaderMap) -> Result<u64, Refusal> {
    match headers.get("last-event-id").filter(|value| !value.is_empty()) {
        Some(value) if value == LOST_RUN_ID => Err(Refusal::RunLost),
        Some(value) => {
            value.to_str().ok().and_then(|id| id.parse().ok()).ok_or(Refusal::InvalidPosition)
        }
        None => Ok(0),
    }
}
