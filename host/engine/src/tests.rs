use std::collections::BTreeMap;

use super::*;
use hydrant_spec::Merge;
use hydrant_transform::key::{self, Value};
use hydrant_transform::{push_text, text_of};

/// For each key: the sum, and the largest value.
type Totals = BTreeMap<Vec<u8>, (Option<i128>, Option<i64>)>;

fn account(totals: &mut Totals, key: &[u8], sum: Option<u64>, max: Option<u64>) {
    let total = totals.entry(key.to_vec()).or_default();
    total.0 = sum
        .map(|sum| total.0.unwrap_or(0) + i128::from(sum.cast_signed()))
        .or(total.0);
    total.1 = total.1.max(max.map(u64::cast_signed));
}

#[test]
fn totals_are_exact_however_rows_are_shared_out_and_even_past_64_bits() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (rolls_up, overflows) = (seed % 5 != 0, seed % 2 == 0);
        // Sums alone take a way of their own. In the other layout, the last two metrics lie in the second word of
        // presence bits.
        let only_sums = seed % 3 == 0;
        let aggregates = match only_sums {
            true => vec![Aggregate::COUNT; 3],
            false => [
                vec![
                    Aggregate {
                        merge: Merge::Max,
                        ..Aggregate::COUNT
                    };
                    65
                ],
                vec![Aggregate::COUNT],
            ]
            .concat(),
        };
        let sum = aggregates.len() - 1;
        let layout = Layout::new(aggregates, rolls_up);
        assert_eq!(layout.only_sums_longs, only_sums);
        let enter = |totals: &mut Totals, key: &[u8], measure: &dyn Fn(usize) -> Option<u64>| {
            match only_sums {
                true => (0..=sum).for_each(|it| {
                    account(totals, &[key, &[it as u8]].concat(), measure(it), None)
                }),
                false => account(totals, key, measure(sum), measure(sum - 1)),
            }
        };
        let mut rollups: Vec<_> = (0..3).map(|_| Rollup::new(layout.clone())).collect();
        let mut expected = Totals::new();
        for _ in 0..100 {
            let mut row = Row::default();
            key::start(&mut row.key, random.i64(0..4));
            key::push(&mut row.key, Value::Long(random.i64(0..5)));
            let value = if overflows {
                random.i64(..)
            } else {
                random.i64(-9..9)
            };
            row.measures = (0..=sum)
                .map(|_| random.bool().then_some(value.cast_unsigned()))
                .collect();
            enter(&mut expected, &row.key, &|metric| row.measures[metric]);
            rollups[random.usize(..3)].row(&row);
        }
        let merged = rollups
            .iter_mut()
            .flat_map(Rollup::take_segments)
            .reduce(Segment::merge)
            .unwrap();
        let mut found = Totals::new();
        (0..merged.len()).for_each(|row| {
            enter(&mut found, merged.key(row), &|metric| {
                merged.measure(row, metric)
            })
        });
        assert_eq!((&found, merged.records), (&expected, 100), "seed {seed}");
        let keys = expected.len() / if only_sums { sum + 1 } else { 1 };
        match (rolls_up, overflows) {
            (false, _) => assert_eq!(merged.len(), 100),
            (true, false) => assert_eq!(merged.len(), keys),
            (true, true) => assert!(merged.len() > keys, "seed {seed}"),
        }
        assert!(
            merged
                .by_time()
                .is_sorted_by_key(|&row| key::time(merged.key(row as usize)))
        );
    }
}

#[test]
fn a_double_minimum_does_not_depend_on_the_order_of_rows() {
    let min = |a: f64, b: f64| {
        aggregate::combine(
            Aggregate {
                column_type: ColumnType::Double,
                merge: Merge::Min,
            },
            a.to_bits(),
            b.to_bits(),
        )
        .unwrap()
    };
    for (a, b, least) in [
        (0.0, -0.0, -0.0),
        (1.0, f64::NAN, f64::NAN),
        (-2.0, 1.0, -2.0),
    ] {
        assert_eq!([min(a, b), min(b, a)], [f64::to_bits(least); 2]);
    }
}

#[test]
fn a_last_text_takes_no_memory_for_those_that_it_replaced() {
    let last = Aggregate {
        column_type: ColumnType::String,
        merge: Merge::Last,
    };
    let mut rollup = Rollup::new(Layout::new(vec![last], true));
    let text = |number: u64| number.to_string().repeat(number as usize % 50).into_bytes();
    for number in 0..10_000 {
        let mut row = Row::default();
        key::start(&mut row.key, number as i64 % 3);
        row.measures = vec![
            Some(push_text(&mut row.texts, &text(number))),
            Some(number),
            Some(number),
        ];
        rollup.row(&row);
    }
    assert!(rollup.bytes() < 4096, "{}", rollup.bytes());
    let segment = rollup.take_segments().remove(0);
    let texts =
        [0, 1, 2].map(|row| text_of(&segment.texts, segment.measure(row, 0).unwrap()).to_vec());
    assert_eq!(texts, [9999, 9997, 9998].map(text));
}
