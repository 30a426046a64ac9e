use std::collections::BTreeMap;

use hydrant_values::columns::{Column, IndexedTexts, Kind, Mixed, Token, all_rows, numbers};
use hydrant_values::time::{DAY, Granularity};
use hydrant_values::value::{Cell, Value};

use crate::aggregators::{InputType, Items, named};
use crate::key::Keys;
use crate::*;

fn rollups(names: &[&str], grouping: Grouping, count: usize) -> Vec<Rollup> {
    let aggregates = names.iter().map(|name| named(name).unwrap().into());
    let mut layout = Layout::new(aggregates.collect(), grouping, Granularity::DAY, count);
    std::sync::Arc::get_mut(&mut layout)
        .unwrap()
        .partition_threshold = 16;
    (0..count).map(|_| Rollup::new(layout.clone())).collect()
}

fn longs(values: &[Option<i64>]) -> Column<'static> {
    Column::Longs(numbers(values.len(), values.iter().copied().enumerate()))
}

fn mixed(values: Vec<Value<'_>>) -> Column<'_> {
    Column::Mixed(Mixed::of_values(0, values))
}

/// By segment, with how many records each has had.
fn merged(rollups: &mut [Rollup]) -> Vec<(u64, Groups)> {
    let mut segments = BTreeMap::<_, Vec<_>>::new();
    for segment in rollups.iter_mut().flat_map(Rollup::take_segments) {
        segments.entry(segment.start).or_default().push(segment);
    }
    let merge = |parts: Vec<Segment>| {
        (
            parts.iter().map(|it| it.records).sum(),
            Segment::merge(parts).unwrap().unwrap(),
        )
    };
    segments.into_values().map(merge).collect()
}

#[test]
fn totals_are_exact_however_rows_are_shared_out_and_even_past_64_bits() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (rolls_up, overflows) = (seed % 5 != 0, seed % 2 == 0);
        let mut rollups = rollups(&["longSum", "longMax"], Grouping::of_table(rolls_up), 3);
        let add =
            |totals: &mut BTreeMap<_, (Option<i128>, Option<i64>)>, key, sum: Option<i64>, max| {
                let total = totals.entry(key).or_default();
                total.0 = sum
                    .map(|sum| total.0.unwrap_or(0) + i128::from(sum))
                    .or(total.0);
                total.1 = total.1.max(max);
            };
        let (mut expected, mut records) = (BTreeMap::new(), 0);
        for _ in 0..8 {
            let times: Vec<_> = (0..60).map(|_| random.i64(0..4) * DAY / 2).collect();
            let ids: Vec<_> = (0..60)
                .map(|_| random.i64(..=0).checked_rem(2 + seed as i64 % 3 * 20))
                .collect();
            let mut value = |_| {
                random.bool().then(|| {
                    if overflows {
                        random.i64(..)
                    } else {
                        random.i64(-9..9)
                    }
                })
            };
            let values: Vec<_> = (0..60).map(&mut value).collect();
            let selection: Vec<_> = (0..60).filter(|_| random.u8(..5) > 0).collect();
            for row in selection.iter().map(|&row| row as usize) {
                add(
                    &mut expected,
                    (times[row], ids[row]),
                    values[row],
                    values[row],
                );
                records += 1;
            }
            let rows = Rows {
                times,
                dimensions: vec![longs(&ids)],
                metrics: vec![vec![longs(&values)]; 2],
            };
            rollups[random.usize(..3)]
                .update(&rows, &selection)
                .unwrap();
        }
        let (mut found, mut row_count) = (BTreeMap::new(), 0);
        let segments = merged(&mut rollups);
        assert_eq!(
            (segments.len(), segments.iter().map(|it| it.0).sum()),
            (2, records)
        );
        for (_, groups) in &segments {
            let rows = groups.finished_rows(&groups.by_time(), &[StoredType::Long]);
            assert!(
                rows.times.is_sorted()
                    && rows.times[0] / DAY == rows.times[groups.count() - 1] / DAY
            );
            for (row, time) in rows.times.iter().enumerate() {
                let long = |column: &Column<'_>| {
                    if let Cell::Long(long) = column.cell(row) {
                        Some(long)
                    } else {
                        None
                    }
                };
                add(
                    &mut found,
                    (*time, long(&rows.dimensions[0])),
                    long(&rows.metrics[0][0]),
                    long(&rows.metrics[1][0]),
                );
                row_count += 1;
            }
        }
        assert_eq!(found, expected, "seed {seed}");
        match (rolls_up, overflows) {
            (false, _) => assert_eq!(row_count, records),
            (true, false) => assert_eq!(row_count, expected.len() as u64),
            (true, true) => assert!(row_count > expected.len() as u64, "seed {seed}"),
        }
    }
}

/// Every aggregator is held to this, without being named here.
#[test]
fn every_aggregator_gives_the_same_whether_its_records_come_together_or_as_merged_state() {
    for aggregate in Aggregate::all() {
        let mut random = fastrand::Rng::with_seed(7);
        let values: Vec<_> = (0..300)
            .map(|_| (random.u8(..4) > 0).then(|| random.i64(-50..50)))
            .collect();
        let input = match aggregate.input_type() {
            InputType::Count | InputType::Long => longs(&values),
            InputType::Double => Column::Doubles(
                values
                    .iter()
                    .map(|it| it.map(|it| it as f64 / 4.0))
                    .collect(),
            ),
            InputType::Items | InputType::NumberItems if aggregate.name() == "HLLSketchMerge" => {
                continue;
            }
            InputType::Items | InputType::NumberItems => {
                let mut items = Items::with_capacity(values.len());
                for (row, value) in (0..).zip(&values) {
                    let cell = value.map_or(Cell::Null, |it| Cell::Double(it as f64));
                    items
                        .write_row(row, |items| aggregate.write_items(&[cell], items))
                        .unwrap();
                }
                items.into_column(values.len()).unwrap()
            }
            InputType::Text => mixed(
                values
                    .iter()
                    .map(|it| it.map_or(Value::Null, |it| Value::Text(it.to_string().into())))
                    .collect(),
            ),
        };
        let record_times = longs(&Vec::from_iter((0..300).map(|_| Some(random.i64(0..9)))));
        let sequence = longs(&Vec::from_iter((0..300).map(Some)));
        let rows = Rows {
            times: (0..300).map(|_| random.i64(0..40)).collect(),
            dimensions: Vec::new(),
            metrics: vec![vec![input, record_times, sequence]],
        };
        let results = [1, 3].map(|count| {
            let mut rollups = rollups(&[aggregate.name()], Grouping::ToStore, count);
            for row in 0..300 {
                rollups[random.usize(..count)]
                    .update(&rows, &[row])
                    .unwrap();
            }
            let absent = Rows {
                times: vec![rows.times[0]],
                metrics: vec![vec![Column::Absent; 1 + aggregate.helpers().len()]],
                ..Rows::default()
            };
            if count > 1 {
                rollups[0].merge(&absent, &[0]).unwrap();
            }
            let groups = merged(&mut rollups).remove(0).1;
            let order = groups.by_time();
            assert_eq!(
                groups.states(&order)[0].len(),
                1 + aggregate.helpers().len(),
                "{aggregate}"
            );
            let finished = groups.finished_rows(&order, &[]);
            Vec::from_iter((0..order.len()).map(|row| finished.metrics[0][0].cell(row).to_json()))
        });
        assert!(
            results[0].iter().any(|result| result != "null"),
            "{aggregate}"
        );
        assert_eq!(results[0], results[1], "{aggregate}");
    }
}

#[test]
fn the_roles_of_format_1_keep_their_stored_names() {
    let numbers = ["long", "float", "double"].into_iter();
    let metrics = numbers
        .flat_map(|of| ["Sum", "Min", "Max", "First", "Last"].map(|it| format!("{of}{it} metric")));
    let dimensions =
        ["string", "long", "float", "double", "json"].map(|of| format!("{of} dimension"));
    let others = ["time", "stringFirst metric", "stringLast metric"].map(String::from);
    let sketches = [
        r#"HLLSketch {"lgK":14,"tgtHllType":"HLL_8","stringEncoding":"utf8"} metric"#,
        r#"thetaSketch {"size":16384} metric"#,
        r#"KllDoublesSketch {"k":256} metric"#,
        "hyperUnique metric",
    ];
    for role in metrics
        .chain(dimensions)
        .chain(others)
        .chain(sketches.map(String::from))
    {
        assert_eq!(Role::of_stored(&role).unwrap().to_string(), role);
    }
    for unknown in [
        "count metric",
        r#"thetaSketch {"size":16,"seed":1} metric"#,
        "array dimension",
    ] {
        assert_eq!(Role::of_stored(unknown), None);
    }
}

fn only_result(name: &str, grouping: Grouping, input: Column<'_>, count: usize) -> String {
    let mut rollups = rollups(&[name], grouping, 1);
    rollups[0]
        .update(
            &Rows {
                times: vec![0; count],
                dimensions: Vec::new(),
                metrics: vec![vec![input]],
            },
            &all_rows(count),
        )
        .unwrap();
    let groups = merged(&mut rollups).remove(0).1;
    assert_eq!(groups.count(), 1);
    groups.finished_rows(&[0], &[]).metrics[0][0]
        .cell(0)
        .to_json()
}

#[test]
fn a_sum_that_is_shown_may_pass_64_bits() {
    for values in [
        [i64::MAX, i64::MAX, 2],
        [i64::MIN, i64::MIN, -1],
        [i64::MAX, 5, -9],
    ] {
        let total: i128 = values.map(i128::from).iter().sum();
        assert_eq!(
            only_result("longSum", Grouping::ToShow, longs(&values.map(Some)), 3),
            total.to_string()
        );
    }
}

#[test]
fn a_double_minimum_does_not_depend_on_the_order_of_rows() {
    let min = |a: f64, b: f64| {
        only_result(
            "doubleMin",
            Grouping::ToStore,
            Column::Doubles(vec![a, b].into()),
            2,
        )
    };
    for (a, b, least) in [
        (0.0, -0.0, "-0.0"),
        (1.0, f64::NAN, "\"NaN\""),
        (-2.0, 1.0, "-2.0"),
    ] {
        assert_eq!([min(a, b), min(b, a)], [least; 2]);
    }
}

#[test]
fn a_last_text_takes_no_memory_for_those_that_it_replaced() {
    let mut rollups = rollups(&["stringLast"], Grouping::ToStore, 1);
    let text = |number: i64| number.to_string().repeat(number as usize % 50);
    for number in 0..10_000 {
        let input = vec![
            mixed(vec![Value::Text(text(number).into())]),
            longs(&[Some(number)]),
            longs(&[Some(number)]),
        ];
        rollups[0]
            .update(
                &Rows {
                    times: vec![number % 3],
                    dimensions: Vec::new(),
                    metrics: vec![input],
                },
                &[0],
            )
            .unwrap();
    }
    assert!(rollups[0].bytes() < 4096, "{}", rollups[0].bytes());
    let groups = merged(&mut rollups).remove(0).1;
    let rows = groups.finished_rows(&[0, 1, 2], &[]);
    assert_eq!(
        [0, 1, 2].map(|row| rows.metrics[0][0].cell(row).text().unwrap().into_owned()),
        [9999, 9997, 9998].map(text)
    );
}

#[test]
fn a_key_gives_back_its_values_and_does_not_depend_on_the_kind_of_column() {
    let text = "é".repeat(200);
    for length in (0..300).step_by(2) {
        let tokens = vec![
            Token::new(Kind::Text, 0, length),
            Token::new(Kind::Null, 2, 6),
        ];
        let texts = [
            Column::Mixed(Mixed {
                text: &text,
                tokens,
                ..Mixed::default()
            }),
            Column::Texts(vec![Some(&text[..length]), None].into()),
        ];
        let keys = texts.map(|texts| {
            let mut dimensions = vec![Column::Absent; 300];
            dimensions[0] = texts;
            dimensions[2] = longs(&[None, Some(-7)]);
            dimensions[256] = mixed(vec![Value::Nested("[1]".into()), Value::Text("[1]".into())]);
            dimensions[299] = Column::Doubles(vec![Some(0.5), None].into());
            let mut types = vec![StoredType::Text; 300];
            (types[2], types[299]) = (StoredType::Long, StoredType::Double);
            let (rows, mut keys) = (
                Rows {
                    times: vec![-1, 5],
                    dimensions,
                    metrics: Vec::new(),
                },
                Keys::default(),
            );
            keys.encode(&rows, &[0, 1]);
            let mut reader = KeyReader::new(&keys, &[0, 1]);
            for (stored_type, given) in types.into_iter().zip(&rows.dimensions) {
                let found = reader.next_dimension().to_column(stored_type);
                assert_eq!(
                    [found.cell(0), found.cell(1)],
                    [given.cell(0), given.cell(1)]
                );
            }
            assert_eq!([keys.time(0), keys.time(1)], [-1, 5]);
            [keys.get(0).to_vec(), keys.get(1).to_vec()]
        });
        assert_eq!(keys[0], keys[1]);
    }
}

#[test]
fn sums_past_64_bits_stay_exact_when_threads_share_an_answer() {
    let mut rollups = rollups(&["longSum"], Grouping::ToStore, 2);
    for rollup in &mut rollups {
        let metrics = vec![vec![longs(&[Some(i64::MAX); 3])]];
        let rows = Rows {
            times: vec![0; 3],
            dimensions: Vec::new(),
            metrics,
        };
        rollup.merge(&rows, &[0, 1, 2]).unwrap();
    }
    let layout = Layout::new(
        vec![named("longSum").unwrap().into()],
        Grouping::ToShow,
        Granularity::All,
        1,
    );
    let segments = rollups.iter_mut().flat_map(Rollup::take_segments).collect();
    let groups = Segment::regroup(segments, &layout).unwrap();
    assert_eq!(groups.count(), 1);
    let sum = (6 * i128::from(i64::MAX)).to_string();
    assert_eq!(
        groups.finished_rows(&[0], &[]).metrics[0][0].cell(0),
        Cell::Huge(&sum)
    );
}

#[test]
fn rows_fall_into_the_same_groups_in_whichever_form_their_texts_come() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        // They differ only in their last bytes, around the lengths at which keys are compared in another way.
        let text = |index: usize| format!("{}{index}", "x".repeat(seed as usize + index % 9));
        let dictionary = Vec::from_iter((0..[2, 9, 300][seed as usize % 3]).map(text));
        let (mut rollup, mut expected) =
            (rollups(&["longSum"], Grouping::ToStore, 1), BTreeMap::new());
        for _ in 0..12 {
            let times =
                Vec::from_iter((0..1000).map(|row| (row / [1000, 300, 1][seed as usize / 20]) % 2));
            let indices = [(); 2].map(|()| {
                Vec::from_iter((0..1000).map(|_| random.u32(..=dictionary.len() as u32)))
            });
            let text = |index: &u32| dictionary.get(*index as usize).map(String::as_str);
            let selection = Vec::from_iter((0..1000).filter(|_| random.u8(..9) > 0));
            for row in selection.iter().map(|&row| row as usize) {
                *expected
                    .entry((times[row], indices.each_ref().map(|it| text(&it[row]))))
                    .or_insert(0) += 1;
            }
            let column = |indices: Vec<u32>| match random.u8(..6) {
                0 => Column::Texts(indices.iter().map(text).collect()),
                1 => mixed(
                    indices
                        .iter()
                        .map(|it| text(it).map_or(Value::Null, |it| Value::Text(it.into())))
                        .collect(),
                ),
                _ => Column::Indexed(IndexedTexts {
                    dictionary: dictionary.clone().into(),
                    indices,
                }),
            };
            let rows = Rows {
                times,
                dimensions: indices.map(column).into(),
                metrics: vec![vec![longs(&[Some(1); 1000])]],
            };
            rollup[0].update(&rows, &selection).unwrap();
        }
        let groups = merged(&mut rollup).remove(0).1;
        assert_eq!(groups.count(), expected.len(), "seed {seed}");
        let rows = groups.finished_rows(&all_rows(groups.count()), &[StoredType::Text; 2]);
        for (row, time) in rows.times.iter().enumerate() {
            let texts = [0, 1].map(|index| match rows.dimensions[index].cell(row) {
                Cell::Text(text) => Some(text),
                _ => None,
            });
            assert_eq!(
                rows.metrics[0][0].cell(row),
                Cell::Long(expected[&(*time, texts)]),
                "seed {seed}"
            );
        }
    }
}
