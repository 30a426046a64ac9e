use std::collections::BTreeMap;
use std::sync::Arc;

use delta_kernel::arrow::array::{
    ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use delta_kernel::parquet::arrow::ArrowWriter;
use delta_kernel::parquet::file::properties::WriterProperties;
use hydrant_engine::aggregators::named;
use hydrant_engine::{ColumnType, Grouping, Layout, Role, Rollup, Rows};
use hydrant_storage::faults::Faulty;
use hydrant_values::columns::Column::Longs;
use hydrant_values::columns::all_rows;
use hydrant_values::time::{DAY, Granularity};
use hydrant_values::value::{Cell, Value};
use tempfile::TempDir;

use super::*;
use crate::segments::time_column;
use crate::{Add, Column, Definition, MergeLimits, Shape, Table};

fn columns() -> Vec<Column> {
    let column = |name: &str, role| Column {
        name: name.into(),
        stored_name: name.into(),
        role,
        helpers: Vec::new(),
    };
    vec![
        time_column(),
        column("id", Role::Dimension(ColumnType::Long)),
        column("n", Role::Metric(named("longSum").unwrap().into())),
    ]
}

/// As another engine might write it, in row groups of 100.
fn foreign_file(table: &Table, times: &[i64], ids: ArrayRef) -> Add {
    let micros = TimestampMicrosecondArray::from_iter_values(times.iter().map(|it| it * 1000))
        .with_timezone("UTC");
    let ones = Int64Array::from(vec![1; times.len()]);
    let batch = RecordBatch::try_from_iter([
        ("n", Arc::new(ones) as ArrayRef),
        ("id", ids),
        ("__time", Arc::new(micros)),
    ])
    .unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(100))
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    let path = crate::names::unique("part", "parquet");
    table
        .storage
        .create_unique(&path, writer.into_inner().unwrap().into())
        .unwrap();
    Add {
        path,
        ..Add::default()
    }
}

/// Each row's time, id and count.
fn read(scan: Scan<'_>, file: &Add) -> Vec<[i64; 3]> {
    let long = |cell: Cell<'_>| {
        if let Cell::Long(long) = cell {
            long
        } else {
            -1
        }
    };
    let mut found = Vec::new();
    for rows in scan.open(file).unwrap().map(Result::unwrap) {
        let row = |(row, time): (usize, &i64)| {
            [
                *time,
                long(rows.dimensions[0].cell(row)),
                long(rows.metrics[0][0].cell(row)),
            ]
        };
        found.extend(rows.times.iter().enumerate().map(row));
    }
    found
}

#[test]
fn a_scan_skips_the_row_groups_that_its_predicate_rules_out() {
    let (folder, columns) = (TempDir::new().unwrap(), columns());
    let table = Table::new(Faulty::new(&folder));
    let file = foreign_file(
        &table,
        &Vec::from_iter(0..1000),
        Arc::new(Int64Array::from_iter_values((0..1000).rev())),
    );
    let times = |predicate: Predicate| {
        let rows = read(
            Scan {
                table: &table,
                columns: &columns,
                predicate: &predicate,
            },
            &file,
        );
        Vec::from_iter(rows.iter().map(|row| row[0]))
    };
    assert_eq!(
        times(Predicate {
            interval: Some(199..300),
            ..Predicate::default()
        }),
        Vec::from_iter(100..300)
    );
    let conditions = vec![(columns[1].clone(), vec![Value::Long(0), Value::Long(999)])];
    assert_eq!(
        times(Predicate {
            conditions,
            interval: None
        }),
        Vec::from_iter((0..100).chain(900..1000))
    );
}

#[test]
fn a_stored_value_of_another_type_is_converted_or_an_error_and_never_a_null() {
    let (folder, columns) = (TempDir::new().unwrap(), columns());
    let table = Table::new(Faulty::new(&folder));
    let scan = Scan::all_rows(&table, &columns);
    let file = |id: &str| foreign_file(&table, &[5], Arc::new(StringArray::from(vec![id])));
    assert_eq!(read(scan, &file("7")), [[5, 7, 1]]);
    assert!(scan.open(&file("seven")).unwrap().next().unwrap().is_err());
}

#[test]
fn merging_keeps_every_total_whatever_the_order_and_the_memory_and_leaves_each_key_once_if_files_are_sorted()
 {
    let columns = columns();
    for seed in 0..24 {
        let (folder, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(seed));
        let table = Table::new(Faulty::new(&folder));
        let (is_sorted, instants) = (seed % 4 != 0, [2, 40, 3000][seed as usize % 3]);
        let keeps = |time: i64| time % 7 != 3;
        let (mut expected, mut inputs) = (BTreeMap::new(), Vec::new());
        for _ in 0..3 {
            let mut times = Vec::from_iter(
                (0..random.usize(1..3500)).map(|_| DAY - 1 + random.i64(0..instants)),
            );
            // Otherwise in sorted stretches that go back, some of which end with a batch.
            let stretch = if is_sorted {
                usize::MAX
            } else {
                [700, 1024][random.usize(..2)]
            };
            times.chunks_mut(stretch).for_each(<[i64]>::sort);
            let ids = Vec::from_iter(times.iter().map(|_| random.i64(0..6000 / instants)));
            for (time, id) in times.iter().zip(&ids).filter(|(time, _)| keeps(**time)) {
                *expected.entry((*time, *id)).or_insert(0) += 1;
            }
            inputs.push(foreign_file(
                &table,
                &times,
                Arc::new(Int64Array::from(ids)),
            ));
        }
        let scan = Scan::all_rows(&table, &columns);
        let limits = MergeLimits {
            max_rows: 2500,
            max_bytes: [40_000, 1 << 30][random.usize(..2)],
            stop: &|| Ok(()),
        };
        let definition = Definition::new(Granularity::NONE, Granularity::DAY, true);
        let shape = Shape {
            columns: columns.to_vec(),
            definition,
        };
        let dropped = |rows: &mut Rows<'static>| {
            let numbered = (0..).zip(&rows.times);
            Ok(numbered
                .filter(|(_, time)| !keeps(**time))
                .map(|(row, _)| row)
                .collect())
        };
        let outputs =
            merger::merge(scan, &Vec::from_iter(&inputs), &dropped, &shape, limits).unwrap();
        let (mut found, mut row_count) = (BTreeMap::new(), 0);
        for output in outputs {
            let rows = read(scan, &output.add);
            assert!(
                rows.is_sorted_by_key(|row| row[0]) && rows.len() <= 2500,
                "seed {seed}"
            );
            assert!(
                rows.iter().all(|row| row[0] / DAY * DAY == output.segment),
                "seed {seed}"
            );
            row_count += rows.len();
            rows.iter()
                .for_each(|[time, id, count]| *found.entry((*time, *id)).or_insert(0) += count);
        }
        assert_eq!(found, expected, "seed {seed}");
        assert!(!is_sorted || row_count == expected.len(), "seed {seed}");
    }
}

#[test]
fn a_large_file_is_written_by_several_threads_and_read_in_pieces_with_every_row_in_order() {
    let (folder, columns) = (TempDir::new().unwrap(), columns());
    let table = Table::new(Faulty::new(&folder));
    let aggregates = vec![named("longSum").unwrap().into()];
    let mut rollup = Rollup::new(Layout::new(aggregates, Grouping::Off, Granularity::DAY, 2));
    let mut random = fastrand::Rng::with_seed(1);
    let expected = Vec::from_iter((0..400_000).map(|time| [time, random.i64(..), time % 3]));
    let longs = |index: usize| Longs(expected.iter().rev().map(|row| row[index]).collect());
    let rows = Rows {
        times: (0..400_000).rev().collect(),
        dimensions: vec![longs(1)],
        metrics: vec![vec![longs(2)]],
    };
    rollup.update(&rows, &all_rows(expected.len())).unwrap();
    let files = write_segment(&table, &columns, 300_000, rollup.take_segments()).unwrap();
    assert_eq!(
        Vec::from_iter(files.iter().map(|file| file.rows)),
        [300_000, 100_000]
    );
    assert!(files[0].add.size > 2 << 20);
    let scan = Scan::all_rows(&table, &columns);
    assert!(
        files
            .iter()
            .flat_map(|file| read(scan, &file.add))
            .eq(expected.iter().copied())
    );
    // The first file has two row groups.
    let predicate = Predicate {
        interval: Some(200_000..200_001),
        ..Predicate::default()
    };
    assert!(
        read(
            Scan {
                predicate: &predicate,
                ..scan
            },
            &files[0].add
        ) == expected[150_000..300_000]
    );
    let path = folder.path().join(&files[0].add.path);
    std::fs::File::options()
        .write(true)
        .open(path)
        .unwrap()
        .set_len(1 << 20)
        .unwrap();
    assert!(scan.open(&files[0].add).is_err());
}
