//! Translates the deprecated `binary` content part into a media part.
//!
//! Only the affected `content` arrays are rewritten, so the rest of the document keeps its numbers
//! and its key order.

use foldhash::HashSet;
use wire_core::{DecodeError, Kind, Reader};

use crate::consumer::Rule;
use crate::consumer::sink::Out;
use crate::tree::{ALREADY_CHECKED, member};

const BINARY_TAG: &str = r#""binary""#;
/// Bounds the diagnostics of one document.
const MAX_DROPPED_MEMBERS: usize = 100;
/// A media part is at most this much longer than the `binary` part that it replaces.
const MAX_PART_GROWTH_BYTES: usize = 48;

/// Returns `json` with each `binary` part as a media part, if it has one that can be translated.
/// `reader` has decoded `json`.
pub fn upgrade_parts(json: &str, reader: &Reader<'_>, out: &mut Out<'_>) -> Option<String> {
    // The number of notes is limited, so a `binary` part may have none of its own.
    if reader.notes().is_empty() || !json.contains(BINARY_TAG) {
        return None;
    }
    let mut upgrade = Upgrade { json, ..Upgrade::default() };
    upgrade.visit_document(&mut open_reader(json), "").ok()?;

    let fault = Rule::Proc14.error("`binary` parts are retired").path(upgrade.first_path?);
    out.fault(fault.hint("it is read as an image, audio, video or document part"));
    for path in upgrade.dropped_paths {
        let fault = Rule::Proc14.error("a media part has no such member, so it is dropped");
        out.fault(fault.path(path));
    }
    Some(upgrade.output + &json[upgrade.consumed..])
}

fn open_reader(json: &str) -> Reader<'_> {
    Reader::new(json).limits(ALREADY_CHECKED)
}

#[derive(Default)]
struct Upgrade<'a> {
    json: &'a str,
    /// The translation of the first `consumed` bytes of `json`.
    output: String,
    consumed: usize,
    first_path: Option<String>,
    dropped_paths: Vec<String>,
}

impl<'a> Upgrade<'a> {
    fn visit_document(&mut self, reader: &mut Reader<'a>, prefix: &str) -> Result<(), DecodeError> {
        reader.object(|key, reader| match (&*key, reader.peek()?) {
            ("input", Kind::Object) if prefix.is_empty() => self.visit_document(reader, "input."),
            ("messages", Kind::Array) => {
                let mut index = 0;
                reader.array(|reader| {
                    let path = format!("{prefix}messages[{index}].content");
                    index += 1;
                    reader.object(|key, reader| match reader.skip()? {
                        parts if key == "content" && parts.starts_with('[') => {
                            self.rewrite_content(parts, &path)
                        }
                        _ => Ok(()),
                    })
                })
            }
            _ => reader.skip().map(drop),
        })
    }

    fn rewrite_content(&mut self, content: &'a str, path: &str) -> Result<(), DecodeError> {
        let range = self.json.substr_range(content).filter(|_| content.contains(BINARY_TAG));
        let Some(range) = range else { return Ok(()) };
        let mut parts = Vec::new();
        open_reader(content).array(|reader| reader.skip().map(|part| parts.push(part)))?;
        // Some clients send each attachment in both formats. A copy need not repeat the filename.
        let originals = parts.iter().filter_map(|part| Attachment::from_media(part));
        let originals: HashSet<_> =
            originals.flat_map(|media| [media, Attachment { filename: None, ..media }]).collect();

        if self.output.is_empty() {
            // Growth by doubling would leave up to half of the buffer unused.
            let growth = self.json.matches(BINARY_TAG).count() * MAX_PART_GROWTH_BYTES;
            self.output.reserve_exact(self.json.len() + growth.min(self.json.len() / 8));
        }
        self.output.extend([&self.json[self.consumed..range.start], "["]);
        for (index, part) in parts.into_iter().enumerate() {
            let Some(attachment) = Attachment::from_binary(part) else {
                self.output.extend([part, ","]);
                continue;
            };
            self.first_path.get_or_insert_with(|| format!("{path}[{index}]"));
            let kept_keys =
                ["type", "mimeType", "filename", attachment.source_type.trim_matches('"')];
            open_reader(part).object(|key, reader| {
                let is_dropped = reader.skip()? != "null" && !kept_keys.contains(&&*key);
                if is_dropped && self.dropped_paths.len() < MAX_DROPPED_MEMBERS {
                    self.dropped_paths.push(format!("{path}[{index}].{key:.200}"));
                }
                Ok(())
            })?;
            if !originals.contains(&attachment) {
                attachment.write_media_part(&mut self.output);
            }
        }
        self.output.truncate(self.output.trim_end_matches(',').len());
        self.output.push(']');
        self.consumed = range.end;
        Ok(())
    }
}

/// What a `binary` part and a media part have in common. Each field is JSON text, so that a large
/// attachment is not copied.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Attachment<'a> {
    part_type: &'a str,
    source_type: &'a str,
    value: &'a str,
    mime_type: &'a str,
    filename: Option<&'a str>,
}

impl<'a> Attachment<'a> {
    fn from_binary(part: &'a str) -> Option<Self> {
        let get_string = |key| member(part, key).filter(|it| it.starts_with('"') && it.len() > 2);
        let mime_type =
            member(part, "type").filter(|it| *it == BINARY_TAG).and(get_string("mimeType"))?;
        let (source_type, value) = [r#""data""#, r#""url""#]
            .into_iter()
            .find_map(|key| Some((key, get_string(key.trim_matches('"'))?)))?;
        let part_type = match open_reader(mime_type).string().ok()?.split_once('/') {
            Some(("image", _)) => r#""image""#,
            Some(("audio", _)) => r#""audio""#,
            Some(("video", _)) => r#""video""#,
            _ => r#""document""#,
        };
        Some(Self { part_type, source_type, value, mime_type, filename: get_string("filename") })
    }

    fn from_media(part: &'a str) -> Option<Self> {
        let source = member(part, "source")?;
        Some(Self {
            part_type: member(part, "type")?,
            source_type: member(source, "type")?,
            value: member(source, "value")?,
            mime_type: member(source, "mimeType")?,
            filename: member(part, "metadata").and_then(|metadata| member(metadata, "filename")),
        })
    }

    /// Appends the part and a comma.
    fn write_media_part(self, out: &mut String) {
        out.extend([r#"{"type":"#, self.part_type, r#","source":{"type":"#, self.source_type]);
        out.extend([r#","value":"#, self.value, r#","mimeType":"#, self.mime_type, "}"]);
        if let Some(filename) = self.filename {
            out.extend([r#","metadata":{"filename":"#, filename, "}"]);
        }
        out.push_str("},");
    }
}
