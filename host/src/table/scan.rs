//! Reads a data file back into rows.

use delta_kernel::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use delta_kernel::arrow::compute::cast;
use delta_kernel::arrow::datatypes::{Float64Type, Int64Type, TimestampMicrosecondType};
use delta_kernel::arrow::error::ArrowError;
use delta_kernel::object_store::path::Path as ObjectPath;
use delta_kernel::parquet::arrow::ProjectionMask;
use delta_kernel::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::arrays::data_type;
use super::columns::Physical;
use super::{Add, Column, Head, Table, kernel};
use crate::error::{FailedAt, Result};
use crate::row::key::{self, Value};
use crate::row::{Row, push_text};
use crate::spec::Role;

impl Table {
    pub fn live_files(&self, head: &Head) -> Result<Vec<Add>> {
        kernel::live_files(&*self.storage, head.version)
    }

    /// `columns` are the time, some dimensions and some metrics, in that order. One that the file lacks is null.
    pub fn read_rows(&self, file: &Add, columns: &[Column], mut visit: impl FnMut(&mut Row)) -> Result<()> {
        let place = self.storage.path_of(&file.path);
        let bytes = self.storage.read_required(ObjectPath::from_url_path(&file.path).failed_at(&place)?.as_ref())?;
        let builder = ParquetRecordBatchReaderBuilder::try_new(bytes).failed_at(&place)?;
        let wanted =
            columns.iter().flat_map(Column::fields).filter_map(|(name, _)| builder.schema().index_of(name).ok());
        let projection = ProjectionMask::roots(builder.parquet_schema(), wanted);
        let mut row = Row::default();
        for batch in builder.with_projection(projection).build().failed_at(&place)? {
            let batch = batch.failed_at(&place)?;
            let arrays_of =
                |column: &Column| column.fields().map(|(name, physical)| array_of(&batch, name, physical)).collect();
            let arrays: Vec<Vec<_>> =
                columns.iter().map(arrays_of).collect::<std::result::Result<_, _>>().failed_at(&place)?;
            for index in 0..batch.num_rows() {
                row.measures.clear();
                row.texts.clear();
                columns.iter().zip(&arrays).for_each(|(column, arrays)| push(&mut row, column.role, arrays, index));
                visit(&mut row);
            }
        }
        Ok(())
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
