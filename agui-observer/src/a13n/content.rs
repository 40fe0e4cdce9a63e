//! The public form of a tool's value, which holds no bytes, local addresses or hidden content.

use wire_core::Json;

use crate::model::{Content, MediaPart, Part, PartSource, TextPart};
use crate::observer::error::Result;
use crate::observer::redact::is_public_url;
use crate::tree::{ALREADY_CHECKED, Node};

const URL_KINDS: [&str; 4] = ["image-url", "audio-url", "video-url", "document-url"];

fn is_content(value: &Node<'_>) -> bool {
    value.text("kind").is_some_and(|kind| {
        matches!(
            kind,
            "text-content" | "structured-content" | "binary" | "uploaded-file" | "content-item"
        ) || URL_KINDS.contains(&kind)
    })
}

/// A string or a description of media, or nothing if the content is hidden.
fn project(mut content: Node<'_>) -> Option<Node<'_>> {
    if content.get("metadata").and_then(|metadata| metadata.get("display")) == Some(&Node::FALSE) {
        return None;
    }
    if content.text("kind") == Some("content-item") {
        content = content.take("value");
    }
    match content.text("kind") {
        None if content.as_str().is_some() => Some(content),
        Some("text-content" | "structured-content") => Some(content.take("content")),
        _ => describe_media(&mut content),
    }
}

fn describe_media<'a>(media: &mut Node<'a>) -> Option<Node<'a>> {
    let (kind, media_type) = (media.take("kind"), media.take("media_type"));
    let mut members = vec![("kind", kind.clone())];
    match kind.as_str()? {
        "binary" => {
            let [omitted, size] = Node::omitted_bytes(media.text("data").unwrap_or_default());
            members.extend([("media_type", media_type), size, omitted]);
        }
        "uploaded-file" => members.extend([
            ("file_id", media.take("file_id")),
            ("provider_name", media.take("provider_name")),
            ("media_type", media_type),
        ]),
        kind if URL_KINDS.contains(&kind) => {
            members.push(match media.text("url").is_some_and(is_public_url) {
                true => ("url", media.take("url")),
                false => ("payload_omitted", Node::TRUE),
            });
            members.extend((media_type != Node::NULL).then_some(("media_type", media_type)));
        }
        _ => return None,
    }
    Some(Node::object(members))
}

/// Resolves the reserved kinds at any depth.
pub(super) fn public_value(mut value: Node<'_>) -> Node<'_> {
    if is_content(&value) {
        return project(value).unwrap_or_else(Node::omitted);
    }
    match value.text("kind") {
        Some("bytes") => {
            return Node::object(Node::omitted_bytes(value.text("data").unwrap_or_default()));
        }
        Some("record") => return Node::omitted(),
        Some("json") => value = value.take("value"),
        _ => {}
    }
    value.each_child(|child| *child = public_value(std::mem::replace(child, Node::NULL)));
    value
}

/// One string, or parts if the value is content or directly holds some.
pub(super) fn result_content(value: Node<'_>) -> Result<Content> {
    let items = match value {
        Node::Array(items) if items.iter().any(is_content) => items,
        value if is_content(&value) => vec![value],
        value => return Ok(Content::Text(text(value)?)),
    };
    let mut parts = Vec::new();
    for item in items {
        if !is_content(&item) {
            parts.push(text_part(text(item)?));
        } else if let Some(shown) = project(item) {
            parts.push(part(shown)?);
        }
    }
    Ok(Content::Parts(parts))
}

fn text(value: Node<'_>) -> Result<String> {
    match value {
        Node::String(text) => Ok(text.into_owned()),
        value => public_value(value).into_canonical(),
    }
}

fn text_part(text: String) -> Part {
    Part::Text(TextPart { text, ..TextPart::default() })
}

fn part(shown: Node<'_>) -> Result<Part> {
    let owned = |key| shown.text(key).map(str::to_owned);
    let mime_type = owned("media_type");
    let source = match (owned("url"), owned("file_id")) {
        (Some(value), _) => PartSource::Url { value, mime_type },
        (_, Some(value)) => PartSource::File { value, provider: owned("provider_name"), mime_type },
        _ => match shown {
            Node::String(text) => return Ok(text_part(text.into_owned())),
            description => return Ok(text_part(description.into_canonical()?)),
        },
    };
    let is = |family: &str| {
        shown.text("kind").and_then(|kind| kind.strip_suffix("-url")) == Some(family)
            || shown
                .text("media_type")
                .and_then(|it| it.split_once('/'))
                .is_some_and(|it| it.0 == family)
    };
    let media = MediaPart { id: None, source, metadata: None };
    Ok(match () {
        () if is("image") => Part::Image(media),
        () if is("audio") => Part::Audio(media),
        () if is("video") => Part::Video(media),
        () => Part::Document(media),
    })
}

/// In a plain dump, replaces media that holds bytes or a private address by its description.
pub(super) fn omit_media(dump: &mut Node<'_>) {
    dump.each_node(&mut |node| {
        let is_private = match node.text("kind") {
            Some("binary") => node.text("data").is_some() && node.text("media_type").is_some(),
            Some(kind) if URL_KINDS.contains(&kind) => {
                node.text("url").is_some_and(|url| !is_public_url(url))
            }
            _ => false,
        };
        if is_private {
            *node = describe_media(node).unwrap_or_else(Node::omitted);
        }
    });
}

/// [`omit_media`] for JSON text, which is parsed only if it may hold some.
pub(super) fn without_media<'a>(dump: &'a Json<'_>) -> Result<Json<'a>> {
    if !dump.as_str().contains(r#""binary""#) && !dump.as_str().contains(r#"-url""#) {
        return Ok(dump.borrowed());
    }
    let mut tree = Node::parse(dump.as_str(), ALREADY_CHECKED)?;
    omit_media(&mut tree);
    tree.to_json()
}
