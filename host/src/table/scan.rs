//! Reads a data file back into rows.

use delta_kernel::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use delta_kernel::arrow::compute::cast;
use delta_kernel::arrow::datatypes::{Float64Type, Int64Type, TimestampMicrosecondType};
use delta_kernel::arrow::error::ArrowError;
use delta_kernel::object_store::path::Path as ObjectPath;
use delta_kernel::parquet::arrow::ProjectionMask;
use delta_kernel::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::data_file::data_type;
use super::{Add, Column, Head, Role, Table, kernel};
use crate::error::{FailedAt, Result};
use crate::row::Row;
use crate::row::key::{self, Value};

impl Table {
    pub fn live_files(&self, head: &Head) -> Result<Vec<Add>> {
        kernel::live_files(&*self.storage, head.version)
    }

    /// `columns` are the time, some dimensions and some metrics, in that order. One that the file lacks is null.
    pub fn read_rows(&self, file: &Add, columns: &[Column], mut visit: impl FnMut(&mut Row)) -> Result<()> {
        let place = self.storage.path_of(&file.path);
        let bytes = self.storage.read_required(ObjectPath::from_url_path(&file.path).failed_at(&place)?.as_ref())?;
        let builder = ParquetRecordBatchReaderBuilder::try_new(bytes).failed_at(&place)?;
        let wanted = columns.iter().filter_map(|column| builder.schema().index_of(&column.stored_name).ok());
        let projection = ProjectionMask::roots(builder.parquet_schema(), wanted);
        let mut row = Row::default();
        for batch in builder.with_projection(projection).build().failed_at(&place)? {
            let batch = batch.failed_at(&place)?;
            let arrays = columns
                .iter()
                .map(|column| array_of(&batch, column))
                .collect::<std::result::Result<Vec<_>, _>>()
                .failed_at(&place)?;
            for index in 0..batch.num_rows() {
                row.measures.clear();
                for (column, array) in columns.iter().zip(&arrays) {
                    match (column.role, value_at(array, index)) {
                        (Role::Time, _) => key::start(
                            &mut row.key,
                            array.as_primitive::<TimestampMicrosecondType>().value(index).div_euclid(1000),
                        ),
                        (Role::Dimension(_), value) => key::push(&mut row.key, value),
                        (Role::Metric(_), Value::Long(number)) => row.measures.push(Some(number.cast_unsigned())),
                        (Role::Metric(_), Value::Double(number)) => row.measures.push(Some(number.to_bits())),
                        (Role::Metric(_), _) => row.measures.push(None),
                    }
                }
                visit(&mut row);
            }
        }
        Ok(())
    }
}

/// Another engine may have rewritten the file with other physical types.
fn array_of(batch: &RecordBatch, column: &Column) -> std::result::Result<ArrayRef, ArrowError> {
    let wanted = data_type(column.role);
    batch
        .column_by_name(&column.stored_name)
        .map_or_else(|| Ok(new_null_array(&wanted, batch.num_rows())), |array| cast(array, &wanted))
}

fn value_at(array: &ArrayRef, index: usize) -> Value<'_> {
    if array.is_null(index) {
        Value::Null
    } else if let Some(texts) = array.as_string_opt::<i32>() {
        Value::Text(texts.value(index).as_bytes())
    } else if let Some(longs) = array.as_primitive_opt::<Int64Type>() {
        Value::Long(longs.value(index))
    } else {
        array.as_primitive_opt::<Float64Type>().map_or(Value::Null, |doubles| Value::Double(doubles.value(index)))
    }
}
