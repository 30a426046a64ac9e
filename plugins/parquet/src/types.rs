//! Where Arrow's usual type for a Parquet column is not the one that gives Druid's value, or not the fastest.

use std::sync::Arc;

use arrow_data::ArrayData;
use hydrant_plugin::Result;
use hydrant_plugin::format::arrow_array::{Array, RecordBatch, StructArray};
use hydrant_plugin::format::arrow_schema::{DataType, FieldRef, Schema, TimeUnit};
use parquet::basic::{ConvertedType, Type};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

/// The host checks a dictionary again with each batch, so a larger one costs more than copying its texts does.
const MAX_DICTIONARY_BYTES: i64 = 16 << 10;

/// The types to ask the reader for, given those that it would choose.
pub fn to_read(usual: &Schema, metadata: &ParquetMetaData) -> Schema {
    let mut leaves = metadata
        .file_metadata()
        .schema_descr()
        .columns()
        .iter()
        .enumerate();
    let mut choose = |usual: &DataType| {
        let Some((index, leaf)) = leaves.next() else {
            return usual.clone();
        };
        let mut chunks = metadata
            .row_groups()
            .iter()
            .map(|group| group.column(index));
        match usual {
            // Nanoseconds in 64 bits would end in 2262, and Spark writes 9999 for "never".
            _ if leaf.physical_type() == Type::INT96 => {
                DataType::Timestamp(TimeUnit::Millisecond, None)
            }
            DataType::Binary if leaf.converted_type() == ConvertedType::ENUM => DataType::Utf8,
            DataType::Utf8
                if leaf.path().parts().len() == 1
                    && leaf.max_rep_level() == 0
                    && chunks.all(has_small_dictionary) =>
            {
                DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())
            }
            _ => usual.clone(),
        }
    };
    Schema::new(Vec::from_iter(
        usual
            .fields()
            .iter()
            .map(|field| with_leaves(field, &mut choose)),
    ))
}

fn has_small_dictionary(column: &ColumnChunkMetaData) -> bool {
    let bytes = column
        .dictionary_page_offset()
        .map(|start| column.data_page_offset().saturating_sub(start));
    bytes.is_some_and(|bytes| (1..=MAX_DICTIONARY_BYTES).contains(&bytes))
}

/// Druid gives other times as milliseconds, and leaves nanoseconds as they are, so its specs read them as `nano`.
pub fn with_raw_nanoseconds(batch: RecordBatch) -> Result<RecordBatch> {
    Ok(StructArray::from(as_numbers(StructArray::from(batch).into_data())?).into())
}

fn as_numbers(data: ArrayData) -> Result<ArrayData> {
    let wanted = map_leaves(data.data_type(), &mut |leaf| match leaf {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => DataType::Int64,
        other => other.clone(),
    });
    if wanted == *data.data_type() {
        return Ok(data);
    }
    let children = data
        .child_data()
        .iter()
        .cloned()
        .map(as_numbers)
        .collect::<Result<_>>()?;
    Ok(data
        .into_builder()
        .data_type(wanted)
        .child_data(children)
        .build()?)
}

/// In the order of Parquet's leaf columns.
fn map_leaves(data_type: &DataType, map: &mut dyn FnMut(&DataType) -> DataType) -> DataType {
    match data_type {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| with_leaves(field, map)).collect())
        }
        DataType::List(item) => DataType::List(with_leaves(item, map)),
        DataType::Map(entry, is_sorted) => DataType::Map(with_leaves(entry, map), *is_sorted),
        leaf => map(leaf),
    }
}

fn with_leaves(field: &FieldRef, map: &mut dyn FnMut(&DataType) -> DataType) -> FieldRef {
    Arc::new(
        field
            .as_ref()
            .clone()
            .with_data_type(map_leaves(field.data_type(), map)),
    )
}
