//! What the table stores of a partition.

use hydrant_plugin::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::Subscription;

/// The keys that start with this name a topic or a pattern for which Kafka had nothing at the first run.
pub(crate) const AWAITED: &str = "awaited:";

pub(crate) fn awaited_key(subscription: &Subscription) -> String {
    format!("{AWAITED}{}", subscription.topics.as_str())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(crate) enum Position {
    At {
        /// Of the next record.
        offset: i64,
        topic_id: Option<String>,
        /// No record before the offset is of a later one.
        leader_epoch: Option<i32>,
    },
    /// Where the partition ended at a time, in epoch milliseconds, at which it had no leader to ask.
    Since {
        since: i64,
        /// Kafka said so itself. Otherwise a leader was only out of reach, and may have gone on writing.
        #[serde(default)]
        leaderless: bool,
    },
    /// Left by `hydrant reset`, which does not connect.
    Marked(StartMark),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum StartMark {
    Earliest,
    Latest,
    AsFirstRun,
}

impl Position {
    /// The table's word on a partition. One that no source has ever held may have a start that a sibling's first run noted.
    pub(crate) fn stored(context: &Context, key: &str) -> Result<Option<Self>> {
        let noted = context.siblings().map(|sibling| sibling.position(key));
        std::iter::once(context.position(key))
            .chain(noted)
            .find_map(Result::transpose)
            .transpose()
    }

    /// For a partition that the table does not know. After the first run it is a new one, and all of it is wanted.
    pub(crate) fn of_unknown(context: &Context, subscription: &Subscription) -> Self {
        let awaited = awaited_key(subscription);
        let is_known = |key: &str| {
            let topic = key.rsplit_once('/').filter(|_| !key.starts_with(AWAITED));
            key == awaited || topic.is_some_and(|(topic, _)| subscription.has_topic(topic))
        };
        let sibling_waited = context
            .siblings()
            .any(|it| matches!(it.position(&awaited), Ok(Some(true))));
        Self::Marked(if context.keys().any(is_known) || sibling_waited {
            StartMark::Earliest
        } else {
            StartMark::AsFirstRun
        })
    }
}
