//! Translates between a job or a plugin's messages and the table's own types. The table knows of neither.

use hydrant_abi::message::{Advance, Connect, Sibling};
use hydrant_engine::{ColumnRequest, Role};
use hydrant_spec::{Job, MetricInput, WriteMode};
use hydrant_table::upkeep::Retention;
use hydrant_table::{
    Claimant, Definition, MergeLimits, PluginVersions, PositionUpdate, Replace, ResumePoint,
    Schema, SourceInfo, TableRequest,
};

pub fn table<'a>(job: &'a Job, columns: &'a [ColumnRequest]) -> TableRequest<'a> {
    let granularity = &job.schema.granularity;
    TableRequest {
        name: &job.schema.data_source,
        definition: Definition::new(granularity.query, granularity.segment, granularity.rollup),
        columns,
    }
}

pub fn claimant(job: &Job, info: &SourceInfo) -> Claimant {
    Claimant {
        id: job.source.id.clone(),
        info: info.clone(),
        is_replace: job.mode == WriteMode::Replace,
        spec_hash: Some(job.hash.clone()),
        plugins: plugin_versions(job, info),
    }
}

/// Those of the job's source and formats.
pub fn plugin_versions(job: &Job, info: &SourceInfo) -> PluginVersions {
    let of_formats = job
        .format
        .plugins()
        .map(|(name, version)| (name.into(), version.into()));
    of_formats.chain(info.plugin.clone()).collect()
}

pub fn replace<'a>(job: &'a Job, schema: &'a Schema, limits: MergeLimits<'a>) -> Replace<'a> {
    let metrics = job.schema.metrics.iter();
    let count_columns = metrics
        .filter(|metric| matches!(metric.input, MetricInput::Count) && metric.filter.is_none())
        .map(|metric| (metric.name.as_str(), Role::Metric(metric.aggregate.clone())));
    Replace {
        intervals: &job.replace.intervals,
        widened: &job.replace.widened,
        drops_existing: job.replace.drops_existing,
        is_confirmed: job.replace.is_confirmed(),
        count_columns: count_columns.collect(),
        schema,
        limits,
    }
}

pub fn retention(job: &Job) -> Retention {
    Retention {
        segments: job.tuning.retention,
        rejects: job.tuning.reject_retention,
    }
}

pub fn position(advance: Advance) -> PositionUpdate {
    PositionUpdate {
        changes: advance.changes,
        spool_floor: advance.spool_floor,
        holds: advance.holds,
    }
}

/// The part of a request to a source that the table knows.
pub fn connect(point: ResumePoint) -> Connect {
    let siblings = point.siblings.into_iter().map(|sibling| Sibling {
        source: sibling.source,
        checkpoint: sibling.checkpoint,
        holds: sibling.holds,
    });
    Connect {
        source: point.source,
        epoch: point.epoch,
        checkpoint: point.checkpoint,
        spool_floor: point.spool_floor,
        siblings: siblings.collect(),
        ..Connect::default()
    }
}
