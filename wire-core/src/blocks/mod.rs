//! The inside of JSON strings, a block of bytes at a time.
//!
//! The libraries find an escape with vector instructions and then branch on it. In source code,
//! logs and nested JSON, which are most of what tools return, that branch is mispredicted every
//! few dozen bytes and is most of the cost. The loops for such text have no branch that depends
//! on where the common escapes are. They stop at anything rarer, and leave it to their callers.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x32, u64x2};

mod escape;
mod unescape;

pub(crate) use escape::{ESCAPES, GROUP, escape_all, escape_dense, escape_sparse};
pub(crate) use unescape::{pass_simple, unescape};

const BLOCK: usize = 32;

/// The length of a start of `bytes` that holds no quote, backslash or control byte. It reaches the
/// first of those, unless that is in the last, partial block.
#[inline(never)]
pub(crate) fn pass_plain(bytes: &[u8]) -> usize {
    dispatch!(Level::new(), simd => {
        let mut passed = 0;
        for block in bytes.as_chunks::<BLOCK>().0 {
            let special = special(u8x32::load_array_ref(simd, block));
            if special != 0 {
                return passed + special.trailing_zeros() as usize;
            }
            passed += BLOCK;
        }
        passed
    })
}

/// A bit for each quote, backslash and control byte.
#[inline(always)]
fn special<S: Simd>(block: u8x32<S>) -> u32 {
    is_special(block).to_bitmask() as u32
}

#[inline(always)]
pub(crate) fn is_special<S: Simd, V: SimdInt<S, Element = u8>>(block: V) -> V::Mask {
    // Flipping bit 1 makes the quote (0x22) the neighbour of the controls (0x00 to 0x1f).
    (block ^ 2).simd_le(b' ') | block.simd_eq(b'\\')
}

/// Where each eight bytes of a block start, and those bytes followed by eight backslashes.
#[inline(always)]
fn quarters<S: Simd>(block: u8x32<S>) -> [(usize, u8x16<S>); 4] {
    let backslashes = u64x2::splat(block.simd, u64::from_ne_bytes([b'\\'; 8]));
    let (low, high) = block.split();
    let (low, high): (u64x2<S>, u64x2<S>) = (low.bitcast(), high.bitcast());
    [
        (0, low.zip_low(backslashes).bitcast()),
        (8, low.zip_high(backslashes).bitcast()),
        (16, high.zip_low(backslashes).bitcast()),
        (24, high.zip_high(backslashes).bitcast()),
    ]
}

/// Looks up each of `indices`, which are below 16.
#[inline(always)]
fn look_up<S: Simd>(table: &[u8; 16], indices: u8x32<S>) -> u8x32<S> {
    u8x32::block_splat(u8x16::load_array_ref(indices.simd, table))
        .swizzle_dyn_within_blocks(indices)
}
