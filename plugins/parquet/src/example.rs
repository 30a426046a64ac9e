//! Input for the conformance kit.

use std::ops::Range;
use std::sync::Arc;

use hydrant_plugin::Result;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

const SCHEMA: &str = "message visit { required int64 id; required binary page (STRING); }";
const GROUP_ROWS: usize = 100;

pub fn file(ids: Range<i64>) -> Result<Vec<u8>> {
    let mut file = SerializedFileWriter::new(
        Vec::new(),
        Arc::new(parse_message_type(SCHEMA)?),
        Arc::default(),
    )?;
    for ids in Vec::from_iter(ids).chunks(GROUP_ROWS) {
        let pages = Vec::from_iter(
            ids.iter()
                .map(|id| ByteArray::from(format!("page {}", id % 7).as_str())),
        );
        let mut group = file.next_row_group()?;
        if let Some(mut column) = group.next_column()? {
            column.typed::<Int64Type>().write_batch(ids, None, None)?;
            column.close()?;
        }
        if let Some(mut column) = group.next_column()? {
            column
                .typed::<ByteArrayType>()
                .write_batch(&pages, None, None)?;
            column.close()?;
        }
        group.close()?;
    }
    Ok(file.into_inner()?)
}
