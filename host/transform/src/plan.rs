//! What every worker of a job shares: where each column's value comes from, and which columns there are so far.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use hydrant_abi::message::ALL_FIELDS;
use hydrant_engine::{ColumnRequest, ColumnType, Role, TIME_COLUMN};
use hydrant_formats::{FieldNames, Format, InputPlan};
use hydrant_spec::{DataSchema, Job, MetricInput};
use hydrant_values::expr::Expression;
use hydrant_values::filter::Filter;

use crate::binder::Binder;
use crate::bound::Bound;
use crate::dimensions::DimensionColumn;
use crate::discovery::Discovery;
use crate::flatten::Flattener;
use crate::inputs::Input;
use crate::metrics::MetricColumn;
use crate::notices::Notices;
use crate::timing::Timing;

pub struct Plan {
    pub(crate) input: Arc<InputPlan>,
    pub(crate) source_id: Arc<str>,
    pub(crate) fields: FieldNames,
    /// For each of those, its name among the fields that travel beside a record.
    pub(crate) side_names: Vec<Option<String>>,
    pub(crate) reads_time: bool,
    pub(crate) reads_source_time: bool,
    /// If a decoder must read the keys of messages.
    pub(crate) key_format: Option<Arc<dyn Format>>,
    pub(crate) flatteners: Vec<Flattener>,
    pub timing: Timing,
    /// With their names.
    pub(crate) transforms: Vec<(String, Bound<Arc<Expression>>)>,
    pub(crate) filter: Option<Bound<Filter>>,
    /// Those whose type the spec gives.
    pub(crate) dimensions: Vec<(DimensionColumn, Input)>,
    pub(crate) discovery: Discovery,
    pub(crate) metrics: Vec<MetricColumn>,
    pub(crate) notices: Notices,
}

impl Plan {
    /// `in_table` are the columns that the table has already, which discovery goes on with.
    pub fn new(job: &Job, in_table: Vec<(String, Role)>) -> Self {
        let schema = &job.schema;
        let mut binder = Binder::new(job);
        let flatteners = binder.flatteners();
        let timing = Timing::new(job, binder.after_flattening(&schema.time.field));
        let numeric = numeric_fields(schema);
        let mut transforms = Vec::new();
        for transform in &schema.transforms {
            let is_numeric = numeric.contains(&transform.name);
            let expression =
                binder.expression(&transform.expression, Binder::after_time, is_numeric);
            transforms.push((transform.name.clone(), expression));
        }
        let filter = schema.filter.as_ref().map(|filter| binder.filter(filter));
        let mut dimensions = Vec::new();
        for dimension in &schema.dimensions {
            if let Some(column_type) = dimension.column_type {
                let column = DimensionColumn::declared(
                    &dimension.name,
                    column_type,
                    dimension.multi_value_handling,
                );
                dimensions.push((column, binder.after_transforms(&dimension.name)));
            }
        }
        let metrics = schema
            .metrics
            .iter()
            .map(|metric| binder.metric(metric))
            .collect();
        let discovery = binder.discovery(in_table);

        let names = || binder.fields.iter().map(|(_, name)| name);
        // A record that lacks the time says so itself.
        let expected = names()
            .filter(|name| *name != schema.time.field)
            .map(|name| binder.side_name(name));
        let mut side_names = vec![None; binder.fields.column_count()];
        for (field, name) in binder.fields.iter() {
            side_names[field.index()] = Some(binder.side_name(name));
        }
        Self {
            input: job.input_plan(),
            source_id: job.source.id.as_str().into(),
            notices: Notices::expecting(expected.collect()),
            side_names,
            reads_time: binder.reads_time,
            reads_source_time: binder.reads_source_time,
            key_format: binder.key_format,
            fields: binder.fields,
            flatteners,
            timing,
            transforms,
            filter,
            dimensions,
            discovery,
            metrics,
        }
    }

    pub fn input(&self) -> &InputPlan {
        &self.input
    }

    /// The fields that the spec reads, so that a source need not send other side fields.
    pub fn fields(&self) -> Vec<String> {
        let mut names = Vec::from_iter(self.side_names.iter().flatten().cloned());
        names.sort();
        if self
            .discovery
            .others
            .as_ref()
            .is_some_and(|others| others.envelope.is_some())
        {
            names.push(ALL_FIELDS.into());
        }
        names
    }

    /// The columns so far: the time, the dimensions and the metrics, each in the order in which rows have them.
    pub fn columns(&self) -> Vec<ColumnRequest> {
        let mut columns = vec![ColumnRequest::declared(TIME_COLUMN, Role::Time)];
        columns.extend(self.dimensions.iter().map(|(column, _)| column.request()));
        columns.extend(self.discovery.columns.requests());
        let metric = |it: &MetricColumn| {
            ColumnRequest::declared(&it.name, Role::Metric(it.aggregate.clone()))
        };
        columns.extend(self.metrics.iter().map(metric));
        columns
    }

    /// Titles and repeated headers, which are no records and so in no counter.
    pub fn rows_passed_over(&self) -> u64 {
        self.notices.rows_passed_over.load(Ordering::Relaxed)
    }

    /// Says once which of the spec's fields no record has had.
    pub fn warn_of_unseen_fields(&self, records: u64) {
        self.notices.warn_of_unseen_fields(records);
    }
}

/// The fields, and outputs of transforms, that are on their way into a column of numbers.
fn numeric_fields(schema: &DataSchema) -> BTreeSet<String> {
    let mut fields = BTreeSet::from([TIME_COLUMN.to_owned()]);
    for dimension in &schema.dimensions {
        if matches!(
            dimension.column_type,
            Some(ColumnType::Long | ColumnType::Float | ColumnType::Double)
        ) {
            fields.insert(dimension.name.clone());
        }
    }
    for metric in schema
        .metrics
        .iter()
        .filter(|it| MetricColumn::takes_numbers(&it.aggregate))
    {
        match &metric.input {
            MetricInput::Count => {}
            MetricInput::Fields(names) => fields.extend(names.iter().cloned()),
            MetricInput::Expression(expression) => {
                fields.extend(expression.for_numbers().into_iter().flat_map(|it| it.1))
            }
        }
    }
    fields
}
