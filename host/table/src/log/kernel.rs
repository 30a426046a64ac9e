//! What the Delta kernel does for us: replay the log, write its checkpoints, and decode deletion vectors.

use std::collections::HashMap;
use std::sync::Arc;

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StructArray};
use delta_kernel::arrow::datatypes::{ArrowPrimitiveType, Int32Type, Int64Type};
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::scan::StatsOptions;
use delta_kernel::schema::{DataType, StructField, StructType};
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::{Engine, KernelError, Snapshot as KernelSnapshot};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_storage::{Storage, runtime};
use hydrant_values::time::Millis;
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::Snapshot;
use super::actions::{Add, DeletionVector, Metadata, Tags};
use super::domains::{self, LoggedDomains};
use super::features::{DOMAIN_METADATA, DROP_FEATURE_ADVICE};
use super::properties::{FILE_RETENTION, FOR_EVER};

type KernelResult<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A version, or else the newest.
pub fn load(storage: &dyn Storage, version: Option<u64>) -> Result<Snapshot> {
    #[cfg(feature = "simulation")]
    if let Some(modelled) = super::model::version(storage, version)? {
        return Ok(modelled.snapshot.clone());
    }
    let (snapshot, found) = with_snapshot(storage, version, |kernel_snapshot, engine| {
        let configuration = kernel_snapshot.table_configuration();
        let found = domains_of(&kernel_snapshot, engine)?;
        let snapshot = Snapshot {
            version: kernel_snapshot.version(),
            protocol: convert_via_json(configuration.protocol())?,
            metadata: convert_via_json(configuration.metadata())?,
            has_bare_checkpoint: found.bare_checkpoint.is_some(),
            ..Snapshot::default()
        };
        Ok((snapshot, found))
    })?;
    Ok(Snapshot {
        domains: domains::complete(storage, found)?,
        ..snapshot
    })
}

pub fn domains(storage: &dyn Storage, version: u64) -> Result<LoggedDomains> {
    with_snapshot(storage, Some(version), |kernel_snapshot, engine| {
        domains_of(&kernel_snapshot, engine)
    })
}

fn domains_of(
    kernel_snapshot: &KernelSnapshot,
    engine: &dyn Engine,
) -> KernelResult<LoggedDomains> {
    let fields = [
        ("domain", DataType::STRING),
        ("configuration", DataType::STRING),
        ("removed", DataType::BOOLEAN),
    ];
    let mut found = LoggedDomains {
        bare_checkpoint: kernel_snapshot.log_segment().checkpoint_version,
        ..LoggedDomains::default()
    };
    for_each_batch(
        kernel_snapshot,
        engine,
        "domainMetadata",
        fields,
        |actions, is_in_checkpoint| {
            let names = actions.column(0).as_string::<i32>();
            let contents = actions.column(1).as_string::<i32>();
            let removals = actions.column(2).as_boolean();
            for row in (0..actions.len()).filter(|&row| actions.is_valid(row)) {
                let content = (!removals.value(row)).then(|| contents.value(row).into());
                found
                    .domains
                    .entry(names.value(row).into())
                    .or_insert(content);
                if is_in_checkpoint && names.value(row).starts_with(domains::PREFIX) {
                    found.bare_checkpoint = None;
                }
            }
        },
    )?;
    Ok(found)
}

/// The data files of a version.
pub fn live_files(storage: &dyn Storage, version: u64) -> Result<Vec<Add>> {
    #[cfg(feature = "simulation")]
    if let Some(modelled) = super::model::version(storage, Some(version))? {
        return Ok(modelled.files());
    }
    storage.backoff().retry(|| {
        with_snapshot(storage, Some(version), |kernel_snapshot, engine| {
            let files = scan(kernel_snapshot.clone(), engine, StatsOptions::json_only())?;
            if files.iter().all(|file| file.stats.is_some()) {
                return Ok(files);
            }
            // A checkpoint may hold them as a struct alone, which the kernel reads only if it is to parse them all.
            scan(kernel_snapshot, engine, StatsOptions::all())
        })
    })
}

fn scan(
    kernel_snapshot: Arc<KernelSnapshot>,
    engine: &dyn Engine,
    statistics: StatsOptions,
) -> KernelResult<Vec<Add>> {
    let mut files = Vec::new();
    for found in kernel_snapshot
        .scan_builder()
        .with_stats(statistics)
        .build()?
        .scan_metadata(engine)?
    {
        let selected =
            ArrowEngineData::try_from_engine_data(found?.scan_files.apply_selection_vector()?)?;
        let rows = StructArray::from(RecordBatch::from(selected));
        for row in 0..rows.len() {
            let entry = Entry { array: &rows, row };
            files.push(entry.to_add().ok_or("a data file's entry is incomplete")?);
        }
    }
    Ok(files)
}

/// One row of the kernel's listing of files, or a struct within it.
#[derive(Clone, Copy)]
struct Entry<'a> {
    array: &'a StructArray,
    row: usize,
}

impl<'a> Entry<'a> {
    fn to_add(self) -> Option<Add> {
        let deletion_vector = match self.nested("deletionVector") {
            Some(vector) => Some(DeletionVector {
                storage_type: vector.text("storageType")?,
                path_or_inline_dv: vector.text("pathOrInlineDv")?,
                offset: vector.number::<Int32Type>("offset"),
                size_in_bytes: vector.number::<Int32Type>("sizeInBytes")?,
                cardinality: vector.number::<Int64Type>("cardinality")?.cast_unsigned(),
            }),
            None => None,
        };
        Some(Add {
            path: self.text("path")?,
            size: self.number::<Int64Type>("size")?.cast_unsigned(),
            modification_time: self
                .number::<Int64Type>("modificationTime")
                .unwrap_or_default(),
            stats: self.text("stats"),
            tags: self.tags(),
            deletion_vector,
            ..Add::default()
        })
    }

    fn tags(self) -> Option<Tags> {
        let column = self.nested("fileConstantValues")?.column("tags")?;
        let tags = column.as_map_opt()?.value(self.row);
        let keys = tags.column(0).as_string_opt::<i32>()?;
        let values = tags.column(1).as_string_opt::<i32>()?;
        keys.iter()
            .zip(values)
            .map(|(key, value)| Some((key?.into(), value.map(Into::into))))
            .collect()
    }

    fn text(self, name: &str) -> Option<String> {
        let texts = self.column(name)?.as_string_opt::<i32>()?;
        Some(texts.value(self.row).into())
    }

    fn number<T: ArrowPrimitiveType>(self, name: &str) -> Option<T::Native> {
        Some(self.column(name)?.as_primitive_opt::<T>()?.value(self.row))
    }

    fn nested(self, name: &str) -> Option<Self> {
        let array = self.column(name)?.as_struct_opt()?;
        Some(Self { array, ..self })
    }

    /// `None` if it is null in this row.
    fn column(self, name: &str) -> Option<&'a ArrayRef> {
        self.array
            .column_by_name(name)
            .filter(|column| column.is_valid(self.row))
    }
}

/// When each file was last removed, as far as the log remembers.
pub fn tombstones(storage: &dyn Storage, version: u64) -> Result<HashMap<String, Millis>> {
    #[cfg(feature = "simulation")]
    if let Some(modelled) = super::model::version(storage, Some(version))? {
        return Ok(modelled.tombstones.clone());
    }
    with_snapshot(storage, Some(version), |kernel_snapshot, engine| {
        let mut removed = HashMap::<_, Millis>::new();
        let fields = [
            ("path", DataType::STRING),
            ("deletionTimestamp", DataType::LONG),
        ];
        for_each_batch(&kernel_snapshot, engine, "remove", fields, |removes, _| {
            let paths = removes.column(0).as_string::<i32>();
            let times = removes.column(1).as_primitive::<Int64Type>();
            for row in
                (0..removes.len()).filter(|&row| removes.is_valid(row) && times.is_valid(row))
            {
                let last = removed.entry(paths.value(row).into()).or_default();
                *last = times.value(row).max(*last);
            }
        })?;
        Ok(removed)
    })
}

/// The numbers of a file's deleted rows, in order.
pub fn deleted_rows(storage: &dyn Storage, vector: &DeletionVector) -> Result<Vec<u64>> {
    let (engine, url) = engine(storage)?;
    let descriptor: DeletionVectorDescriptor = convert_via_json(vector).map_err(Error::failed)?;
    descriptor
        .row_indexes(engine.storage_handler(), &url)
        .failed_at("cannot read its deletion vector")
}

pub fn write_log_checkpoint(storage: &dyn Storage, snapshot: &Snapshot) -> Result<()> {
    with_snapshot(
        storage,
        Some(snapshot.version),
        |kernel_snapshot, engine| {
            // These only steer the kernel, which copies the real ones from the log. It knows one spelling of the time for
            // which removed files are remembered, and refuses writer features that have no bearing on a checkpoint.
            let mut metadata = Metadata::clone(&snapshot.metadata);
            let mut protocol = snapshot.protocol.clone();
            let retention = snapshot.properties().file_retention().unwrap_or(FOR_EVER);
            metadata.configuration.insert(
                FILE_RETENTION.into(),
                format!("interval {retention} milliseconds"),
            );
            let for_readers = protocol.reader_features.iter().flatten().cloned();
            protocol.writer_features = Some(for_readers.chain([DOMAIN_METADATA.into()]).collect());
            let (metadata, protocol) = (convert_via_json(&metadata)?, convert_via_json(&protocol)?);
            let root = kernel_snapshot.table_root().clone();
            let configuration =
                TableConfiguration::try_new(metadata, protocol, root, snapshot.version)?;
            let log_segment = kernel_snapshot.log_segment().clone();
            Arc::new(KernelSnapshot::new(log_segment, configuration)?).checkpoint(engine, None)?;
            Ok(())
        },
    )
}

/// Visits one kind of action, newest commit first, and says of each batch whether it comes from the checkpoint.
fn for_each_batch(
    kernel_snapshot: &KernelSnapshot,
    engine: &dyn Engine,
    action: &str,
    fields: impl IntoIterator<Item = (&'static str, DataType)>,
    mut visit: impl FnMut(&StructArray, bool),
) -> KernelResult<()> {
    let fields = fields
        .into_iter()
        .map(|(name, data_type)| StructField::nullable(name, data_type));
    let schema =
        StructType::try_new([StructField::nullable(action, StructType::try_new(fields)?)])?;
    for found in kernel_snapshot
        .log_segment()
        .read_actions(engine, Arc::new(schema))?
    {
        let found = found?;
        let batch = ArrowEngineData::try_from_engine_data(found.actions)?;
        visit(
            batch.record_batch().column(0).as_struct(),
            !found.is_log_batch,
        );
    }
    Ok(())
}

/// Between the kernel's types and ours, which are the same JSON.
fn convert_via_json<T: DeserializeOwned>(value: &impl Serialize) -> serde_json::Result<T> {
    serde_json::from_value(serde_json::to_value(value)?)
}

fn engine(storage: &dyn Storage) -> Result<(impl Engine, Url)> {
    let (store, url) = storage.for_kernel();
    let executor = Arc::new(TokioMultiThreadExecutor::new(runtime()?.handle().clone()));
    Ok((
        DefaultEngineBuilder::new(store)
            .with_task_executor(executor)
            .build(),
        url,
    ))
}

fn with_snapshot<T>(
    storage: &dyn Storage,
    version: Option<u64>,
    work: impl FnOnce(Arc<KernelSnapshot>, &dyn Engine) -> KernelResult<T>,
) -> Result<T> {
    let (engine, url) = engine(storage)?;
    let builder = || KernelSnapshot::builder_for(url.clone());
    let at = |version| builder().at_version(version).build(&engine);
    let newest = || {
        builder()
            .build(&engine)
            .or_else(|error| match error.without_backtrace() {
                // A listing of a folder can miss a commit that lands meanwhile, and show a later one. That commit is newer
                // than this call, so it will do. If it is really gone, the error comes again.
                KernelError::MissingVersion(missed) => at(*missed),
                _ => Err(error),
            })
    };
    let outcome = match version.map_or_else(newest, at) {
        Ok(kernel_snapshot) => work(kernel_snapshot, &engine),
        Err(error) if is_unsupported(&error) => Err(format!(
            "{error}; another program gave the table this, so {DROP_FEATURE_ADVICE}, or upgrade Hydrant"
        )
        .into()),
        Err(error) => Err(error.into()),
    };
    outcome.failed_at(format!("{}: cannot use the Delta log", storage.location()))
}

/// A feature or a column's type that the kernel does not know.
fn is_unsupported(error: &KernelError) -> bool {
    matches!(
        error.without_backtrace(),
        KernelError::Unsupported(_) | KernelError::Schema(_)
    )
}
