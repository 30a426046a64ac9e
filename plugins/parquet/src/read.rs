//! Decodes a Parquet file that is in memory.

use std::sync::Arc;

use bytes::Bytes;
use hydrant_plugin::format::Fields;
use hydrant_plugin::format::arrow_array::RecordBatch;
use hydrant_plugin::{Error, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::TypePtr;

use crate::types;

/// Small enough that a batch is still in the cache when the host reads it.
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 4 << 20;

pub struct Batches {
    reader: ParquetRecordBatchReader,
    /// How many the footer still promises.
    rows_left: i64,
    /// The names of the columns that are not decoded.
    pub skipped: Vec<String>,
}

impl Batches {
    pub fn open(file: &[u8], fields: &Fields) -> Result<Self> {
        let file = Bytes::copy_from_slice(file);
        // A writer's own Arrow schema would give a value another meaning than Druid does.
        let plain = ArrowReaderMetadata::load(
            &file,
            ArrowReaderOptions::new().with_skip_arrow_metadata(true),
        )?;
        let (metadata, schema) = (plain.metadata(), plain.parquet_schema());
        // Arrow's C interface could not take it to the host.
        if has_nul_in_a_name(schema.root_schema().get_fields()) {
            return Err(Error::stop("a column's name holds a NUL"));
        }
        let options = ArrowReaderOptions::new()
            .with_schema(Arc::new(types::to_read(plain.schema(), metadata)));
        let typed = ArrowReaderMetadata::try_new(metadata.clone(), options)?;
        let roots = crate::wanted_roots(schema, fields);
        let mask = ProjectionMask::roots(schema, roots);
        let names = schema
            .root_schema()
            .get_fields()
            .iter()
            .map(|root| root.name());
        Ok(Self {
            skipped: names
                .filter(|name| !fields.contains(name))
                .map(String::from)
                .collect(),
            rows_left: metadata
                .row_groups()
                .iter()
                .fold(0_i64, |rows, it| rows.saturating_add(it.num_rows())),
            reader: ParquetRecordBatchReaderBuilder::new_with_metadata(file, typed)
                .with_batch_size(batch_rows(metadata, &mask))
                .with_projection(mask)
                .build()?,
        })
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.reader.next();
        if let Some(Ok(batch)) = &batch {
            self.rows_left -= batch.num_rows() as i64;
        }
        if self.rows_left < 0 || (batch.is_none() && self.rows_left > 0) {
            self.rows_left = 0;
            return Some(Err(Error::stop(
                "its columns do not have as many rows as its footer says",
            )));
        }
        batch.map(|batch| types::with_raw_nanoseconds(batch?))
    }
}

fn has_nul_in_a_name(fields: &[TypePtr]) -> bool {
    fields.iter().any(|field| {
        field.name().contains('\0') || (field.is_group() && has_nul_in_a_name(field.get_fields()))
    })
}

/// Fewer if rows are long.
fn batch_rows(metadata: &ParquetMetaData, mask: &ProjectionMask) -> usize {
    let row_bytes = metadata.row_groups().iter().map(|group| {
        let read = group
            .columns()
            .iter()
            .enumerate()
            .filter(|(leaf, _)| mask.leaf_included(*leaf));
        read.fold(0_i64, |bytes, (_, column)| {
            bytes.saturating_add(column.uncompressed_size())
        }) / group.num_rows().max(1)
    });
    (BATCH_BYTES / row_bytes.max().unwrap_or(1).max(1) as usize).clamp(1, BATCH_ROWS)
}
