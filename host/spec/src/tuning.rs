//! Reads `tuningConfig`.

use std::time::Duration;

use hydrant_config::{Node, Object};

use super::{Tuning, Window};

pub const DEFAULT: Tuning = Tuning {
    commit_period: Duration::from_secs(10),
    max_bytes_in_memory: 256 << 20,
    max_parse_exceptions: None,
    max_rows_per_file: 5_000_000,
    retention: None,
    reject_retention: None,
    spool_retention: None,
};
/// Keeps a worker's row numbers within 32 bits.
const MAX_BYTES_IN_MEMORY: i64 = 64 << 30;
/// Druid's, for a rejectionPolicy that has no windowPeriod.
const DEFAULT_WINDOW_MILLIS: i64 = 600_000;

/// How Druid sizes and schedules its own tasks and segments.
const QUIET_TUNING_KEYS: &[&str] = &[
    "type",
    "appendableIndexSpec",
    "awaitSegmentAvailabilityTimeoutMillis",
    "alertTimeout",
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
    "maxSavedParseExceptions",
    "maxTotalRows",
    "mergeThreadPriority",
    "numPersistThreads",
    "numShards",
    "offsetFetchPeriod",
    "partitionDimensions",
    "partitionsSpec",
    "persistThreadPriority",
    "pushTimeout",
    "releaseLocksOnHandoff",
    "repartitionTransitionDuration",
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
/// How it runs a job on Hadoop.
const QUIET_HADOOP_KEYS: &[&str] = &[
    "allowedHadoopPrefix",
    "cleanupOnFailure",
    "combineText",
    "ignoreInvalidRows",
    "jobProperties",
    "leaveIntermediate",
    "numBackgroundPersistThreads",
    "overwriteFiles",
    "shardSpecs",
    "useCombiner",
    "useExplicitVersion",
    "useYarnRMJobStatusFallback",
    "version",
    "workingPath",
];

#[derive(Clone, Copy)]
enum Policy {
    ServerTime,
    MessageTime,
    None,
}

pub fn read(tuning: &Object<'_>) -> Option<(Tuning, Window)> {
    tuning.ignore(QUIET_TUNING_KEYS);
    tuning.ignore(QUIET_HADOOP_KEYS);
    let period = |node: &Node<'_>| {
        Some(node.period()?.to_duration())
            .filter(|period| !period.is_zero())
            .or_else(|| node.expected("at least \"PT0.001S\""))
    };
    let commit_period = tuning.or("commitPeriod", DEFAULT.commit_period, period);
    let persist_period = tuning.or("intermediatePersistPeriod", Duration::MAX, period);
    let max_bytes_in_memory =
        tuning.or(
            "maxBytesInMemory",
            DEFAULT.max_bytes_in_memory,
            |node| match node.integer()? {
                0 => Some(DEFAULT.max_bytes_in_memory),
                -1 => Some(MAX_BYTES_IN_MEMORY as usize),
                bytes @ 1..=MAX_BYTES_IN_MEMORY => Some(bytes as usize),
                _ => node.expected("a number of bytes up to 64 GiB"),
            },
        );
    // Druid writes the largest int for no limit.
    let limit = tuning.or("maxParseExceptions", None, |node| {
        Some(
            u64::try_from(node.integer()?)
                .ok()
                .filter(|limit| *limit < i32::MAX as u64),
        )
    });
    let allows_none = tuning.or("reportParseExceptions", false, Node::flag);
    let max_rows_per_file =
        tuning.or(
            "maxRowsPerSegment",
            DEFAULT.max_rows_per_file,
            |node| match node.integer()? {
                -1 => Some(DEFAULT.max_rows_per_file),
                rows @ 1.. => Some(rows as usize),
                _ => node.expected("a number of rows"),
            },
        );
    let age = |node: &Node<'_>| period(node).map(|age| age.as_millis() as i64);
    let [retention, reject_retention, spool_retention] =
        ["retention", "rejectRetention", "spoolRetention"]
            .map(|key| tuning.or(key, None, |node| age(node).map(Some)));
    let window = read_window(tuning);
    let max_parse_exceptions = if allows_none? { Some(0) } else { limit? };
    Some((
        Tuning {
            commit_period: commit_period?.min(persist_period?),
            max_bytes_in_memory: max_bytes_in_memory?,
            max_parse_exceptions,
            max_rows_per_file: max_rows_per_file?,
            retention: retention?,
            reject_retention: reject_retention?,
            spool_retention: spool_retention?,
        },
        window?,
    ))
}

fn read_window(tuning: &Object<'_>) -> Option<Window> {
    let length = tuning.or("windowPeriod", None, |node| {
        Some(Some(node.period()?.about()))
    });
    let policies = [
        ("serverTime", Policy::ServerTime),
        ("messageTime", Policy::MessageTime),
        ("none", Policy::None),
    ];
    let policy = tuning.or("rejectionPolicy", None, |node| {
        node.object()?
            .require("type")?
            .choice("rejectionPolicy", &policies)
            .map(Some)
    });
    let (policy, length) = (
        policy?.or(length?.and(Some(Policy::ServerTime))),
        length?.or(Some(DEFAULT_WINDOW_MILLIS)),
    );
    Some(match policy {
        Some(Policy::ServerTime) => Window {
            late: length,
            early: length,
            ..Window::default()
        },
        Some(Policy::MessageTime) => Window {
            behind_newest: length,
            ..Window::default()
        },
        Some(Policy::None) | None => Window::default(),
    })
}
