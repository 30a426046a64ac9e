//! What a job tells its format about the input.

use std::sync::Arc;

use hydrant_abi::message::SOURCE_TIME;
use hydrant_formats::{InputPlan, Projection, TimeField};

use crate::{Extraction, Flattened, Job, TIME_COLUMN};

impl Job {
    pub fn input_plan(&self) -> Arc<InputPlan> {
        let transforms = &self.schema.transforms;
        let is_read = |name: &String| {
            transforms
                .iter()
                .any(|it| it.expression.names.contains(name))
        };
        let is_computed = |name: &String| transforms.iter().any(|it| it.name == *name);
        let time = self.time_field();
        let mut fields = self.fields();
        fields.retain(|name| {
            is_in_records(name)
                && Some(name) != time.name()
                && (is_read(name) || !is_computed(name))
        });
        Arc::new(InputPlan {
            format: self.format.syntax.clone(),
            encoding: self.format.encoding,
            time,
            fields,
            discovers: self.schema.discovery.is_some(),
            decoded: self.decoded_fields(),
            flattened: self.flattened_fields(),
        })
    }

    fn decoded_fields(&self) -> Projection {
        let discovers = self.schema.discovery.is_some() && !self.format.hides_root_fields;
        match self.flattened_fields() {
            Projection::Only(flattened) if !discovers => {
                Projection::Only([self.fields(), flattened].concat())
            }
            _ => Projection::All,
        }
    }

    fn flattened_fields(&self) -> Projection {
        let field = |flattened: &Flattened| match &flattened.extraction {
            Extraction::Plain { field, .. } => Some(field.clone()),
            Extraction::Query(_) | Extraction::Program(_) => None,
        };
        let fields: Option<_> = self.format.flattened.iter().map(field).collect();
        fields.map_or(Projection::All, Projection::Only)
    }

    fn time_field(&self) -> TimeField {
        let field = &self.schema.time.field;
        let mut transforms = self.schema.transforms.iter();
        let has_transform = transforms.any(|it| {
            it.name == TIME_COLUMN && it.expression.names.iter().any(|name| is_in_records(name))
        });
        match self.schema.time.missing {
            _ if self.format.flattened.iter().any(|it| it.name == *field) => TimeField::Computed,
            None if field != SOURCE_TIME => TimeField::Required(field.clone()),
            _ if has_transform => TimeField::Computed,
            Some(_) if field != SOURCE_TIME => TimeField::Optional(field.clone()),
            _ => TimeField::None,
        }
    }
}

fn is_in_records(name: &str) -> bool {
    name != TIME_COLUMN && name != SOURCE_TIME
}
