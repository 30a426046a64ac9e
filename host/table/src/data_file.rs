//! Writes rows as Parquet files. Each holds one segment, and is sorted by time.

use std::sync::Arc;

use delta_kernel::arrow::array::RecordBatch;
use delta_kernel::arrow::datatypes::{Field, Schema, SchemaRef};
use delta_kernel::parquet::arrow::ArrowWriter;
use delta_kernel::parquet::arrow::arrow_writer::ArrowWriterOptions;
use delta_kernel::parquet::basic::{Compression, ZstdLevel};
use delta_kernel::parquet::errors::Result as ParquetResult;
use delta_kernel::parquet::file::properties::WriterProperties;

use super::log::actions::Add;
use super::{Column, Table, arrays, names, provenance, statistics};
use hydrant_base::error::{FailedAt, Result};
use hydrant_engine::Segment;
use hydrant_transform::key;
use hydrant_values::time::{self, Millis};

/// A file ends once it has this size, since it is made in memory.
pub const FULL_FILE_BYTES: u64 = 64 << 20;
/// Rows are turned into columns this many at a time, so that they stay in the cache from one column to the next.
const BATCH_ROWS: usize = 2048;
/// The same for rows with long texts. It also keeps Arrow's 32-bit offsets in range.
const BATCH_BYTES: usize = 16 << 20;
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
pub(crate) struct FileWriter<'a> {
    table: &'a Table,
    columns: &'a [Column],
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

impl Table {
    /// `columns` are the time, the key's dimensions and the metrics, in that order.
    pub fn write_segment(
        &self,
        columns: &[Column],
        max_rows: usize,
        segment: Segment,
    ) -> Result<Vec<DataFile>> {
        let mut writer = FileWriter::new(self, columns, max_rows);
        writer.write(&segment, None)?;
        let mut files = writer.finish()?;
        provenance::set_records(&mut files, segment.records);
        Ok(files)
    }
}

impl<'a> FileWriter<'a> {
    pub(crate) fn new(table: &'a Table, columns: &'a [Column], max_rows: usize) -> Self {
        let fields = columns.iter().flat_map(Column::fields);
        let fields: Vec<_> = fields
            .map(|(name, physical)| Field::new(name, arrays::data_type(physical), true))
            .collect();
        Self {
            table,
            columns,
            schema: Arc::new(Schema::new(fields)),
            max_rows,
            open: None,
            written: Vec::new(),
        }
    }

    /// Leaves out the rows of the time `dropped`.
    pub(crate) fn write(&mut self, segment: &Segment, dropped: Option<Millis>) -> Result<()> {
        let (mut order, time_of) = (segment.by_time(), |row: &u32| {
            key::time(segment.key(*row as usize))
        });
        if let Some(dropped) = dropped {
            order.retain(|row| time_of(row) != dropped);
        }
        let mut rest = order.as_slice();
        while let Some(oldest) = rest.first().map(time_of) {
            let max_rows = self.max_rows;
            if self.open.as_ref().is_some_and(|it| {
                it.segment != segment.start || it.newest > oldest || it.is_full(max_rows)
            }) {
                self.close()?;
            }
            let room = max_rows - self.open.as_ref().map_or(0, |file| file.rows);
            let mut size = 0;
            let has_room = |row: &&u32| {
                let before = size;
                size += segment.key(**row as usize).len();
                before < BATCH_BYTES
            };
            let rows;
            (rows, rest) = rest.split_at(
                rest.iter()
                    .take(BATCH_ROWS.min(room))
                    .take_while(has_room)
                    .count(),
            );
            let batch = arrays::of_rows(&self.schema, self.columns, segment, rows)
                .failed_at(ENCODING_FAILED)?;
            let file = match &mut self.open {
                Some(file) => file,
                none => {
                    none.insert(OpenFile::new(&batch, segment.start).failed_at(ENCODING_FAILED)?)
                }
            };
            file.parquet.write(&batch).failed_at(ENCODING_FAILED)?;
            file.rows += rows.len();
            file.oldest = file.oldest.min(oldest);
            file.newest = rows.last().map_or(oldest, time_of);
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> Result<Vec<DataFile>> {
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
        let stats = Some(statistics::of_file(
            self.columns,
            &parquet.finish().failed_at(ENCODING_FAILED)?,
        ));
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
            .filter(|(_, it)| arrays::is_diverse(it))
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
