use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x32};

use super::{BLOCK, look_up, quarters, special};

/// The common escapes' letters and what they stand for, each at the XOR of the letter's two halves.
const LETTERS: &[u8; 16] = b"\"\0\0tbr\0\0n\\\0\0\0/\0\0";
const MEANINGS: &[u8; 16] = b"\"\0\0\t\x08\r\0\0\n\\\0\0\0/\0\0";

/// For eight bytes: the order that gathers those whose bit is set in the index.
static GATHER: [[u8; 16]; 256] = {
    let (mut table, mut bits) = ([[0; 16]; 256], 0);
    while bits < 256 {
        let (mut byte, mut place) = (0, 0);
        while byte < 8 {
            table[bits][place] = byte as u8;
            (byte, place) = (byte + 1, place + (bits >> byte & 1));
        }
        bits += 1;
    }
    table
};

/// Appends a start of the string content `json` to `text`, unescaped, and gives its length. It
/// stops before a quote or anything but a common escape, and at times sooner.
pub(crate) fn unescape(json: &str, text: &mut String) -> usize {
    const MOST: usize = 1024;
    let (mut buffer, mut filled) = ([0; MOST + BLOCK], 0);
    let bytes = &json.as_bytes()[..json.len().min(MOST + 1)];
    let taken = dispatch!(Level::new(), simd => scan(
        simd,
        bytes,
        #[inline(always)]
        |block, kept| {
            write_kept(block, kept, &mut buffer[filled..][..BLOCK]);
            filled += kept.count_ones() as usize;
        },
    ));
    let whole = json.floor_char_boundary(taken);
    let unescaped = simdutf8::basic::from_utf8(&buffer[..filled - (taken - whole)]);
    if text.len() >= MOST && text.capacity() - text.len() < MOST {
        // Skips the smaller doublings, and never reserves more than the rest of the input can fill.
        text.reserve_exact(json.len().min(text.len().max(64 * MOST)));
    }
    text.push_str(unescaped.expect("only ASCII was changed"));
    whole
}

#[inline(always)]
fn write_kept<S: Simd>(block: u8x32<S>, kept: u32, room: &mut [u8]) {
    for (first, bytes) in quarters(block) {
        let order = u8x16::load_array_ref(block.simd, &GATHER[usize::from((kept >> first) as u8)]);
        let place = (kept & ((1 << first) - 1)).count_ones() as usize;
        room[place..][..8].copy_from_slice(&bytes.swizzle_dyn_within_blocks(order).to_array()[..8]);
    }
}

/// The length of a start of the string content `json` that is valid; as [`unescape`], without the text.
pub(crate) fn pass_simple(json: &[u8]) -> usize {
    dispatch!(Level::new(), simd => scan(simd, json, |_, _| {}))
}

/// Gives `each` a block with every backslash replaced by what it would stand for, and a bit for
/// each of its bytes that belongs to the text.
#[inline(always)]
fn scan<S: Simd>(simd: S, json: &[u8], mut each: impl FnMut(u8x32<S>, u32)) -> usize {
    // `carry` is 1 if a block begins with the letter of an escape.
    let (mut at, mut carry) = (0, 0);
    while let Some(bytes) = json.get(at..at + BLOCK + 1) {
        let block = u8x32::from_slice(simd, &bytes[..BLOCK]);
        let next = u8x32::from_slice(simd, &bytes[1..]);
        let index = (next ^ (next >> 4)) & 15;
        let is_common = look_up(LETTERS, index).simd_eq(next).to_bitmask() as u32;

        let is_backslash = block.simd_eq(b'\\');
        let openers = openers(is_backslash.to_bitmask() as u32 & !carry);
        let letters = openers << 1 | carry;
        let meant = is_backslash.select(look_up(MEANINGS, index), block);

        let stops = special(block) & !letters & !(openers & is_common);
        if stops != 0 {
            let length = stops.trailing_zeros();
            each(meant, !letters & ((1 << length) - 1));
            return at + length as usize;
        }
        each(meant, !letters);
        (at, carry) = (at + BLOCK, openers >> (BLOCK - 1));
    }
    at + carry as usize
}

/// Of each run of backslashes, the first, third and so on.
#[inline(always)]
fn openers(backslashes: u32) -> u32 {
    const EVEN: u32 = 0x5555_5555;
    let firsts = backslashes & !(backslashes << 1);
    // Adding 1 at a run's first bit clears the run.
    let from_odd = backslashes.wrapping_add(firsts & EVEN) & backslashes;
    backslashes & (from_odd ^ EVEN)
}
