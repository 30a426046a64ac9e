//! Turns `consumerProperties`, which Druid hands to Kafka's Java client, into librdkafka's settings.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use hydrant_plugin::{Error, Result};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};

const SECRET: [&str; 9] = [
    "sasl.jaas.config",
    "sasl.password",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.config",
    "ssl.key.password",
    "ssl.key.pem",
    "ssl.keystore.key",
    "ssl.keystore.password",
    "ssl.truststore.password",
];

/// What users may change.
const DEFAULTS: [(&str, &str); 6] = [
    ("client.id", "hydrant"),
    ("check.crcs", "true"),
    ("isolation.level", "read_committed"),
    // librdkafka's one second would leave the host idle each time that the prefetch queue has been full.
    ("fetch.queue.backoff.ms", "10"),
    // No group is joined, so this only bounds how long a close waits for a coordinator that is down.
    ("session.timeout.ms", "5000"),
    ("topic.metadata.refresh.interval.ms", "30000"),
];

/// What the guarantee rests on. Druid overrides these too.
const FIXED: [(&str, &str); 5] = [
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "false"),
    ("allow.auto.create.topics", "false"),
];

const RENAMED: [(&str, &str); 9] = [
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("metadata.max.age.ms", "topic.metadata.refresh.interval.ms"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("request.timeout.ms", "socket.timeout.ms"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
    ("sasl.mechanisms", "sasl.mechanism"),
];

/// What librdkafka takes, by Java's names. Java takes more, and the nearest value serves the same end.
const RANGES: [(&str, RangeInclusive<i64>); 14] = [
    ("connections.max.idle.ms", 0..=i32::MAX as i64),
    ("fetch.max.bytes", 1000..=2_147_483_135),
    ("fetch.max.wait.ms", 0..=300_000),
    ("fetch.min.bytes", 1..=100_000_000),
    ("max.partition.fetch.bytes", 1..=1_000_000_000),
    ("metadata.max.age.ms", 100..=3_600_000),
    ("receive.buffer.bytes", 0..=100_000_000),
    ("reconnect.backoff.max.ms", 0..=3_600_000),
    ("reconnect.backoff.ms", 0..=3_600_000),
    ("request.timeout.ms", 10..=300_000),
    ("retry.backoff.max.ms", 1..=300_000),
    ("retry.backoff.ms", 1..=300_000),
    ("send.buffer.bytes", 0..=100_000_000),
    ("socket.connection.setup.timeout.ms", 1000..=i32::MAX as i64),
];

/// librdkafka has no setting for the versions of TLS. Its list of ciphers binds only those before 1.3, and this one
/// needs a pre-shared key that the client never has, so none of them can be agreed.
const ONLY_TLS_1_3: &str = "PSK-AES256-GCM-SHA384";

/// They steer only the Java client's insides, or a group's membership.
const WITHOUT_EFFECT: [&str; 21] = [
    "auto.commit.interval.ms",
    "auto.include.jmx.reporter",
    "default.api.timeout.ms",
    "exclude.internal.topics",
    "group.protocol",
    "heartbeat.interval.ms",
    "key.deserializer",
    "max.poll.interval.ms",
    "max.poll.records",
    "metric.reporters",
    "metrics.num.samples",
    "metrics.recording.level",
    "metrics.sample.window.ms",
    "partition.assignment.strategy",
    "session.timeout.ms",
    "socket.connection.setup.timeout.max.ms",
    "ssl.keystore.type",
    "ssl.protocol",
    "ssl.truststore.password",
    "ssl.truststore.type",
    "value.deserializer",
];

#[derive(Deserialize)]
pub(crate) struct Properties(Map<String, Value>);

impl JsonSchema for Properties {
    fn schema_name() -> Cow<'static, str> {
        "Properties".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let secret = |key: &str| {
            (
                key.into(),
                json!({"writeOnly": true, "description": "A secret."}),
            )
        };
        let secrets: Map<_, _> = SECRET.into_iter().map(secret).collect();
        json_schema!({"type": "object", "properties": secrets, "additionalProperties": {}})
    }
}

impl Properties {
    pub(crate) fn translate(&self) -> Result<ClientConfig> {
        let given = self.texts()?;
        if !given.contains_key("bootstrap.servers") {
            return Err(problem("bootstrap.servers", "it is missing"));
        }
        let mut config = ClientConfig::new();
        for (key, value) in DEFAULTS {
            config.set(key, value);
        }
        for key in given
            .keys()
            .filter(|key| !WITHOUT_EFFECT.contains(&key.as_str()))
        {
            for (name, value) in
                translate_one(key, &given).map_err(|remedy| problem(key, remedy))?
            {
                match ClientConfig::new().set(name, &value).create_native_config() {
                    Ok(_) => config.set(name, value),
                    // The error's other fields hold the value, which may be a secret.
                    Err(KafkaError::ClientConfig(_, reason, ..)) => {
                        return Err(problem(
                            key,
                            format!("{reason}; see librdkafka's CONFIGURATION.md"),
                        ));
                    }
                    Err(_) => return Err(problem(key, "it holds a NUL")),
                };
            }
        }
        for (key, value) in FIXED {
            config.set(key, value);
        }
        reconcile(&mut config);
        Ok(config)
    }

    /// With Druid's password and config providers resolved.
    fn texts(&self) -> Result<BTreeMap<String, String>> {
        let mut texts = BTreeMap::new();
        for (key, value) in &self.0 {
            let from_environment = |name: &Value| {
                let found = name.as_str().and_then(|name| std::env::var(name).ok());
                found.ok_or_else(|| {
                    problem(key, format!("the environment variable {name} is not set"))
                })
            };
            let text = match value {
                Value::Null => continue,
                Value::String(text) => text.clone(),
                Value::Bool(_) | Value::Number(_) => value.to_string(),
                _ if value["type"] == "environment"
                    && let Some(variables) = value["variables"].as_object() =>
                {
                    for (key, name) in variables {
                        texts.insert(key.clone(), from_environment(name)?);
                    }
                    continue;
                }
                _ if value["type"] == "environment" => from_environment(&value["variable"])?,
                _ => value["password"]
                    .as_str()
                    .ok_or_else(|| problem(key, "give text, or \"${env:NAME}\""))?
                    .into(),
            };
            texts.insert(key.clone(), text);
        }
        Ok(texts)
    }
}

fn problem(key: &str, remedy: impl std::fmt::Display) -> Error {
    Error::config(format!("consumerProperties.{key}: {remedy}"))
}

type Translated<'a> = std::result::Result<Vec<(&'a str, String)>, &'static str>;

fn translate_one<'a>(key: &'a str, given: &BTreeMap<String, String>) -> Translated<'a> {
    let value = &given[key];
    let is = |key: &str, kind: &str| {
        given
            .get(key)
            .is_some_and(|given| given.eq_ignore_ascii_case(kind))
    };
    let is_jks =
        |store: &str| is(store, "JKS") || (!given.contains_key(store) && value.ends_with(".jks"));
    let names: &[&str] = match key {
        _ if FIXED
            .iter()
            .any(|(fixed, _)| *fixed == key.strip_prefix("topic.").unwrap_or(key)) =>
        {
            &[]
        }
        "ssl.cipher.suites" if value.contains("TLS_") => {
            return Err("give OpenSSL's names, such as ECDHE-RSA-AES256-GCM-SHA384");
        }
        "sasl.jaas.config" => return login(value),
        "ssl.endpoint.identification.algorithm" if value.is_empty() => {
            return Ok(vec![(key, "none".into())]);
        }
        "ssl.enabled.protocols" => return tls_versions(value),
        "ssl.truststore.location" if is("ssl.truststore.type", "PEM") => &["ssl.ca.location"],
        "ssl.truststore.location" => {
            return Err(
                "a Java trust store cannot be read; export it with `keytool -list -rfc`, and give ssl.ca.location",
            );
        }
        "ssl.keystore.location" if is("ssl.keystore.type", "PEM") => {
            &["ssl.key.location", "ssl.certificate.location"]
        }
        "ssl.keystore.location" if is_jks("ssl.keystore.type") => {
            return Err(
                "JKS cannot be read; give PKCS12, or ssl.key.location and ssl.certificate.location as PEM",
            );
        }
        _ => &[RENAMED
            .iter()
            .find(|(java, _)| *java == key)
            .map_or(key, |(_, own)| own)],
    };
    let range = RANGES
        .iter()
        .find(|(java, _)| *java == key)
        .map(|(_, range)| range);
    let nearest = range
        .zip(value.trim().parse::<i64>().ok())
        .map(|(range, it)| it.clamp(*range.start(), *range.end()));
    Ok(names
        .iter()
        .map(|name| {
            (
                *name,
                nearest.map_or_else(|| value.clone(), |it| it.to_string()),
            )
        })
        .collect())
}

/// The keys are translated in order, so this overrides `ssl.cipher.suites`.
fn tls_versions(list: &str) -> Translated<'static> {
    let has = |version: &str| list.split(',').any(|given| given.trim() == version);
    match (has("TLSv1.2") || list.trim().is_empty(), has("TLSv1.3")) {
        (true, _) => Ok(Vec::new()),
        (false, true) => Ok(vec![("ssl.cipher.suites", ONLY_TLS_1_3.into())]),
        (false, false) => Err("give TLSv1.2 or TLSv1.3"),
    }
}

/// librdkafka refuses two pairs of settings that Java takes.
fn reconcile(config: &mut ClientConfig) {
    let number = |key, default: i64| {
        config
            .get(key)
            .and_then(|text| text.parse().ok())
            .unwrap_or(default)
    };
    // To a consumer, this is only the size of its own requests.
    let request_bytes =
        number("message.max.bytes", 1_000_000).min(number("fetch.max.bytes", i64::MAX));
    let longest_backoff =
        number("reconnect.backoff.max.ms", 10_000).max(number("reconnect.backoff.ms", 100));
    config
        .set("message.max.bytes", request_bytes.to_string())
        .set("reconnect.backoff.max.ms", longest_backoff.to_string());
}

/// The user and password of a PLAIN or SCRAM login module.
fn login(jaas: &str) -> Translated<'static> {
    let option = |name: &str| {
        let pattern = Regex::new(&format!(
            r#"\s{name}\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))"#
        ));
        let text = pattern
            .ok()?
            .captures(jaas)?
            .iter()
            .skip(1)
            .flatten()
            .next()?
            .as_str();
        Some(
            Regex::new(r"\\(.)")
                .ok()?
                .replace_all(text, "$1")
                .into_owned(),
        )
    };
    let is_known = jaas.contains("PlainLoginModule") || jaas.contains("ScramLoginModule");
    match option("username").zip(option("password")) {
        Some((user, password)) if is_known => {
            Ok(vec![("sasl.username", user), ("sasl.password", password)])
        }
        _ => Err("only PLAIN and SCRAM logins are supported; give sasl.username and sasl.password"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(mut given: Value) -> Result<ClientConfig> {
        given["bootstrap.servers"] = "127.0.0.1:1".into();
        serde_json::from_value::<Properties>(given)
            .unwrap()
            .translate()
    }

    #[test]
    fn java_names_are_translated_and_the_guarantee_cannot_be_turned_off() {
        let config = translated(json!({
            "sasl.jaas.config": r#"org.apache.kafka.common.security.scram.ScramLoginModule required username='al ice' password="a\"b;c";"#,
            "fetch.max.wait.ms": 7, "max.poll.records": 9, "auto.offset.reset": "none",
            "topic.auto.offset.reset": "latest", "group.protocol": "consumer", "enable.auto.commit": true,
            "ssl.truststore.type": "PEM", "ssl.truststore.location": "ca.pem", "ssl.endpoint.identification.algorithm": "",
            "druid.dynamic.config.provider": {"type": "environment", "variables": {"client.rack": "CARGO_PKG_NAME"}},
        }))
        .unwrap();
        for (key, value) in [
            ("sasl.username", "al ice"),
            ("sasl.password", "a\"b;c"),
            ("fetch.wait.max.ms", "7"),
            ("auto.offset.reset", "error"),
            ("enable.auto.commit", "false"),
            ("ssl.ca.location", "ca.pem"),
            ("ssl.endpoint.identification.algorithm", "none"),
            ("client.rack", "hydrant-kafka"),
        ] {
            assert_eq!(config.get(key), Some(value), "{key}");
        }
        assert_eq!(
            ["topic.auto.offset.reset", "group.protocol"].map(|key| config.get(key)),
            [None; 2]
        );
    }

    #[test]
    fn every_number_that_java_takes_gives_a_client() {
        for (key, _) in RANGES {
            for number in [0, 1, 500_000, i64::from(i32::MAX)] {
                let mut config = translated(json!({key: number})).unwrap();
                crate::client::create(config.remove("bootstrap.servers"))
                    .map(drop)
                    .unwrap();
            }
        }
        let config =
            translated(json!({"request.timeout.ms": " 305000", "send.buffer.bytes": -1})).unwrap();
        assert_eq!(
            ["socket.timeout.ms", "socket.send.buffer.bytes"].map(|key| config.get(key)),
            [Some("300000"), Some("0")]
        );
    }

    #[test]
    fn what_cannot_be_translated_names_the_key_to_use_and_never_the_value() {
        for (key, remedy) in [
            ("ssl.truststore.location", "ssl.ca.location"),
            ("ssl.keystore.location", "ssl.key.location"),
            ("sasl.jaas.config", "sasl.username"),
            ("no.such.key", "CONFIGURATION.md"),
        ] {
            let error = translated(json!({key: "hunter2.jks"}))
                .unwrap_err()
                .to_string();
            assert!(
                error.contains(key) && error.contains(remedy) && !error.contains("hunter2"),
                "{error}"
            );
        }
    }
}
