//! Writes one segment's rows as a Parquet file, sorted by time.

use std::sync::Arc;

use delta_kernel::arrow::datatypes::{Field, Schema};
use delta_kernel::parquet::arrow::ArrowWriter;
use delta_kernel::parquet::arrow::arrow_writer::ArrowWriterOptions;
use delta_kernel::parquet::basic::{Compression, ZstdLevel};
use delta_kernel::parquet::errors::Result as ParquetResult;
use delta_kernel::parquet::file::metadata::ParquetMetaData;
use delta_kernel::parquet::file::properties::WriterProperties;

use super::actions::Add;
use super::{Column, Table, arrays, names, statistics};
use crate::error::{FailedAt, Result};
use crate::rollup::Segment;
use crate::time::{self, Millis};

/// Rows are turned into columns this many at a time, so the copy stays small.
const BATCH_ROWS: usize = 8192;
/// The same for rows with long texts. It also keeps Arrow's 32-bit offsets in range.
const BATCH_BYTES: usize = 16 << 20;

/// A file that is durable, and in no commit yet.
#[derive(Clone, Debug)]
pub struct DataFile {
    pub segment: Millis,
    pub rows: u64,
    pub(super) add: Add,
}

impl Table {
    /// `columns` are the time, the key's dimensions and the metrics, in that order.
    pub fn write_segment(&self, columns: &[Column], segment: Segment) -> Result<DataFile> {
        let path = names::unique("part", "zstd.parquet");
        let mut bytes = Vec::new();
        let footer = encode(columns, &segment, &mut bytes).failed_at(self.storage.path_of(&path))?;
        let (start, rows, size) = (segment.start, segment.len() as u64, bytes.len() as u64);
        drop(segment);
        self.storage.create_unique(&path, bytes.into())?;
        let stats = Some(statistics::of_file(columns, &footer));
        let add = Add { path, size, modification_time: time::now(), data_change: true, stats, ..Add::default() };
        Ok(DataFile { segment: start, rows, add })
    }
}

fn encode(columns: &[Column], segment: &Segment, bytes: &mut Vec<u8>) -> ParquetResult<ParquetMetaData> {
    let fields = columns
        .iter()
        .flat_map(Column::fields)
        .map(|(name, physical)| Field::new(name, arrays::data_type(physical), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?)).build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(bytes, schema.clone(), options)?;
    let order = segment.by_time();
    let mut rest = order.as_slice();
    while !rest.is_empty() {
        let mut size = 0;
        let has_room = |row: &&u32| {
            let before = size;
            size += segment.key(**row as usize).len();
            before < BATCH_BYTES
        };
        let rows;
        (rows, rest) = rest.split_at(rest.iter().take(BATCH_ROWS).take_while(has_room).count());
        writer.write(&arrays::of_rows(&schema, columns, segment, rows)?)?;
    }
    writer.close()
}
