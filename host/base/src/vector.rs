//! The two comparisons that the parsers spend their time in, 32 bytes at once.
//! Each returns one bit for each byte. The portable forms are also the oracle of the vector ones.

#![allow(unsafe_code)]

pub const WIDTH: usize = 32;
pub type Block = [u8; WIDTH];

/// The bytes from an offset, with zeros past the end.
#[inline(always)]
pub fn block_at(bytes: &[u8], at: usize) -> Block {
    match bytes.get(at..).and_then(<[u8]>::first_chunk) {
        Some(block) => *block,
        None => padded(bytes.get(at..).unwrap_or_default()),
    }
}

#[cold]
fn padded(tail: &[u8]) -> Block {
    let mut block = [0; WIDTH];
    block[..tail.len()].copy_from_slice(tail);
    block
}

#[cfg(not(target_arch = "x86_64"))]
pub use portable::{equal, string_stops};
#[cfg(target_arch = "x86_64")]
pub use sse2::{equal, string_stops};

#[cfg(target_arch = "x86_64")]
mod sse2 {
    use std::arch::x86_64::*;

    use super::Block;

    #[inline(always)]
    fn halves(block: &Block) -> [__m128i; 2] {
        // SAFETY: both types are 32 bytes of plain data, and any bits are valid in either.
        unsafe { std::mem::transmute(*block) }
    }

    #[inline(always)]
    pub fn equal(a: &Block, b: &Block) -> u32 {
        let (a, b) = (halves(a), halves(b));
        // SAFETY: every x86-64 processor has SSE2.
        let bits =
            |half: usize| unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(a[half], b[half])) as u32 };
        bits(0) | bits(1) << 16
    }

    #[inline(always)]
    pub fn string_stops(block: &Block) -> u32 {
        // SAFETY: every x86-64 processor has SSE2.
        let bits = |half: __m128i| unsafe {
            // Flipping bit 1 maps the quote to 0x20 and keeps the controls below it, so one comparison finds both.
            let flipped = _mm_xor_si128(half, _mm_set1_epi8(2));
            let quote_or_control =
                _mm_cmpeq_epi8(_mm_min_epu8(flipped, _mm_set1_epi8(0x20)), flipped);
            _mm_movemask_epi8(_mm_or_si128(
                quote_or_control,
                _mm_cmpeq_epi8(half, _mm_set1_epi8(b'\\' as i8)),
            )) as u32
        };
        let [low, high] = halves(block);
        bits(low) | bits(high) << 16
    }
}

#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable {
    use super::{Block, WIDTH};

    #[inline(always)]
    pub fn equal(a: &Block, b: &Block) -> u32 {
        (0..WIDTH).fold(0, |bits, index| {
            bits | u32::from(a[index] == b[index]) << index
        })
    }

    /// Quotes, backslashes and control characters.
    #[inline(always)]
    pub fn string_stops(block: &Block) -> u32 {
        (0..WIDTH).fold(0, |bits, index| {
            bits | u32::from(matches!(block[index], b'"' | b'\\' | ..0x20)) << index
        })
    }
}

#[cfg(test)]
#[test]
fn the_vector_and_portable_forms_agree_on_every_byte_at_every_index() {
    for (byte, index) in (0..=u8::MAX).flat_map(|byte| (0..WIDTH).map(move |index| (byte, index))) {
        let (plain, mut block) = ([b'a'; WIDTH], [b'a'; WIDTH]);
        block[index] = byte;
        assert_eq!(string_stops(&block), portable::string_stops(&block));
        assert_eq!(equal(&block, &plain), portable::equal(&block, &plain));
    }
}
