//! A data file's bytes, fetched a column of a row group at a time. A small file is fetched whole.

use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use delta_kernel::object_store::path::Path as ObjectPath;
use delta_kernel::parquet::errors::{ParquetError, Result as ParquetResult};
use delta_kernel::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use delta_kernel::parquet::file::reader::{ChunkReader, Length};
use hydrant_base::error::{FailedAt, Result};
use hydrant_base::sync::locked;
use hydrant_storage::Storage;

use crate::Add;

/// Up to this size, one request is quicker than several.
const SMALL_FILE_BYTES: u64 = 1 << 20;
/// Most footers lie within this.
const TAIL_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct StoredFile(Arc<Inner>);

struct Inner {
    storage: Arc<dyn Storage>,
    name: String,
    size: u64,
    /// The end of the file, or all of it.
    tail: Bytes,
    /// Where each column of each row group starts and ends, with the column's index. In order.
    chunks: Vec<(u64, u64, usize)>,
    /// For each column, the start and the bytes of the chunk that is being read.
    held: Mutex<Vec<Option<(u64, Bytes)>>>,
}

impl StoredFile {
    /// With its footer.
    pub fn open(storage: &Arc<dyn Storage>, file: &Add) -> Result<(Self, ParquetMetaData)> {
        let path = storage.path_of(&file.path);
        let name = file.name()?;
        let (tail, size) = if file.size <= SMALL_FILE_BYTES {
            let all = storage.read_required(&name)?;
            (all.clone(), all.len() as u64)
        } else {
            (
                storage.read_required_part(&name, file.size - TAIL_BYTES..file.size)?,
                file.size,
            )
        };
        let mut inner = Inner {
            storage: storage.clone(),
            name,
            size,
            tail,
            chunks: Vec::new(),
            held: Mutex::default(),
        };
        let footer = ParquetMetaDataReader::new()
            .parse_and_finish(&inner)
            .failed_at(&path)?;
        for (index, chunk) in footer
            .row_groups()
            .iter()
            .flat_map(|it| it.columns().iter().enumerate())
        {
            let start = chunk
                .dictionary_page_offset()
                .unwrap_or(chunk.data_page_offset())
                .cast_unsigned();
            inner.chunks.push((
                start,
                start.saturating_add(chunk.compressed_size().cast_unsigned()),
                index,
            ));
        }
        inner.chunks.sort_unstable();
        inner.held = Mutex::new(vec![
            None;
            footer.file_metadata().schema_descr().num_columns()
        ]);
        Ok((Self(Arc::new(inner)), footer))
    }
}

impl Inner {
    /// The bytes from an offset to the end of what it lies in.
    fn rest(&self, start: u64) -> ParquetResult<Bytes> {
        let from = |(first, bytes): (u64, &Bytes)| {
            let skipped = (start - first) as usize;
            (skipped <= bytes.len())
                .then(|| bytes.slice(skipped..))
                .ok_or_else(cut_short)
        };
        let tail_start = self.size.saturating_sub(self.tail.len() as u64);
        if start >= tail_start {
            return from((tail_start, &self.tail));
        }
        let before = &self.chunks[..self.chunks.partition_point(|chunk| chunk.0 <= start)];
        let Some(&(first, end, column)) = before.last().filter(|chunk| start < chunk.1) else {
            return self.fetch(start, self.size);
        };
        let mut held = locked(&self.held);
        match held.get_mut(column).ok_or_else(cut_short)? {
            Some((held_first, bytes)) if *held_first == first => from((first, bytes)),
            other => from((first, &other.insert((first, self.fetch(first, end)?)).1)),
        }
    }

    fn fetch(&self, start: u64, end: u64) -> ParquetResult<Bytes> {
        let bytes = self
            .storage
            .read_required_part(&self.name, start..end.min(self.size));
        bytes.map_err(|error| ParquetError::General(error.to_string()))
    }
}

fn cut_short() -> ParquetError {
    ParquetError::EOF("the file is shorter than its footer says".into())
}

impl Length for Inner {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Inner {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        self.rest(start).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let rest = self.rest(start)?;
        (length <= rest.len())
            .then(|| rest.slice(..length))
            .ok_or_else(cut_short)
    }
}

impl Length for StoredFile {
    fn len(&self) -> u64 {
        self.0.size
    }
}

impl ChunkReader for StoredFile {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        self.0.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        self.0.get_bytes(start, length)
    }
}

impl Add {
    /// In the storage. The log has it as the path of a URL.
    pub(crate) fn name(&self) -> Result<String> {
        Ok(ObjectPath::from_url_path(&self.path)
            .failed_at(&self.path)?
            .to_string())
    }
}
