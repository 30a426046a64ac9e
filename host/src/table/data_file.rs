//! Writes one segment's rows as a Parquet file, sorted by time.

use std::sync::Arc;

use delta_kernel::arrow::array::{
    ArrayRef, Float64Builder, Int64Builder, RecordBatch, StringBuilder, TimestampMicrosecondArray,
};
use delta_kernel::arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use delta_kernel::parquet::arrow::ArrowWriter;
use delta_kernel::parquet::arrow::arrow_writer::ArrowWriterOptions;
use delta_kernel::parquet::basic::{Compression, ZstdLevel};
use delta_kernel::parquet::errors::Result as ParquetResult;
use delta_kernel::parquet::file::metadata::ParquetMetaData;
use delta_kernel::parquet::file::properties::WriterProperties;

use super::actions::Add;
use super::columns::{Column, Role};
use super::{Table, names, statistics};
use crate::error::{FailedAt, Result};
use crate::rollup::Segment;
use crate::row::key::{self, Value};
use crate::spec::ColumnType;
use crate::time::{self, Millis};

/// Rows are turned into columns this many at a time, so the copy stays small.
const BATCH_ROWS: usize = 8192;
/// The same for rows with long texts. It also keeps Arrow's 32-bit offsets in range.
const BATCH_BYTES: usize = 16 << 20;
const ZONE: &str = "UTC";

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
    let fields = columns.iter().map(|column| Field::new(&column.stored_name, data_type(column.role), true));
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
        writer.write(&to_columns(&schema, columns, segment, rows)?)?;
    }
    writer.close()
}

pub(super) fn data_type(role: Role) -> DataType {
    let column_type = match role {
        Role::Time => return DataType::Timestamp(TimeUnit::Microsecond, Some(ZONE.into())),
        Role::Dimension(column_type) => column_type,
        Role::Metric(aggregate) => aggregate.column_type(),
    };
    match column_type {
        ColumnType::String => DataType::Utf8,
        ColumnType::Long => DataType::Int64,
        ColumnType::Double => DataType::Float64,
    }
}

fn to_columns(schema: &SchemaRef, columns: &[Column], segment: &Segment, rows: &[u32]) -> ParquetResult<RecordBatch> {
    let (mut dimensions, mut metrics) = (Vec::new(), Vec::new());
    for column in columns {
        match column.role {
            Role::Time => {}
            Role::Dimension(column_type) => dimensions.push(Builder::new(column_type, rows.len())),
            Role::Metric(aggregate) => metrics.push(Builder::new(aggregate.column_type(), rows.len())),
        }
    }
    let mut micros = Vec::with_capacity(rows.len());
    for &row in rows {
        let key = segment.key(row as usize);
        micros.push(key::time(key) * 1000);
        for (builder, value) in dimensions.iter_mut().zip(key::values(key)) {
            builder.push(value)?;
        }
        for (metric, builder) in metrics.iter_mut().enumerate() {
            builder.push_bits(segment.measure(row as usize, metric));
        }
    }
    let times: ArrayRef = Arc::new(TimestampMicrosecondArray::from(micros).with_timezone(ZONE));
    let arrays = std::iter::once(times).chain(dimensions.into_iter().chain(metrics).map(Builder::finish));
    Ok(RecordBatch::try_new(schema.clone(), arrays.collect())?)
}

enum Builder {
    String(StringBuilder),
    Long(Int64Builder),
    Double(Float64Builder),
}

impl Builder {
    fn new(column_type: ColumnType, rows: usize) -> Self {
        match column_type {
            ColumnType::String => Self::String(StringBuilder::with_capacity(rows, 0)),
            ColumnType::Long => Self::Long(Int64Builder::with_capacity(rows)),
            ColumnType::Double => Self::Double(Float64Builder::with_capacity(rows)),
        }
    }

    #[inline]
    fn push(&mut self, value: Value<'_>) -> ParquetResult<()> {
        match (self, value) {
            (Self::String(texts), Value::Text(text)) => texts.append_value(std::str::from_utf8(text)?),
            (Self::Long(longs), Value::Long(number)) => longs.append_value(number),
            (Self::Double(doubles), Value::Double(number)) => doubles.append_value(number),
            (builder, _) => builder.push_bits(None),
        }
        Ok(())
    }

    #[inline]
    fn push_bits(&mut self, bits: Option<u64>) {
        match self {
            Self::String(texts) => texts.append_null(),
            Self::Long(longs) => longs.append_option(bits.map(u64::cast_signed)),
            Self::Double(doubles) => doubles.append_option(bits.map(f64::from_bits)),
        }
    }

    fn finish(self) -> ArrayRef {
        match self {
            Self::String(mut texts) => Arc::new(texts.finish()),
            Self::Long(mut longs) => Arc::new(longs.finish()),
            Self::Double(mut doubles) => Arc::new(doubles.finish()),
        }
    }
}
