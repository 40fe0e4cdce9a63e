//! Keeps media and private URLs in a provider's own objects out of the stream.
//!
//! Providers write media as plain base64 under keys of their choosing, so it is known by what is
//! said about it or by how it looks. Signatures look the same, and a client must get them.

use crate::tree::Node;

/// No id or hash is this long.
const UNMISTAKABLE_BASE64_BYTES: usize = 256;
/// How PNG, JPEG, GIF, RIFF (WebP, WAV), PDF, Ogg and MP3 begin in base64.
const MEDIA_STARTS: [&str; 7] =
    ["iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR", "JVBERi0", "T2dnUw", "SUQz"];

/// Replaces media and private addresses by descriptions.
pub(crate) fn omit_raw_media(node: &mut Node<'_>) {
    omit(node, "", false);
}

/// `is_payload` is what the object around `node` says of its member `key`.
fn omit(node: &mut Node<'_>, key: &str, is_payload: bool) {
    let payload_keys = payload_keys(node);
    match node {
        Node::String(text) => {
            if let Some(description) = describe(text, key, is_payload) {
                *node = description;
            }
        }
        Node::Object(members) => {
            for (key, member) in members {
                omit(member, key, payload_keys.contains(&&**key));
            }
        }
        _ => node.each_child(|item| omit(item, key, is_payload)),
    }
}

/// The members in which an object says that it holds media.
fn payload_keys(object: &Node<'_>) -> &'static [&'static str] {
    let has_media_type = || {
        ["mimeType", "mime_type", "media_type", "format"]
            .iter()
            .any(|key| object.text(key).is_some())
    };
    match object.text("type").unwrap_or_default() {
        "text" => &[],
        "image_generation_call" => &["result"],
        kind if kind.ends_with("audio.delta") => &["delta"],
        kind if kind == "base64" || has_media_type() => &["data", "blob", "bytes"],
        _ => &[],
    }
}

fn describe<'a>(text: &str, key: &str, is_payload: bool) -> Option<Node<'a>> {
    let key_has = |words: [&str; 2]| {
        let key = key.to_ascii_lowercase();
        words.iter().any(|word| key.contains(word))
    };
    if let Some((scheme, rest)) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) {
        let is_private = match &*scheme.to_ascii_lowercase() {
            "http" | "https" => false,
            "data" => match rest.split_once(',').filter(|(head, _)| is_data_head(head)) {
                Some((head, data)) if head.ends_with("base64") => return Some(bytes(data)),
                found => found.is_some(),
            },
            "file" => rest.starts_with(['/', '\\']),
            _ => rest.starts_with("//") && key_has(["url", "uri"]),
        };
        return is_private.then(Node::omitted);
    }
    let is_media = || {
        is_payload
            || key_has(["b64", "base64"])
            || text.len() >= 16 && MEDIA_STARTS.iter().any(|start| text.starts_with(start))
            || is_long_and_random(text) && !key_has(["signature", "encrypted"])
    };
    (is_base64(text) && is_media()).then(|| bytes(text))
}

fn bytes<'a>(base64: &str) -> Node<'a> {
    Node::object(Node::omitted_bytes(base64))
}

fn is_scheme(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

/// Tells `data:text/plain,…` from words or an SSE line that begin with `data:`.
fn is_data_head(head: &str) -> bool {
    let media_type = head.split(';').next().unwrap_or_default();
    let parts = media_type.split_once('/');
    media_type.is_empty()
        || parts.is_some_and(|(family, kind)| is_scheme(family) && is_scheme(kind))
}

/// In either alphabet, and wrapped or not.
fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches(['=', '\n', '\r']);
    !digits.is_empty()
        && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/-_\r\n".contains(&byte))
}

/// A list of words or paths has short lines; base64 is wrapped at 64 or 76 characters, if at all.
fn is_long_and_random(text: &str) -> bool {
    let has = |class: fn(&u8) -> bool| text.as_bytes().iter().any(class);
    text.len() >= UNMISTAKABLE_BASE64_BYTES
        && text.lines().rev().skip(1).all(|line| matches!(line.len(), 64 | 76))
        && has(u8::is_ascii_uppercase)
        && has(u8::is_ascii_lowercase)
}
