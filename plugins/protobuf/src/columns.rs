//! Gathers messages of one type into columns: typed ones for scalars, and JSON for the rest.

use std::collections::HashMap;

use hydrant_plugin::Result;
use hydrant_plugin::format::arrow_array::builder::{
    ArrayBuilder, BooleanBuilder, Float32Builder, Float64Builder, Int64Builder, StringBuilder,
    UInt64Builder,
};
use hydrant_plugin::format::arrow_array::{RecordBatch, RecordBatchOptions};
use hydrant_plugin::format::arrow_schema::{Field, Schema};
use hydrant_plugin::format::{Fields, Output};
use prost_reflect::{
    DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, ReflectMessage, Value,
};

use crate::values;

/// As many as the host takes through its steps at once.
const BATCH_RECORDS: usize = 1024;

pub struct Columns {
    message_type: MessageDescriptor,
    columns: Vec<(FieldDescriptor, Builder)>,
    skipped: Vec<FieldDescriptor>,
    /// For each row.
    messages: Vec<u32>,
}

enum Builder {
    Flags(BooleanBuilder),
    Signed(Int64Builder),
    Unsigned(UInt64Builder),
    Floats(Float32Builder),
    Doubles(Float64Builder),
    Texts(StringBuilder),
    Json(StringBuilder),
}

impl Columns {
    /// For messages like this one.
    pub fn new(first: &DynamicMessage, fields: &Fields) -> Self {
        let message_type = first.descriptor();
        let (read, skipped): (Vec<_>, _) = message_type
            .fields()
            .partition(|field| fields.contains(field.json_name()));
        let columns = read
            .into_iter()
            .map(|field| (field.clone(), Builder::of(&field)))
            .collect();
        Self {
            message_type,
            columns,
            skipped,
            messages: Vec::new(),
        }
    }

    pub fn accepts(&self, message: &DynamicMessage) -> bool {
        self.messages.len() < BATCH_RECORDS && message.descriptor() == self.message_type
    }

    pub fn push(&mut self, index: u32, message: &DynamicMessage) {
        self.messages.push(index);
        for (field, builder) in &mut self.columns {
            builder.push(field, values::of_field(message, field).as_deref());
        }
    }

    pub fn hand_over(self, output: &mut Output<'_>) -> Result<()> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (field, mut builder) in self.columns {
            let mut metadata = HashMap::new();
            let array = match &mut builder {
                Builder::Flags(builder) => ArrayBuilder::finish(builder),
                Builder::Signed(builder) => ArrayBuilder::finish(builder),
                Builder::Unsigned(builder) => ArrayBuilder::finish(builder),
                Builder::Floats(builder) => ArrayBuilder::finish(builder),
                Builder::Doubles(builder) => ArrayBuilder::finish(builder),
                Builder::Texts(builder) => ArrayBuilder::finish(builder),
                Builder::Json(builder) => {
                    metadata.insert("ARROW:extension:name".to_owned(), "arrow.json".to_owned());
                    ArrayBuilder::finish(builder)
                }
            };
            fields.push(
                Field::new(field.json_name(), array.data_type().clone(), true)
                    .with_metadata(metadata),
            );
            arrays.push(array);
        }
        let rows = RecordBatchOptions::new().with_row_count(Some(self.messages.len()));
        output.skipped_fields(self.skipped.iter().map(FieldDescriptor::json_name))?;
        output.records(
            RecordBatch::try_new_with_options(Schema::new(fields).into(), arrays, &rows)?,
            &self.messages,
        )
    }
}

impl Builder {
    fn of(field: &FieldDescriptor) -> Self {
        match field.kind() {
            _ if field.is_list() || field.is_map() => Self::Json(StringBuilder::new()),
            Kind::Bool => Self::Flags(BooleanBuilder::new()),
            Kind::Uint64 | Kind::Fixed64 => Self::Unsigned(UInt64Builder::new()),
            Kind::Float => Self::Floats(Float32Builder::new()),
            Kind::Double => Self::Doubles(Float64Builder::new()),
            Kind::String => Self::Texts(StringBuilder::new()),
            Kind::Bytes | Kind::Enum(_) | Kind::Message(_) => Self::Json(StringBuilder::new()),
            Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 | Kind::Uint32 | Kind::Fixed32 => {
                Self::Signed(Int64Builder::new())
            }
            Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Self::Signed(Int64Builder::new()),
        }
    }

    fn push(&mut self, field: &FieldDescriptor, value: Option<&Value>) {
        let signed = |value: &Value| {
            value
                .as_i64()
                .or(value.as_i32().map(i64::from))
                .or(value.as_u32().map(i64::from))
        };
        match self {
            Self::Flags(builder) => builder.append_option(value.and_then(Value::as_bool)),
            Self::Signed(builder) => builder.append_option(value.and_then(signed)),
            Self::Unsigned(builder) => builder.append_option(value.and_then(Value::as_u64)),
            Self::Floats(builder) => builder.append_option(value.and_then(Value::as_f32)),
            Self::Doubles(builder) => builder.append_option(value.and_then(Value::as_f64)),
            Self::Texts(builder) => builder.append_option(value.and_then(Value::as_str)),
            Self::Json(builder) => builder.append_option(
                value.map(|value| values::to_json(value, &field.kind()).to_string()),
            ),
        }
    }
}
