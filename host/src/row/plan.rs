//! What every worker of a job shares: where each column's value comes from, and which warnings have been given.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use hydrant_abi::message::SOURCE_TIME;

use super::Reject;
use crate::parse::{FieldNames, Slot};
use crate::spec::{ColumnType, DataSchema};
use crate::sync::locked;
use crate::time::{Granularity, TimeFormat};

pub struct Plan {
    pub(super) names: FieldNames,
    pub(super) time: Input,
    pub(super) time_format: TimeFormat,
    pub(super) query_granularity: Granularity,
    pub(super) segment_granularity: Granularity,
    pub(super) dimensions: Vec<Column>,
    /// `None` counts rows.
    pub(super) metrics: Vec<Option<Column>>,
    pub(super) early_time: Warning,
    reported_kinds: Mutex<BTreeSet<String>>,
}

/// A field that the spec reads.
pub(super) struct Input {
    pub name: String,
    /// `None` for the time at which the record reached its source.
    pub slot: Option<Slot>,
}

pub(super) struct Column {
    pub name: String,
    pub column_type: ColumnType,
    pub input: Input,
    pub cut_fraction: Warning,
}

/// Something that is said once a run.
#[derive(Default)]
pub(super) struct Warning(AtomicBool);

impl Warning {
    #[cold]
    pub fn give(&self, text: impl FnOnce() -> String) {
        if !self.0.load(Ordering::Relaxed) && !self.0.swap(true, Ordering::Relaxed) {
            tracing::warn!("{}", text());
        }
    }
}

impl Plan {
    pub fn new(schema: &DataSchema) -> Self {
        let mut names = FieldNames::default();
        let mut input = |name: &str| Input { name: name.into(), slot: (name != SOURCE_TIME).then(|| names.slot(name)) };
        let time = input(&schema.time_field);
        let mut column = |name: &str, column_type, field: &str| Column {
            name: name.into(),
            column_type,
            input: input(field),
            cut_fraction: Warning::default(),
        };
        let dimensions = schema.dimensions.iter().map(|it| column(&it.name, it.column_type, &it.name)).collect();
        let metrics =
            schema.metrics.iter().map(|it| Some(column(&it.name, it.aggregate.column_type(), it.field.as_ref()?)));
        Self {
            time,
            time_format: schema.time_format,
            query_granularity: schema.query_granularity,
            segment_granularity: schema.segment_granularity,
            dimensions,
            metrics: metrics.collect(),
            names,
            early_time: Warning::default(),
            reported_kinds: Mutex::default(),
        }
    }

    /// The fields that the spec reads, so that a source need not send other side fields.
    pub fn fields(&self) -> Vec<String> {
        let columns = self.dimensions.iter().chain(self.metrics.iter().flatten());
        let names: BTreeSet<_> =
            columns.map(|column| &column.input).chain([&self.time]).map(|input| &input.name).collect();
        names.into_iter().cloned().collect()
    }

    /// Shows the first reject of each kind as soon as it is found.
    pub(super) fn report(&self, reject: &Reject) {
        let mut reported = locked(&self.reported_kinds);
        if !reported.contains(reject.kind.as_ref()) {
            reported.insert(reject.kind.to_string());
            tracing::warn!("{}", reject.describe());
        }
    }
}
