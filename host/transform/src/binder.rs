//! Binds each name in a spec to the column that it stands for, which depends on the step that asks.

use std::sync::Arc;

use hydrant_abi::message::SOURCE_TIME;
use hydrant_engine::{Role, TIME_COLUMN};
use hydrant_formats::{FieldNames, Format};
use hydrant_spec::{Extraction, Job, KeyFormat, Metric, MetricInput};
use hydrant_values::expr::Expression;
use hydrant_values::filter::Filter;
use hydrant_values::value::{Path, Step};

use crate::bound::Bound;
use crate::discovery::{Discovery, KnownColumns, NamedField, OtherFields};
use crate::flatten::{Flattener, Method};
use crate::inputs::Input;
use crate::metrics::{MetricColumn, MetricSource};
use crate::notices::Warning;

pub struct Binder<'j> {
    job: &'j Job,
    pub fields: FieldNames,
    flattened: Vec<String>,
    pub reads_time: bool,
    pub reads_source_time: bool,
    pub key_format: Option<Arc<dyn Format>>,
}

impl<'j> Binder<'j> {
    pub fn new(job: &'j Job) -> Self {
        Self {
            job,
            fields: FieldNames::default(),
            flattened: Vec::new(),
            reads_time: false,
            reads_source_time: false,
            key_format: None,
        }
    }

    pub fn side_name(&self, name: &str) -> String {
        let envelope = self.job.format.envelope.as_ref();
        envelope
            .and_then(|envelope| envelope.name_at_source(name))
            .unwrap_or(name.into())
    }

    fn field(&mut self, name: &str) -> Input {
        Input::Field(self.fields.keep(name))
    }

    /// As the timestampSpec sees it.
    pub fn after_flattening(&mut self, name: &str) -> Input {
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
    pub fn after_time(&mut self, name: &str) -> Input {
        if name == TIME_COLUMN {
            self.reads_time = true;
            Input::Time
        } else {
            self.after_flattening(name)
        }
    }

    /// As filters and columns see it.
    pub fn after_transforms(&mut self, name: &str) -> Input {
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

    pub fn filter(&mut self, filter: &Filter) -> Bound<Filter> {
        Bound {
            inputs: filter
                .names
                .iter()
                .map(|name| self.after_transforms(name))
                .collect(),
            inner: filter.clone(),
            numbers: filter.number_names(),
        }
    }

    pub fn expression(
        &mut self,
        expression: &Arc<Expression>,
        bind: fn(&mut Self, &str) -> Input,
        is_numeric: bool,
    ) -> Bound<Arc<Expression>> {
        let (inner, stored) = match is_numeric.then(|| expression.for_numbers()).flatten() {
            Some((numeric, stored)) => (numeric.into(), stored),
            None => (expression.clone(), Vec::new()),
        };
        let (names, mut numbers) = (&inner.names, inner.number_names());
        numbers.extend((0..names.len()).filter(|&index| stored.contains(&names[index])));
        Bound {
            inputs: names.iter().map(|name| bind(self, name)).collect(),
            inner,
            numbers,
        }
    }

    /// The decoder's own column for a path of keys.
    fn decoded_path(&mut self, field: &str, path: &Path) -> Option<Input> {
        let mut keys = vec![field];
        for step in &path.0 {
            let Step::Key(key) = step else { return None };
            keys.push(key);
        }
        (keys.len() > 1).then(|| Input::Field(self.fields.keep_path(&keys)))
    }

    pub fn flatteners(&mut self) -> Vec<Flattener> {
        let format = &self.job.format;
        let mut flatteners = Vec::new();
        for field in &format.flattened {
            let method = match &field.extraction {
                Extraction::Plain { field, path } => {
                    let decoded = self.decoded_path(field, path);
                    let field = match decoded {
                        Some(_) => Input::Field(self.fields.keep_root(field)),
                        None => self.field(field),
                    };
                    Method::Path {
                        field,
                        path: path.clone(),
                        decoded,
                    }
                }
                Extraction::Program(program) => Method::Program(program.clone()),
                Extraction::Query(query) => Method::Query(query.clone()),
            };
            flatteners.push(Flattener {
                name: field.name.clone(),
                method,
                summary: field.summary,
            });
        }
        if let Some(envelope) = &format.envelope
            && let Some(name) = envelope.key_name()
        {
            // The source sends only the side fields that the spec reads.
            let key = self.field(&name);
            let method = match &envelope.key {
                KeyFormat::Text(part) => Method::Key(key, part.clone()),
                KeyFormat::Decoded(format) => {
                    self.key_format = Some(format.clone());
                    Method::DecodedKey
                }
            };
            flatteners.push(Flattener {
                method,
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

    pub fn metric(&mut self, metric: &Metric) -> MetricColumn {
        let is_numeric = MetricColumn::takes_numbers(&metric.aggregate);
        MetricColumn {
            name: metric.name.clone(),
            aggregate: metric.aggregate.clone(),
            source: match &metric.input {
                MetricInput::Count => MetricSource::Count,
                MetricInput::Fields(fields) => MetricSource::Fields(
                    fields
                        .iter()
                        .map(|field| self.after_transforms(field))
                        .collect(),
                ),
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

    pub fn discovery(&mut self, in_table: Vec<(String, Role)>) -> Discovery {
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
