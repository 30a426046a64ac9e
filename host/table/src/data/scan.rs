//! Reads stored rows: only the named columns, of the files and row groups that a predicate allows.

use std::ops::RangeInclusive;
use std::sync::Arc;

use delta_kernel::parquet::arrow::ProjectionMask;
use delta_kernel::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, RowSelection,
};
use foldhash::HashSet;
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_engine::MAX_DIMENSIONS;
use hydrant_values::columns::BATCH_ROWS;
use hydrant_values::time::Millis;

use super::encode::ROW_GROUP_ROWS;
use super::file_scan::FileScan;
use super::stored_file::StoredFile;
use super::{Predicate, Statistics, arrays};
use crate::log::kernel;
use crate::{Add, Column, Snapshot, Table};

#[derive(Clone, Copy)]
pub struct Scan<'a> {
    pub table: &'a Table,
    /// The time, some dimensions and some metrics, in that order. Without the time, each row has 0 for it.
    pub columns: &'a [Column],
    pub predicate: &'a Predicate,
}

impl<'a> Scan<'a> {
    pub fn all_rows(table: &'a Table, columns: &'a [Column]) -> Self {
        Self {
            table,
            columns,
            predicate: Predicate::ALL,
        }
    }

    /// The pieces of the table that may have wanted rows. Each can be read by itself.
    pub fn parts(&self, snapshot: &Snapshot) -> Result<Vec<FilePart>> {
        self.parts_of(self.table.live_files(snapshot)?)
    }

    /// The same for some of its files.
    pub fn parts_of(&self, mut files: Vec<Add>) -> Result<Vec<FilePart>> {
        let (live, mut parts) = (files.len(), Vec::new());
        files.retain(|file| self.predicate.may_match(&Statistics::of(file)));
        tracing::debug!("reading {} of {live} files", files.len());
        for file in files.into_iter().map(Arc::new) {
            let part = |row_group, statistics: Statistics| FilePart {
                file: file.clone(),
                row_group,
                rows: statistics.num_records,
                times: statistics.times(),
            };
            match Statistics::of(&file) {
                small if (1..=ROW_GROUP_ROWS as u64).contains(&small.num_records) => {
                    parts.push(part(None, small))
                }
                _ => {
                    let (_, footer) = self.footer(&file)?;
                    let wanted = self.wanted_row_groups(&footer);
                    parts.extend(wanted.map(|(index, statistics)| part(Some(index), statistics)));
                }
            }
        }
        Ok(parts)
    }

    /// One file's rows in their stored order, without those that a deletion vector hides.
    pub fn open(&self, file: &Add) -> Result<FileScan<'a>> {
        self.open_row_groups(file, None)
    }

    /// The same for a part. Its dimensions keep their dictionaries where they can.
    pub fn open_part(&self, part: &FilePart) -> Result<FileScan<'a>> {
        let mut scan = self.open_row_groups(&part.file, part.row_group)?;
        scan.keep_dictionaries()?;
        Ok(scan)
    }

    fn footer(&self, file: &Add) -> Result<(StoredFile, ArrowReaderMetadata)> {
        let (bytes, footer) = StoredFile::open(&self.table.storage, file)?;
        let footer = ArrowReaderMetadata::try_new(footer.into(), ArrowReaderOptions::new());
        Ok((
            bytes,
            footer.failed_at(self.table.storage.path_of(&file.path))?,
        ))
    }

    fn open_row_groups(&self, file: &Add, only: Option<usize>) -> Result<FileScan<'a>> {
        let storage = &*self.table.storage;
        let path = storage.path_of(&file.path);
        if self.columns.len() > MAX_DIMENSIONS {
            return Err(Error::failed("no more than 65,536 columns can be read at once").at(path));
        }
        let (bytes, footer) = self.footer(file)?;
        let row_groups = match only {
            Some(only) => vec![only],
            None => self
                .wanted_row_groups(&footer)
                .map(|(index, _)| index)
                .collect(),
        };
        let mut selection = None;
        if let Some(vector) = &file.deletion_vector {
            let deleted = kernel::deleted_rows(storage, vector).map_err(|error| error.at(&path))?;
            let all = footer.metadata().row_groups().iter();
            selection = Some(undeleted(
                &deleted,
                all.map(|it| it.num_rows() as usize),
                &row_groups,
            ));
        }
        Ok(FileScan {
            columns: self.columns,
            path,
            bytes,
            projection: self.projection(&footer),
            footer,
            row_groups,
            selection,
            batch_rows: BATCH_ROWS,
            first_row: 0,
            batches: None,
        })
    }

    fn projection(&self, footer: &ArrowReaderMetadata) -> ProjectionMask {
        let wanted: HashSet<_> = self
            .columns
            .iter()
            .flat_map(Column::fields)
            .map(|(name, _)| name)
            .collect();
        let fields = footer.schema().fields().iter().enumerate();
        let roots = fields.filter(|(_, field)| wanted.contains(field.name().as_str()));
        ProjectionMask::roots(footer.parquet_schema(), roots.map(|(index, _)| index))
    }

    /// Each with its index.
    fn wanted_row_groups(
        &self,
        footer: &ArrowReaderMetadata,
    ) -> impl Iterator<Item = (usize, Statistics)> {
        // Bounds mean what we think only in a column of the type that we would have written.
        let is_ours = |(name, stored_type): &(&str, _)| {
            footer
                .schema()
                .field_with_name(name)
                .is_ok_and(|field| *field.data_type() == arrays::data_type(*stored_type))
        };
        let tested = self
            .predicate
            .conditions
            .iter()
            .map(|(column, _)| column)
            .chain(self.columns.first());
        let fields: Vec<_> = tested.flat_map(Column::fields).filter(is_ours).collect();
        let statistics = move |group| {
            Statistics::of_row_groups(fields.iter().copied(), std::slice::from_ref(group))
        };
        let all = footer
            .metadata()
            .row_groups()
            .iter()
            .map(statistics)
            .enumerate();
        all.filter(|(_, statistics)| self.predicate.may_match(statistics))
    }
}

/// Among the rows of the wanted row groups. `deleted` counts from the start of the file, and is in order.
fn undeleted(
    deleted: &[u64],
    row_counts: impl Iterator<Item = usize>,
    wanted: &[usize],
) -> RowSelection {
    let (mut ranges, mut in_file, mut in_wanted) = (Vec::new(), 0, 0);
    for (index, rows) in row_counts.enumerate() {
        if wanted.contains(&index) {
            let later = &deleted[deleted.partition_point(|row| (*row as usize) < in_file)..];
            let ends = later
                .iter()
                .map(|row| *row as usize - in_file)
                .take_while(|row| *row < rows);
            let mut start = 0;
            ranges
                .extend(ends.chain([rows]).map(|end| {
                    in_wanted + std::mem::replace(&mut start, end + 1)..in_wanted + end
                }));
            in_wanted += rows;
        }
        in_file += rows;
    }
    RowSelection::from_consecutive_ranges(ranges.into_iter(), in_wanted)
}

/// A small file, or one row group of a large one.
#[derive(Clone)]
pub struct FilePart {
    file: Arc<Add>,
    row_group: Option<usize>,
    pub rows: u64,
    /// `None` if the statistics do not say.
    pub times: Option<RangeInclusive<Millis>>,
}

#[cfg(test)]
#[test]
fn deleted_rows_are_counted_within_the_wanted_row_groups() {
    let found = undeleted(
        &[0, 4, 5, 9, 10, 12, 14, 99],
        [5, 5, 5].into_iter(),
        &[0, 2],
    );
    let expected = RowSelection::from_consecutive_ranges([1..4, 6..7, 8..9].into_iter(), 10);
    assert_eq!(found, expected);
}
