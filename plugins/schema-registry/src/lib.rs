//! A client of Confluent's schema registry, which the formats for Avro and Protobuf share.
//!
//! | The registry | Becomes |
//! |---|---|
//! | Does not know the id | A reason to reject the message |
//! | Is down, or answers 5xx | An error that the host retries, so no message is rejected for it |
//! | Refuses the credentials, or is no registry | An error that stops the job |

mod client;
mod config;
mod schemas;

use std::collections::HashMap;

pub use config::Config;
use hydrant_plugin::Result;
use schemas::Schemas;
pub use schemas::{Schema, SchemaType};

/// The id of a message's schema and the bytes after it, in Confluent's frame.
pub fn unframe(message: &[u8]) -> std::result::Result<(u32, &[u8]), &'static str> {
    match message {
        &[0, a, b, c, d, ref rest @ ..] => Ok((u32::from_be_bytes([a, b, c, d]), rest)),
        _ => Err("it does not start with a zero byte and the id of a schema"),
    }
}

/// Why the messages with some id are rejects.
pub type Unusable = String;

/// One thread's view of a registry, in which each schema has been made a `T`.
pub struct Registry<T> {
    schemas: Schemas,
    schema_type: SchemaType,
    capacity: usize,
    compiled: HashMap<u32, std::result::Result<T, Unusable>>,
}

impl<T> Registry<T> {
    /// It does not connect.
    pub fn new(config: Config, schema_type: SchemaType) -> Result<Self> {
        Ok(Self {
            capacity: config.capacity.max(1),
            schemas: Schemas::new(client::Client::new(config)?),
            schema_type,
            compiled: HashMap::new(),
        })
    }

    pub fn get(
        &mut self,
        id: u32,
        compile: impl FnOnce(&Schema) -> Result<T>,
    ) -> Result<std::result::Result<&mut T, Unusable>> {
        if !self.compiled.contains_key(&id) {
            let Some(schema) = self.schemas.get(id)? else {
                return Ok(Err(format!("the registry has no schema with its id, {id}")));
            };
            let compiled = if schema.schema_type == self.schema_type {
                compile(&schema)
                    .map_err(|error| format!("its schema, {id}, cannot be used: {error}"))
            } else {
                Err(format!(
                    "its schema, {id}, is for {:?} and not {:?}",
                    schema.schema_type, self.schema_type
                ))
            };
            if self.compiled.len() >= self.capacity {
                self.compiled.clear();
            }
            self.compiled.insert(id, compiled);
        }
        let compiled = self.compiled.get_mut(&id).ok_or_else(Unusable::new);
        Ok(compiled.and_then(|compiled| compiled.as_mut().map_err(|reason| reason.clone())))
    }
}
