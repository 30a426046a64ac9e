use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datasketches::kll::KllSketch;
use hydrant_config::{Findings, Node};
use hydrant_values::columns::Column;
use hydrant_values::value::Cell;
use serde_json::{Value, json};

use super::Items;
use super::ParsedSketch;
use crate::aggregators::{AggregateFunction, Aggregator, Assignment, named};

fn function(name: &str, options: Value) -> Box<dyn AggregateFunction> {
    let (mut function, findings) = (named(name).unwrap(), Findings::new(""));
    function
        .configure(&Node::new(&options, "", &findings).object().unwrap())
        .unwrap();
    function
}

/// Each cell goes to the group that `group_of` gives for its index.
fn aggregate(
    function: &dyn AggregateFunction,
    cells: &[Cell<'_>],
    group_of: fn(u32) -> u32,
) -> Result<Box<dyn Aggregator>, String> {
    let (mut aggregator, mut items) = (function.aggregator(), Items::with_capacity(cells.len()));
    let assignments = Vec::from_iter((0..cells.len() as u32).map(|row| Assignment {
        row,
        group: group_of(row),
    }));
    for (row, cell) in (0..).zip(cells) {
        items.write_row(row, |items| function.write_items(&[*cell], items))?;
    }
    aggregator.grow(
        assignments
            .iter()
            .map(|it| it.group as usize + 1)
            .max()
            .unwrap(),
    );
    aggregator
        .update(&[items.into_column(cells.len()).unwrap()], &assignments)
        .unwrap();
    Ok(aggregator)
}

fn numbers(range: std::ops::Range<i32>) -> Vec<Cell<'static>> {
    range.map(|number| Cell::Double(number.into())).collect()
}

fn image(aggregator: &dyn Aggregator) -> Vec<u8> {
    let Column::Bytes(images) = &aggregator.state(&[0])[0] else {
        panic!()
    };
    images.value(0).into()
}

fn count(aggregator: &dyn Aggregator) -> i64 {
    let Cell::Long(count) = aggregator.finish(&[0]).cell(0) else {
        panic!()
    };
    count
}

const KINDS: [&str; 3] = ["HLLSketchBuild", "thetaSketch", "KllDoublesSketch"];

#[test]
fn a_key_with_one_value_takes_no_sketch_and_a_full_one_is_counted() {
    for (name, least_bytes) in KINDS.into_iter().zip([4096, 8 * 16_384, 4000]) {
        let (function, cells) = (named(name).unwrap(), numbers(0..50_000));
        let apart = aggregate(&*function, &cells, |row| row).unwrap();
        assert!(
            apart.bytes() < 80 * cells.len(),
            "{name}: {}",
            apart.bytes()
        );
        let together = aggregate(&*function, &cells, |_| 0).unwrap();
        assert!(
            together.bytes() > least_bytes && together.bytes_of(0) > least_bytes,
            "{name}"
        );
    }
}

#[test]
fn states_of_any_sizes_merge_in_any_order_with_more_records() {
    let mut random = fastrand::Rng::with_seed(4);
    for name in KINDS.into_iter().cycle().take(60) {
        let (function, mut end) = (named(name).unwrap(), 1 << random.u8(..10));
        let mut all = aggregate(&*function, &numbers(0..end), |_| 0).unwrap();
        let mut records = end;
        for _ in 0..random.u8(..6) {
            let start = random.i32(0..=end);
            let range = start..start + (1 << random.u8(..11));
            let part = aggregate(&*function, &numbers(range.clone()), |_| 0).unwrap();
            all.merge(&part.state(&[0]), &[Assignment { row: 0, group: 0 }])
                .unwrap();
            (end, records) = (end.max(range.end), records + range.len() as i32);
        }
        let (expected, error) = match name {
            "HLLSketchBuild" => (end, 0.06),
            "thetaSketch" => (end, 0.0),
            _ => (records, 0.0),
        };
        let found = count(&*all) as f64;
        assert!(
            (found / f64::from(expected) - 1.0).abs() <= error,
            "{name}: {found} for {expected}"
        );
    }
}

#[test]
fn a_damaged_image_is_refused_or_merged_and_never_panics() {
    let mut random = fastrand::Rng::with_seed(5);
    let merging = [
        ("HLLSketchMerge", json!({})),
        ("thetaSketch", json!({"isInputThetaSketch": true})),
        (KINDS[2], json!({})),
    ];
    for (building, (name, options)) in KINDS.into_iter().zip(merging) {
        let (merging, mut refused) = (function(name, options), 0);
        let images =
            [(1, 4), (5, 4), (100, 4), (1000, 4), (1000, 6), (1000, 8)].map(|(count, bits)| {
                let building = function(building, json!({"tgtHllType": format!("HLL_{bits}")}));
                image(&*aggregate(&*building, &numbers(0..count), |_| 0).unwrap())
            });
        for _ in 0..1500 {
            let whole = &images[random.usize(..6)];
            let mut damaged = whole.clone();
            for _ in 0..random.u8(1..4) {
                let end = if random.bool() { 48 } else { usize::MAX };
                let at = random.usize(..whole.len().min(end));
                damaged[at] = random.u8(..);
            }
            let texts = [&images[random.usize(..6)], &damaged, &damaged, whole]
                .map(|it| BASE64_STANDARD.encode(it));
            let cells = texts.each_ref().map(|text| Cell::Text(text));
            let Ok(merged) = aggregate(
                &*merging,
                &cells[random.usize(..2)..random.usize(2..5)],
                |_| 0,
            ) else {
                refused += 1;
                continue;
            };
            // What is stored must be readable, or it would fail every query and compaction from then on.
            let mut again = merging.aggregator();
            again.grow(1);
            again
                .merge(&merged.state(&[0]), &[Assignment { row: 0, group: 0 }])
                .unwrap();
            assert!(count(&*again) >= 0);
            if let Column::Bytes(images) = &again.state(&[0])[0]
                && let Some(image) = images.iter().flatten().next()
            {
                ParsedSketch::parse(image).unwrap().quantile(0.5);
            }
        }
        assert!((100..1500).contains(&refused), "{name}: {refused}");
    }
}

/// The classic sketch's errors are those of the formulas in its Java library.
#[test]
fn kll_has_no_worse_errors_than_the_classic_sketch_that_it_stands_for() {
    for k in (1..16).map(|power| 1_u32 << power) {
        let kll = KllSketch::<i64>::new(super::kll::k_for_classic(k)).unwrap();
        assert!(
            kll.normalized_rank_error() <= 1.576 / f64::from(k).powf(0.9726),
            "{k}"
        );
        assert!(
            kll.normalized_pmf_error() <= 1.854 / f64::from(k).powf(0.9657),
            "{k}"
        );
    }
}

/// An input is an image, as a record may bring it and as a table may hold it.
#[test]
fn fuzz_sketches() {
    let merging = [
        function("HLLSketchMerge", json!({"lgK": 6})),
        function(
            "thetaSketch",
            json!({"isInputThetaSketch": true, "size": 32}),
        ),
        function(KINDS[2], json!({"k": 8})),
    ];
    let images = KINDS.map(|name| {
        [(1, 4), (5, 4), (20, 4), (300, 4), (300, 6), (300, 8)].map(|(count, bits)| {
            let lg_k = if count == 20 { 10 } else { 6 };
            let options =
                json!({"tgtHllType": format!("HLL_{bits}"), "lgK": lg_k, "size": 32, "k": 8});
            image(&*aggregate(&*function(name, options), &numbers(0..count), |_| 0).unwrap())
        })
    });
    let first = [Assignment { row: 0, group: 0 }];
    hydrant_fuzz::fuzz(images.concat(), move |input| {
        ask_everything(input);
        for (function, images) in merging.iter().zip(&images) {
            let texts = [input, &images[3], input].map(|it| BASE64_STANDARD.encode(it));
            let cells = texts.each_ref().map(|text| Cell::Text(text));
            for cells in [&cells[..1], &cells[1..], &cells] {
                let Ok(merged) = aggregate(&**function, cells, |_| 0) else {
                    break;
                };
                // What is stored must be readable.
                let mut again = function.aggregator();
                again.grow(1);
                again.merge(&merged.state(&[0]), &first).unwrap();
                again.finish(&[0]);
            }
        }
    });
}

fn ask_everything(image: &[u8]) {
    use super::SetOperation::{Difference, Intersection, Union};
    let Ok(sketch) = ParsedSketch::parse(image) else {
        return;
    };
    let _ = (
        sketch.count(),
        sketch.bounds(2),
        sketch.quantile(0.5),
        sketch.rank(1.0),
    );
    let operands = [Some(sketch), ParsedSketch::parse(image).ok()];
    for operation in [Union, Intersection, Difference] {
        let _ = ParsedSketch::combine(operation, &operands);
    }
}

#[test]
fn an_hll_image_that_counts_an_empty_coupon_is_refused() {
    let (coupon, none, valueless) = ([7, 0, 0, 4], [0; 4], [7, 0, 0, 0]);
    let list =
        |flags, slots: &[[u8; 4]]| [&[2, 1, 7, 12, 3, flags, 1, 0], slots.as_flattened()].concat();
    let set = |slot: [u8; 4]| [&[3, 1, 7, 12, 5, 8, 0, 1, 1, 0, 0, 0][..], &slot].concat();
    let updatable = |first, second| list(0, &[first, second, none, none, none, none, none, none]);
    for (image, is_whole) in [
        (list(8, &[coupon]), true),
        (list(8, &[none]), false),
        (list(8, &[valueless]), false),
        (updatable(coupon, none), true),
        (updatable(none, none), false),
        (updatable(coupon, coupon), false),
        (set(coupon), true),
        (set(none), false),
    ] {
        assert_eq!(ParsedSketch::parse(&image).is_ok(), is_whole, "{image:?}");
    }
}

#[test]
fn an_hll_image_whose_sums_are_no_numbers_is_refused() {
    for bits in [4, 6, 8] {
        let options = json!({"tgtHllType": format!("HLL_{bits}"), "lgK": 6});
        let dense = aggregate(&*function(KINDS[0], options), &numbers(0..300), |_| 0);
        let whole = image(&*dense.unwrap());
        assert!(ParsedSketch::parse(&whole).is_ok());
        for at in [16, 24] {
            for sum in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1.0] {
                let mut damaged = whole.clone();
                damaged[at..at + 8].copy_from_slice(&sum.to_le_bytes());
                assert!(ParsedSketch::parse(&damaged).is_err(), "{bits} {at} {sum}");
            }
        }
    }
}
