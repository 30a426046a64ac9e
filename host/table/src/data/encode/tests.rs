//! What is encoded here, against the `parquet` crate's reader and its writer's statistics.

use delta_kernel::arrow::array::{Array, AsArray, RecordBatch};
use delta_kernel::arrow::compute::concat_batches;
use delta_kernel::parquet::arrow::ArrowWriter;
use delta_kernel::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use fastrand::Rng;
use hydrant_engine::aggregators::named;
use hydrant_engine::{ColumnType, Grouping, Layout, Rollup, Rows};
use hydrant_values::columns::{self, Mixed, all_rows};
use hydrant_values::time::Granularity;
use hydrant_values::value::{Cell, Value};

use super::*;
use crate::Statistics;
use crate::segments::time_column;

fn table_columns() -> Vec<Column> {
    let column = |name: &str, role, helpers: &[&str]| Column {
        name: name.into(),
        stored_name: name.into(),
        role,
        helpers: helpers.iter().map(|it| it.to_string()).collect(),
    };
    vec![
        time_column(),
        column(
            "text",
            Role::Dimension(ColumnType::String),
            &["text__values"],
        ),
        column("long", Role::Dimension(ColumnType::Long), &[]),
        column("float", Role::Dimension(ColumnType::Float), &[]),
        column(
            "double",
            Role::Metric(named("doubleMax").unwrap().into()),
            &[],
        ),
    ]
}

/// The number of a value, or null. Some columns have long runs, and some more values than a dictionary holds.
fn choices(random: &mut Rng, count: usize) -> Vec<Option<i64>> {
    let distinct = random.choice([1, 2, 5, 300, 5000, 1 << 40]).unwrap();
    let (nulls, run) = (
        random.choice([0, 0, 1, 9, 10]).unwrap(),
        random.choice([1, 1, 7, 100]).unwrap(),
    );
    let mut last = None;
    let choose = |row| {
        if row % run == 0 {
            // The first rows are alike, so that a dictionary is begun.
            let distinct = if row < 600 && count.is_multiple_of(2) {
                3
            } else {
                distinct
            };
            last = (random.u8(..10) >= nulls).then(|| random.i64(0..distinct) - 1);
        }
        last
    };
    (0..count).map(choose).collect()
}

fn text(number: i64) -> Value<'static> {
    match number.rem_euclid(11) {
        0 => Value::Text("".into()),
        3 => Value::Nested(format!("[\"{number}\",null,\"b\"]").into()),
        4 => Value::Text(format!("{}{number}", "é".repeat(31 + number as usize % 3)).into()),
        _ => Value::Text(number.to_string().into()),
    }
}

fn read(bytes: Vec<u8>) -> RecordBatch {
    let builder = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(bytes)).unwrap();
    let schema = builder.schema().clone();
    concat_batches(
        &schema,
        &Vec::from_iter(builder.build().unwrap().map(|it| it.unwrap())),
    )
    .unwrap()
}

#[test]
fn rows_read_back_as_they_were_and_have_the_statistics_that_the_library_gives_them() {
    let columns = table_columns();
    let layout = FileLayout::new(&columns).unwrap();
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let count = if seed % 8 == 0 {
            70_000
        } else {
            random.usize(1..3000)
        };
        let [texts, longs, floats, doubles] = [(); 4].map(|()| choices(&mut random, count));
        let double = |it: &Option<i64>| {
            it.map(|it| {
                if it == 299 {
                    f64::NAN
                } else {
                    (it as f32 / 4.0).into()
                }
            })
        };
        let texts = texts.iter().map(|it| it.map_or(Value::Null, text));
        let given = Rows {
            times: (0..count as i64).map(|row| row >> (seed % 12)).collect(),
            dimensions: vec![
                columns::Column::Mixed(Mixed::of_values(0, texts.collect())),
                columns::Column::Longs(longs.into()),
                columns::Column::Doubles(floats.iter().map(double).collect()),
            ],
            metrics: vec![vec![columns::Column::Doubles(
                doubles.iter().map(double).collect(),
            )]],
        };
        let aggregates = columns.iter().filter_map(|it| it.role.aggregate().cloned());
        let mut rollup = Rollup::new(Layout::new(
            aggregates.collect(),
            Grouping::Off,
            Granularity::All,
            1,
        ));
        let order = all_rows(count);
        rollup.update(&given, &order).unwrap();
        let groups = rollup.take_segments().remove(0).into_groups().unwrap();
        let mut encoder = RowGroupEncoder::new(&layout).unwrap();
        encoder.fill(&groups, &mut &order[..], usize::MAX).unwrap();
        let (bytes, footer) = layout.assemble(vec![encoder.finish().unwrap()]).unwrap();

        let batch = read(bytes);
        let found = arrays::to_rows(&batch, &columns).unwrap();
        assert_eq!(found.times, given.times, "seed {seed}");
        let all = |rows: &Rows<'_>, row| {
            let columns = rows.dimensions.iter().chain(&rows.metrics[0]);
            format!("{:?}", Vec::from_iter(columns.map(|it| it.cell(row))))
        };
        for row in 0..count {
            assert_eq!(all(&found, row), all(&given, row), "seed {seed}");
            if let Cell::Nested(json) = given.dimensions[0].cell(row) {
                assert_eq!(batch.column(1).as_string::<i32>().value(row), json);
                assert!(batch.column(2).is_valid(row));
            }
        }

        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        let [ours, theirs] = [footer, writer.finish().unwrap()].map(|footer| {
            let fields = columns.iter().flat_map(Column::fields);
            serde_json::json!(Statistics::of_row_groups(fields, footer.row_groups()))
        });
        assert_eq!(ours, theirs, "seed {seed}");
    }
}
