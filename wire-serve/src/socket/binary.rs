//! Takes bytes out of an encoded envelope, to send them as binary frames.
//!
//! The store holds one form of each event, so this happens at delivery, for each reader that asks.

use std::io::Write;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem::Finder;

/// A quote inside a JSON string is escaped, so this text can only be the start of an object.
const OPENING: &[u8] = br#"{"encoding":"base64","data":""#;
const CLOSING: &[u8] = br#""}"#;

/// Appends `json` to `out` with a reference in place of each bytes value, and returns the bytes.
/// If there is none, it appends nothing.
pub(super) fn detach(json: &[u8], out: &mut Vec<u8>) -> Vec<Vec<u8>> {
    static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(OPENING));
    let (mut blobs, mut copied) = (Vec::new(), 0);
    for start in FINDER.find_iter(json) {
        let rest = &json[start + OPENING.len()..];
        let Some(length) = memchr::memchr(b'"', rest) else { break };
        if rest[length..].starts_with(CLOSING)
            && let Ok(blob) = STANDARD.decode(&rest[..length])
        {
            out.extend_from_slice(&json[copied..start]);
            let (index, size) = (blobs.len(), blob.len());
            write!(out, r#"{{"encoding":"binary","index":{index},"size_bytes":{size}}}"#)
                .expect("a vector takes any write");
            copied = start + OPENING.len() + length + CLOSING.len();
            blobs.push(blob);
        }
    }
    if !blobs.is_empty() {
        out.extend_from_slice(&json[copied..]);
    }
    blobs
}
