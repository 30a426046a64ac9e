//! How two values of a metric become one.

use hydrant_spec::{Aggregate, ColumnType, Merge};

/// Takes and gives the bits of longs or doubles. `None` if a sum would not fit.
#[inline(always)]
pub fn combine(aggregate: Aggregate, held: u64, new: u64) -> Option<u64> {
    if aggregate.column_type == ColumnType::Long {
        let (held, new) = (held.cast_signed(), new.cast_signed());
        return Some(
            match aggregate.merge {
                Merge::Sum => held.checked_add(new)?,
                Merge::Min => held.min(new),
                _ => held.max(new),
            }
            .cast_unsigned(),
        );
    }
    let (held, new) = (f64::from_bits(held), f64::from_bits(new));
    Some(
        match aggregate.merge {
            Merge::Sum => held + new,
            // As in Java, NaN wins and -0.0 is less than 0.0, so the order of rows decides nothing.
            _ if held.is_nan() || new.is_nan() => f64::NAN,
            Merge::Min => std::cmp::min_by(held, new, f64::total_cmp),
            _ => std::cmp::max_by(held, new, f64::total_cmp),
        }
        .to_bits(),
    )
}

/// Whether a first or a last takes the new value. Each is a record's time and place.
pub fn prefers(aggregate: Aggregate, held: [u64; 2], new: [u64; 2]) -> bool {
    let order = new.map(u64::cast_signed).cmp(&held.map(u64::cast_signed));
    if aggregate.merge == Merge::First {
        order.is_lt()
    } else {
        order.is_gt()
    }
}
