//! Reads a table as any Delta client would, with none of Hydrant's code.

use std::path::Path;
use std::sync::Arc;

use delta_kernel::Snapshot;
use delta_kernel::arrow::json::LineDelimitedWriter;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::object_store::local::LocalFileSystem;
use delta_kernel_default_engine::DefaultEngineBuilder;
use serde_json::Value;

pub fn rows(table: &Path) -> Vec<Value> {
    let engine = Arc::new(DefaultEngineBuilder::new(Arc::new(LocalFileSystem::new())).build());
    let snapshot = Snapshot::builder_for(url::Url::from_directory_path(table).unwrap())
        .build(&*engine)
        .unwrap();
    let mut writer = LineDelimitedWriter::new(Vec::new());
    for data in snapshot
        .scan_builder()
        .build()
        .unwrap()
        .execute(engine)
        .unwrap()
    {
        writer
            .write(
                ArrowEngineData::try_from_engine_data(data.unwrap())
                    .unwrap()
                    .record_batch(),
            )
            .unwrap();
    }
    let text = String::from_utf8(writer.into_inner()).unwrap();
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
        .into_iter()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}
