//! What every worker of a job shares: where each column's value comes from, and which columns there are so far.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use hydrant_abi::message::{ALL_FIELDS, SOURCE_TIME};

use super::dimensions::DimensionColumn;
use super::discovery::{Candidate, Discoveries, RootFields};
use super::metrics::{Measured, MetricColumn};
use super::notices::Notices;
use super::record::{Bound, Flattener, Flattening, Input};
use super::timing::Timing;
use hydrant_formats::frame::Rules;
use hydrant_formats::parse::FieldNames;
use hydrant_spec::{
    ColumnRequest, ColumnType, DataSchema, Envelope, Extraction, Job, MetricInput, Role,
    TIME_COLUMN, Transform,
};
use hydrant_values::expr::Expression;
use hydrant_values::filter::Filter;

pub struct Plan {
    pub(crate) rules: Arc<Rules>,
    pub(crate) names: FieldNames,
    pub(crate) flatteners: Vec<Flattener>,
    pub timing: Timing,
    /// With their names.
    pub(crate) transforms: Vec<(String, Bound<Arc<Expression>>)>,
    pub(crate) filter: Option<Bound<Filter>>,
    /// Those whose type the spec gives.
    pub(crate) dimensions: Vec<(DimensionColumn, Input)>,
    pub(crate) discoveries: Discoveries,
    pub(crate) metrics: Vec<MetricColumn>,
    pub(crate) notices: Notices,
    side_fields: Vec<String>,
}

/// Finds the input that a name stands for at each stage.
struct Binder<'j> {
    job: &'j Job,
    names: FieldNames,
    flattened: Vec<String>,
    /// The input's own fields that are read, as the spec names them.
    read: BTreeSet<String>,
}

impl Binder<'_> {
    fn side_name(&self, name: &str) -> String {
        self.job
            .format
            .envelope
            .as_ref()
            .and_then(|envelope| envelope.name_at_source(name))
            .unwrap_or(name.into())
    }

    fn field(&mut self, name: &str) -> Input {
        self.read.insert(name.into());
        Input::Field(self.names.slot(name), self.side_name(name).into())
    }

    /// As the timestampSpec sees it.
    fn parsed(&mut self, name: &str) -> Input {
        match self
            .flattened
            .iter()
            .position(|flattened| flattened == name)
        {
            Some(place) => Input::Flattened(place),
            None if name == SOURCE_TIME => Input::SourceTime,
            None => self.field(name),
        }
    }

    /// As a transform sees it.
    fn timed(&mut self, name: &str) -> Input {
        if name == TIME_COLUMN {
            Input::Time
        } else {
            self.parsed(name)
        }
    }

    /// As filters and columns see it.
    fn transformed(&mut self, name: &str) -> Input {
        match self
            .job
            .schema
            .transforms
            .iter()
            .position(|transform| transform.name == name)
        {
            Some(place) if name != TIME_COLUMN => Input::Transformed(place),
            _ => self.timed(name),
        }
    }

    fn filter(&mut self, filter: &Filter) -> Bound<Filter> {
        Bound {
            inputs: filter
                .names
                .iter()
                .map(|name| self.transformed(name))
                .collect(),
            inner: filter.clone(),
        }
    }

    fn expression(
        &mut self,
        expression: &Arc<Expression>,
        stage: fn(&mut Self, &str) -> Input,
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
                .map(|name| stage(self, name))
                .collect(),
            inner,
        }
    }

    fn flatteners(&mut self) -> Vec<Flattener> {
        let format = &self.job.format;
        let mut flatteners = Vec::new();
        for field in &format.flattened {
            let how = match &field.extraction {
                Extraction::Plain { field, path } => {
                    Flattening::Plain(self.field(field), path.clone())
                }
                Extraction::Query(query) => Flattening::Query(query.clone()),
            };
            flatteners.push(Flattener {
                name: field.name.clone(),
                how,
                summary: field.summary,
            });
        }
        if let Some((name, part)) = format.envelope.as_ref().and_then(|envelope| {
            Some((envelope.name_in_spec(Envelope::KEY)?, envelope.key.clone()))
        }) {
            flatteners.push(Flattener {
                how: Flattening::Key(self.field(&name), part),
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

    /// `in_table` are the columns that the table has already.
    fn discoveries(&mut self, in_table: Vec<(String, Role)>) -> Discoveries {
        let (schema, format) = (&self.job.schema, &self.job.format);
        let untyped = schema
            .dimensions
            .iter()
            .filter(|dimension| dimension.column_type.is_none());
        let mut named: Vec<_> = untyped
            .map(|dimension| {
                (
                    Candidate::new(&dimension.name, true),
                    self.transformed(&dimension.name),
                )
            })
            .collect();
        let Some(discovery) = &schema.discovery else {
            return Discoveries::new(named, None, in_table);
        };
        let metrics = schema
            .metrics
            .iter()
            .flat_map(|metric| metric.fields().chain([&metric.name]));
        let taken = schema
            .dimensions
            .iter()
            .map(|dimension| &dimension.name)
            .chain(metrics)
            .chain([&schema.time.field]);
        let mut skipped: BTreeSet<_> = taken
            .chain(&discovery.exclusions)
            .cloned()
            .chain([TIME_COLUMN.into()])
            .collect();
        for name in self
            .flattened
            .clone()
            .into_iter()
            .filter(|name| skipped.insert(name.clone()))
        {
            named.push((
                Candidate::new(&name, discovery.is_typed),
                self.transformed(&name),
            ));
        }
        self.names.is_open = !format.hides_root_fields;
        let transforms = schema
            .transforms
            .iter()
            .map(|transform| transform.name.clone())
            .collect();
        Discoveries::new(
            named,
            Some(RootFields {
                skipped,
                transforms,
                is_typed: discovery.is_typed,
                envelope: format.envelope.clone(),
            }),
            in_table,
        )
    }
}

fn is_number(column_type: ColumnType) -> bool {
    !matches!(column_type, ColumnType::String | ColumnType::Json)
}

/// The fields, and outputs of transforms, that are on their way into a column of numbers.
fn numeric_fields(schema: &DataSchema) -> BTreeSet<String> {
    let dimensions = schema
        .dimensions
        .iter()
        .filter(|it| it.column_type.is_some_and(is_number))
        .map(|it| it.name.clone());
    let metrics = schema
        .metrics
        .iter()
        .filter(|it| is_number(it.aggregate.column_type))
        .flat_map(|it| match &it.input {
            MetricInput::Count => Vec::new(),
            MetricInput::Field(field) => vec![field.clone()],
            MetricInput::Expression(expression) => expression
                .for_numbers()
                .map(|(_, fields)| fields)
                .unwrap_or_default(),
        });
    dimensions
        .chain(metrics)
        .chain([TIME_COLUMN.into()])
        .collect()
}

impl Plan {
    /// `in_table` are the columns that the table has already, which discovery goes on with.
    pub fn new(job: &Job, in_table: Vec<(String, Role)>) -> Self {
        let schema = &job.schema;
        let mut binder = Binder {
            job,
            names: FieldNames::default(),
            flattened: Vec::new(),
            read: BTreeSet::new(),
        };
        let flatteners = binder.flatteners();
        let timing = Timing::new(job, binder.parsed(&schema.time.field));
        let numeric = numeric_fields(schema);
        let transform = |it: &Transform| {
            (
                it.name.clone(),
                binder.expression(&it.expression, Binder::timed, numeric.contains(&it.name)),
            )
        };
        let transforms = schema.transforms.iter().map(transform).collect();
        let filter = schema.filter.as_ref().map(|filter| binder.filter(filter));
        let typed = schema
            .dimensions
            .iter()
            .filter_map(|it| Some(DimensionColumn::new(&it.name, it.column_type?, it.several)));
        let dimensions = typed
            .map(|column| (binder.transformed(&column.name), column))
            .map(|(input, column)| (column, input))
            .collect();
        let metrics = schema.metrics.iter().map(|metric| {
            let measured = match &metric.input {
                MetricInput::Count => Measured::Count,
                MetricInput::Field(field) => Measured::Field(binder.transformed(field)),
                MetricInput::Expression(expression) => Measured::Expression(binder.expression(
                    expression,
                    Binder::transformed,
                    is_number(metric.aggregate.column_type),
                )),
            };
            let filter = metric.filter.as_ref().map(|filter| binder.filter(filter));
            let time = metric
                .time_field
                .as_ref()
                .map_or(Input::Time, |field| binder.transformed(field));
            MetricColumn::new(metric, measured, filter, time)
        });
        let (metrics, discoveries) = (metrics.collect(), binder.discoveries(in_table));
        let mut side_fields: Vec<_> = binder
            .read
            .iter()
            .map(|name| binder.side_name(name))
            .collect();
        side_fields.extend(
            (schema.discovery.is_some() && job.format.envelope.is_some())
                .then(|| ALL_FIELDS.into()),
        );
        // A record that lacks the time says so itself.
        binder.read.remove(&schema.time.field);
        let notices = Notices::expecting(
            binder
                .read
                .iter()
                .map(|name| binder.side_name(name))
                .collect(),
        );
        Self {
            rules: Rules::of(job),
            names: binder.names,
            flatteners,
            timing,
            transforms,
            filter,
            dimensions,
            discoveries,
            metrics,
            notices,
            side_fields,
        }
    }

    /// The fields that the spec reads, so that a source need not send other side fields.
    pub fn fields(&self) -> Vec<String> {
        self.side_fields.clone()
    }

    /// The columns so far: the time, the dimensions in the order of a row's key, and the metrics.
    pub fn columns(&self) -> Vec<ColumnRequest> {
        let declared = self
            .dimensions
            .iter()
            .map(|(column, _)| column.wanted(false));
        let metrics = self
            .metrics
            .iter()
            .map(|metric| ColumnRequest::declared(&metric.name, Role::Metric(metric.aggregate)));
        [ColumnRequest::declared(TIME_COLUMN, Role::Time)]
            .into_iter()
            .chain(declared)
            .chain(self.discoveries.columns())
            .chain(metrics)
            .collect()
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
