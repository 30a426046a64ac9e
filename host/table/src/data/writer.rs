//! Writes rows as Parquet files. Each holds one segment, and is sorted by time.

use hydrant_base::error::{FailedAt, Result};
use hydrant_base::sync::parallel_map;
use hydrant_engine::{Groups, Segment};
use hydrant_values::time::{self, Millis};

use super::Statistics;
use super::encode::{Extent, FileLayout, ROW_GROUP_ROWS, RowGroup, RowGroupEncoder};
use super::statistics::INDEXED_COLUMNS;
use crate::{Add, Column, Table, names, provenance};

/// A file ends once it has this size, since it is made in memory.
pub const FULL_FILE_BYTES: u64 = 64 << 20;
pub(super) const ENCODING_FAILED: &str = "cannot encode a Parquet file";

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
    layout: &'a FileLayout<'a>,
    max_rows: usize,
    /// Of the open file.
    segment: Millis,
    row_groups: Vec<RowGroup>,
    open_row_group: Option<RowGroupEncoder<'a>>,
    written: Vec<DataFile>,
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
    let first = parts.first().map(|part| (part.start, part.threads()));
    let layout = FileLayout::new(columns).failed_at(ENCODING_FAILED)?;
    let mut writer = FileWriter::new(table, &layout, max_rows);
    if let Some(((start, threads), groups)) = first.zip(Segment::merge(parts)?) {
        writer.write_whole(start, &groups, threads)?;
    }
    let mut files = writer.finish()?;
    provenance::set_records(&mut files, records);
    Ok(files)
}

impl<'a> FileWriter<'a> {
    pub(super) fn new(table: &'a Table, layout: &'a FileLayout<'a>, max_rows: usize) -> Self {
        Self {
            table,
            layout,
            max_rows,
            segment: 0,
            row_groups: Vec::new(),
            open_row_group: None,
            written: Vec::new(),
        }
    }

    /// Writes the only groups that there are, with a row group on each thread.
    fn write_whole(&mut self, segment: Millis, groups: &Groups, threads: usize) -> Result<()> {
        self.segment = segment;
        let order = groups.by_time();
        let shares = order
            .chunks(self.max_rows)
            .flat_map(|rows| rows.chunks(rows.len().div_ceil(rows.len().div_ceil(ROW_GROUP_ROWS))));
        let layout = self.layout;
        let encode = |mut rest: &[u32]| {
            let mut row_groups = Vec::new();
            while !rest.is_empty() {
                let mut encoder = RowGroupEncoder::new(layout)?;
                encoder.fill(groups, &mut rest, usize::MAX)?;
                row_groups.push(encoder.finish()?);
            }
            Ok::<_, delta_kernel::parquet::errors::ParquetError>(row_groups)
        };
        for shares in Vec::from_iter(shares).chunks(threads) {
            let encoded = parallel_map(shares.to_vec(), threads, |share| {
                encode(share).failed_at(ENCODING_FAILED)
            })?;
            for row_group in encoded.into_iter().flatten() {
                if self.extent().rows + row_group.extent.rows > self.max_rows || self.is_full() {
                    self.close()?;
                }
                self.row_groups.push(row_group);
            }
        }
        Ok(())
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
            if self.segment != segment || self.extent().newest > oldest || self.is_full() {
                self.close()?;
            }
            self.segment = segment;
            let room = self.max_rows
                - self
                    .row_groups
                    .iter()
                    .map(|it| it.extent.rows)
                    .sum::<usize>();
            let encoder = match &mut self.open_row_group {
                Some(encoder) => encoder,
                none => none.insert(RowGroupEncoder::new(self.layout).failed_at(ENCODING_FAILED)?),
            };
            encoder
                .fill(groups, &mut rest, room)
                .failed_at(ENCODING_FAILED)?;
            if encoder.is_full(room) {
                self.end_row_group()?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Vec<DataFile>> {
        self.close().map(|()| self.written)
    }

    /// Of the open file.
    fn extent(&self) -> Extent {
        let open = self
            .open_row_group
            .as_ref()
            .map_or(Extent::EMPTY, |it| it.extent);
        self.row_groups
            .iter()
            .fold(open, |all, it| all.and(it.extent))
    }

    fn is_full(&self) -> bool {
        let Extent { rows, bytes, .. } = self.extent();
        rows >= self.max_rows || bytes as u64 >= FULL_FILE_BYTES
    }

    fn end_row_group(&mut self) -> Result<()> {
        if let Some(encoder) = self.open_row_group.take() {
            self.row_groups
                .push(encoder.finish().failed_at(ENCODING_FAILED)?);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.end_row_group()?;
        if self.row_groups.is_empty() {
            return Ok(());
        }
        let Extent {
            rows,
            oldest,
            newest,
            ..
        } = self.extent();
        let row_groups = std::mem::take(&mut self.row_groups);
        let (bytes, footer) = self
            .layout
            .assemble(row_groups)
            .failed_at(ENCODING_FAILED)?;
        let fields = self.layout.columns.iter().flat_map(Column::fields);
        let statistics =
            Statistics::of_row_groups(fields.take(INDEXED_COLUMNS), footer.row_groups());
        let (path, size) = (names::unique("part", "zstd.parquet"), bytes.len() as u64);
        self.table.storage.create_unique(&path, bytes.into())?;
        let add = Add {
            path,
            size,
            modification_time: time::now(),
            data_change: true,
            stats: Some(serde_json::json!(statistics).to_string()),
            ..Add::default()
        };
        self.written.push(DataFile {
            segment: self.segment,
            rows: rows as u64,
            oldest,
            newest,
            add,
        });
        Ok(())
    }
}
