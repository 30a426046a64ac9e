//! How two values of a metric become one.

use crate::spec::Aggregate;

/// Takes and gives the bits of longs or doubles. `None` if a sum would not fit.
#[inline(always)]
pub fn combine(aggregate: Aggregate, held: u64, new: u64) -> Option<u64> {
    let longs = (held.cast_signed(), new.cast_signed());
    let doubles = (f64::from_bits(held), f64::from_bits(new));
    Some(match aggregate {
        Aggregate::LongSum => longs.0.checked_add(longs.1)?.cast_unsigned(),
        Aggregate::LongMin => longs.0.min(longs.1).cast_unsigned(),
        Aggregate::LongMax => longs.0.max(longs.1).cast_unsigned(),
        Aggregate::DoubleSum => (doubles.0 + doubles.1).to_bits(),
        // As in Java, NaN wins and -0.0 is less than 0.0, so the order of rows decides nothing.
        Aggregate::DoubleMin | Aggregate::DoubleMax if doubles.0.is_nan() || doubles.1.is_nan() => f64::NAN.to_bits(),
        Aggregate::DoubleMin => std::cmp::min_by(doubles.0, doubles.1, f64::total_cmp).to_bits(),
        Aggregate::DoubleMax => std::cmp::max_by(doubles.0, doubles.1, f64::total_cmp).to_bits(),
    })
}
