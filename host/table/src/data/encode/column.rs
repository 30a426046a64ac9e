//! One column of a row group, as compressed pages.

use std::ops::Range;

use bytes::Bytes;
use delta_kernel::arrow::array::{Array, GenericByteArray, PrimitiveArray};
use delta_kernel::arrow::datatypes::{ArrowPrimitiveType, ByteArrayType};
use delta_kernel::parquet::basic::{Compression, Encoding, ZstdLevel};
use delta_kernel::parquet::column::page::{CompressedPage, Page, PageWriter};
use delta_kernel::parquet::column::writer::ColumnCloseResult;
use delta_kernel::parquet::errors::{ParquetError, Result};
use delta_kernel::parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use delta_kernel::parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use delta_kernel::parquet::schema::types::ColumnDescPtr;
use hydrant_engine::{StoredType, StoredValues};
use hydrant_values::columns::Column;
use hydrant_values::time::Millis;
use hydrant_values::value::Cell;

use super::hybrid;
use super::values::Values;

/// A reader unpacks a page at a time, of each column of each file that it merges.
const PAGE_ROWS: usize = 1 << 15;
const PAGE_BYTES: usize = 1 << 20;
const ZSTD_LEVEL: i32 = 1;
/// The definition levels of a list's item. A row without a list has 0, and an empty list 1.
const NULL_ITEM: u8 = 2;
const ITEM: u8 = 3;

pub struct ColumnEncoder {
    values: Values,
    /// Of the open page. In a column without lists, 1 is a value and 0 a null.
    definitions: Vec<u8>,
    /// Only in a column of lists, where 1 is each item but a row's first.
    repetitions: Vec<u8>,
    pages: Vec<CompressedPage>,
    compressed_bytes: usize,
    nulls: u64,
}

pub struct PageCompressor {
    zstd: zstd::bulk::Compressor<'static>,
    page: Vec<u8>,
}

impl PageCompressor {
    pub fn new() -> Result<Self> {
        Ok(Self {
            zstd: zstd::bulk::Compressor::new(ZSTD_LEVEL)?,
            page: Vec::new(),
        })
    }

    /// Leaves the page empty.
    fn compress(&mut self, page: impl FnOnce(Bytes) -> Page) -> Result<CompressedPage> {
        let mut compressed = self.zstd.compress(&self.page)?;
        compressed.shrink_to_fit();
        let page = CompressedPage::new(page(compressed.into()), self.page.len());
        self.page.clear();
        Ok(page)
    }
}

impl ColumnEncoder {
    pub fn new(stored_type: StoredType) -> Self {
        Self {
            values: Values::new(stored_type),
            definitions: Vec::new(),
            repetitions: Vec::new(),
            pages: Vec::new(),
            compressed_bytes: 0,
            nulls: 0,
        }
    }

    /// About what it will take in the file.
    pub fn bytes(&self) -> usize {
        self.compressed_bytes + self.values.page_bytes() + self.values.dictionary.bytes()
    }

    pub fn push_times(&mut self, times: &[Millis]) {
        self.definitions
            .resize(self.definitions.len() + times.len(), 1);
        let micros = times.iter().map(|millis| (millis * 1000).cast_unsigned());
        self.values.push_words(&Vec::from_iter(micros));
    }

    /// A dimension's values. Several in a row are shown as their JSON.
    pub fn push_stored(&mut self, stored: &StoredValues<'_>) {
        self.definitions
            .extend(stored.is_present.iter().map(|it| u8::from(*it)));
        match self.values.stored_type {
            StoredType::Text => self.values.push_texts(stored.bytes, stored.ranges),
            StoredType::Float => {
                let floats = stored.words().map(|bits| float_bits(f64::from_bits(bits)));
                self.values.push_words(&Vec::from_iter(floats));
            }
            _ => self.values.push_words(&Vec::from_iter(stored.words())),
        }
    }

    /// The items of the rows that have several values. The others are null.
    pub fn push_lists(&mut self, stored: &StoredValues<'_>) {
        if stored.list_rows.is_empty() {
            let length = self.definitions.len() + stored.is_present.len();
            self.definitions.resize(length, 0);
            self.repetitions.resize(length, 0);
        } else {
            self.push_list_column(&stored.to_column(StoredType::Text), stored.is_present.len());
        }
    }

    fn push_list_column(&mut self, column: &Column<'_>, row_count: usize) {
        for items in (0..row_count).map(|row| column.cell(row).items()) {
            let Some(items @ [_, ..]) = items.as_deref() else {
                self.definitions.push(items.is_some().into());
                self.repetitions.push(0);
                continue;
            };
            for (index, item) in items.iter().enumerate() {
                self.repetitions.push((index > 0).into());
                self.push_text(item.cell(), [NULL_ITEM, ITEM]);
            }
        }
    }

    /// `levels` are those of a null and of a value.
    fn push_text(&mut self, cell: Cell<'_>, levels: [u8; 2]) {
        let text = cell.text();
        self.definitions.push(levels[usize::from(text.is_some())]);
        if let Some(text) = text {
            let whole = 0..text.len();
            self.values
                .push_texts(text.as_bytes(), std::slice::from_ref(&whole));
        }
    }

    /// One column of a metric's state.
    pub fn push_column(&mut self, column: &Column<'_>, row_count: usize) -> Result<()> {
        let cells = (0..row_count).map(|row| column.cell(row));
        match (self.values.stored_type, column) {
            (StoredType::Long, Column::Longs(longs)) => {
                self.push_numbers(longs, i64::cast_unsigned)
            }
            (StoredType::Double, Column::Doubles(doubles)) => {
                self.push_numbers(doubles, f64::to_bits)
            }
            (StoredType::Float, Column::Doubles(doubles)) => self.push_numbers(doubles, float_bits),
            (StoredType::Text, Column::Texts(texts)) => self.push_bytes(texts),
            (StoredType::Bytes, Column::Bytes(bytes)) => self.push_bytes(bytes),
            (StoredType::Text, _) => cells.for_each(|cell| self.push_text(cell, [0, 1])),
            (StoredType::TextList, _) => self.push_list_column(column, row_count),
            (StoredType::Long, _) => {
                let long = |cell| {
                    if let Cell::Long(number) = cell {
                        Some(number)
                    } else {
                        None
                    }
                };
                self.push_column(&Column::Longs(cells.map(long).collect()), row_count)?;
            }
            (StoredType::Float | StoredType::Double, _) => {
                let double = |cell| {
                    if let Cell::Double(number) = cell {
                        Some(number)
                    } else {
                        None
                    }
                };
                self.push_column(&Column::Doubles(cells.map(double).collect()), row_count)?;
            }
            (stored_type @ (StoredType::Time | StoredType::Bytes), _) => {
                return Err(ParquetError::General(format!(
                    "a column does not hold {stored_type:?}"
                )));
            }
        }
        Ok(())
    }

    fn push_numbers<T: ArrowPrimitiveType>(
        &mut self,
        array: &PrimitiveArray<T>,
        bits: impl Fn(T::Native) -> u64,
    ) {
        self.push_validity(array);
        let words: Vec<_> = match array.nulls() {
            Some(_) => array.iter().flatten().map(bits).collect(),
            None => array.values().iter().copied().map(bits).collect(),
        };
        self.values.push_words(&words);
    }

    fn push_bytes<T: ByteArrayType<Offset = i32>>(&mut self, array: &GenericByteArray<T>) {
        self.push_validity(array);
        let offsets = array.value_offsets();
        let range = |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
        let ranges: Vec<Range<_>> = (0..array.len())
            .filter(|row| array.is_valid(*row))
            .map(range)
            .collect();
        self.values.push_texts(array.values(), &ranges);
    }

    fn push_validity(&mut self, array: &dyn Array) {
        match array.nulls() {
            Some(nulls) => self.definitions.extend(nulls.iter().map(u8::from)),
            None => self
                .definitions
                .resize(self.definitions.len() + array.len(), 1),
        }
    }

    /// A page ends only here, and so with a row.
    pub fn end_batch(&mut self, compressor: &mut PageCompressor) -> Result<()> {
        self.values.judge();
        let is_dictionary_full = self.values.is_dictionary_full();
        if is_dictionary_full
            || self.definitions.len() >= PAGE_ROWS
            || self.values.page_bytes() >= PAGE_BYTES
        {
            self.end_page(compressor)?;
        }
        self.values.is_indexed &= !is_dictionary_full;
        Ok(())
    }

    fn end_page(&mut self, compressor: &mut PageCompressor) -> Result<()> {
        if self.definitions.is_empty() {
            return Ok(());
        }
        let is_list = self.values.stored_type == StoredType::TextList;
        let value_level = if is_list { ITEM } else { 1 };
        if is_list {
            write_levels(&self.repetitions, 1, &mut compressor.page);
        }
        write_levels(&self.definitions, value_level, &mut compressor.page);
        let has_indices = self.values.end_page(&mut compressor.page);
        let page = compressor.compress(|buf| Page::DataPage {
            buf,
            num_values: self.definitions.len() as u32,
            encoding: if has_indices {
                Encoding::RLE_DICTIONARY
            } else {
                Encoding::PLAIN
            },
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        let nulls = self
            .definitions
            .iter()
            .map(|it| u32::from(*it != value_level));
        self.nulls += u64::from(nulls.sum::<u32>());
        self.compressed_bytes += page.compressed_size();
        self.pages.push(page);
        self.definitions.clear();
        self.repetitions.clear();
        Ok(())
    }

    /// Its pages, and what the footer says of them.
    pub fn finish(
        mut self,
        column: &ColumnDescPtr,
        rows: usize,
        compressor: &mut PageCompressor,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        self.end_page(compressor)?;
        let entries = self.values.dictionary.count() as u32;
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        let levels: i64 = self
            .pages
            .iter()
            .map(|page| i64::from(page.num_values()))
            .sum();
        if entries > 0 {
            self.values.write_dictionary(&mut compressor.page);
            let page = compressor.compress(|buf| Page::DictionaryPage {
                buf,
                num_values: entries,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            })?;
            self.pages.insert(0, page);
            encodings.push(Encoding::RLE_DICTIONARY);
        }
        // They tell a reader whether the dictionary has all the values.
        let kinds = self
            .pages
            .chunk_by(|a, b| (a.page_type(), a.encoding()) == (b.page_type(), b.encoding()));
        let page_counts = kinds
            .map(|pages| PageEncodingStats {
                page_type: pages[0].page_type(),
                encoding: pages[0].encoding(),
                count: pages.len() as i32,
            })
            .collect();
        let mut sink = TrackedWrite::new(Vec::with_capacity(self.compressed_bytes));
        let mut writer = SerializedPageWriter::new(&mut sink);
        let written = self.pages.into_iter().map(|page| writer.write_page(page));
        let written = written.collect::<Result<Vec<_>>>()?;
        let bytes = sink.into_inner()?;
        let statistics = self
            .values
            .bounds
            .into_statistics(self.values.stored_type, self.nulls);
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL)?))
            .set_encodings(encodings)
            .set_page_encoding_stats(page_counts)
            .set_num_values(levels)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(written.iter().map(|it| it.uncompressed_size as i64).sum())
            .set_dictionary_page_offset((entries > 0).then_some(0))
            .set_data_page_offset(written[usize::from(entries > 0)].offset.cast_signed())
            .set_statistics(statistics)
            .build()?;
        let chunk = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((bytes.into(), chunk))
    }
}

/// They stand behind their length.
fn write_levels(levels: &[u8], highest: u8, page: &mut Vec<u8>) {
    let start = page.len() + size_of::<u32>();
    page.resize(start, 0);
    hybrid::encode(levels, hybrid::bit_width(highest.into()), page);
    let length = (page.len() - start) as u32;
    page[start - size_of::<u32>()..start].copy_from_slice(&length.to_le_bytes());
}

fn float_bits(number: f64) -> u64 {
    (number as f32).to_bits().into()
}
