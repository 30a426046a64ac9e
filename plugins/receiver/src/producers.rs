//! Each producer's last sequence number. It follows from the checkpoint and the spool, so it survives a restart.

use std::collections::HashMap;

use hydrant_plugin::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::entry::{Header, Producer};

/// Past this, the one that has been silent longest is forgotten. Every start of a bolt task is a new producer.
const MAX_PRODUCERS: usize = 10_000;
const KEY_PREFIX: &str = "producer:";

#[derive(Clone, Copy, Serialize, Deserialize)]
struct LastRequest {
    seq: i64,
    at: i64,
}

pub(crate) struct Producers(HashMap<String, LastRequest>);

/// Keys of the checkpoint, with null for those to forget.
pub(crate) type CheckpointChanges = Vec<(String, Value)>;

impl Producers {
    pub(crate) fn stored(context: &Context) -> Result<Self> {
        let mut producers = HashMap::new();
        for key in context.keys() {
            producers.extend(
                key.strip_prefix(KEY_PREFIX)
                    .map(String::from)
                    .zip(context.position(key)?),
            );
        }
        Ok(Self(producers))
    }

    pub(crate) fn has_seen(&self, header: &Header) -> bool {
        header
            .producer
            .as_ref()
            .is_some_and(|Producer { id, seq }| self.0.get(id).is_some_and(|last| *seq <= last.seq))
    }

    pub(crate) fn record(&mut self, header: &Header) -> CheckpointChanges {
        let Some(Producer { id, seq }) = &header.producer else {
            return CheckpointChanges::new();
        };
        let mut changes = CheckpointChanges::new();
        if self.0.len() >= MAX_PRODUCERS
            && !self.0.contains_key(id)
            && let Some(silent) = self
                .0
                .iter()
                .min_by_key(|(_, last)| last.at)
                .map(|(id, _)| id.clone())
        {
            self.0.remove(&silent);
            changes.push((format!("{KEY_PREFIX}{silent}"), Value::Null));
        }
        let last = LastRequest {
            seq: *seq,
            at: header.received,
        };
        self.0.insert(id.clone(), last);
        changes.push((format!("{KEY_PREFIX}{id}"), json!(last)));
        changes
    }
}

#[cfg(test)]
#[test]
fn past_the_limit_the_longest_silent_producer_is_forgotten() {
    let header = |id: usize, seq, at| {
        Header::new(
            Default::default(),
            at,
            Some(Producer {
                id: id.to_string(),
                seq,
            }),
        )
    };
    let mut producers = Producers(HashMap::new());
    (0..MAX_PRODUCERS).for_each(|id| drop(producers.record(&header(id, 5, id as i64))));
    assert_eq!(producers.record(&header(0, 6, 20_000)).len(), 1);
    assert_eq!(
        producers.record(&header(MAX_PRODUCERS, 1, 20_001))[0],
        ("producer:1".into(), Value::Null)
    );
    assert_eq!(
        [(0, 6), (0, 7), (1, 5), (2, 4)].map(|(id, seq)| producers.has_seen(&header(id, seq, 0))),
        [true, false, false, true]
    );
}
