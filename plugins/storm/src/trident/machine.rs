//! Stage, replace, seal, with no socket, disk or clock.
//!
//! Trident may replay txid N after any or all partitions committed it, with other rows or other
//! routing. It guarantees only that N is final once it commits N+1. So parts are staged, a replay
//! replaces them, and N is sealed only on word that it is final.
//!
//! The `check_*` methods decide and change nothing. [`Machine::apply`] changes and decides
//! nothing, so replaying the spool's events rebuilds the same state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::event::{Event, Hello};
use super::part::{Part, PartHeader};
use super::refusal::Refusal;
use crate::status::{Partition, Txid};

/// Far above any real parallelism. Each partition costs a session in the checkpoint.
const MAX_PARTITIONS: u32 = 4096;
const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(crate) struct Machine {
    durable_state: DurableState,
    open: Option<OpenBatch>,
}

/// All of the state but the staged parts. Straight after a seal that is the whole state, so it is the checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DurableState {
    pub(crate) version: u32,
    live: Option<Deployment>,
    sessions: BTreeMap<u32, Session>,
    pub(crate) sealed: Option<SealedMark>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl DurableState {
    pub(crate) const VERSION: u32 = 1;
}

impl Default for DurableState {
    fn default() -> Self {
        Self {
            version: Self::VERSION,
            live: None,
            sessions: BTreeMap::new(),
            sealed: None,
            unknown: Map::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SealedMark {
    pub(crate) txid: Txid,
    pub(crate) partitions: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Deployment {
    sink: String,
    lineage: String,
    started: u64,
    name: String,
    partitions: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Session {
    id: String,
    newest: Option<PartHeader>,
}

#[derive(Clone, Debug)]
struct OpenBatch {
    txid: Txid,
    writer: Deployment,
    slots: BTreeMap<Partition, Part>,
}

/// A final batch, whole.
#[derive(Debug)]
pub(crate) struct SealedBatch {
    pub(crate) txid: Txid,
    pub(crate) parts: BTreeMap<Partition, Part>,
    /// The state from which to go on once this batch is in the table.
    pub(crate) durable_state: DurableState,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum PartAction {
    /// This very part was accepted before.
    Repeat,
    Stage {
        partition: Partition,
        first_seal: Option<Txid>,
    },
}

/// An id names its deployment's start, so that a retired one is known without a list of all that ever were.
pub(crate) fn session_id(hello: &Hello, random: u128) -> String {
    format!("{}-{}-{random:032x}", hello.started, hello.partition.0)
}

fn start_and_partition(session: &str) -> Option<(u64, u32)> {
    let (started, rest) = session.split_once('-')?;
    Some((started.parse().ok()?, rest.split_once('-')?.0.parse().ok()?))
}

impl Machine {
    pub(crate) fn resume(durable_state: DurableState) -> Self {
        Self {
            durable_state,
            open: None,
        }
    }

    /// The txid that is not final yet, and the partitions that it has parts from.
    pub(crate) fn staged(&self) -> Option<(Txid, impl Iterator<Item = Partition>)> {
        self.open
            .as_ref()
            .map(|open| (open.txid, open.slots.keys().copied()))
    }

    /// The bytes that would stay staged beside a new part of this partition.
    pub(crate) fn staged_bytes_beside(&self, partition: Partition) -> u64 {
        let open = self
            .open
            .iter()
            .filter(|open| Some(&open.writer) == self.durable_state.live.as_ref());
        let others = open
            .flat_map(|open| &open.slots)
            .filter(|(other, _)| **other != partition);
        others.map(|(_, part)| part.body.len() as u64).sum()
    }

    /// The txid that is not final yet, its bytes, and what keeps it from being whole.
    pub(crate) fn describe_staged(&self) -> Option<(Txid, usize, Option<String>)> {
        let open = self.open.as_ref()?;
        Some((
            open.txid,
            open.slots.values().map(|part| part.body.len()).sum(),
            open.defect(),
        ))
    }

    pub(crate) fn check_hello(&self, hello: &Hello) -> Result<(), Refusal> {
        let Hello {
            partition: Partition(partition),
            partitions,
            ..
        } = *hello;
        if partition >= partitions || partitions > MAX_PARTITIONS {
            let rule =
                format!("partition must be below partitions, and that at most {MAX_PARTITIONS}");
            return Err(Refusal::Malformed(format!(
                "{rule}, but they are {partition} and {partitions}"
            )));
        }
        if [&hello.sink, &hello.lineage, &hello.deployment]
            .iter()
            .any(|name| name.len() > MAX_NAME_BYTES)
        {
            return Err(Refusal::Malformed(format!(
                "sink, lineage and deployment are limited to {MAX_NAME_BYTES} bytes"
            )));
        }
        let Some(live) = &self.durable_state.live else {
            return Ok(());
        };
        let age = (hello.started, &hello.deployment).cmp(&(live.started, &live.name));
        if hello.sink != live.sink {
            Err(Refusal::Sink {
                known: live.sink.clone(),
            })
        } else if hello.lineage != live.lineage {
            Err(Refusal::Lineage {
                newest: self.newest_txid(),
            })
        } else if age.is_lt() {
            Err(Refusal::Retired {
                live: live.name.clone(),
            })
        } else if age.is_eq() && partitions != live.partitions {
            Err(Refusal::Malformed(format!(
                "this deployment has {} partitions, not {partitions}",
                live.partitions
            )))
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_part(
        &self,
        session: &str,
        header: &PartHeader,
    ) -> Result<PartAction, Refusal> {
        let (partition, session) = self.session(session)?;
        match session.newest {
            Some(newest) if newest == *header => return Ok(PartAction::Repeat),
            Some(newest) if header.seq <= newest.seq => {
                return Err(Refusal::Stale {
                    seq: header.seq,
                    newest: newest.seq,
                });
            }
            _ => {}
        }
        let txid = header.txid;
        let first_seal = match (self.newest_txid(), &self.open) {
            (None, _) => None,
            (_, Some(open)) if txid == open.txid => None,
            (Some(newest), _) if txid <= newest => return Err(Refusal::Sealed { txid, newest }),
            (Some(newest), _) if !txid.follows(newest) => {
                return Err(Refusal::Gap { txid, newest });
            }
            (_, Some(open)) => Some(open.require_whole(txid)?),
            (_, None) => None,
        };
        Ok(PartAction::Stage {
            partition,
            first_seal,
        })
    }

    /// Returns the txid to seal, if there is anything to do.
    pub(crate) fn check_seal(&self, session: &str, txid: Txid) -> Result<Option<Txid>, Refusal> {
        self.session(session)?;
        match (self.newest_txid(), &self.open) {
            (_, Some(open)) if txid == open.txid => open.require_whole(txid).map(Some),
            (Some(newest), _) if txid > newest => Err(Refusal::Gap { txid, newest }),
            _ => Ok(None),
        }
    }

    /// Takes an event that was judged right in this state.
    pub(crate) fn apply(&mut self, event: Event) -> Option<SealedBatch> {
        match event {
            Event::Opened { hello, session } => {
                let Hello {
                    sink,
                    lineage,
                    deployment: name,
                    started,
                    partition,
                    partitions,
                } = hello;
                let deployment = Some(Deployment {
                    sink,
                    lineage,
                    started,
                    name,
                    partitions,
                });
                if self.durable_state.live != deployment {
                    self.durable_state.live = deployment;
                    self.durable_state.sessions.clear();
                }
                self.durable_state.sessions.insert(
                    partition.0,
                    Session {
                        id: session,
                        newest: None,
                    },
                );
                None
            }
            Event::Staged { partition, part } => {
                let live = self.durable_state.live.as_ref()?;
                self.durable_state.sessions.get_mut(&partition.0)?.newest = Some(part.header);
                // A newer deployment has other partitions, so its replay replaces the batch as a whole.
                let kept = self.open.take().filter(|open| open.writer == *live);
                let fresh = || OpenBatch {
                    txid: part.header.txid,
                    writer: live.clone(),
                    slots: BTreeMap::new(),
                };
                self.open
                    .insert(kept.unwrap_or_else(fresh))
                    .slots
                    .insert(partition, part);
                None
            }
            Event::Sealed { txid } => {
                let open = self.open.take()?;
                self.durable_state.sealed = Some(SealedMark {
                    txid,
                    partitions: open.writer.partitions,
                });
                Some(SealedBatch {
                    txid,
                    parts: open.slots,
                    durable_state: self.durable_state.clone(),
                })
            }
            Event::Reset { keep_staged } => {
                let open = std::mem::take(self).open?;
                if !keep_staged {
                    return None;
                }
                Some(SealedBatch {
                    txid: open.txid,
                    parts: open.slots,
                    durable_state: DurableState::default(),
                })
            }
        }
    }

    fn newest_txid(&self) -> Option<Txid> {
        self.open
            .as_ref()
            .map(|open| open.txid)
            .or(self.durable_state.sealed.map(|mark| mark.txid))
    }

    fn session(&self, id: &str) -> Result<(Partition, &Session), Refusal> {
        let ((started, partition), live) = start_and_partition(id)
            .zip(self.durable_state.live.as_ref())
            .ok_or(Refusal::Fenced)?;
        if started < live.started {
            return Err(Refusal::Retired {
                live: live.name.clone(),
            });
        }
        let session = self
            .durable_state
            .sessions
            .get(&partition)
            .filter(|session| session.id == id);
        Ok((Partition(partition), session.ok_or(Refusal::Fenced)?))
    }
}

impl OpenBatch {
    fn require_whole(&self, asked: Txid) -> Result<Txid, Refusal> {
        self.defect().map_or(Ok(self.txid), |defect| {
            Err(Refusal::Incomplete {
                txid: asked,
                open: self.txid,
                defect,
            })
        })
    }

    /// A batch is whole if every partition of the deployment that wrote it is there, from one attempt.
    fn defect(&self) -> Option<String> {
        let attempts = || self.slots.values().map(|part| part.header.attempt);
        let missing = (0..self.writer.partitions)
            .find(|&partition| !self.slots.contains_key(&Partition(partition)));
        match (missing, attempts().min().zip(attempts().max())) {
            (Some(partition), _) => Some(format!("its partition {partition} never arrived")),
            (None, Some((low, high))) if low != high => {
                Some(format!("its parts come from attempts {low} and {high}"))
            }
            _ => None,
        }
    }
}
