//! Reads a job's outer shape, its `ioConfig` and its `tuningConfig`.

use std::time::Duration;

use super::node::{Node, Object};
use super::{Job, SourceSpec, Tuning, WriteMode, data_schema};
use crate::text::sha256;

const BATCH_TASKS: [&str; 2] = ["index", "index_parallel"];

const DEFAULT_TUNING: Tuning = Tuning { commit_period: Duration::from_secs(10), max_bytes_in_memory: 256 << 20 };
/// Keeps a worker's row numbers within 32 bits.
const MAX_BYTES_IN_MEMORY: i64 = 64 << 30;

/// How Druid sizes and schedules its own tasks and segments.
const QUIET_TUNING_KEYS: &[&str] = &[
    "type",
    "appendableIndexSpec",
    "awaitSegmentAvailabilityTimeoutMillis",
    "basePersistDirectory",
    "buildV9Directly",
    "chatHandlerNumRetries",
    "chatHandlerTimeout",
    "chatRetries",
    "chatThreads",
    "forceExtendableShardSpecs",
    "forceGuaranteedRollup",
    "handoffConditionTimeout",
    "httpTimeout",
    "indexSpec",
    "indexSpecForIntermediatePersists",
    "intermediateHandoffPeriod",
    "logParseExceptions",
    "maxColumnsToMerge",
    "maxNumConcurrentSubTasks",
    "maxNumSegmentsToMerge",
    "maxNumSubTasks",
    "maxPendingPersists",
    "maxRetry",
    "maxRowsInMemory",
    "maxRowsPerSegment",
    "maxSavedParseExceptions",
    "maxTotalRows",
    "numPersistThreads",
    "numShards",
    "offsetFetchPeriod",
    "partitionDimensions",
    "partitionsSpec",
    "pushTimeout",
    "rowFlushBoundary",
    "segmentWriteOutMediumFactory",
    "shardSpec",
    "shutdownTimeout",
    "skipBytesInMemoryOverheadCheck",
    "splitHintSpec",
    "targetPartitionSize",
    "taskStatusCheckPeriodMs",
    "totalNumMergeTasks",
    "versioningPolicy",
    "workerThreads",
];

pub fn read(root: &Node<'_>, file: &str) -> Option<Job> {
    if root.value.is_array() || root.value.get("dataSources").is_some() {
        return root.refuse("several jobs in one file (a specFile list or a Tranquility config)");
    }
    let task = root.object()?;
    task.ignore(&["$schema", "context", "dataSource", "groupId", "id", "resource", "suspended"]);
    let task_type = task.or("type", "", Node::text);
    let nested = task.get("spec").map(|spec| spec.object());
    let spec = match &nested {
        Some(nested) => nested.as_ref()?,
        None => &task,
    };
    spec.ignore(&["context", "type"]);
    let schema = spec.require("dataSchema").and_then(|node| data_schema::read(&node));
    let io = spec.require("ioConfig").and_then(|node| read_io(node.object()?, task_type?, file));
    let tuning = spec.or("tuningConfig", DEFAULT_TUNING, |node| read_tuning(&node.object()?));
    let hash = sha256(root.value.to_string())[..16].to_owned();
    let (source, mode) = io?;
    Some(Job { schema: schema?, source, mode, tuning: tuning?, hash })
}

fn read_io(io: Object<'_>, task_type: &str, file: &str) -> Option<(SourceSpec, WriteMode)> {
    let io_type = io.or("type", "", Node::text)?;
    let connector = match (io.get("firehose"), io.get("inputSource")) {
        (Some(connector), None) | (None, Some(connector)) => connector,
        (Some(_), Some(both)) => return both.error("give either firehose or inputSource").or(io.abandon()),
        (None, None) if [task_type, io_type].iter().any(|name| ["kafka", "kinesis"].contains(name)) => {
            return io.node.refuse("supervisor specs").or(io.abandon());
        }
        (None, None) => return io.node.error("it needs a firehose or an inputSource"),
    };
    io.ignore(&["plumber"]);
    io.refuse(&["dropExisting"]);
    if let Some(format) = io.get("inputFormat").and_then(|node| node.object()) {
        check_format(format);
    }
    let is_batch = BATCH_TASKS.contains(&task_type) || BATCH_TASKS.contains(&io_type);
    let appends = io.or("appendToExisting", !is_batch, Node::flag);
    let id = io.or("id", None, |node| read_source_id(node).map(Some));
    let mut config = connector.value.as_object().or_else(|| connector.expected("an object"))?.clone();
    let type_name = config.shift_remove("type").unwrap_or_default();
    let type_name = connector.child("type", &type_name).name()?.to_owned();
    let id = id?.unwrap_or_else(|| default_source_id(&type_name));
    let source = SourceSpec { id, type_name, config: config.into(), file: file.into(), path: connector.path };
    Some((source, if appends? { WriteMode::Append } else { WriteMode::Replace }))
}

fn is_id_character(character: char) -> bool {
    matches!(character, 'a'..='z' | '0'..='9' | '_' | '-')
}

fn read_source_id(node: &Node<'_>) -> Option<String> {
    let is_valid = |id: &&str| id.len() <= 64 && id.chars().all(is_id_character);
    let id = Some(node.name()?).filter(is_valid).or_else(|| node.expected("up to 64 of a-z, 0-9, _ and -"))?;
    Some(id.into())
}

fn default_source_id(type_name: &str) -> String {
    type_name.to_lowercase().chars().take(64).map(|c| if is_id_character(c) { c } else { '_' }).collect()
}

fn check_format(format: Object<'_>) -> Option<()> {
    let Some(kind) = format.require("type") else { return format.abandon() };
    if kind.value != "json" {
        return kind.unsupported("input format", &["json"]).or(format.abandon());
    }
    format.ignore(&["assumeNewlineDelimited", "keepNullColumns", "useJsonNodeReader"]);
    format.refuse(&["flattenSpec", "featureSpec", "encoding"]);
    Some(())
}

fn read_tuning(tuning: &Object<'_>) -> Option<Tuning> {
    tuning.ignore(QUIET_TUNING_KEYS);
    tuning.refuse(&["rejectionPolicy", "reportParseExceptions", "retention", "windowPeriod"]);
    // Druid writes the largest int for no limit.
    if let Some(limit) = tuning.get("maxParseExceptions").filter(|limit| limit.integer() != Some(i32::MAX.into())) {
        limit.refuse::<()>("maxParseExceptions");
    }
    let period = |node: &Node<'_>| {
        Some(node.period()?).filter(|period| !period.is_zero()).or_else(|| node.expected("at least \"PT0.001S\""))
    };
    let commit_period = tuning.or("commitPeriod", DEFAULT_TUNING.commit_period, period);
    let persist_period = tuning.or("intermediatePersistPeriod", Duration::MAX, period);
    let max_bytes_in_memory =
        tuning.or("maxBytesInMemory", DEFAULT_TUNING.max_bytes_in_memory, |node| match node.integer()? {
            0 => Some(DEFAULT_TUNING.max_bytes_in_memory),
            -1 => Some(MAX_BYTES_IN_MEMORY as usize),
            bytes @ 1..=MAX_BYTES_IN_MEMORY => Some(bytes as usize),
            _ => node.expected("a number of bytes up to 64 GiB"),
        });
    Some(Tuning { commit_period: commit_period?.min(persist_period?), max_bytes_in_memory: max_bytes_in_memory? })
}
