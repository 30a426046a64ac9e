//! What the Delta kernel does for us: replay the log, and write its checkpoints.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use delta_kernel::arrow::array::{Array, AsArray};
use delta_kernel::arrow::datatypes::Int64Type;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::schema::{DataType, StructField, StructType};
use delta_kernel::table_properties::TableProperties;
use delta_kernel::{Engine, KernelError, Snapshot};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;

use super::Head;
use super::actions::Add;
use crate::error::{FailedAt, Result};
use crate::storage::{Storage, runtime};
use crate::time::{DAY, Millis};

type Outcome<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The newest version.
pub fn load(storage: &dyn Storage) -> Result<Head> {
    with_snapshot(storage, None, |snapshot, engine| {
        let configuration = snapshot.table_configuration();
        let domains = snapshot.get_all_domain_metadata(engine)?;
        Ok(Head {
            version: snapshot.version(),
            protocol: serde_json::from_value(serde_json::to_value(configuration.protocol())?)?,
            metadata: serde_json::from_value(serde_json::to_value(configuration.metadata())?)?,
            domains: domains.iter().map(|domain| (domain.domain().into(), domain.configuration().into())).collect(),
            checksum: None,
        })
    })
}

/// The data files of a version.
pub fn live_files(storage: &dyn Storage, version: u64) -> Result<Vec<Add>> {
    with_snapshot(storage, Some(version), |snapshot, engine| {
        let mut files = Vec::new();
        for found in snapshot.scan_builder().build()?.scan_metadata(engine)? {
            let selected = ArrowEngineData::try_from_engine_data(found?.scan_files.apply_selection_vector()?)?;
            let column = |name| selected.record_batch().column_by_name(name);
            let texts =
                |name| column(name).and_then(|it| it.as_string_opt::<i32>()).ok_or(KernelError::missing_column(name));
            let longs = |name| {
                column(name).and_then(|it| it.as_primitive_opt::<Int64Type>()).ok_or(KernelError::missing_column(name))
            };
            let (paths, stats, sizes, times) =
                (texts("path")?, texts("stats")?, longs("size")?, longs("modificationTime")?);
            files.extend((0..paths.len()).map(|row| Add {
                path: paths.value(row).into(),
                size: sizes.value(row).cast_unsigned(),
                modification_time: times.value(row),
                stats: stats.is_valid(row).then(|| stats.value(row).into()),
                ..Add::default()
            }));
        }
        Ok(files)
    })
}

/// When each file was last removed, as far as the log remembers.
pub fn tombstones(storage: &dyn Storage, version: u64) -> Result<HashMap<String, Millis>> {
    with_snapshot(storage, Some(version), |snapshot, engine| {
        let fields = [
            StructField::nullable("path", DataType::STRING),
            StructField::nullable("deletionTimestamp", DataType::LONG),
        ];
        let schema = StructType::try_new([StructField::nullable("remove", StructType::try_new(fields)?)])?;
        let mut removed = HashMap::<_, Millis>::new();
        for found in snapshot.log_segment().read_actions(engine, Arc::new(schema))? {
            let batch = ArrowEngineData::try_from_engine_data(found?.actions)?;
            let removes = batch.record_batch().column(0).as_struct();
            let (paths, times) = (removes.column(0).as_string::<i32>(), removes.column(1).as_primitive::<Int64Type>());
            for row in (0..removes.len()).filter(|&row| removes.is_valid(row) && times.is_valid(row)) {
                let last = removed.entry(paths.value(row).into()).or_default();
                *last = times.value(row).max(*last);
            }
        }
        Ok(removed)
    })
}

/// How long the table promises readers their versions.
pub struct Retention {
    /// `None` if the log is to be kept whole.
    pub log: Option<Millis>,
    pub removed_files: Millis,
}

pub fn retention(head: &Head) -> Retention {
    let properties = TableProperties::from(&head.metadata.configuration);
    let or_default = |set: Option<Duration>, days| set.map_or(days * DAY, |it| it.as_millis().min(1 << 60) as Millis);
    Retention {
        log: Some(or_default(properties.log_retention_duration, 30))
            .filter(|_| properties.enable_expired_log_cleanup != Some(false)),
        removed_files: or_default(properties.deleted_file_retention_duration, 7),
    }
}

pub fn write_log_checkpoint(storage: &dyn Storage, version: u64) -> Result<()> {
    with_snapshot(storage, Some(version), |snapshot, engine| Ok(snapshot.checkpoint(engine, None).map(drop)?))
}

fn with_snapshot<T>(
    storage: &dyn Storage,
    version: Option<u64>,
    work: impl FnOnce(Arc<Snapshot>, &dyn Engine) -> Outcome<T>,
) -> Result<T> {
    let (store, url) = storage.for_kernel();
    let executor = Arc::new(TokioMultiThreadExecutor::new(runtime()?.handle().clone()));
    let engine = DefaultEngineBuilder::new(store).with_task_executor(executor).build();
    let mut builder = Snapshot::builder_for(url);
    if let Some(version) = version {
        builder = builder.at_version(version);
    }
    let outcome = builder.build(&engine).map_err(Into::into).and_then(|snapshot| work(snapshot, &engine));
    outcome.failed_at(format!("{}: cannot use the Delta log", storage.location()))
}
