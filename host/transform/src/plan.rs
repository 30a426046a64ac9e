//! What every worker of a job shares: where each column's value comes from, and which columns there are so far.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use hydrant_abi::message::{ALL_FIELDS, SOURCE_TIME};
use hydrant_engine::{ColumnRequest, ColumnType, Role, TIME_COLUMN};
use hydrant_formats::{FieldNames, InputPlan};
use hydrant_spec::{DataSchema, Envelope, Extraction, Job, Metric, MetricInput};
use hydrant_values::expr::Expression;
use hydrant_values::filter::Filter;

use crate::dimensions::DimensionColumn;
use crate::discovery::{Discovery, KnownColumns, NamedField, OtherFields};
use crate::flatten::{Flattener, Method};
use crate::inputs::{Bound, Input};
use crate::metrics::{MetricColumn, MetricSource};
use crate::notices::{Notices, Warning};
use crate::timing::Timing;

pub struct Plan {
    pub(crate) input: Arc<InputPlan>,
    pub(crate) fields: FieldNames,
    /// For each of those, its name among the fields that travel beside a record.
    pub(crate) side_names: Vec<String>,
    pub(crate) reads_time: bool,
    pub(crate) reads_source_time: bool,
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
        let mut binder = Binder {
            job,
            fields: FieldNames::default(),
            flattened: Vec::new(),
            reads_time: false,
            reads_source_time: false,
        };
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
        Self {
            input: job.input_plan(),
            notices: Notices::expecting(expected.collect()),
            // The first is for the fields that are not read.
            side_names: [String::new()]
                .into_iter()
                .chain(names().map(|name| binder.side_name(name)))
                .collect(),
            reads_time: binder.reads_time,
            reads_source_time: binder.reads_source_time,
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

    /// The fields that the spec reads, so that a source need not send other side fields.
    pub fn fields(&self) -> Vec<String> {
        let mut names = self.side_names[1..].to_vec();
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

/// Finds the input that a name stands for at each step.
struct Binder<'j> {
    job: &'j Job,
    fields: FieldNames,
    flattened: Vec<String>,
    reads_time: bool,
    reads_source_time: bool,
}

impl Binder<'_> {
    fn side_name(&self, name: &str) -> String {
        let envelope = self.job.format.envelope.as_ref();
        envelope
            .and_then(|envelope| envelope.name_at_source(name))
            .unwrap_or(name.into())
    }

    fn field(&mut self, name: &str) -> Input {
        Input::Field(self.fields.keep(name))
    }

    /// As the timestampSpec sees it.
    fn after_flattening(&mut self, name: &str) -> Input {
        match self
            .flattened
            .iter()
            .position(|flattened| flattened == name)
        {
            Some(index) => Input::Flattened(index),
            None if name == SOURCE_TIME => {
                self.reads_source_time = true;
                Input::SourceTime
            }
            None => self.field(name),
        }
    }

    /// As a transform sees it.
    fn after_time(&mut self, name: &str) -> Input {
        if name == TIME_COLUMN {
            self.reads_time = true;
            Input::Time
        } else {
            self.after_flattening(name)
        }
    }

    /// As filters and columns see it.
    fn after_transforms(&mut self, name: &str) -> Input {
        match self
            .job
            .schema
            .transforms
            .iter()
            .position(|transform| transform.name == name)
        {
            Some(index) if name != TIME_COLUMN => Input::Transformed(index),
            _ => self.after_time(name),
        }
    }

    fn filter(&mut self, filter: &Filter) -> Bound<Filter> {
        Bound {
            inputs: filter
                .names
                .iter()
                .map(|name| self.after_transforms(name))
                .collect(),
            inner: filter.clone(),
        }
    }

    fn expression(
        &mut self,
        expression: &Arc<Expression>,
        bind: fn(&mut Self, &str) -> Input,
        is_numeric: bool,
    ) -> Bound<Arc<Expression>> {
        let numeric = if is_numeric {
            expression.for_numbers()
        } else {
            None
        };
        let inner = numeric.map_or_else(|| expression.clone(), |(numeric, _)| numeric.into());
        Bound {
            inputs: expression
                .names
                .iter()
                .map(|name| bind(self, name))
                .collect(),
            inner,
        }
    }

    fn flatteners(&mut self) -> Vec<Flattener> {
        let format = &self.job.format;
        let mut flatteners = Vec::new();
        for field in &format.flattened {
            let method = match &field.extraction {
                Extraction::Plain { field, path } => Method::Path(self.field(field), path.clone()),
                Extraction::Query(query) => Method::Query(query.clone()),
            };
            flatteners.push(Flattener {
                name: field.name.clone(),
                method,
                summary: field.summary,
            });
        }
        if let Some(envelope) = &format.envelope
            && let Some(name) = envelope.name_in_spec(Envelope::KEY)
        {
            flatteners.push(Flattener {
                method: Method::Key(self.field(&name), envelope.key.clone()),
                name,
                summary: None,
            });
        }
        self.flattened = flatteners
            .iter()
            .map(|flattener| flattener.name.clone())
            .collect();
        flatteners
    }

    fn metric(&mut self, metric: &Metric) -> MetricColumn {
        let is_numeric = MetricColumn::takes_numbers(&metric.aggregate);
        MetricColumn {
            name: metric.name.clone(),
            aggregate: metric.aggregate.clone(),
            source: match &metric.input {
                MetricInput::Count => MetricSource::Count,
                MetricInput::Field(field) => MetricSource::Field(self.after_transforms(field)),
                MetricInput::Expression(it) => MetricSource::Expression(self.expression(
                    it,
                    Self::after_transforms,
                    is_numeric,
                )),
            },
            filter: metric.filter.as_ref().map(|filter| self.filter(filter)),
            order_time: metric
                .aggregate
                .order()
                .map(|order| self.after_transforms(order.time_field.unwrap_or(TIME_COLUMN))),
            cut_fraction: Warning::default(),
        }
    }

    fn discovery(&mut self, in_table: Vec<(String, Role)>) -> Discovery {
        let (schema, format) = (&self.job.schema, &self.job.format);
        let columns = KnownColumns::new(in_table);
        let untyped = schema
            .dimensions
            .iter()
            .filter(|dimension| dimension.column_type.is_none());
        let mut named: Vec<_> = untyped
            .map(|dimension| self.named_field(&dimension.name, true))
            .collect();
        let Some(discovery) = &schema.discovery else {
            return Discovery {
                named,
                others: None,
                columns,
            };
        };

        let mut skipped = discovery.exclusions.clone();
        skipped.extend([TIME_COLUMN.into(), schema.time.field.clone()]);
        skipped.extend(
            schema
                .dimensions
                .iter()
                .map(|dimension| dimension.name.clone()),
        );
        for metric in &schema.metrics {
            skipped.extend(
                metric
                    .fields()
                    .chain([metric.name.as_str()])
                    .map(String::from),
            );
        }
        for name in self.flattened.clone() {
            if skipped.insert(name.clone()) {
                named.push(self.named_field(&name, discovery.is_typed));
            }
        }
        self.fields.keeps_all = !format.hides_root_fields;
        let others = OtherFields {
            skipped,
            transforms: schema
                .transforms
                .iter()
                .map(|transform| transform.name.clone())
                .collect(),
            is_typed: discovery.is_typed,
            envelope: format.envelope.clone(),
            dropped_object: Warning::default(),
        };
        Discovery {
            named,
            others: Some(others),
            columns,
        }
    }

    fn named_field(&mut self, name: &str, is_typed: bool) -> NamedField {
        NamedField {
            name: name.into(),
            is_typed,
            input: self.after_transforms(name),
        }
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
            MetricInput::Field(field) => fields.extend([field.clone()]),
            MetricInput::Expression(expression) => {
                fields.extend(expression.for_numbers().into_iter().flat_map(|it| it.1))
            }
        }
    }
    fields
}
