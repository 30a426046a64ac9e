//! Writes rows as Parquet files. Each holds one segment, and is sorted by time.

use std::hash::Hash;
use std::sync::Arc;

use delta_kernel::arrow::array::{ArrayRef, AsArray, RecordBatch};
use delta_kernel::arrow::datatypes::{
    Field, Int64Type, Schema, SchemaRef, TimestampMicrosecondType,
};
use delta_kernel::parquet::arrow::ArrowWriter;
use delta_kernel::parquet::arrow::arrow_writer::ArrowWriterOptions;
use delta_kernel::parquet::basic::{Compression, ZstdLevel};
use delta_kernel::parquet::errors::Result as ParquetResult;
use delta_kernel::parquet::file::properties::WriterProperties;
use hydrant_base::error::{FailedAt, Result};
use hydrant_engine::{Groups, Role, Segment, StoredType};
use hydrant_values::time::{self, Millis};

use super::statistics::INDEXED_COLUMNS;
use super::{Statistics, arrays};
use crate::{Add, Column, Table, names, provenance};

/// A file ends once it has this size, since it is made in memory.
pub const FULL_FILE_BYTES: u64 = 64 << 20;
/// A column's encoding is chosen by this many of its first values.
const SAMPLE: usize = 512;
const ENCODING_FAILED: &str = "cannot encode a Parquet file";

/// A file that is durable, and in no commit yet.
#[derive(Clone, Debug)]
pub struct DataFile {
    pub segment: Millis,
    pub rows: u64,
    pub(crate) oldest: Millis,
    pub newest: Millis,
    pub(crate) add: Add,
}

/// Takes segments one after another, and keeps them in one file for as long as they follow each other in time.
pub(super) struct FileWriter<'a> {
    table: &'a Table,
    columns: &'a [Column],
    dimension_types: Vec<StoredType>,
    schema: SchemaRef,
    max_rows: usize,
    open: Option<OpenFile>,
    written: Vec<DataFile>,
}

struct OpenFile {
    parquet: ArrowWriter<Vec<u8>>,
    segment: Millis,
    rows: usize,
    oldest: Millis,
    newest: Millis,
}

/// Merges what several threads hold of one segment, and writes it.
///
/// `columns` are the time, the dimensions and the metrics, in the order of the rows.
pub fn write_segment(
    table: &Table,
    columns: &[Column],
    max_rows: usize,
    parts: Vec<Segment>,
) -> Result<Vec<DataFile>> {
    let records = parts.iter().map(|part| part.records).sum();
    let start = parts.first().map(|part| part.start);
    let mut writer = FileWriter::new(table, columns, max_rows);
    if let Some((start, groups)) = start.zip(Segment::merge(parts)?) {
        writer.write(start, &groups, None)?;
    }
    let mut files = writer.finish()?;
    provenance::set_records(&mut files, records);
    Ok(files)
}

impl<'a> FileWriter<'a> {
    pub(super) fn new(table: &'a Table, columns: &'a [Column], max_rows: usize) -> Self {
        let fields = columns.iter().flat_map(Column::fields);
        let fields: Vec<_> = fields
            .map(|(name, stored_type)| Field::new(name, arrays::data_type(stored_type), true))
            .collect();
        let dimensions = columns
            .iter()
            .filter(|column| matches!(column.role, Role::Dimension(_)));
        Self {
            dimension_types: dimensions.map(|column| column.role.stored_type()).collect(),
            table,
            columns,
            schema: Arc::new(Schema::new(fields)),
            max_rows,
            open: None,
            written: Vec::new(),
        }
    }

    /// Leaves out the rows of the time `dropped`.
    pub(super) fn write(
        &mut self,
        segment: Millis,
        groups: &Groups,
        dropped: Option<Millis>,
    ) -> Result<()> {
        let mut order = groups.by_time();
        if let Some(dropped) = dropped {
            order.retain(|&group| groups.time(group) != dropped);
        }
        let mut rest = order.as_slice();
        while let Some(oldest) = rest.first().map(|&group| groups.time(group)) {
            if let Some(file) = &self.open
                && (file.segment != segment || file.newest > oldest || file.is_full(self.max_rows))
            {
                self.close()?;
            }
            let room = self.max_rows - self.open.as_ref().map_or(0, |file| file.rows);
            let rows =
                groups.stored_rows(groups.next_batch(&mut rest, room), &self.dimension_types);
            let batch =
                arrays::to_batch(&self.schema, self.columns, &rows).failed_at(ENCODING_FAILED)?;
            let file = match &mut self.open {
                Some(file) => file,
                none => none.insert(OpenFile::new(&batch, segment).failed_at(ENCODING_FAILED)?),
            };
            file.parquet.write(&batch).failed_at(ENCODING_FAILED)?;
            file.rows += rows.times.len();
            file.oldest = file.oldest.min(oldest);
            file.newest = rows.times.last().copied().unwrap_or(oldest);
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Vec<DataFile>> {
        self.close().map(|()| self.written)
    }

    fn close(&mut self) -> Result<()> {
        let Some(OpenFile {
            mut parquet,
            segment,
            rows,
            oldest,
            newest,
        }) = self.open.take()
        else {
            return Ok(());
        };
        let footer = parquet.finish().failed_at(ENCODING_FAILED)?;
        let indexed = self
            .columns
            .iter()
            .flat_map(Column::fields)
            .take(INDEXED_COLUMNS);
        let stats = Some(
            serde_json::json!(Statistics::of_row_groups(indexed, footer.row_groups())).to_string(),
        );
        let (path, bytes) = (
            names::unique("part", "zstd.parquet"),
            std::mem::take(parquet.inner_mut()),
        );
        let size = bytes.len() as u64;
        self.table.storage.create_unique(&path, bytes.into())?;
        let add = Add {
            path,
            size,
            modification_time: time::now(),
            data_change: true,
            stats,
            ..Add::default()
        };
        self.written.push(DataFile {
            segment,
            rows: rows as u64,
            oldest,
            newest,
            add,
        });
        Ok(())
    }
}

impl OpenFile {
    fn new(first: &RecordBatch, segment: Millis) -> ParquetResult<Self> {
        let mut properties =
            WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?));
        for (field, _) in first
            .schema()
            .fields()
            .iter()
            .zip(first.columns())
            .filter(|(_, it)| is_diverse(it) || is_constant(it))
        {
            properties =
                properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
        }
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let parquet = ArrowWriter::try_new_with_options(Vec::new(), first.schema(), options)?;
        Ok(Self {
            parquet,
            segment,
            rows: 0,
            oldest: Millis::MAX,
            newest: Millis::MIN,
        })
    }

    fn is_full(&self, max_rows: usize) -> bool {
        self.rows >= max_rows
            || (self.parquet.bytes_written() + self.parquet.in_progress_size()) as u64
                >= FULL_FILE_BYTES
    }
}

/// Whether nearly all of a column's first values differ, so that a dictionary would only cost time.
fn is_diverse(array: &ArrayRef) -> bool {
    fn distinct<T: Eq + Hash>(values: impl Iterator<Item = Option<T>>) -> usize {
        values.take(SAMPLE).collect::<foldhash::HashSet<_>>().len()
    }
    let texts = array
        .as_string_opt::<i32>()
        .map(|texts| distinct(texts.iter()));
    let times = || {
        array
            .as_primitive_opt::<TimestampMicrosecondType>()
            .map(|times| distinct(times.iter()))
    };
    texts
        .or_else(times)
        .is_some_and(|count| count > SAMPLE * 5 / 8)
}

/// As a count is without roll-up. Compression does as well with it as a dictionary, and sooner.
fn is_constant(array: &ArrayRef) -> bool {
    let longs = array
        .as_primitive_opt::<Int64Type>()
        .map_or(&[][..], |longs| longs.values());
    longs.len() >= SAMPLE && longs.iter().all(|long| *long == longs[0])
}
