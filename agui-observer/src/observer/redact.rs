//! Keeps bytes, private addresses and the source's own ids out of the stream.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde_json::{Value, json};
use wire_core::Json;

use super::error::Result;
use super::settings::Settings;
use super::state::State;
use super::table::ROOT;
use crate::model::{Content, Part, PartSource, TextPart};
use crate::tree::Node;

/// An id of this length is not found in other text by chance.
const UNMISTAKABLE_ID_BYTES: usize = 16;

/// Whether a client can be given this address: `data:` holds bytes, and other schemes name the
/// host's own files.
pub(crate) fn is_public_url(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// How many bytes a base64 text stands for.
pub(crate) fn decoded_size(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}

/// Replaces each part that holds bytes or a private address by a text that describes it.
pub(crate) fn omit_private_media(content: &mut Content) {
    let Content::Parts(parts) = content else { return };
    for part in parts {
        let media = match part {
            Part::Text(text) => {
                text.metadata.take_if(|metadata| metadata.is_null());
                continue;
            }
            Part::Image(media) | Part::Audio(media) | Part::Video(media) => media,
            Part::Document(media) => media,
        };
        media.metadata.take_if(|metadata| metadata.is_null());
        let description: Value = match &media.source {
            PartSource::Data { value, mime_type } => json!({
                "media_type": mime_type,
                "payload_omitted": true,
                "size_bytes": decoded_size(value),
            }),
            PartSource::Url { value, .. } if is_public_url(value) => continue,
            PartSource::Url { mime_type: Some(mime_type), .. } => {
                json!({ "media_type": mime_type, "payload_omitted": true })
            }
            PartSource::Url { .. } => json!({ "payload_omitted": true }),
            PartSource::File { .. } => continue,
        };
        let text = description.to_string();
        *part = Part::Text(TextPart { id: media.id.take(), text, metadata: None });
    }
}

/// Puts the stream's thread and run ids in place of the source's.
pub(super) fn replace_ids<'a>(
    json: &'a Json<'_>,
    state: &State,
    settings: &Settings,
) -> Result<Json<'a>> {
    let Some(root) = state.agent(ROOT) else { return Ok(json.borrowed()) };
    let thread = root.thread.as_deref().unwrap_or_default();
    let own_ids =
        [(root.source_thread.as_deref(), thread), (root.source_run.as_deref(), &*root.id)];
    let secret_ids = settings.secret_ids.iter().map(|id| (Some(&**id), thread));
    // An id with a quote or a backslash is spelt differently in JSON, so a search would miss it.
    let may_occur = |old: &str| json.as_str().contains(old) || old.contains(['"', '\\']);
    let mut pairs: Vec<_> = (own_ids.into_iter().chain(secret_ids))
        .filter_map(|(old, new)| Some((old.filter(|&old| old != new && may_occur(old))?, new)))
        .collect();
    if pairs.is_empty() {
        return Ok(json.borrowed());
    }
    // Longest first, so that an id which contains another is replaced whole.
    pairs.sort_by_key(|(old, _)| Reverse(old.len()));

    let replace = |text: &mut Cow<'_, str>, is_id: bool| {
        if let Some((_, new)) = pairs.iter().find(|(old, _)| is_id && text == old) {
            *text = (*new).to_owned().into();
            return;
        }
        for (old, new) in &pairs {
            if old.len() >= UNMISTAKABLE_ID_BYTES && text.contains(old) {
                *text = text.replace(old, new).into();
            }
        }
    };
    let mut tree = Node::parse(json.as_str(), settings.limits)?;
    tree.each_string(None, &mut |key, text| {
        replace(text, key.is_some_and(|key| key.ends_with("_id") || key.ends_with("Id")));
    });
    tree.to_json()
}
