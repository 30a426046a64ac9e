//! The comparisons that the decoders spend their time in, 32 bytes at once. Each returns one bit for each byte.

use wide::u8x16;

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

#[inline(always)]
fn halves(block: &Block) -> [u8x16; 2] {
    bytemuck::cast(*block)
}

#[inline(always)]
fn bits([low, high]: [u8x16; 2]) -> u32 {
    low.to_bitmask() | high.to_bitmask() << 16
}

#[inline(always)]
pub fn equal(a: &Block, b: &Block) -> u32 {
    let (a, b) = (halves(a), halves(b));
    bits([a[0].simd_eq(b[0]), a[1].simd_eq(b[1])])
}

/// Bytes below a blank.
#[inline(always)]
pub fn controls(block: &Block) -> u32 {
    let find = |half: u8x16| half.min(u8x16::splat(0x1f)).simd_eq(half);
    let [low, high] = halves(block);
    bits([find(low), find(high)])
}

/// Quotes, backslashes and control characters, each of which ends a plain run in a JSON string.
#[inline(always)]
pub fn string_delimiters(block: &Block) -> u32 {
    let find = |half: u8x16| {
        // Flipping bit 1 maps the quote to 0x20 and keeps the controls below it, so one comparison finds both.
        let flipped = half ^ u8x16::splat(2);
        flipped.min(u8x16::splat(0x20)).simd_eq(flipped) | half.simd_eq(u8x16::splat(b'\\'))
    };
    let [low, high] = halves(block);
    bits([find(low), find(high)])
}

#[cfg(test)]
#[test]
fn each_comparison_finds_exactly_its_bytes_at_every_index() {
    for (byte, index) in (0..=u8::MAX).flat_map(|byte| (0..WIDTH).map(move |index| (byte, index))) {
        let (plain, mut block) = ([b'a'; WIDTH], [b'a'; WIDTH]);
        block[index] = byte;
        let bit = |is_set: bool| u32::from(is_set) << index;
        assert_eq!(
            string_delimiters(&block),
            bit(matches!(byte, b'"' | b'\\' | ..0x20))
        );
        assert_eq!(controls(&block), bit(byte < 0x20));
        assert_eq!(!equal(&block, &plain), bit(byte != b'a'));
    }
}
