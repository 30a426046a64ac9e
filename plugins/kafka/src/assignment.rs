//! Decides, at a connect, which partitions this host reads, and from where.

use std::collections::BTreeSet;

use hydrant_plugin::{Context, Error, Mode, Result};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::client::Client;
use crate::cluster::{self, Partition};
use crate::config::{Config, Subscription};
use crate::native;
use crate::position::{AWAITED, Position, StartMark, awaited_key};
use crate::settings::Settings;
use crate::start::{self, Start};

/// A partition that is being read.
pub(crate) struct Assignment {
    pub(crate) partition: Partition,
    /// The offset after all that has been handed over.
    pub(crate) next: i64,
    /// No record before `next` is of a later one.
    pub(crate) leader_epoch: Option<i32>,
}

impl Assignment {
    pub(crate) fn new(partition: Partition, next: i64) -> Self {
        Self {
            leader_epoch: partition.bounds.and_then(|bounds| bounds.leader_epoch),
            partition,
            next,
        }
    }

    pub(crate) fn position(&self) -> Position {
        Position::At {
            offset: self.next,
            topic_id: self.partition.topic_id.clone(),
            leader_epoch: self.leader_epoch,
        }
    }
}

/// What a connect has found.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) assignments: Vec<Assignment>,
    /// This host's partitions that are out of reach. It holds them too.
    pub(crate) waiting: BTreeSet<String>,
    /// For the first commit: where the partitions start that are not read now. A host that joins later then leaves no gap.
    pub(crate) initial_positions: Vec<(String, Value)>,
    /// Why nothing can be read yet. It is told after the first commit, which gives up what others may be waiting for.
    pub(crate) blocker: Option<Error>,
}

impl Plan {
    pub(crate) fn new(
        client: &Client,
        settings: &Settings,
        config: &Config,
        subscription: &Subscription,
        context: &Context,
    ) -> Result<Self> {
        let partitions = cluster::list_partitions(client, subscription)?;
        let unknown = Position::of_unknown(context, subscription);
        let mut plan = Self::default();
        if partitions.is_empty() {
            plan.blocker = Some(no_topic(subscription));
            if unknown == Position::Marked(StartMark::AsFirstRun) {
                plan.initial_positions
                    .push((awaited_key(subscription), true.into()));
            }
            return Ok(plan);
        }
        for awaited in context.keys().filter(|key| key.starts_with(AWAITED)) {
            plan.initial_positions.push((awaited.into(), Value::Null));
        }

        let mut starts = Vec::new();
        for partition in partitions {
            let key = partition.key.clone();
            let stored = Position::stored(context, &key)?;
            if !subscription.has_partition(&partition.topic, partition.number) {
                if stored.is_none() {
                    let start = Start::new(partition, unknown.clone(), config);
                    plan.initial_positions.push((key, json!(start.position)));
                }
            } else if context.mode() == Mode::Run
                && let Some(holder) = context.siblings().find(|sibling| sibling.holds(&key))
            {
                plan.blocker = Some(held_by(holder.source_id(), &key));
            } else {
                let position = stored.unwrap_or_else(|| unknown.clone());
                starts.push(Start::new(partition, position, config));
            }
        }
        start::verify(&mut starts, client, settings, config)?;
        starts.into_iter().for_each(|start| plan.add(start));
        if plan.blocker.is_none() && plan.assignments.is_empty() && !plan.waiting.is_empty() {
            plan.blocker = Some(Error::retry(no_leader(&plan.waiting)));
        }
        Ok(plan)
    }

    fn add(&mut self, start: Start) {
        let Start {
            partition,
            position,
        } = start;
        match position {
            Position::At { offset, .. } if partition.bounds.is_some() => {
                self.assignments.push(Assignment::new(partition, offset));
            }
            _ => {
                self.initial_positions
                    .push((partition.key.clone(), json!(position)));
                self.waiting.insert(partition.key);
            }
        }
    }
}

fn held_by(source: &str, key: &str) -> Error {
    Error::retry(format!(
        "the source \"{source}\" holds {key}. Start it with a share that leaves this partition out, or, if it is \
         retired, run: hydrant reset TABLE --source {source} --to current"
    ))
}

/// A broker may be behind the others, or the topic be on its way, so it is no mistake in the config yet.
fn no_topic(subscription: &Subscription) -> Error {
    Error::retry(match subscription.named_topic() {
        Some(topic) => format!("Kafka has no topic \"{topic}\"; create it, or fix the name"),
        None => "topicPattern matches no topic that this user may see".into(),
    })
}

pub(crate) fn no_leader(keys: &BTreeSet<String>) -> String {
    format!(
        "no leader answers for {}",
        keys.iter()
            .map(String::as_str)
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// With their leader epochs, by which librdkafka notices a truncation from then on.
pub(crate) fn offsets(assignments: &[Assignment]) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for Assignment {
        partition, next, ..
    } in assignments
    {
        list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(*next))?;
    }
    native::set_leader_epochs(
        &mut list,
        assignments.iter().map(|assignment| assignment.leader_epoch),
    );
    Ok(list)
}
