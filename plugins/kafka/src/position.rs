//! Where to go on in a partition, and whether Kafka still has that place.

use hydrant_plugin::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use crate::cluster::{self, Partition};
use crate::config::{Config, Subscription};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(crate) enum Position {
    At {
        /// Of the next record.
        offset: i64,
        topic_id: Option<String>,
    },
    /// Left by `hydrant reset`, which does not connect.
    Marked(Mark),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mark {
    Earliest,
    Latest,
    AsFirstRun,
}

impl Position {
    pub(crate) fn at(partition: &Partition, offset: i64) -> Self {
        Self::At { offset, topic_id: partition.topic_id.clone() }
    }

    /// The table's word on a partition. One that no source has ever held may have a start that a sibling's first run noted.
    pub(crate) fn stored(context: &Context, key: &str) -> Result<Option<Self>> {
        let noted = context.siblings().map(|sibling| sibling.position(key));
        std::iter::once(context.position(key)).chain(noted).find_map(Result::transpose).transpose()
    }

    /// For a partition that the table does not know. After the first run it is a new one, and all of it is wanted.
    pub(crate) fn of_unknown(context: &Context, subscription: &Subscription) -> Self {
        let mut topics = context.keys().filter_map(|key| Some(key.rsplit_once('/')?.0));
        Self::Marked(if topics.any(|topic| subscription.has_topic(topic)) { Mark::Earliest } else { Mark::AsFirstRun })
    }

    pub(crate) fn resolve(self, partition: &Partition, config: &Config) -> Result<i64> {
        let Partition { key, oldest, end, .. } = partition;
        let problem = match self {
            Self::Marked(Mark::Earliest) => return Ok(*oldest),
            Self::Marked(Mark::AsFirstRun) if config.use_earliest_offset => return Ok(*oldest),
            Self::Marked(_) => return Ok(*end),
            Self::At { topic_id: Some(id), .. } if partition.topic_id.as_ref().is_some_and(|now| *now != id) => {
                format!("{key}: the topic was deleted and made again, or this is another cluster")
            }
            Self::At { offset, .. } if offset < *oldest => {
                format!("{key}: Kafka has dropped the offsets {offset} to {}, which were never read", oldest - 1)
            }
            Self::At { offset, .. } if offset > *end => match cluster::high_watermark(config, partition)? {
                written if offset <= written => return Ok(offset),
                written => format!(
                    "{key}: the table is at offset {offset}, and the partition ends at {written}; Kafka has lost records"
                ),
            },
            Self::At { offset, .. } => return Ok(offset),
        };
        if config.reset_offset_automatically {
            tracing::warn!("{problem}; going on from offset {oldest}, as resetOffsetAutomatically says");
            return Ok(*oldest);
        }
        Err(Error::stop(format!(
            "{problem}. To go on from its oldest record, run: hydrant reset TABLE --to '{{\"{key}\": \"earliest\"}}'; \
             for all such partitions, set resetOffsetAutomatically"
        )))
    }
}
