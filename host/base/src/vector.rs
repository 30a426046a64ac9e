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

/// How often one byte comes, and whether another does, in one pass.
pub fn count_and_find(bytes: &[u8], counted: u8, sought: u8) -> (usize, bool) {
    let (blocks, rest) = bytes.as_chunks::<WIDTH>();
    let mut count = rest.iter().filter(|&&byte| byte == counted).count();
    let mut found = u8x16::ZERO;
    // A match is -1 in its lane, and a lane counts up to 255.
    for blocks in blocks.chunks(u8::MAX.into()) {
        let mut counts = [u8x16::ZERO; 2];
        for block in blocks {
            let [low, high] = halves(block);
            counts[0] -= low.simd_eq(u8x16::splat(counted));
            counts[1] -= high.simd_eq(u8x16::splat(counted));
            found |= low.simd_eq(u8x16::splat(sought)) | high.simd_eq(u8x16::splat(sought));
        }
        count += bytemuck::cast::<_, Block>(counts)
            .iter()
            .map(|&count| usize::from(count))
            .sum::<usize>();
    }
    (count, found.to_bitmask() != 0 || rest.contains(&sought))
}

#[cfg(test)]
#[test]
fn counting_is_exact_at_any_length_and_past_what_a_lane_holds() {
    for length in (0..100).chain([255 * WIDTH, 256 * WIDTH + 1, 20_000]) {
        let mut bytes = vec![b'n'; length];
        assert_eq!(count_and_find(&bytes, b'n', b'r'), (length, false));
        bytes.insert(length * 2 / 3, b'r');
        assert_eq!(count_and_find(&bytes, b'n', b'r'), (length, true));
    }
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
