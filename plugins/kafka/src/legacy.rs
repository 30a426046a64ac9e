//! Druid's `kafka-0.8` firehose, which is here only to say how to convert it.

use std::time::Duration;

use hydrant_plugin::{Commit, Context, Error, Firehose, FirehoseFactory, Poll, Record, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub(crate) enum Kafka08 {}

/// Refused: its consumer found brokers and offsets in ZooKeeper. Use the type kafka.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The topic.
    feed: String,
    /// The old consumer's settings.
    consumer_props: Map<String, Value>,
}

fn refusal(config: &Config) -> Error {
    let converted = json!({
        "type": "kafka",
        "topic": config.feed,
        "consumerProperties": {"bootstrap.servers": "BROKER:9092"},
        "useEarliestOffset": config.consumer_props.get("auto.offset.reset").is_some_and(|start| start == "smallest"),
    });
    Error::config(format!(
        "kafka-0.8 finds brokers in ZooKeeper, as no current Kafka allows; write {converted}"
    ))
}

impl FirehoseFactory for Kafka08 {
    const TYPE: &str = "kafka-0.8";
    type Config = Config;

    fn check(config: &Config) -> Result<()> {
        Err(refusal(config))
    }

    fn connect(config: Config, _: Context) -> Result<Self> {
        Err(refusal(&config))
    }
}

impl Firehose for Kafka08 {
    fn has_more(&mut self, _: Duration) -> Result<Poll> {
        match *self {}
    }

    fn next_row(&mut self) -> Result<Record<'_>> {
        match *self {}
    }

    fn commit(&mut self) -> Result<Commit<Self>> {
        match *self {}
    }
}
