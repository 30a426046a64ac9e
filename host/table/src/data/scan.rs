//! Reads stored rows: only the named columns, of the files and row groups that a predicate allows.

use bytes::Bytes;
use delta_kernel::object_store::path::Path as ObjectPath;
use delta_kernel::parquet::arrow::ProjectionMask;
use delta_kernel::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder, RowSelection,
};
use foldhash::HashSet;
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_engine::{MAX_DIMENSIONS, Rows};
use hydrant_values::columns::BATCH_ROWS;

use super::{Predicate, Statistics, arrays};
use crate::log::kernel;
use crate::{Add, Column, Snapshot, Table};

#[derive(Clone, Copy)]
pub struct Scan<'a> {
    pub table: &'a Table,
    /// The time, some dimensions and some metrics, in that order.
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

    /// Those that may have wanted rows.
    pub fn files(&self, snapshot: &Snapshot) -> Result<Vec<Add>> {
        let mut files = self.table.live_files(snapshot)?;
        let live = files.len();
        files.retain(|file| self.predicate.may_match(&Statistics::of(file)));
        tracing::debug!("reading {} of {live} files", files.len());
        Ok(files)
    }

    /// One file's rows in their stored order, without those that a deletion vector hides.
    pub fn open(&self, file: &Add) -> Result<FileScan<'a>> {
        let storage = &*self.table.storage;
        let path = storage.path_of(&file.path);
        if self.columns.len() > MAX_DIMENSIONS {
            return Err(Error::failed("no more than 65,536 columns can be read at once").at(path));
        }
        let bytes = storage.read_required(
            ObjectPath::from_url_path(&file.path)
                .failed_at(&path)?
                .as_ref(),
        )?;
        let footer =
            ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new()).failed_at(&path)?;
        let mut selection = self.wanted_row_groups(&footer);
        if let Some(vector) = &file.deletion_vector {
            let deleted = kernel::deleted_rows(storage, vector).map_err(|error| error.at(&path))?;
            let undeleted = all_but(
                &deleted,
                footer.metadata().file_metadata().num_rows() as usize,
            );
            selection =
                Some(selection.map_or(undeleted.clone(), |wanted| wanted.intersection(&undeleted)));
        }
        let projection = self.projection(&footer);
        Ok(FileScan {
            columns: self.columns,
            path,
            bytes,
            footer,
            projection,
            selection,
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

    /// `None` for all.
    fn wanted_row_groups(&self, footer: &ArrowReaderMetadata) -> Option<RowSelection> {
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
        let groups = footer.metadata().row_groups();
        let (mut ranges, mut start) = (Vec::new(), 0);
        for group in groups {
            let end = start + group.num_rows() as usize;
            if self.predicate.may_match(&Statistics::of_row_groups(
                fields.iter().copied(),
                std::slice::from_ref(group),
            )) {
                ranges.push(start..end);
            }
            start = end;
        }
        (ranges.len() < groups.len())
            .then(|| RowSelection::from_consecutive_ranges(ranges.into_iter(), start))
    }
}

/// `deleted` is in order.
fn all_but(deleted: &[u64], row_count: usize) -> RowSelection {
    let ends = deleted
        .iter()
        .map(|row| *row as usize)
        .filter(|row| *row < row_count)
        .chain([row_count]);
    let mut start = 0;
    RowSelection::from_consecutive_ranges(
        ends.map(|end| std::mem::replace(&mut start, end + 1)..end),
        row_count,
    )
}

/// Gives a file's rows a batch at a time.
pub struct FileScan<'a> {
    columns: &'a [Column],
    pub(super) path: String,
    bytes: Bytes,
    footer: ArrowReaderMetadata,
    projection: ProjectionMask,
    selection: Option<RowSelection>,
    first_row: usize,
    batches: Option<ParquetRecordBatchReader>,
}

impl FileScan<'_> {
    /// Goes on after this many of its rows.
    pub(super) fn seek(&mut self, row: usize) {
        (self.first_row, self.batches) = (row, None);
    }

    fn read_batch(&mut self) -> Result<Option<Rows<'static>>> {
        let batches = match &mut self.batches {
            Some(batches) => batches,
            None => {
                let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
                    self.bytes.clone(),
                    self.footer.clone(),
                );
                if let Some(selection) = &self.selection {
                    builder = builder.with_row_selection(selection.clone());
                }
                let builder = builder
                    .with_projection(self.projection.clone())
                    .with_batch_size(BATCH_ROWS);
                self.batches.insert(
                    builder
                        .with_offset(self.first_row)
                        .build()
                        .failed_at(&self.path)?,
                )
            }
        };
        let rows = batches
            .next()
            .map(|batch| arrays::to_rows(&batch?, self.columns));
        rows.transpose().failed_at(&self.path)
    }
}

impl Iterator for FileScan<'_> {
    type Item = Result<Rows<'static>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_batch().transpose()
    }
}
