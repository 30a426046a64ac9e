//! `tests/services/test_kafka_properties.py` goes through all of Java's keys. These look at what they become.

use hydrant_plugin::Result;
use serde_json::{Value, json};

use super::Properties;
use crate::settings::Settings;

fn translated(given: Value) -> Result<Settings> {
    let mut all = serde_json::Map::from_iter([("bootstrap.servers".into(), "127.0.0.1:1".into())]);
    all.extend(given.as_object().unwrap().clone());
    Properties(all).translate()
}

fn refusal(given: Value) -> String {
    translated(given).err().expect("it is accepted").to_string()
}

fn oauth(url: &str) -> Value {
    json!({
        "security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url": url,
        "sasl.oauthbearer.client.id": "id", "sasl.oauthbearer.client.secret": "hunter2",
    })
}

#[test]
fn java_names_are_translated_and_the_guarantee_cannot_be_turned_off() {
    let settings = translated(json!({
        "bootstrap.servers": ["INTERNAL://127.0.0.1:1", " [::1]:1"], "security.protocol": "sasl_ssl",
        "sasl.mechanism": "scram-sha-512",
        "sasl.jaas.config": r#"org.apache.kafka.common.security.scram.ScramLoginModule required username='al ice' password="a\"b;c";"#,
        "fetch.max.wait.ms": 7, "max.poll.records": 9, "auto.offset.reset": "none", "group.id": "",
        "topic.auto.offset.reset": "latest", "group.protocol": "consumer", "enable.auto.commit": true,
        "ssl.endpoint.identification.algorithm": "", "request.timeout.ms": " 305000", "send.buffer.bytes": -1,
        "druid.dynamic.config.provider": {"type": "environment", "variables": {"client.rack": "CARGO_PKG_NAME"}},
        "client.rack": "overridden",
    }))
    .unwrap();
    for (key, value) in [
        ("bootstrap.servers", "127.0.0.1:1,[::1]:1"),
        ("sasl.mechanism", "SCRAM-SHA-512"),
        ("sasl.username", "al ice"),
        ("sasl.password", "a\"b;c"),
        ("fetch.wait.max.ms", "7"),
        ("socket.timeout.ms", "300000"),
        ("socket.send.buffer.bytes", "0"),
        ("auto.offset.reset", "error"),
        ("enable.auto.commit", "false"),
        ("ssl.endpoint.identification.algorithm", "none"),
        ("client.rack", "hydrant-kafka"),
    ] {
        assert_eq!(settings.native.get(key), Some(value), "{key}");
    }
    for key in ["topic.auto.offset.reset", "group.protocol", "group.id"] {
        assert_eq!(settings.native.get(key), None, "{key}");
    }
}

#[test]
fn cipher_suites_get_openssls_names() {
    for (given, own) in [
        (
            "TLS_AES_256_GCM_SHA384, TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_UNHEARD_OF",
            "ECDHE-RSA-AES256-GCM-SHA384",
        ),
        ("TLS_AES_256_GCM_SHA384", "PSK-AES256-GCM-SHA384"),
        ("HIGH:!aNULL", "HIGH:!aNULL"),
    ] {
        let settings =
            translated(json!({"security.protocol": "SSL", "ssl.cipher.suites": given})).unwrap();
        assert_eq!(settings.native.get("ssl.cipher.suites"), Some(own));
    }
}

#[test]
fn what_cannot_work_is_refused_by_name_and_without_its_secret() {
    let entry = |module: &str, options: &str| {
        format!("a.{module} required {options} password=\"hunter2\";")
    };
    for (key, value, named) in [
        ("sasl.mechanism", "AWS_MSK_IAM".into(), "AWS_MSK_IAM"),
        ("sasl.mechanism", String::new(), "Kerberos"),
        (
            "sasl.jaas.config",
            entry("Krb5LoginModule", ""),
            "Krb5LoginModule",
        ),
        (
            "sasl.jaas.config",
            entry("OAuthBearerLoginModule", "extension_a1=hunter2"),
            "extension",
        ),
        (
            "sasl.jaas.config",
            entry("OAuthBearerLoginModule", "ssl.keystore.type=PKCS11"),
            "PKCS11",
        ),
        (
            "sasl.jaas.config",
            "hunter2".into(),
            "OAuthBearerLoginModule",
        ),
        (
            "sasl.login.callback.handler.class",
            "io.strimzi.OAuthBearerLoginCallbackHandler".into(),
            "io.strimzi",
        ),
        (
            "sasl.oauthbearer.metadata.authentication.type",
            "azure_imds".into(),
            "azure_imds",
        ),
        (
            "ssl.truststore.pasword",
            "hunter2".into(),
            "no such property",
        ),
        ("vault.token", "hunter2".into(), "no such property"),
        ("ssl.key.password", "hunter2\0".into(), "NUL"),
        (
            "ssl.key.password",
            "${vault:hunter2}".into(),
            "config provider",
        ),
        ("request.timeout.ms", "soon".into(), "whole number"),
    ] {
        let mut given = oauth("https://localhost/token");
        (given[key], given["config.providers"]) = (value.into(), "env,vault".into());
        let error = refusal(given);
        assert!(
            error.contains(key) && error.contains(named) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

/// Nothing is sent: a translation makes no request.
#[test]
fn a_secret_goes_in_the_clear_only_to_loopback_unless_that_is_allowed() {
    for host in ["127.0.0.1:8080", "LOCALHOST", "[::1]"] {
        assert!(
            translated(oauth(&format!("http://{host}/token"))).is_ok(),
            "{host}"
        );
    }
    for host in [
        "idp.invalid",
        "localhost.invalid",
        "127.0.0.1@idp.invalid",
        "192.0.2.1",
    ] {
        let mut given = oauth(&format!("HTTP://{host}/token"));
        assert!(refusal(given.clone()).contains("in the clear"), "{host}");
        given["sasl.oauthbearer.token.endpoint.allow.http"] = true.into();
        assert!(translated(given).is_ok(), "{host}");
    }
}

#[test]
fn what_is_ignored_against_expectation_is_warned_of() {
    let settings = translated(json!({
        "schema.registry.url": "x", "value.deserializer": "com.acme.Decrypting", "sasl.mechanism": "GSSAPI",
        "key.deserializer": "org.apache.kafka.common.serialization.ByteArrayDeserializer", "max.poll.records": 1,
    }))
    .unwrap();
    let keys = settings
        .warnings
        .iter()
        .filter_map(|warning| warning.split([' ', ':']).next());
    assert_eq!(
        Vec::from_iter(keys),
        ["value.deserializer", "sasl.*", "schema.registry.url"]
    );
}

#[test]
fn a_misspelt_secret_is_refused_even_where_it_would_be_ignored() {
    assert!(refusal(json!({"sasl.JAAS.conf": "hunter2"})).contains("no such property"));
    translated(json!({"schema.registry.ssl.keystore.location": "a.jks"})).unwrap();
}
