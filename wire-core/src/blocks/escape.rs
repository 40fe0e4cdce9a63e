use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x32};

use super::{BLOCK, is_special, look_up, quarters, special};

/// The letter that escapes each control byte, or 0 if it needs `\u`. The last stands for all from it on.
const LETTERS: &[u8; 16] = b"\0\0\0\0\0\0\0\0btn\0fr\0\0";

/// For eight bytes that are followed by backslashes: the order that puts a backslash before each
/// byte whose bit is set in the index.
static SPREAD: [[u8; 16]; 256] = {
    let (mut table, mut bits) = ([[8; 16]; 256], 0);
    while bits < 256 {
        let (mut byte, mut place) = (0, 0);
        while byte < 8 {
            place += bits >> byte & 1;
            table[bits][place] = byte as u8;
            (byte, place) = (byte + 1, place + 1);
        }
        bits += 1;
    }
    table
};

/// How one byte is written in a JSON string: up to six bytes of text, and their count in the last.
pub(crate) struct Escape(pub [u8; 8]);

impl Escape {
    #[inline(always)]
    pub fn get_length(&self) -> usize {
        // The mask tells the compiler the range, which removes bounds checks.
        usize::from(self.0[7] & 7)
    }
}

pub(crate) static ESCAPES: [Escape; 256] = {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    let (mut table, mut index) = ([const { Escape([0; 8]) }; 256], 0);
    while index < 256 {
        table[index].0 = match index as u8 {
            byte @ (b'"' | b'\\') => [b'\\', byte, 0, 0, 0, 0, 0, 2],
            ..16 if LETTERS[index] != 0 => [b'\\', LETTERS[index], 0, 0, 0, 0, 0, 2],
            ..b' ' => [b'\\', b'u', b'0', b'0', HEX[index >> 4], HEX[index & 15], 0, 6],
            byte => [byte, 0, 0, 0, 0, 0, 0, 1],
        };
        index += 1;
    }
    table
};

/// Appends `text` to `out`, escaped and without quotes. It suits up to a few hundred bytes.
pub(crate) fn escape_all(text: &[u8], out: &mut Vec<u8>) {
    let consumed = dispatch!(Level::new(), simd => {
        if copy_if_plain(simd, text, out) { text.len() } else { escape_any_blocks(simd, text, out) }
    });
    for &byte in &text[consumed..] {
        append_escape(byte, out);
    }
}

/// Appends `text` and returns true if it is at least one block long and needs no escape.
#[inline(always)]
fn copy_if_plain<S: Simd>(simd: S, text: &[u8], out: &mut Vec<u8>) -> bool {
    let (Some(last), start) = (text.last_chunk(), out.len()) else { return false };
    let last = u8x32::load_array_ref(simd, last);
    if special(last) != 0 {
        return false;
    }
    for block in text.as_chunks().0 {
        let block = u8x32::load_array_ref(simd, block);
        if special(block) != 0 {
            out.truncate(start);
            return false;
        }
        out.extend_from_slice(&block.to_array());
    }
    out.truncate(start + text.len() - BLOCK);
    out.extend_from_slice(&last.to_array());
    true
}

#[inline(always)]
fn append_escape(byte: u8, out: &mut Vec<u8>) {
    let (escape, start) = (&ESCAPES[usize::from(byte)], out.len());
    out.extend_from_slice(&escape.0);
    out.truncate(start + escape.get_length());
}

/// The bytes that [`escape_sparse`] tests at once.
pub(crate) const GROUP: usize = 4 * BLOCK;

/// Appends a prefix of `text`, escaped and without quotes, and returns its length. It branches at
/// each escape, and stops when less than a [`GROUP`] remains.
pub(crate) fn escape_sparse(text: &[u8], out: &mut Vec<u8>) -> usize {
    dispatch!(Level::new(), simd => escape_groups(simd, text, out))
}

#[inline(always)]
fn escape_groups<S: Simd>(simd: S, text: &[u8], out: &mut Vec<u8>) -> usize {
    let mut rest = text;
    while let Some(group) = rest.first_chunk::<GROUP>() {
        let blocks = group.as_chunks::<BLOCK>().0;
        let (a, b) =
            (u8x32::load_array_ref(simd, &blocks[0]), u8x32::load_array_ref(simd, &blocks[1]));
        let (c, d) =
            (u8x32::load_array_ref(simd, &blocks[2]), u8x32::load_array_ref(simd, &blocks[3]));
        let start = out.len();
        // Appending `group` itself compiles to stores in descending order, which are a third slower.
        out.extend_from_slice(
            [a.to_array(), b.to_array(), c.to_array(), d.to_array()].as_flattened(),
        );
        let (a, b, c, d) = (is_special(a), is_special(b), is_special(c), is_special(d));
        if !((a | b) | (c | d)).any_true() {
            rest = &rest[GROUP..];
            continue;
        }
        let (low, high) =
            (a.to_bitmask() | b.to_bitmask() << 32, c.to_bitmask() | d.to_bitmask() << 32);
        let index = (u128::from(high) << 64 | u128::from(low)).trailing_zeros() as usize;
        out.truncate(start + index);
        rest = &rest[index..];
        while let [byte @ (..b' ' | b'"' | b'\\'), after @ ..] = rest {
            append_escape(*byte, out);
            rest = after;
        }
    }
    text.len() - rest.len()
}

/// As [`escape_sparse`], for text with many escapes.
pub(crate) fn escape_dense(text: &[u8], out: &mut Vec<u8>) -> usize {
    dispatch!(Level::new(), simd => escape_any_blocks(simd, text, out))
}

#[inline(always)]
fn escape_any_blocks<S: Simd>(simd: S, text: &[u8], out: &mut Vec<u8>) -> usize {
    let consumed = escape_blocks(simd, text, out);
    consumed + escape_windows(simd, &text[consumed..], out)
}

/// For text that needs `\u`, such as terminal colours. It writes the first half of each window; the
/// second half lets every copy have a constant length.
#[inline(always)]
fn escape_windows<S: Simd>(simd: S, text: &[u8], out: &mut Vec<u8>) -> usize {
    const STEP: usize = GROUP / 2;
    const MAX_OUTPUT: usize = 7 * STEP + 8;
    let (mut rest, mut end) = (text, out.len());
    while rest.len() >= GROUP {
        out.resize(end + rest.len() + rest.len() / 4 + MAX_OUTPUT, 0);
        let out = &mut out[..];
        while let Some(window) = rest.first_chunk::<GROUP>()
            && let Some(output) = out[end..].first_chunk_mut::<MAX_OUTPUT>()
        {
            let low = u8x32::from_slice(simd, &window[..BLOCK]);
            let high = u8x32::from_slice(simd, &window[BLOCK..STEP]);
            low.store_slice(&mut output[..BLOCK]);
            high.store_slice(&mut output[BLOCK..STEP]);
            let mut special = u64::from(special(high)) << BLOCK | u64::from(special(low));
            let mut growth = 0;
            while special != 0 {
                let index = special.trailing_zeros() as usize;
                let escape = &ESCAPES[usize::from(window[index])];
                let output = &mut output[index + growth..][..8 + STEP];
                output[..8].copy_from_slice(&escape.0);
                output[escape.get_length()..][..STEP].copy_from_slice(&window[index + 1..][..STEP]);
                growth += escape.get_length() - 1;
                special &= special - 1;
            }
            (rest, end) = (&rest[STEP..], end + STEP + growth);
        }
    }
    out.truncate(end);
    text.len() - rest.len()
}

/// The bytes that [`write_block`] may overwrite.
const BLOCK_OUTPUT: usize = 2 * BLOCK + 16;

/// Has no branch that depends on an escape's position. It stops before a block that needs `\u`.
#[inline(always)]
fn escape_blocks<S: Simd>(simd: S, text: &[u8], out: &mut Vec<u8>) -> usize {
    let (mut consumed, mut end) = (0, out.len());
    // Each write needs initialised bytes. They are added a group at a time, to stay in the cache.
    'groups: for group in text.as_chunks::<BLOCK>().0.chunks(32) {
        out.resize(end + group.len() * 2 * BLOCK + BLOCK_OUTPUT, 0);
        let out = &mut out[..];
        for block in group {
            let Some((block, special)) = load_block(simd, block) else { break 'groups };
            write_block(block, special, &mut out[end..][..BLOCK_OUTPUT]);
            end += BLOCK + special.count_ones() as usize;
            consumed += BLOCK;
        }
    }
    // A partial block is loaded with the bytes before it, whose output is written again.
    if let rest_length @ 1..BLOCK = text.len() - consumed
        && let Some(last) = text.last_chunk()
        && let Some((block, special)) = load_block(simd, last)
    {
        end -= BLOCK - rest_length + (special << rest_length).count_ones() as usize;
        write_block(block, special, &mut out[end..][..BLOCK_OUTPUT]);
        end += BLOCK + special.count_ones() as usize;
        consumed = text.len();
    }
    out.truncate(end);
    consumed
}

/// The block with each control byte replaced by its letter, and a bit for each byte that needs a
/// backslash. `None` if a byte needs `\u`.
#[inline(always)]
fn load_block<S: Simd>(simd: S, bytes: &[u8; BLOCK]) -> Option<(u8x32<S>, u32)> {
    let block = u8x32::load_array_ref(simd, bytes);
    let is_control = block.simd_lt(b' ');
    let special = (is_control | block.simd_eq(b'"') | block.simd_eq(b'\\')).to_bitmask() as u32;
    let lettered = is_control.select(look_up(LETTERS, block.min(15)), block);
    if lettered.simd_eq(0).any_true() { None } else { Some((lettered, special)) }
}

#[inline(always)]
fn write_block<S: Simd>(block: u8x32<S>, special: u32, room: &mut [u8]) {
    for (first, bytes) in quarters(block) {
        let order =
            u8x16::load_array_ref(block.simd, &SPREAD[usize::from((special >> first) as u8)]);
        let place = first + (special & ((1 << first) - 1)).count_ones() as usize;
        bytes.swizzle_dyn_within_blocks(order).store_slice(&mut room[place..][..16]);
    }
}
