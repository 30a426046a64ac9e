//! Asks the cluster which partitions there are, and where they begin and end.

use std::time::Duration;

use hydrant_plugin::{Error, Result};
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use crate::client::{self, Client};
use crate::config::{Config, Subscription, Topics};
use crate::native;

#[derive(Clone, Debug)]
pub(crate) struct Partition {
    /// `orders/3`: its key in the checkpoint, and its records' origin.
    pub(crate) key: String,
    pub(crate) topic: String,
    pub(crate) number: i32,
    pub(crate) topic_id: Option<String>,
    pub(crate) oldest: i64,
    /// Under `read_committed`, the start of the first open transaction.
    pub(crate) end: i64,
}

/// All partitions of the subscribed topics, whoever's share they are.
pub(crate) fn survey(client: &Client, subscription: &Subscription, timeout: Duration) -> Result<Vec<Partition>> {
    let named = if let Topics::Named(name) = &subscription.topics { Some(name.as_str()) } else { None };
    let metadata = client.fetch_metadata(named, timeout).map_err(unanswered)?;
    let topics: Vec<_> = metadata.topics().iter().filter(|topic| subscription.has_topic(topic.name())).collect();
    if topics.is_empty() {
        return Err(Error::config("topicPattern: it matches no topic that this user may see"));
    }
    if let Some((topic, code)) = topics.iter().find_map(|topic| Some((topic.name(), Code::from(topic.error()?)))) {
        return Err(match code {
            Code::UnknownTopicOrPartition => {
                Error::config(format!("topic: Kafka has no \"{topic}\"; create it, or fix the name"))
            }
            Code::TopicAuthorizationFailed => Error::stop(format!("grant the user Read and Describe on \"{topic}\"")),
            _ => Error::retry(format!("the topic \"{topic}\": {code}")),
        });
    }
    let ids = native::topic_ids(client, &topics.iter().map(|topic| topic.name()).collect::<Vec<_>>(), timeout)?;
    let all: Vec<_> =
        topics.iter().flat_map(|topic| topic.partitions().iter().map(|it| (topic.name(), it.id()))).collect();
    // In this order, the oldest cannot have passed the end.
    let (oldest, ends) =
        (offsets(client, &all, Offset::Beginning, timeout)?, offsets(client, &all, Offset::End, timeout)?);
    let partition = |(&(topic, number), (oldest, end)): (&(&str, i32), _)| {
        let topic_id = ids.get(topic).cloned().flatten();
        Partition { key: format!("{topic}/{number}"), topic: topic.into(), number, topic_id, oldest, end }
    };
    Ok(all.iter().zip(oldest.into_iter().zip(ends)).map(partition).collect())
}

/// The end of a partition, open transactions included. Only a client that reads those is told.
pub(crate) fn high_watermark(config: &Config, partition: &Partition) -> Result<i64> {
    let client = client::create(config.consumer_properties.translate()?.set("isolation.level", "read_uncommitted"))?;
    let ask = |timeout| client.fetch_watermarks(&partition.topic, partition.number, timeout).map_err(unanswered);
    client::first_answer(&client, ask).map(|(_, high)| high)
}

fn offsets(client: &Client, partitions: &[(&str, i32)], which: Offset, timeout: Duration) -> Result<Vec<i64>> {
    let mut asked = TopicPartitionList::new();
    partitions.iter().try_for_each(|(topic, number)| asked.add_partition_offset(topic, *number, which))?;
    let answered = client.offsets_for_times(asked, timeout).map_err(unanswered)?;
    let elements = answered.elements();
    let offsets = elements.iter().map(|found| match found.offset() {
        Offset::Offset(offset) if found.error().is_ok() => Ok(offset),
        _ => Err(Error::retry(format!("{}/{} has no leader now", found.topic(), found.partition()))),
    });
    offsets.collect()
}

fn unanswered(error: rdkafka::error::KafkaError) -> Error {
    Error::retry(error).context("Kafka does not answer")
}
