//! Decodes the chosen rows and columns of one file.

use std::sync::Arc;

use delta_kernel::arrow::datatypes::{DataType, Schema};
use delta_kernel::parquet::arrow::ProjectionMask;
use delta_kernel::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder, RowSelection,
};
use delta_kernel::parquet::basic::Encoding;
use foldhash::HashSet;
use hydrant_base::error::{FailedAt, Result};
use hydrant_engine::{Role, Rows, StoredType};
use hydrant_values::columns::BATCH_ROWS;

use super::arrays;
use super::stored_file::StoredFile;
use crate::Column;

/// For rows whose texts all lie in dictionaries. They are small, and repeat more within a longer batch.
const INDEXED_BATCH_ROWS: usize = 16 * BATCH_ROWS;
const MAX_INDEXED_COLUMNS: usize = 32;

/// Gives a file's rows a batch at a time.
pub struct FileScan<'a> {
    pub(super) columns: &'a [Column],
    pub(super) path: String,
    pub(super) bytes: StoredFile,
    pub(super) footer: ArrowReaderMetadata,
    pub(super) projection: ProjectionMask,
    pub(super) row_groups: Vec<usize>,
    pub(super) selection: Option<RowSelection>,
    pub(super) batch_rows: usize,
    pub(super) first_row: usize,
    pub(super) batches: Option<ParquetRecordBatchReader>,
}

impl FileScan<'_> {
    /// Goes on after this many of its rows.
    pub(super) fn seek(&mut self, row: usize) {
        (self.first_row, self.batches) = (row, None);
    }

    /// Each row group has a dictionary of its own, so this takes a scan of one.
    pub(super) fn keep_dictionaries(&mut self) -> Result<()> {
        let &[row_group] = &self.row_groups[..] else {
            return Ok(());
        };
        let chunks = self.footer.metadata().row_group(row_group).columns().iter();
        let indexed: HashSet<_> = chunks
            .filter(|chunk| {
                chunk
                    .page_encoding_stats_mask()
                    .is_some_and(|it| it.is_only(Encoding::RLE_DICTIONARY))
            })
            .filter_map(|chunk| match chunk.column_path().parts() {
                [name] => Some(name.as_str()),
                _ => None,
            })
            .collect();
        let dimensions = self
            .columns
            .iter()
            .filter(|it| matches!(it.role, Role::Dimension(_)));
        let kept: HashSet<_> = dimensions
            .map(|it| it.stored_name.as_str())
            .filter(|name| indexed.contains(name))
            .collect();
        let fields = self
            .footer
            .schema()
            .fields()
            .iter()
            .map(|field| match field.data_type() {
                DataType::Utf8 if kept.contains(field.name().as_str()) => Arc::new(
                    field
                        .as_ref()
                        .clone()
                        .with_data_type(arrays::indexed_texts()),
                ),
                _ => field.clone(),
            });
        let options =
            ArrowReaderOptions::new().with_schema(Schema::new(Vec::from_iter(fields)).into());
        let is_small = |(name, stored_type)| {
            kept.contains(name)
                || !matches!(
                    stored_type,
                    StoredType::Text | StoredType::TextList | StoredType::Bytes
                )
        };
        if self.columns.len() <= MAX_INDEXED_COLUMNS
            && self.columns.iter().flat_map(Column::fields).all(is_small)
        {
            self.batch_rows = INDEXED_BATCH_ROWS;
        }
        self.footer = ArrowReaderMetadata::try_new(self.footer.metadata().clone(), options)
            .failed_at(&self.path)?;
        Ok(())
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
                    .with_row_groups(self.row_groups.clone())
                    .with_batch_size(self.batch_rows);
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
