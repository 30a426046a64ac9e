//! Hands messages to the host. Every message's end is a boundary.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hydrant_plugin::{
    Capability, Commit, Context, Error, Firehose, FirehoseFactory, Mode, Poll, Record, Reset, ResetPlan, Result,
};
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::{Message as _, Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::client::{self, Client};
use crate::cluster::{self, Partition};
use crate::config::{Config, Subscription};
use crate::message::Message;
use crate::position::Position;
use crate::watcher::Watcher;
use crate::{kit, reset};

/// While messages keep coming, the watcher's news is read after this many.
const MESSAGES_PER_LOOK: u32 = 1024;

pub(crate) struct Kafka {
    watcher: Watcher,
    client: Arc<Client>,
    context: Context,
    subscription: Subscription,
    readings: Vec<Reading>,
    /// Where other hosts' partitions stood at the first run, so that a host which joins later leaves no gap.
    noted_starts: Vec<(String, Position)>,
    /// Why nothing can be read yet. It is told after the first commit, which gives up what others may be waiting for.
    obstacle: Option<Error>,
    tells_group: bool,
    message: Message,
    /// The reading of the last message, and whether that is still to be handed over.
    current: usize,
    is_ready: bool,
    since_look: u32,
}

struct Reading {
    partition: Partition,
    /// The offset after all that has been handed over.
    next: i64,
}

impl FirehoseFactory for Kafka {
    const TYPE: &str = "kafka";
    const REQUIRES: &[Capability] = &[Capability::ExclusiveKeys];
    type Config = Config;

    fn check(config: &Config) -> Result<()> {
        config.subscription().and(config.consumer_properties.translate()).map(drop)
    }

    /// Not the topic: keys name that, and a source with a pattern must meet one that names a topic of it.
    fn identity(config: &Config) -> Option<String> {
        config.cluster.clone()
    }

    fn connect(config: Config, context: Context) -> Result<Self> {
        let (subscription, mut settings) = (config.subscription()?, config.consumer_properties.translate()?);
        let has_group = settings.get("group.id").is_some();
        if !has_group {
            // librdkafka assigns nothing without one.
            settings.set("group.id", format!("hydrant-{}", context.table()));
        }
        let client = Arc::new(client::create(&settings)?);
        let partitions = client::first_answer(&client, |timeout| cluster::survey(&client, &subscription, timeout))?;
        let unknown = Position::of_unknown(&context, &subscription);
        let (mut readings, mut noted_starts, mut obstacle) = (Vec::new(), Vec::new(), None);
        for partition in partitions {
            let (key, stored) = (&partition.key, Position::stored(&context, &partition.key)?);
            if !subscription.has_partition(&partition.topic, partition.number) {
                if stored.is_none() {
                    let start = unknown.clone().resolve(&partition, &config)?;
                    noted_starts.push((key.clone(), Position::at(&partition, start)));
                }
            } else if let Some(holder) = context.siblings().find(|it| it.holds(key) && context.mode() == Mode::Run) {
                obstacle = Some(held_by(holder.source_id(), key));
            } else {
                let next = stored.unwrap_or_else(|| unknown.clone()).resolve(&partition, &config)?;
                readings.push(Reading { partition, next });
            }
        }
        if obstacle.is_none() {
            client.assign(&offsets(&readings)?)?;
            let keys: Vec<_> = readings.iter().map(|reading| reading.partition.key.as_str()).collect();
            tracing::info!("reading {} partitions: {}", keys.len(), keys.join(", "));
        }
        Ok(Self {
            watcher: Watcher::start(client.clone(), subscription.clone())?,
            tells_group: has_group && context.mode() == Mode::Run,
            message: Message::new(&context),
            client,
            context,
            subscription,
            readings,
            noted_starts,
            obstacle,
            current: 0,
            is_ready: false,
            since_look: 0,
        })
    }

    fn reset(request: &Reset, context: Context) -> Result<ResetPlan> {
        reset::plan(request, &context)
    }

    fn self_test() -> Option<Value> {
        let properties = json!({"bootstrap.servers": "${env:KAFKA_BOOTSTRAP_SERVERS}"});
        Some(json!({"topic": "hydrant-kit-${name}", "useEarliestOffset": true, "consumerProperties": properties}))
    }

    fn feed(config: Config, records: &[Vec<u8>]) -> Result<()> {
        kit::feed(&config, records)
    }

    fn trim(config: Config) -> Result<()> {
        kit::trim(&config)
    }
}

fn held_by(source: &str, key: &str) -> Error {
    Error::retry(format!(
        "the source \"{source}\" holds {key}. Start it with a share that leaves this partition out, or, if it is \
         retired, run: hydrant reset TABLE --source {source} --to current"
    ))
}

fn offsets(readings: &[Reading]) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for Reading { partition, next } in readings {
        list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(*next))?;
    }
    Ok(list)
}

impl Kafka {
    fn find(&self, topic: &str, number: i32) -> Option<usize> {
        let is_it = |reading: &Reading| reading.partition.number == number && reading.partition.topic == topic;
        if self.readings.get(self.current).is_some_and(is_it) {
            Some(self.current)
        } else {
            self.readings.iter().position(is_it)
        }
    }

    /// Moves past transaction markers and aborted messages, which `poll` never shows.
    fn catch_up(&mut self) -> Result<()> {
        for passed in self.client.position()?.elements() {
            if let Offset::Offset(offset) = passed.offset()
                && let Some(index) = self.find(passed.topic(), passed.partition())
            {
                let limit = if self.is_ready && index == self.current { self.message.offset } else { offset };
                self.readings[index].next = self.readings[index].next.max(limit);
            }
        }
        Ok(())
    }

    fn heed_watcher(&mut self) -> Result<()> {
        self.since_look = 0;
        let Ok(partitions) = self.watcher.surveys.try_recv() else { return Ok(()) };
        self.catch_up()?;
        for partition in partitions {
            match self.find(&partition.topic, partition.number).map(|index| &self.readings[index]) {
                Some(known) if known.partition.topic_id != partition.topic_id => {
                    return Err(Error::retry(format!("the topic \"{}\" has another id now", partition.topic)));
                }
                Some(known) => {
                    let labels = [("topic", partition.topic.as_str()), ("partition", &partition.number.to_string())];
                    self.context.metrics().gauge("kafka_lag", &labels, (partition.end - known.next).max(0) as f64);
                }
                None if !self.subscription.has_partition(&partition.topic, partition.number) => {}
                // Only `connect` can tell whether a position from an earlier topic of this name holds.
                None if Position::stored(&self.context, &partition.key)?.is_some() => {
                    return Err(Error::retry(format!("{} is back", partition.key)));
                }
                None => {
                    tracing::info!("reading the new partition {}", partition.key);
                    let reading = [Reading { next: partition.oldest, partition }];
                    self.client.incremental_assign(&offsets(&reading)?)?;
                    self.readings.extend(reading);
                }
            }
        }
        Ok(())
    }

    /// Takes one event from the client. False if none came.
    fn poll(&mut self, timeout: Duration) -> Result<bool> {
        match self.client.poll(timeout) {
            None => return Ok(false),
            Some(Err(error)) => client::judge(&self.client, &error)?,
            Some(Ok(message)) => {
                let unasked = || Error::stop(format!("Kafka sent a message of {}, unasked", message.topic()));
                self.current = self.find(message.topic(), message.partition()).ok_or_else(unasked)?;
                // A tombstone has no value, and is no record.
                if let Some(value) = message.payload() {
                    self.message.copy(&message, value);
                    self.is_ready = true;
                }
            }
        }
        self.since_look += 1;
        Ok(true)
    }
}

impl Firehose for Kafka {
    fn has_more(&mut self, timeout: Duration) -> Result<Poll> {
        self.obstacle.clone().map_or(Ok(()), Err)?;
        let deadline = (!timeout.is_zero()).then(|| Instant::now() + timeout);
        let mut left = timeout;
        while !self.is_ready {
            let has_polled = self.poll(left)?;
            if !has_polled || self.since_look >= MESSAGES_PER_LOOK {
                self.heed_watcher()?;
            }
            left = deadline.map_or(Duration::ZERO, |deadline| deadline.saturating_duration_since(Instant::now()));
            if !self.is_ready && left.is_zero() {
                return Ok(Poll::Idle);
            }
        }
        Ok(Poll::Ready)
    }

    fn next_row(&mut self) -> Result<Record<'_>> {
        let reading = self.readings.get_mut(self.current).ok_or_else(|| Error::stop("no record is ready"))?;
        (reading.next, self.is_ready) = (self.message.offset + 1, false);
        Ok(self.message.record(&reading.partition.key))
    }

    fn commit(&mut self) -> Result<Commit<Self>> {
        self.catch_up()?;
        let reached = self.readings.iter().map(|it| (it.partition.key.clone(), Position::at(&it.partition, it.next)));
        let positions = self.noted_starts.drain(..).chain(reached);
        let commit = positions.fold(Commit::new(), |commit, (key, position)| commit.position(key, json!(position)));
        let commit = commit.holding(self.readings.iter().map(|reading| &reading.partition.key));
        if !self.tells_group || self.readings.is_empty() {
            return Ok(commit);
        }
        // Only for lag monitors. The group's offsets are never read.
        let stored = offsets(&self.readings)?;
        Ok(commit.then(move |kafka: &mut Self| Ok(kafka.client.commit(&stored, CommitMode::Async)?)))
    }
}
