//! What a job knows of how its input is laid out.

use std::sync::Arc;

use encoding_rs::Encoding;
use hydrant_abi::message::SOURCE_TIME;

use super::Header;
use hydrant_spec::{Job, Syntax, TIME_COLUMN};

#[derive(Default)]
pub struct Rules {
    pub syntax: Syntax,
    pub encoding: Option<&'static Encoding>,
    pub time: TimeField,
    /// The other fields that the spec reads from the input.
    pub fields: Vec<String>,
    /// Fields that the spec does not name are stored too.
    pub discovers: bool,
}

/// Where a record's time comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TimeField {
    Required(String),
    /// A record without it gets `missingValue`.
    Optional(String),
    /// From other fields, by a transform or a path.
    Computed,
    /// It is the time at which the record is read.
    #[default]
    None,
}

impl TimeField {
    pub fn name(&self) -> Option<&String> {
        match self {
            Self::Required(name) | Self::Optional(name) => Some(name),
            Self::Computed | Self::None => None,
        }
    }
}

impl Rules {
    pub fn of(job: &Job) -> Arc<Self> {
        let (schema, field) = (&job.schema, &job.schema.time.field);
        let is_own = |name: &String| name != TIME_COLUMN && name != SOURCE_TIME;
        let is_read = |name: &String| {
            schema
                .transforms
                .iter()
                .any(|it| it.expression.names.contains(name))
        };
        let is_made = |name: &String| schema.transforms.iter().any(|it| it.name == *name);
        let has_transform = schema
            .transforms
            .iter()
            .any(|it| it.name == TIME_COLUMN && it.expression.names.iter().any(is_own));
        let time = match schema.time.missing {
            _ if job.format.flattened.iter().any(|it| it.name == *field) => TimeField::Computed,
            None if field != SOURCE_TIME => TimeField::Required(field.clone()),
            _ if has_transform => TimeField::Computed,
            Some(_) if field != SOURCE_TIME => TimeField::Optional(field.clone()),
            _ => TimeField::None,
        };
        let mut fields = job.fields();
        fields.retain(|name| {
            is_own(name) && Some(name) != time.name() && (is_read(name) || !is_made(name))
        });
        let (syntax, encoding) = (job.format.syntax.clone(), job.format.encoding);
        Arc::new(Self {
            syntax,
            encoding,
            time,
            fields,
            discovers: schema.discovery.is_some(),
        })
    }

    /// Whether an input's records have times of their own, going by its header and its first records.
    pub fn finds_times(&self, header: Option<&Header>, records: &[u8]) -> bool {
        let TimeField::Optional(name) = &self.time else {
            return self.time != TimeField::None;
        };
        match (&self.syntax, header) {
            (Syntax::Regex(_, format), _) => format.columns.contains(name),
            (_, Some(header)) => header.columns.contains(name),
            (_, None) => memchr::memmem::find(records, format!("\"{name}\"").as_bytes()).is_some(),
        }
    }
}
