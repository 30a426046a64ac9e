//! Reads a data file back into rows.

use std::ops::Range;

use bytes::Bytes;
use delta_kernel::arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use delta_kernel::arrow::compute::cast;
use delta_kernel::arrow::datatypes::{Float64Type, Int64Type, TimestampMicrosecondType};
use delta_kernel::arrow::error::ArrowError;
use delta_kernel::object_store::path::Path as ObjectPath;
use delta_kernel::parquet::arrow::ProjectionMask;
use delta_kernel::parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder, RowSelection,
};
use delta_kernel::parquet::errors::Result as ParquetResult;
use foldhash::{HashMap, HashSet};

use super::arrays::data_type;
use super::columns::Physical;
use super::log::kernel;
use super::{Add, Column, Snapshot, Table};
use hydrant_base::error::{FailedAt, Result};
use hydrant_spec::Role;
use hydrant_transform::key::{self, Value};
use hydrant_transform::{Row, push_text};
use hydrant_values::time::Millis;

/// One file's rows, in their stored order, without those that a deletion vector hides.
pub(crate) struct Rows<'a> {
    columns: &'a [Column],
    pub place: String,
    file: ParquetFile,
    batches: ParquetRecordBatchReader,
    /// For each column, itself and its helpers.
    arrays: Vec<Vec<ArrayRef>>,
    unread: Range<usize>,
    /// How many rows lie before the next.
    pub position: usize,
}

struct ParquetFile {
    bytes: Bytes,
    footer: ArrowReaderMetadata,
    projection: ProjectionMask,
    undeleted: Option<RowSelection>,
}

impl ParquetFile {
    fn batches_from(&self, position: usize) -> ParquetResult<ParquetRecordBatchReader> {
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.bytes.clone(),
            self.footer.clone(),
        );
        if let Some(undeleted) = &self.undeleted {
            builder = builder.with_row_selection(undeleted.clone());
        }
        builder
            .with_projection(self.projection.clone())
            .with_offset(position)
            .build()
    }
}

impl Table {
    pub fn live_files(&self, snapshot: &Snapshot) -> Result<Vec<Add>> {
        kernel::live_files(&*self.storage, snapshot.version)
    }

    pub fn read_rows(
        &self,
        file: &Add,
        columns: &[Column],
        mut visit: impl FnMut(&mut Row),
    ) -> Result<()> {
        let (mut rows, mut row) = (self.rows(file, columns)?, Row::default());
        while rows.next_time()?.is_some() {
            rows.take(&mut row);
            visit(&mut row);
        }
        Ok(())
    }

    /// `columns` are the time, some dimensions and some metrics, in that order. One that the file lacks is null.
    pub(crate) fn rows<'a>(&self, file: &Add, columns: &'a [Column]) -> Result<Rows<'a>> {
        let place = self.storage.path_of(&file.path);
        let bytes = self.storage.read_required(
            ObjectPath::from_url_path(&file.path)
                .failed_at(&place)?
                .as_ref(),
        )?;
        let footer =
            ArrowReaderMetadata::load(&bytes, ArrowReaderOptions::new()).failed_at(&place)?;
        let wanted: HashSet<_> = columns
            .iter()
            .flat_map(Column::fields)
            .map(|(name, _)| name)
            .collect();
        let fields = footer.schema().fields().iter().enumerate();
        let roots = fields
            .filter(|(_, field)| wanted.contains(field.name().as_str()))
            .map(|(index, _)| index);
        let projection = ProjectionMask::roots(footer.parquet_schema(), roots);
        let deleted = file
            .deletion_vector
            .as_ref()
            .map(|vector| kernel::deleted_rows(&*self.storage, vector));
        let row_count = footer.metadata().file_metadata().num_rows() as usize;
        let undeleted = deleted
            .transpose()
            .map_err(|error| error.at(&place))?
            .map(|it| all_but(&it, row_count));
        let file = ParquetFile {
            bytes,
            footer,
            projection,
            undeleted,
        };
        let batches = file.batches_from(0).failed_at(&place)?;
        Ok(Rows {
            columns,
            place,
            file,
            batches,
            arrays: Vec::new(),
            unread: 0..0,
            position: 0,
        })
    }
}

/// `deleted` is in order.
fn all_but(deleted: &[u64], row_count: usize) -> RowSelection {
    let ends = deleted
        .iter()
        .map(|row| *row as usize)
        .filter(|row| *row < row_count)
        .chain([row_count]);
    let mut start = 0;
    RowSelection::from_consecutive_ranges(
        ends.map(|end| std::mem::replace(&mut start, end + 1)..end),
        row_count,
    )
}

impl Rows<'_> {
    /// The time of the row that `take` gives next. `None` at the end.
    pub(crate) fn next_time(&mut self) -> Result<Option<Millis>> {
        while self.unread.is_empty() {
            let Some(batch) = self.batches.next().transpose().failed_at(&self.place)? else {
                return Ok(None);
            };
            let names = batch
                .schema_ref()
                .fields()
                .iter()
                .map(|field| field.name().as_str());
            let stored: HashMap<_, _> = names.zip(batch.columns()).collect();
            let array =
                |(name, physical)| array_of(stored.get(name).copied(), physical, batch.num_rows());
            let arrays_of = |column| Column::fields(column).map(array).collect();
            self.arrays = self
                .columns
                .iter()
                .map(arrays_of)
                .collect::<std::result::Result<_, _>>()
                .failed_at(&self.place)?;
            self.unread = 0..batch.num_rows();
        }
        Ok(Some(
            if let Value::Long(time) = value_at(&self.arrays[0][0], self.unread.start) {
                time
            } else {
                0
            },
        ))
    }

    pub(crate) fn rewind(&mut self, position: usize) -> Result<()> {
        if position != self.position {
            self.batches = self.file.batches_from(position).failed_at(&self.place)?;
            (self.unread, self.position) = (0..0, position);
        }
        Ok(())
    }

    pub(crate) fn take(&mut self, row: &mut Row) {
        let Some(index) = self.unread.next() else {
            return;
        };
        self.position += 1;
        row.measures.clear();
        row.texts.clear();
        self.columns
            .iter()
            .zip(&self.arrays)
            .for_each(|(column, arrays)| push(row, column.role, arrays, index));
    }
}

/// Another engine may have rewritten the file with other physical types.
fn array_of(
    stored: Option<&ArrayRef>,
    physical: Physical,
    rows: usize,
) -> std::result::Result<ArrayRef, ArrowError> {
    let wanted = data_type(if physical == Physical::Float {
        Physical::Double
    } else {
        physical
    });
    stored.map_or_else(
        || Ok(new_null_array(&wanted, rows)),
        |array| cast(array, &wanted),
    )
}

/// `arrays` are a column and its helpers.
fn push(row: &mut Row, role: Role, arrays: &[ArrayRef], index: usize) {
    match (role, value_at(&arrays[0], index)) {
        (Role::Time, Value::Long(time)) => key::start(&mut row.key, time),
        (Role::Time, _) => key::start(&mut row.key, 0),
        (Role::Dimension(_), _)
            if let Some(lists) = arrays.get(1).filter(|lists| lists.is_valid(index)) =>
        {
            let items = lists.as_list::<i32>().value(index);
            key::push_list(
                &mut row.key,
                (0..items.len()).map(|item| value_at(&items, item)),
            );
        }
        (Role::Dimension(_), value) => key::push(&mut row.key, value),
        (Role::Metric(aggregate), _) => row.measures.extend((0..aggregate.width()).map(|place| {
            match value_at(arrays.get(place)?, index) {
                Value::Long(number) => Some(number.cast_unsigned()),
                Value::Double(number) => Some(number.to_bits()),
                Value::Text(text) => Some(push_text(&mut row.texts, text)),
                Value::Null | Value::List(_) => None,
            }
        })),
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
        array
            .as_primitive_opt::<Float64Type>()
            .map_or(Value::Null, |doubles| Value::Double(doubles.value(index)))
    }
}
