//! The benchmark's yardstick: `bare_count BROKERS TOPIC PARTITIONS COUNT` only counts messages, with the plugin's settings.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [brokers, topic, partitions, count] = &arguments[..] else {
        return Err("it takes four arguments".into());
    };
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", "bare")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("check.crcs", "true")
        .set("fetch.queue.backoff.ms", "10")
        .create()?;
    let mut all = TopicPartitionList::new();
    (0..partitions.parse()?)
        .try_for_each(|partition| all.add_partition_offset(topic, partition, Offset::Beginning))?;
    consumer.assign(&all)?;
    for _ in 0..count.parse::<u64>()? {
        consumer
            .poll(Duration::from_secs(60))
            .ok_or("no message came")??;
    }
    Ok(())
}
