//! Translates between a job or a plugin's messages and the table's own types. The table knows of neither.

use hydrant_abi::message::{Advance, Connect, Sibling};
use hydrant_engine::{ColumnRequest, Role};
use hydrant_spec::{Job, Metric, MetricInput, WriteMode};
use hydrant_table::upkeep::{RejectRetention, Retention};
use hydrant_table::{
    Claimant, Definition, Detail, MergeLimits, PluginVersions, PositionUpdate, Replace,
    ResumePoint, RunSettings, Schema, SourceInfo, TableRequest, Tier,
};
use hydrant_values::time::{DAY, Millis};

use crate::stored_spec;

/// Their records are in the table, so they only explain a null.
const PARTIAL_REJECT_RETENTION: Millis = 30 * DAY;

pub fn table<'a>(job: &'a Job, columns: &'a [ColumnRequest]) -> TableRequest<'a> {
    TableRequest {
        name: &job.schema.data_source,
        definition: definition(job),
        columns,
    }
}

pub fn definition(job: &Job) -> Definition {
    let granularity = &job.schema.granularity;
    Definition::new(granularity.query, granularity.segment, granularity.rollup)
}

pub fn claimant(job: &Job, info: &SourceInfo) -> Claimant {
    Claimant {
        id: job.source.id.clone(),
        info: info.clone(),
        is_replace: job.mode == WriteMode::Replace,
        spec: Some(stored_spec::of(job)),
        settings: RunSettings {
            plugins: plugin_versions(job, info),
            count_column: counts(job).next().map(|metric| metric.name.clone()),
            spool_retention: job.tuning.spool_retention,
            tiers: job.tiers.iter().map(tier).collect(),
        },
    }
}

fn tier(tier: &hydrant_spec::Tier) -> Tier {
    Tier {
        after: tier.after,
        detail: Detail {
            query_granularity: tier.query_granularity,
            drop_dimensions: tier.drop_dimensions.clone(),
        },
    }
}

/// The metrics that count every record.
pub fn counts(job: &Job) -> impl Iterator<Item = &Metric> {
    let metrics = job.schema.metrics.iter();
    metrics.filter(|metric| matches!(metric.input, MetricInput::Count) && metric.filter.is_none())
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
    let count_columns =
        counts(job).map(|metric| (metric.name.as_str(), Role::Metric(metric.aggregate.clone())));
    Replace {
        intervals: &job.replace.intervals,
        widened: &job.replace.widened,
        drops_existing: job.replace.drops_existing,
        is_confirmed: job.replace.is_confirmed(),
        reads_a_pipe: job.replace.reads_a_pipe,
        count_columns: count_columns.collect(),
        schema,
        limits,
    }
}

pub fn retention(job: &Job) -> Retention {
    Retention {
        segments: job.tuning.retention,
        rejects: RejectRetention {
            partial: job
                .tuning
                .reject_retention
                .or(Some(PARTIAL_REJECT_RETENTION)),
            unstored: job.tuning.reject_retention,
        },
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
