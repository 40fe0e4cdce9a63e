//! Writes JSON strings, with a method for each range of lengths. No load passes the end of the input.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use crate::blocks::{self, ESCAPES};
use crate::decode::first_special;

/// A longer string is written in chunks, between which the size limit is checked.
pub(super) const MAX_UNCHUNKED_LENGTH: usize = 512;
/// The length of the first chunk, which measures the density of escapes.
const SAMPLE_LENGTH: usize = 256;
const CHUNK_LENGTH: usize = 8 << 10;
/// With fewer bytes than this between escapes, [`blocks::escape_dense`] is the faster loop.
const DENSE_ESCAPE_INTERVAL: usize = 100;

/// Appends `text` in quotes.
#[inline(never)]
pub(super) fn write_string(text: &str, out: &mut Vec<u8>) {
    let bytes = text.as_bytes();
    // After this test the short paths cannot reallocate, so they save no registers.
    if out.capacity() - out.len() < 64 {
        return reserve_and_write_string(text, out);
    }
    let is_written = match bytes.len() {
        0 => false,
        1..4 => return write_tiny_string(bytes, out),
        4..=16 => write_unescaped::<4, 16, 18>(bytes, out),
        17..=48 => write_unescaped::<16, 48, 50>(bytes, out),
        _ => false,
    };
    if !is_written {
        write_escaped(bytes, out);
    }
}

#[cold]
#[inline(never)]
fn reserve_and_write_string(text: &str, out: &mut Vec<u8>) {
    out.reserve(64);
    write_string(text, out);
}

/// Writes `"key":` if the key has 2 to 16 bytes and needs no escape, as most keys of a map do.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn write_short_key(key: &str, out: &mut Vec<u8>) -> bool {
    match key.len() {
        2..4 => write_key_by_ends::<2>(key.as_bytes(), out),
        4..8 => write_key_by_ends::<4>(key.as_bytes(), out),
        8..=16 => write_key_by_ends::<8>(key.as_bytes(), out),
        _ => false,
    }
}

/// Unlike those of tokens, the lengths of keys are predictable, so two copies of `WIDTH` suffice.
#[inline(always)]
fn write_key_by_ends<const WIDTH: usize>(key: &[u8], out: &mut Vec<u8>) -> bool {
    let (first, last) = (&key[..WIDTH], &key[key.len() - WIDTH..]);
    let needs_escape = |part: &[u8]| {
        let mut word = [b'a'; 8];
        word[..WIDTH].copy_from_slice(part);
        first_special(u64::from_le_bytes(word)).is_some()
    };
    if needs_escape(first) || needs_escape(last) {
        return false;
    }
    let start = out.len();
    let buffer = append_quotes::<19>(out);
    buffer[1..][..WIDTH].copy_from_slice(first);
    buffer[1 + key.len() - WIDTH..][..WIDTH].copy_from_slice(last);
    buffer[key.len() + 2] = b':';
    out.truncate(start + key.len() + 3);
    true
}

/// Writes one to three bytes without a branch. Most tokens that need an escape are this short.
#[inline(always)]
fn write_tiny_string(bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    let (buffer, mut end) = (append_quotes::<32>(out), 1);
    for index in 0..3 {
        let escape = &ESCAPES[usize::from(bytes[index.min(bytes.len() - 1)])];
        buffer[end..][..8].copy_from_slice(&escape.0);
        end += escape.get_length() * usize::from(index < bytes.len());
    }
    buffer[end] = b'"';
    out.truncate(start + end + 1);
}

/// Writes `WIDTH` to `MAX` bytes as overlapping copies of `WIDTH` bytes, which need no branch on
/// the length. Returns false, and writes nothing, if a byte needs an escape.
#[inline(always)]
fn write_unescaped<const WIDTH: usize, const MAX: usize, const BUFFER: usize>(
    bytes: &[u8],
    out: &mut Vec<u8>,
) -> bool {
    let offsets = || (0..MAX / WIDTH).map(|index| (index * WIDTH).min(bytes.len() - WIDTH));
    let mut parts = [0; MAX];
    for (part, offset) in parts.as_chunks_mut::<WIDTH>().0.iter_mut().zip(offsets()) {
        part.copy_from_slice(&bytes[offset..][..WIDTH]);
    }
    let needs_escape = dispatch!(Level::baseline(), simd => {
        parts.as_chunks().0.iter().fold(false, |found, vector| {
            found | blocks::is_special(u8x16::load_array_ref(simd, vector)).any_true()
        })
    });
    if needs_escape {
        return false;
    }
    let start = out.len();
    let buffer = &mut append_quotes::<BUFFER>(out)[1..];
    for (part, offset) in parts.as_chunks::<WIDTH>().0.iter().zip(offsets()) {
        buffer[offset..][..WIDTH].copy_from_slice(part);
    }
    out.truncate(start + bytes.len() + 2);
    true
}

#[inline(always)]
fn append_quotes<const COUNT: usize>(out: &mut Vec<u8>) -> &mut [u8; COUNT] {
    out.extend_from_slice(&[b'"'; COUNT]);
    out.last_chunk_mut().expect("`COUNT` bytes were appended")
}

#[inline(never)]
fn write_escaped(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    blocks::escape_all(bytes, out);
    out.push(b'"');
}

/// Returns false, and stops early, if `out` would be longer than `max_length`.
#[inline(never)]
pub(super) fn write_long_string(text: &str, out: &mut Vec<u8>, max_length: usize) -> bool {
    if out.len() + text.len() > max_length {
        return false;
    }
    // Capacity for the usual share of escapes prevents a large buffer from doubling.
    out.reserve(text.len() + text.len() / 8);
    out.push(b'"');
    let (mut rest, mut start) = (text.as_bytes(), out.len());
    let mut consumed = SAMPLE_LENGTH.min(rest.len());
    blocks::escape_all(&rest[..consumed], out);
    loop {
        // Each chunk predicts the density of escapes in the next.
        let is_dense = (out.len() - start - consumed) * DENSE_ESCAPE_INTERVAL > consumed;
        (rest, start) = (&rest[consumed..], out.len());
        if start > max_length {
            return false;
        } else if rest.len() < blocks::GROUP {
            break;
        }
        let chunk = &rest[..CHUNK_LENGTH.min(rest.len())];
        consumed = if is_dense {
            blocks::escape_dense(chunk, out)
        } else {
            blocks::escape_sparse(chunk, out)
        };
    }
    blocks::escape_all(rest, out);
    out.push(b'"');
    out.len() <= max_length
}
