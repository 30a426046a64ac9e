//! The config of the type `kafka`: the `ioConfig` of Druid's Kafka supervisor.

use hydrant_plugin::{Error, Result};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::properties::Properties;

/// Reads Apache Kafka topics, with the offsets in the table.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Config {
    /// The topic to read.
    pub(crate) topic: Option<String>,
    /// In place of topic: a regular expression that whole topic names match.
    topic_pattern: Option<String>,
    /// The client's settings, under Java's names or librdkafka's. It needs bootstrap.servers.
    pub(crate) consumer_properties: Properties,
    /// Whether the first run starts at the oldest record. By default it takes only new ones.
    #[serde(default)]
    pub(crate) use_earliest_offset: bool,
    /// Whether to go on from the first unread record, with a warning, when Kafka no longer has the stored position.
    #[serde(default)]
    pub(crate) reset_offset_automatically: bool,
    /// This host's part of the partitions: {"index": 0, "of": 2}. By default all of them.
    #[serde(default)]
    share: Share,
    /// A name for the cluster, if the table reads topics of one name from several.
    pub(crate) cluster: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
struct Share {
    /// From 0.
    index: u32,
    /// How many hosts share the partitions.
    of: u32,
}

impl Default for Share {
    fn default() -> Self {
        Self { index: 0, of: 1 }
    }
}

/// Which partitions a source reads.
#[derive(Clone)]
pub(crate) struct Subscription {
    pub(crate) topics: Topics,
    share: Share,
}

#[derive(Clone)]
pub(crate) enum Topics {
    Named(String),
    Matching(Regex),
}

impl Topics {
    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Named(name) => name,
            Self::Matching(pattern) => pattern.as_str(),
        }
    }
}

impl Config {
    pub(crate) fn subscription(&self) -> Result<Subscription> {
        if self.share.index >= self.share.of {
            return Err(Error::config(
                "share: index counts from 0, and must be less than \"of\"",
            ));
        }
        let is_legal = |name: &str| {
            !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let topics = match (&self.topic, &self.topic_pattern) {
            (Some(name), None) if is_legal(name) => Topics::Named(name.clone()),
            (Some(_), None) => {
                return Err(Error::config(
                    "topic: a name has only letters, digits, ., _ and -",
                ));
            }
            (None, Some(pattern)) => Topics::Matching(
                Regex::new(&format!("^(?:{pattern})$"))
                    .map_err(|error| Error::config(error).context("topicPattern"))?,
            ),
            _ => return Err(Error::config("topic: give either topic or topicPattern")),
        };
        Ok(Subscription {
            topics,
            share: self.share,
        })
    }
}

impl Subscription {
    pub(crate) fn named_topic(&self) -> Option<&str> {
        if let Topics::Named(name) = &self.topics {
            Some(name)
        } else {
            None
        }
    }

    pub(crate) fn has_topic(&self, topic: &str) -> bool {
        match &self.topics {
            Topics::Named(name) => name == topic,
            // Kafka's own topics start with two underscores.
            Topics::Matching(pattern) => pattern.is_match(topic) && !topic.starts_with("__"),
        }
    }

    /// Under a pattern each topic starts with another host, or the first would get all topics of one partition.
    pub(crate) fn has_partition(&self, topic: &str, partition: i32) -> bool {
        let first = if matches!(self.topics, Topics::Named(_)) {
            0
        } else {
            topic.bytes().map(u32::from).sum()
        };
        (first + partition.unsigned_abs()) % self.share.of == self.share.index
    }
}
