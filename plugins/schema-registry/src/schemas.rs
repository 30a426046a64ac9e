//! Fetches a schema with all that it refers to, once a process.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hydrant_plugin::{Error, Result};
use once_cell::sync::Lazy;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use crate::client::Client;

const MAX_REFERENCES: usize = 1000;
const MAX_CACHED: usize = 10_000;
/// An id that is unknown now may be given out soon.
const UNKNOWN_FOR: Duration = Duration::from_secs(1);

/// By the registry and the id. It outlives a job's connections, so that known schemas serve through an outage.
static CACHE: Lazy<Mutex<HashMap<(String, u32), Cached>>> = Lazy::new(Mutex::default);

#[derive(Clone)]
enum Cached {
    Known(Arc<Schema>),
    UnknownAt(Instant),
}

#[derive(Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "UPPERCASE")]
pub enum SchemaType {
    #[default]
    Avro,
    Protobuf,
    Json,
}

pub struct Schema {
    pub schema_type: SchemaType,
    pub text: String,
    /// The names and the texts of the schemas that it refers to, directly or not.
    pub references: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    schema: String,
    #[serde(default)]
    schema_type: SchemaType,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

pub struct Schemas(Client);

impl Schemas {
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    /// `None` if the registry does not know it.
    pub fn get(&mut self, id: u32) -> Result<Option<Arc<Schema>>> {
        let cache = || CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (self.0.name(), id);
        let cached = cache().get(&key).cloned();
        match cached {
            Some(Cached::Known(schema)) => return Ok(Some(schema)),
            Some(Cached::UnknownAt(time)) if time.elapsed() < UNKNOWN_FOR => return Ok(None),
            _ => {}
        }
        let schema = self.fetch(id)?.map(Arc::new);
        let mut cache = cache();
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(
            key,
            schema
                .clone()
                .map_or(Cached::UnknownAt(Instant::now()), Cached::Known),
        );
        Ok(schema)
    }

    fn fetch(&mut self, id: u32) -> Result<Option<Schema>> {
        let Some(answer) = self.0.get::<Answer>(&format!("schemas/ids/{id}"))? else {
            return Ok(None);
        };
        let (mut waiting, mut seen) = (answer.references.unwrap_or_default(), HashSet::new());
        let mut references = Vec::new();
        while let Some(Reference {
            name,
            subject,
            version,
        }) = waiting.pop()
        {
            if !seen.insert(name.clone()) {
                continue;
            }
            if seen.len() > MAX_REFERENCES {
                return Err(Error::stop(format!(
                    "the schema {id} refers to more than the limit of 1,000 others"
                )));
            }
            // A subject that was softly deleted still serves the schemas that refer to it.
            let path = format!(
                "subjects/{}/versions/{version}?deleted=true",
                utf8_percent_encode(&subject, NON_ALPHANUMERIC)
            );
            // One that is gone is named when the schema is compiled.
            if let Some(referred) = self.0.get::<Answer>(&path)? {
                waiting.extend(referred.references.unwrap_or_default());
                references.push((name, referred.schema));
            }
        }
        Ok(Some(Schema {
            schema_type: answer.schema_type,
            text: answer.schema,
            references,
        }))
    }
}
