use std::collections::BTreeMap;

use super::*;
use crate::row::key::{self, Value};
use crate::spec::Merge;

/// For each key: the sum, and the largest value.
type Totals = BTreeMap<Vec<u8>, (Option<i128>, Option<i64>)>;

fn account(totals: &mut Totals, key: &[u8], sum: Option<u64>, max: Option<u64>) {
    let total = totals.entry(key.to_vec()).or_default();
    total.0 = sum.map(|sum| total.0.unwrap_or(0) + i128::from(sum.cast_signed())).or(total.0);
    total.1 = total.1.max(max.map(u64::cast_signed));
}

#[test]
fn totals_are_exact_however_rows_are_shared_out_and_even_past_64_bits() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (rolls_up, overflows) = (seed % 5 != 0, seed % 2 == 0);
        // The last two metrics lie in the second word of presence bits.
        let layout = Layout::new(
            [vec![Aggregate { merge: Merge::Max, ..Aggregate::COUNT }; 65], vec![Aggregate::COUNT]].concat(),
            rolls_up,
        );
        let mut rollups: Vec<_> = (0..3).map(|_| Rollup::new(layout.clone())).collect();
        let mut expected = Totals::new();
        for _ in 0..100 {
            let mut row = Row::default();
            key::start(&mut row.key, random.i64(0..4));
            key::push(&mut row.key, Value::Long(random.i64(0..5)));
            let value = if overflows { random.i64(..) } else { random.i64(-9..9) };
            row.measures = (0..66).map(|_| random.bool().then_some(value.cast_unsigned())).collect();
            account(&mut expected, &row.key, row.measures[65], row.measures[64]);
            rollups[random.usize(..3)].row(&row);
        }
        let merged = rollups.iter_mut().flat_map(Rollup::take_segments).reduce(Segment::merge).unwrap();
        let mut found = Totals::new();
        (0..merged.len())
            .for_each(|row| account(&mut found, merged.key(row), merged.measure(row, 65), merged.measure(row, 64)));
        assert_eq!(found, expected, "seed {seed}");
        match (rolls_up, overflows) {
            (false, _) => assert_eq!(merged.len(), 100),
            (true, false) => assert_eq!(merged.len(), expected.len()),
            (true, true) => assert!(merged.len() > expected.len(), "seed {seed}"),
        }
        assert!(merged.by_time().is_sorted_by_key(|&row| key::time(merged.key(row as usize))));
    }
}

#[test]
fn a_double_minimum_does_not_depend_on_the_order_of_rows() {
    let min = |a: f64, b: f64| {
        aggregate::combine(Aggregate { column_type: ColumnType::Double, merge: Merge::Min }, a.to_bits(), b.to_bits())
            .unwrap()
    };
    for (a, b, least) in [(0.0, -0.0, -0.0), (1.0, f64::NAN, f64::NAN), (-2.0, 1.0, -2.0)] {
        assert_eq!([min(a, b), min(b, a)], [f64::to_bits(least); 2]);
    }
}
