//! Finds where an object's members end, 64 bytes at a time and with no branch on the data.
//!
//! A delimiter is a comma outside a string, or a control character. So is whatever makes a member less than plain: a
//! backslash, or the start of its third string. Between two delimiters there are thus at most two strings, with no escape.
//! The widest instructions that the processor has are chosen at run time, and a test holds them all to the portable form.

use hydrant_base::vector::{Block, WIDTH, controls, equal};

/// Small enough for the text to stay in the first cache between the two passes over it.
pub const WINDOW: usize = 8192;
const STEP: usize = 64;

/// A window's text starts this far in, so that the bytes before any offset in it can be read.
pub const LEAD: usize = 8;
/// With room to read a key, and then a block, from any offset. So no access needs a check of its own.
pub type Window = [u8; LEAD + WINDOW + 256 + STEP];
/// Offsets after the lead, in order. Those past the count are rubbish.
pub type DelimiterOffsets = [u16; WINDOW + STEP];
/// The window must start outside a string. Returns the count.
pub type Finder = fn(&Window, &mut DelimiterOffsets) -> usize;

/// One bit for each byte of a step.
struct Marks {
    quotes: u64,
    backslashes: u64,
    commas: u64,
    controls: u64,
}

/// The fastest first.
pub fn finders() -> Vec<Finder> {
    #[cfg(target_arch = "x86_64")]
    let vectored = x86::finders();
    #[cfg(not(target_arch = "x86_64"))]
    let vectored = Vec::new();
    [
        vectored,
        vec![|window, delimiter_offsets| {
            find(window, delimiter_offsets, marks, running_parity, spell_out)
        }],
    ]
    .concat()
}

#[inline(always)]
fn find(
    window: &Window,
    delimiter_offsets: &mut DelimiterOffsets,
    marks: impl Fn(&[u8; STEP]) -> Marks,
    running_parity: impl Fn(u64) -> u64,
    spell_out: impl Fn(u64, u16, &mut [u16; STEP]),
) -> usize {
    let (mut count, mut is_escaped, mut in_string) = (0, false, 0);
    let (mut awaits_key, mut awaits_value) = (true, false);
    for (step, bytes) in window[LEAD..][..WINDOW].as_chunks().0.iter().enumerate() {
        let Marks {
            mut quotes,
            backslashes,
            commas,
            controls,
        } = marks(bytes);
        quotes &= !escaped(backslashes, &mut is_escaped);
        let strings = running_parity(quotes) ^ in_string;
        in_string = (strings.cast_signed() >> 63).cast_unsigned();
        let (ends, openings) = (commas & !strings | controls, quotes & strings);
        let keys = next_after(ends, openings, &mut awaits_key);
        let values = next_after(keys, openings ^ keys, &mut awaits_value);
        let found = ends | backslashes | (openings ^ keys ^ values);
        if let Some(room) = delimiter_offsets[count % WINDOW..].first_chunk_mut() {
            spell_out(found, (step * STEP) as u16, room);
        }
        count += found.count_ones() as usize;
    }
    count
}

/// The first target after each start. A carry runs through the bits between them, and on into the next step.
#[inline(always)]
fn next_after(starts: u64, targets: u64, carry: &mut bool) -> u64 {
    let sum;
    (sum, *carry) = (!targets).carrying_add(starts, *carry);
    sum & targets
}

/// The bytes that follow a backslash which is not escaped itself.
#[inline(always)]
fn escaped(backslashes: u64, is_first_escaped: &mut bool) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let first = u64::from(*is_first_escaped);
    let runs = backslashes & !first;
    // Adding its first bit to a run clears it. In a run, every second backslash from the first escapes the next byte.
    let from_odd = runs & runs.wrapping_add(runs & !(runs << 1) & EVEN);
    let escaping = runs & (from_odd ^ EVEN);
    *is_first_escaped = escaping >> 63 == 1;
    escaping << 1 | first
}

/// With the vectors that every processor of the target has.
#[inline(always)]
fn marks(bytes: &[u8; STEP]) -> Marks {
    let [low, high]: &[Block; 2] = bytemuck::cast_ref(bytes);
    let both = |find: &dyn Fn(&Block) -> u32| u64::from(find(low)) | u64::from(find(high)) << WIDTH;
    let bits = |byte: u8| both(&|block| equal(block, &[byte; WIDTH]));
    Marks {
        quotes: bits(b'"'),
        backslashes: bits(b'\\'),
        commas: bits(b','),
        controls: both(&controls),
    }
}

#[inline(always)]
fn running_parity(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32]
        .into_iter()
        .fold(bits, |bits, shift| bits ^ bits << shift)
}

/// Eight at a time, whether there are as many or not, which spares a branch for each.
#[inline(always)]
fn spell_out(mut bits: u64, base: u16, room: &mut [u16; STEP]) {
    for eight in room.as_chunks_mut::<8>().0 {
        for offset in eight {
            *offset = base + bits.trailing_zeros() as u16;
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{DelimiterOffsets, Finder, Marks, STEP, Window, find, spell_out};

    pub fn finders() -> Vec<Finder> {
        let has_avx2 = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("pclmulqdq");
        let has_avx512 = has_avx2
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vbmi2");
        let all: [(bool, Finder); 2] = [
            // SAFETY: it is offered only if the processor has its features.
            (has_avx512, |window, delimiter_offsets| unsafe {
                avx512(window, delimiter_offsets)
            }),
            // SAFETY: the same.
            (has_avx2, |window, delimiter_offsets| unsafe {
                avx2(window, delimiter_offsets)
            }),
        ];
        all.into_iter()
            .filter(|(is_there, _)| *is_there)
            .map(|(_, finder)| finder)
            .collect()
    }

    #[target_feature(enable = "pclmulqdq")]
    fn multiplied_parity(bits: u64) -> u64 {
        _mm_cvtsi128_si64(_mm_clmulepi64_si128(
            _mm_cvtsi64_si128(bits as i64),
            _mm_set1_epi8(-1),
            0,
        )) as u64
    }

    #[target_feature(enable = "avx512bw,avx512vbmi2,bmi1,popcnt,pclmulqdq")]
    fn avx512(window: &Window, delimiter_offsets: &mut DelimiterOffsets) -> usize {
        let vector = |bytes: [u8; STEP]| cast::<[u8; STEP], __m512i>(bytes);
        let marks = |bytes: &[u8; STEP]| {
            let [quotes, backslashes, commas] = [b'"', b'\\', b','];
            let bits =
                |byte: u8| _mm512_cmpeq_epi8_mask(vector(*bytes), _mm512_set1_epi8(byte as i8));
            let controls = _mm512_cmplt_epu8_mask(vector(*bytes), _mm512_set1_epi8(0x20));
            Marks {
                quotes: bits(quotes),
                backslashes: bits(backslashes),
                commas: bits(commas),
                controls,
            }
        };
        let offsets = vector(std::array::from_fn(|offset| offset as u8));
        let compress = |bits: u64, base: u16, room: &mut [u16; STEP]| {
            if bits.count_ones() > 16 {
                return spell_out(bits, base, room);
            }
            let packed = _mm256_cvtepu8_epi16(_mm512_castsi512_si128(_mm512_maskz_compress_epi8(
                bits, offsets,
            )));
            let offsets = _mm256_add_epi16(packed, _mm256_set1_epi16(base as i16));
            room[..16].copy_from_slice(&cast::<__m256i, [u16; 16]>(offsets));
        };
        find(
            window,
            delimiter_offsets,
            marks,
            |bits| multiplied_parity(bits),
            compress,
        )
    }

    #[target_feature(enable = "avx2,bmi1,popcnt,pclmulqdq")]
    fn avx2(window: &Window, delimiter_offsets: &mut DelimiterOffsets) -> usize {
        let marks = |bytes: &[u8; STEP]| {
            let [low, high] = cast::<[u8; STEP], [__m256i; 2]>(*bytes);
            let half = |a, b| u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)) as u32);
            let all = |byte: u8| _mm256_set1_epi8(byte as i8);
            let bits = |byte| half(low, all(byte)) | half(high, all(byte)) << 32;
            let controls = |bytes| half(bytes, _mm256_min_epu8(bytes, all(0x1f)));
            Marks {
                quotes: bits(b'"'),
                backslashes: bits(b'\\'),
                commas: bits(b','),
                controls: controls(low) | controls(high) << 32,
            }
        };
        find(
            window,
            delimiter_offsets,
            marks,
            |bits| multiplied_parity(bits),
            spell_out,
        )
    }
}

#[cfg(test)]
#[test]
fn every_finder_gives_the_delimiters_of_the_portable_one() {
    let mut random = fastrand::Rng::with_seed(5);
    for rarity in (1..200).chain([0]) {
        let byte = |_| match random.u8(..=rarity) {
            0 => random.choice(*b"\"\"\\,,\n\x1f ").unwrap(),
            _ => random.u8(0x20..),
        };
        let window: Window = std::array::from_fn(byte);
        let found = |finder: &Finder| {
            let mut delimiter_offsets = [0; WINDOW + STEP];
            let count = finder(&window, &mut delimiter_offsets);
            delimiter_offsets[..count].to_vec()
        };
        let all: Vec<_> = finders().iter().map(found).collect();
        assert!(
            !all[0].is_empty()
                && all
                    .iter()
                    .all(|delimiter_offsets| *delimiter_offsets == all[0]),
            "{rarity}"
        );
    }
}
