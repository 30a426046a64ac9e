//! Reads a data file back into rows.

use std::ops::Range;

use delta_kernel::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use delta_kernel::arrow::compute::cast;
use delta_kernel::arrow::datatypes::{Float64Type, Int64Type, TimestampMicrosecondType};
use delta_kernel::arrow::error::ArrowError;
use delta_kernel::object_store::path::Path as ObjectPath;
use delta_kernel::parquet::arrow::ProjectionMask;
use delta_kernel::parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};

use super::arrays::data_type;
use super::columns::Physical;
use super::{Add, Column, Head, Table, kernel};
use crate::error::{FailedAt, Result};
use crate::row::key::{self, Value};
use crate::row::{Row, push_text};
use crate::spec::Role;
use crate::time::Millis;

/// One file's rows, in their stored order.
pub(super) struct Rows<'a> {
    columns: &'a [Column],
    place: String,
    batches: ParquetRecordBatchReader,
    /// For each column, itself and its helpers.
    arrays: Vec<Vec<ArrayRef>>,
    unread: Range<usize>,
}

impl Table {
    pub fn live_files(&self, head: &Head) -> Result<Vec<Add>> {
        kernel::live_files(&*self.storage, head.version)
    }

    pub fn read_rows(&self, file: &Add, columns: &[Column], mut visit: impl FnMut(&mut Row)) -> Result<()> {
        let (mut rows, mut row) = (self.rows(file, columns)?, Row::default());
        while rows.next_time()?.is_some() {
            rows.take(&mut row);
            visit(&mut row);
        }
        Ok(())
    }

    /// `columns` are the time, some dimensions and some metrics, in that order. One that the file lacks is null.
    pub(super) fn rows<'a>(&self, file: &Add, columns: &'a [Column]) -> Result<Rows<'a>> {
        let place = self.storage.path_of(&file.path);
        let bytes = self.storage.read_required(ObjectPath::from_url_path(&file.path).failed_at(&place)?.as_ref())?;
        let builder = ParquetRecordBatchReaderBuilder::try_new(bytes).failed_at(&place)?;
        let wanted =
            columns.iter().flat_map(Column::fields).filter_map(|(name, _)| builder.schema().index_of(name).ok());
        let projection = ProjectionMask::roots(builder.parquet_schema(), wanted);
        let batches = builder.with_projection(projection).build().failed_at(&place)?;
        Ok(Rows { columns, place, batches, arrays: Vec::new(), unread: 0..0 })
    }
}

impl Rows<'_> {
    /// The time of the row that `take` gives next. `None` at the end.
    pub(super) fn next_time(&mut self) -> Result<Option<Millis>> {
        while self.unread.is_empty() {
            let Some(batch) = self.batches.next().transpose().failed_at(&self.place)? else { return Ok(None) };
            let arrays_of =
                |column: &Column| column.fields().map(|(name, physical)| array_of(&batch, name, physical)).collect();
            self.arrays =
                self.columns.iter().map(arrays_of).collect::<std::result::Result<_, _>>().failed_at(&self.place)?;
            self.unread = 0..batch.num_rows();
        }
        Ok(Some(if let Value::Long(time) = value_at(&self.arrays[0][0], self.unread.start) { time } else { 0 }))
    }

    pub(super) fn take(&mut self, row: &mut Row) {
        let Some(index) = self.unread.next() else { return };
        row.measures.clear();
        row.texts.clear();
        self.columns.iter().zip(&self.arrays).for_each(|(column, arrays)| push(row, column.role, arrays, index));
    }
}

/// Another engine may have rewritten the file with other physical types.
fn array_of(batch: &RecordBatch, name: &str, physical: Physical) -> std::result::Result<ArrayRef, ArrowError> {
    let wanted = data_type(if physical == Physical::Float { Physical::Double } else { physical });
    batch
        .column_by_name(name)
        .map_or_else(|| Ok(new_null_array(&wanted, batch.num_rows())), |array| cast(array, &wanted))
}

/// `arrays` are a column and its helpers.
fn push(row: &mut Row, role: Role, arrays: &[ArrayRef], index: usize) {
    match (role, value_at(&arrays[0], index)) {
        (Role::Time, Value::Long(time)) => key::start(&mut row.key, time),
        (Role::Time, _) => key::start(&mut row.key, 0),
        (Role::Dimension(_), _) if let Some(lists) = arrays.get(1).filter(|lists| lists.is_valid(index)) => {
            let items = lists.as_list::<i32>().value(index);
            key::push_list(&mut row.key, (0..items.len()).map(|item| value_at(&items, item)));
        }
        (Role::Dimension(_), value) => key::push(&mut row.key, value),
        (Role::Metric(aggregate), _) => {
            row.measures.extend((0..aggregate.width()).map(|place| match value_at(arrays.get(place)?, index) {
                Value::Long(number) => Some(number.cast_unsigned()),
                Value::Double(number) => Some(number.to_bits()),
                Value::Text(text) => Some(push_text(&mut row.texts, text)),
                Value::Null | Value::List(_) => None,
            }))
        }
    }
}

/// A time is its milliseconds.
fn value_at(array: &ArrayRef, index: usize) -> Value<'_> {
    if array.is_null(index) {
        Value::Null
    } else if let Some(texts) = array.as_string_opt::<i32>() {
        Value::Text(texts.value(index).as_bytes())
    } else if let Some(longs) = array.as_primitive_opt::<Int64Type>() {
        Value::Long(longs.value(index))
    } else if let Some(times) = array.as_primitive_opt::<TimestampMicrosecondType>() {
        Value::Long(times.value(index).div_euclid(1000))
    } else {
        array.as_primitive_opt::<Float64Type>().map_or(Value::Null, |doubles| Value::Double(doubles.value(index)))
    }
}
