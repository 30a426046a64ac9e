//! Encodes groups as Parquet row groups.
//!
//! The `parquet` crate writes page headers and the footer. The pages' contents are made here, straight from the keys,
//! since going through Arrow's arrays and the crate's encoders took most of the time of a job that keeps every row.
//! Only version 1 pages and the plain and dictionary encodings are used, which every reader knows.

mod bounds;
mod column;
mod hybrid;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use bytes::Bytes;
use column::{ColumnEncoder, PageCompressor};
use delta_kernel::arrow::datatypes::{Field, Schema};
use delta_kernel::parquet::arrow::ArrowSchemaConverter;
use delta_kernel::parquet::column::writer::ColumnCloseResult;
use delta_kernel::parquet::errors::Result;
use delta_kernel::parquet::file::metadata::ParquetMetaData;
use delta_kernel::parquet::file::writer::SerializedFileWriter;
use delta_kernel::parquet::schema::types::SchemaDescriptor;
use hydrant_engine::{Groups, Role, StoredType};
use hydrant_values::time::Millis;

use super::arrays;
use crate::Column;

/// Readers skip by row groups, and threads share a file by them.
pub const ROW_GROUP_ROWS: usize = 1 << 18;
const ROW_GROUP_BYTES: usize = 16 << 20;
/// The keys of this many rows stay in the cache from one column to the next.
const BATCH_ROWS: usize = 512;

/// The columns of a file.
pub struct FileLayout<'a> {
    /// The time, the dimensions and the metrics, in that order.
    pub columns: &'a [Column],
    schema: SchemaDescriptor,
}

/// One that is encoded, and in no file yet.
pub struct RowGroup {
    chunks: Vec<(Bytes, ColumnCloseResult)>,
    pub extent: Extent,
}

/// How much some rows are.
#[derive(Clone, Copy)]
pub struct Extent {
    pub rows: usize,
    pub bytes: usize,
    pub oldest: Millis,
    pub newest: Millis,
}

pub struct RowGroupEncoder<'a> {
    layout: &'a FileLayout<'a>,
    /// One for each stored field.
    encoders: Vec<ColumnEncoder>,
    compressor: PageCompressor,
    pub extent: Extent,
}

impl Extent {
    pub const EMPTY: Self = Self {
        rows: 0,
        bytes: 0,
        oldest: Millis::MAX,
        newest: Millis::MIN,
    };

    pub fn and(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            bytes: self.bytes + other.bytes,
            oldest: self.oldest.min(other.oldest),
            newest: self.newest.max(other.newest),
        }
    }
}

impl<'a> FileLayout<'a> {
    pub fn new(columns: &'a [Column]) -> Result<Self> {
        let fields = columns.iter().flat_map(Column::fields);
        let fields = fields.map(|(name, it)| Field::new(name, arrays::data_type(it), true));
        let schema = ArrowSchemaConverter::new().convert(&Schema::new(Vec::from_iter(fields)))?;
        Ok(Self { columns, schema })
    }

    /// A file's bytes, and its footer.
    pub fn assemble(&self, row_groups: Vec<RowGroup>) -> Result<(Vec<u8>, ParquetMetaData)> {
        let size: usize = row_groups.iter().map(|it| it.extent.bytes).sum();
        let bytes = Vec::with_capacity(size + 512 * row_groups.len() * self.schema.num_columns());
        let mut file =
            SerializedFileWriter::new(bytes, self.schema.root_schema_ptr(), Arc::default())?;
        for row_group in row_groups {
            let mut writer = file.next_row_group()?;
            for (pages, chunk) in row_group.chunks {
                writer.append_column(&pages, chunk)?;
            }
            writer.close()?;
        }
        let footer = file.finish()?;
        Ok((std::mem::take(file.inner_mut()), footer))
    }
}

impl<'a> RowGroupEncoder<'a> {
    pub fn new(layout: &'a FileLayout<'a>) -> Result<Self> {
        let fields = layout.columns.iter().flat_map(Column::fields);
        Ok(Self {
            layout,
            encoders: fields
                .map(|(_, stored_type)| ColumnEncoder::new(stored_type))
                .collect(),
            compressor: PageCompressor::new()?,
            extent: Extent::EMPTY,
        })
    }

    /// Takes groups off the front until it is full or has `max_rows`. They are in the order of time.
    pub fn fill(&mut self, groups: &Groups, rest: &mut &[u32], max_rows: usize) -> Result<()> {
        while !rest.is_empty() && !self.is_full(max_rows) {
            let room = max_rows.min(ROW_GROUP_ROWS) - self.extent.rows;
            self.push(groups, groups.next_batch(rest, room.min(BATCH_ROWS)))?;
        }
        Ok(())
    }

    pub fn is_full(&self, max_rows: usize) -> bool {
        self.extent.rows >= max_rows.min(ROW_GROUP_ROWS) || self.extent.bytes >= ROW_GROUP_BYTES
    }

    fn push(&mut self, groups: &Groups, batch: &[u32]) -> Result<()> {
        let times: Vec<_> = batch.iter().map(|&group| groups.time(group)).collect();
        let (mut keys, mut states) = (groups.keys(batch), groups.states(batch).into_iter());
        let mut rest = &mut self.encoders[..];
        for column in self.layout.columns {
            let encoders = rest
                .split_off_mut(..column.fields().count())
                .unwrap_or_default();
            match column.role {
                Role::Time => encoders[0].push_times(&times),
                // A column that is newer than these rows has no value in their keys.
                Role::Dimension(_) => {
                    let values = keys.next_dimension();
                    encoders[0].push_stored(&values);
                    if let [_, lists] = encoders {
                        lists.push_lists(&values);
                    }
                }
                Role::Metric(_) => {
                    for (encoder, state) in
                        encoders.iter_mut().zip(states.next().unwrap_or_default())
                    {
                        encoder.push_column(&state, batch.len())?;
                    }
                }
            }
        }
        let mut bytes = 0;
        for encoder in &mut self.encoders {
            encoder.end_batch(&mut self.compressor)?;
            bytes += encoder.bytes();
        }
        let (oldest, newest) = (times[0], times[times.len() - 1]);
        let added = Extent {
            rows: batch.len(),
            bytes: 0,
            oldest,
            newest,
        };
        self.extent = Extent {
            bytes,
            ..self.extent.and(added)
        };
        Ok(())
    }

    pub fn finish(mut self) -> Result<RowGroup> {
        let columns = self.encoders.into_iter().zip(self.layout.schema.columns());
        let chunks =
            columns.map(|(encoder, it)| encoder.finish(it, self.extent.rows, &mut self.compressor));
        let chunks = chunks.collect::<Result<Vec<_>>>()?;
        let bytes = chunks.iter().map(|(pages, _)| pages.len()).sum();
        Ok(RowGroup {
            chunks,
            extent: Extent {
                bytes,
                ..self.extent
            },
        })
    }
}

/// How many bytes a value takes in a page. `None` if its length stands before it.
fn width(stored_type: StoredType) -> Option<usize> {
    match stored_type {
        StoredType::Time | StoredType::Long | StoredType::Double => Some(8),
        StoredType::Float => Some(4),
        StoredType::Text | StoredType::TextList | StoredType::Bytes => None,
    }
}
