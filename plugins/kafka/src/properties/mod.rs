//! Turns `consumerProperties`, which Druid hands to Kafka's Java client, into [`Settings`].
//!
//! What Java takes is translated, clamped or ignored. It is refused only where that would change the rows or the
//! security. Each part takes the keys that it knows out of [`Given`], and what is left is librdkafka's own. No file is
//! read here, and no error repeats a value that may be a secret.

mod classes;
mod given;
mod jaas;
mod oauth;
mod sasl;
#[cfg(test)]
mod tests;
mod tls;
mod tuning;

use std::borrow::Cow;

use hydrant_plugin::Result;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::given::{DRUID_PROVIDER, Given, problem};
use crate::settings::Settings;

/// The host masks these, in logs and in the spec that it stores in the table.
const SECRET: [&str; 19] = [
    "basic.auth.user.info",
    "bearer.auth.token",
    "sasl.jaas.config",
    "sasl.oauthbearer.assertion.private.key.passphrase",
    "sasl.oauthbearer.assertion.private.key.pem",
    "sasl.oauthbearer.client.credentials.client.secret",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.config",
    "sasl.password",
    "schema.registry.basic.auth.user.info",
    "schema.registry.bearer.auth.token",
    "schema.registry.ssl.key.password",
    "schema.registry.ssl.keystore.password",
    "schema.registry.ssl.truststore.password",
    "ssl.key.password",
    "ssl.key.pem",
    "ssl.keystore.key",
    "ssl.keystore.password",
    "ssl.truststore.password",
];

/// An unknown key with one of these in its name may hold a secret, which the host would not mask.
const SECRET_WORDS: [&str; 8] = [
    "credential",
    "jaas",
    "key",
    "pass",
    "pwd",
    "secret",
    "token",
    "user.info",
];

/// An unknown key that starts so is a slip or a demand, and to go on without it may be unsafe.
const SECURITY_PREFIXES: [&str; 4] = ["https.", "sasl.", "security.", "ssl."];

const NO_SUCH_KEY: &str =
    "there is no such property, and it seems to bear on security; fix its name, or leave it out";

#[derive(Deserialize)]
pub(crate) struct Properties(Map<String, Value>);

impl JsonSchema for Properties {
    fn schema_name() -> Cow<'static, str> {
        "Properties".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let object =
            |properties: &Map<_, _>| json!({"properties": properties, "additionalProperties": {}});
        let secret = json!({"writeOnly": true, "description": "A secret."});
        let mut properties = Map::from_iter(SECRET.map(|key| (key.into(), secret.clone())));
        let mut inline = object(&properties);
        inline["description"] = "The properties that the type mapString gives.".into();
        let mut provider = object(&Map::from_iter([("config".into(), inline)]));
        provider["description"] = "Gives more properties, as in Druid.".into();
        properties.insert(DRUID_PROVIDER.into(), provider);
        json_schema!({"type": "object", "properties": properties, "additionalProperties": {}})
    }
}

impl Properties {
    pub(crate) fn translate(&self) -> Result<Settings> {
        let mut given = Given::resolve(&self.0)?;
        let mut settings = Settings::default();
        for (key, value) in tuning::DEFAULTS {
            settings.native.set(key, value);
        }
        settings
            .native
            .set("bootstrap.servers", brokers(&mut given)?);
        classes::check_consumer(&mut given, &mut settings.warnings)?;
        tuning::translate(&mut given, &mut settings.native)?;

        let protocol = given
            .get("security.protocol")
            .unwrap_or_default()
            .to_uppercase();
        let is_tls = protocol.ends_with("SSL");
        let is_sasl = protocol.starts_with("SASL_");
        if is_tls {
            tls::translate(&mut given, &mut settings)?;
        }
        if is_sasl {
            sasl::translate(&mut given, &mut settings)?;
        }
        // As in Java, what the protocol does not use cannot be wrong.
        for (is_used, prefix) in [(is_tls, "ssl."), (is_sasl, "sasl.")] {
            if !is_used {
                pass_over(&mut given, prefix, &mut settings)?;
            }
        }
        // It is for the identity provider, if there is one.
        given.take_all("https.ca.");

        for (key, value) in given.take_all("") {
            pass_on(&key, &value, &mut settings)?;
        }
        for (key, value) in tuning::FIXED {
            settings.native.set(key, value);
        }
        tuning::reconcile(&mut settings.native);
        Ok(settings)
    }
}

/// Java passes over a listener's name before an address, where librdkafka would take it for the protocol.
fn brokers(given: &mut Given) -> Result<String> {
    let listed = given.take_list("bootstrap.servers");
    let addresses = listed.iter().filter_map(|it| it.rsplit("://").next());
    Some(Vec::from_iter(addresses).join(","))
        .filter(|addresses| !addresses.is_empty())
        .ok_or_else(|| problem("bootstrap.servers", "it is missing; give HOST:PORT"))
}

fn pass_over(given: &mut Given, prefix: &str, settings: &mut Settings) -> Result<()> {
    let unused = given.take_all(prefix);
    if !unused.is_empty() {
        settings.warnings.push(format!(
            "{prefix}* is ignored, as security.protocol does not ask for it"
        ));
    }
    // Many real keys under these prefixes have one of the other words in them.
    let words = ["jaas", "pass", "pwd", "secret"];
    match unused
        .iter()
        .find(|(key, _)| is_unmasked_secret(key, &words))
    {
        Some((key, _)) => Err(problem(key, NO_SUCH_KEY)),
        None => Ok(()),
    }
}

fn is_unmasked_secret(key: &str, words: &[&str]) -> bool {
    let name = key.to_lowercase();
    let only_names_one = [".location", ".source", ".type"]
        .iter()
        .any(|end| name.ends_with(end));
    words.iter().any(|word| name.contains(word)) && !SECRET.contains(&key) && !only_names_one
}

/// Hands a key to librdkafka as it is. One that neither client knows is ignored, as in Java.
fn pass_on(key: &str, value: &str, settings: &mut Settings) -> Result<()> {
    match ClientConfig::new().set(key, value).create_native_config() {
        Ok(_) => {
            settings.native.set(key, value);
        }
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            let name = key.to_lowercase();
            if is_unmasked_secret(key, &SECRET_WORDS)
                || SECURITY_PREFIXES.iter().any(|it| name.starts_with(it))
            {
                return Err(problem(key, NO_SUCH_KEY));
            }
            settings
                .warnings
                .push(format!("{key} is unknown, and ignored"));
        }
        // The error's other fields hold the value, which may be a secret.
        Err(KafkaError::ClientConfig(_, reason, ..)) => {
            let reason = reason.trim();
            return Err(problem(
                key,
                format!("{reason}; see librdkafka's CONFIGURATION.md"),
            ));
        }
        Err(_) => return Err(problem(key, "librdkafka cannot take it")),
    }
    Ok(())
}
