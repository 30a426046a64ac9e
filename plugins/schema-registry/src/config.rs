//! Druid's keys for a decoder of the type `schema_registry`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hydrant_plugin::{Error, Result, Secret};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

const PROVIDER: &str = "druid.dynamic.config.provider";

/// Each message starts with the id of its schema in Confluent's schema registry.
#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// The registry's address, or several with commas between them.
    pub(crate) url: Option<String>,
    /// The addresses of its servers, which are tried in turn.
    #[serde(default)]
    pub(crate) urls: Vec<String>,
    /// How many schemas each worker keeps ready.
    #[serde(default = "default_capacity")]
    pub(crate) capacity: usize,
    /// Credentials and certificates, under the names of Confluent's client.
    #[serde(default)]
    #[schemars(schema_with = "properties_schema")]
    config: Map<String, Value>,
    /// Sent with each request.
    #[serde(default)]
    #[schemars(schema_with = "headers_schema")]
    headers: Map<String, Value>,
}

fn default_capacity() -> usize {
    1000
}

/// Without the prefix `schema.registry.`, which Confluent's client takes before any of them.
#[derive(Deserialize)]
pub(crate) struct Properties {
    #[serde(rename = "basic.auth.credentials.source")]
    basic_source: Option<String>,
    #[serde(rename = "bearer.auth.credentials.source")]
    bearer_source: Option<String>,
    #[serde(rename = "basic.auth.user.info")]
    pub user_info: Option<Secret>,
    #[serde(rename = "bearer.auth.token")]
    pub token: Option<Secret>,
    #[serde(rename = "ssl.truststore.location")]
    pub truststore: Option<PathBuf>,
    #[serde(rename = "ssl.truststore.certificates")]
    pub certificates: Option<String>,
    #[serde(rename = "ssl.keystore.location")]
    pub keystore: Option<PathBuf>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Provider {
    Environment { variables: BTreeMap<String, String> },
}

impl Config {
    pub(crate) fn properties(&self) -> Result<Properties> {
        let properties: Properties =
            provided(&self.config, "schema.registry.").map_err(|it| it.context("config"))?;
        let sources = [&properties.basic_source, &properties.bearer_source];
        let is_known = |source: &&String| {
            ["URL", "USER_INFO", "STATIC_TOKEN"].contains(&&*source.to_uppercase())
        };
        if let Some(source) = sources
            .into_iter()
            .flatten()
            .find(|source| !is_known(source))
        {
            return Err(Error::config(format!(
                "config: Hydrant cannot take credentials from {source}; give basic.auth.user.info or bearer.auth.token"
            )));
        }
        Ok(properties)
    }

    pub(crate) fn headers(&self) -> Result<BTreeMap<String, Secret>> {
        provided(&self.headers, "").map_err(|error| error.context("headers"))
    }
}

impl Properties {
    /// The keys that change nothing here.
    pub fn ignored(&self) -> impl Iterator<Item = &String> {
        self.others
            .keys()
            .filter(|key| !key.ends_with("store.type"))
    }
}

/// With the keys that Druid's provider takes from the environment, and without a prefix that any key may have.
fn provided<T: DeserializeOwned>(given: &Map<String, Value>, prefix: &str) -> Result<T> {
    let mut all = given.clone();
    if let Some(provider) = all.remove(PROVIDER) {
        let Provider::Environment { variables } =
            Provider::deserialize(provider).map_err(Error::config)?;
        for (key, name) in variables {
            let unset = |_| {
                Error::config(format!(
                    "{key}: the environment variable {name} is not set to text"
                ))
            };
            all.insert(key.clone(), std::env::var(&name).map_err(unset)?.into());
        }
    }
    let unprefixed =
        |(key, value): (String, _)| (key.strip_prefix(prefix).unwrap_or(&key).to_owned(), value);
    T::deserialize(Value::from_iter(all.into_iter().map(unprefixed))).map_err(Error::config)
}

/// It tells the host which values to mask.
fn properties_schema(generator: &mut SchemaGenerator) -> Schema {
    let secrets = [
        (
            "basic.auth.user.info",
            "USER:PASSWORD, for basic authentication.",
        ),
        ("bearer.auth.token", "A bearer token."),
        (
            "ssl.key.password",
            "Not used: the key must be unencrypted PEM.",
        ),
        ("ssl.keystore.password", "Not used: the store must be PEM."),
        (
            "ssl.truststore.password",
            "Not used: the store must be PEM.",
        ),
    ];
    let mut properties = Map::new();
    for (name, help) in secrets {
        let mut schema = Secret::json_schema(generator);
        schema.insert("description".into(), help.into());
        for name in [name.to_owned(), format!("schema.registry.{name}")] {
            properties.insert(name, schema.clone().to_value());
        }
    }
    json_schema!({"type": "object", "properties": properties, "additionalProperties": true})
}

fn headers_schema(generator: &mut SchemaGenerator) -> Schema {
    let provider = json_schema!({"description": "Takes headers from environment variables."});
    json_schema!({"type": "object", "properties": {PROVIDER: provider}, "additionalProperties": Secret::json_schema(generator)})
}
