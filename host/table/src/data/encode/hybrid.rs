//! Parquet's hybrid of runs and packed bits, in which levels and a dictionary's indices are stored.

/// Values are judged this many at a time: a stretch is either one value, or packed.
const STRETCH: usize = 32;

/// The bits that a number up to this one needs.
pub fn bit_width(largest: usize) -> u32 {
    usize::BITS - largest.leading_zeros()
}

/// `width` is at most 16.
pub fn encode<T: Copy + Eq + Into<u64>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    let only_value = |stretch: &[T]| {
        let are_same = stretch
            .iter()
            .fold(true, |all, it| all & (*it == stretch[0]));
        are_same.then_some(stretch[0])
    };
    let mut stretches = values.chunks(STRETCH).map(only_value).peekable();
    let mut rest = values;
    while let Some(kind) = stretches.next() {
        let count = 1 + std::iter::from_fn(|| stretches.next_if_eq(&kind)).count();
        let run;
        (run, rest) = rest.split_at(rest.len().min(count * STRETCH));
        match kind {
            Some(value) => {
                write_varint(run.len() << 1, out);
                out.extend_from_slice(&value.into().to_le_bytes()[..width.div_ceil(8) as usize]);
            }
            None => pack(run, width, out),
        }
    }
}

/// Eight values take `width` bytes. Only the last run of a page can lack some of its last eight.
fn pack<T: Copy + Into<u64>>(values: &[T], width: u32, out: &mut Vec<u8>) {
    write_varint(values.len().div_ceil(8) << 1 | 1, out);
    let four = |values: &[T]| {
        let bits = values
            .iter()
            .rfold(0, |bits, value| bits << width | (*value).into());
        u128::from(bits)
    };
    let mut write = |low: &[T], high: &[T]| {
        let end = out.len() + width as usize;
        out.extend_from_slice(&(four(low) | four(high) << (4 * width)).to_le_bytes());
        out.truncate(end);
    };
    let (eights, rest) = values.as_chunks::<8>();
    eights
        .iter()
        .for_each(|eight| write(&eight[..4], &eight[4..]));
    if !rest.is_empty() {
        let (low, high) = rest.split_at(rest.len().min(4));
        write(low, high);
    }
}

fn write_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
