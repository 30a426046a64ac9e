//! Random Trident histories against the machine: whatever fails, is replayed, repeated, late or
//! redeployed, the sealed batches are exactly the attempts that Trident finally committed.

use fastrand::Rng;

use super::event::{Event, Hello};
use super::machine::{DurableState, Machine, PartAction, SealedBatch, session_id};
use super::part::{Part, PartHeader};
use super::refusal::Refusal;
use crate::status::{Partition, Txid};

/// The sequencer, the spool and the table, without their threads.
#[derive(Default)]
struct Host {
    machine: Machine,
    spool: Vec<Vec<u8>>,
    limbo: Vec<(SealedBatch, usize)>,
    checkpoint: Option<(String, usize)>,
    table: Vec<(Txid, Vec<u8>)>,
}

impl Host {
    fn record(&mut self, event: Event) {
        self.spool.push(event.encode().unwrap());
        self.limbo.extend(
            self.machine
                .apply(event)
                .map(|batch| (batch, self.spool.len())),
        );
    }

    fn open(&mut self, hello: Hello) -> Result<String, Refusal> {
        self.machine.check_hello(&hello)?;
        let session = session_id(&hello, self.spool.len() as u128);
        self.record(Event::Opened {
            hello,
            session: session.clone(),
        });
        Ok(session)
    }

    fn put(&mut self, session: &str, part: Part) -> Result<(), Refusal> {
        if let PartAction::Stage {
            partition,
            first_seal,
        } = self.machine.check_part(session, &part.header)?
        {
            first_seal
                .into_iter()
                .for_each(|txid| self.record(Event::Sealed { txid }));
            self.record(Event::Staged { partition, part });
        }
        Ok(())
    }

    fn seal(&mut self, session: &str, txid: u64) -> Result<(), Refusal> {
        self.machine
            .check_seal(session, Txid(txid))?
            .into_iter()
            .for_each(|txid| self.record(Event::Sealed { txid }));
        Ok(())
    }

    fn commit(&mut self, batches: usize) {
        for (batch, floor) in self.limbo.drain(..batches) {
            let mut rows: Vec<u8> = batch
                .parts
                .values()
                .flat_map(|part| part.body.to_vec())
                .collect();
            rows.sort_unstable();
            self.table.push((batch.txid, rows));
            self.checkpoint = Some((serde_json::to_string(&batch.durable_state).unwrap(), floor));
        }
    }

    fn crash(&mut self) {
        let (durable_state, floor) = match &self.checkpoint {
            Some((durable_state, floor)) => (serde_json::from_str(durable_state).unwrap(), *floor),
            None => (DurableState::default(), 0),
        };
        self.machine = Machine::resume(durable_state);
        self.limbo.clear();
        for (position, entry) in self.spool.iter().enumerate().skip(floor) {
            let event = Event::decode(entry.clone().into()).unwrap();
            self.limbo
                .extend(self.machine.apply(event).map(|batch| (batch, position + 1)));
        }
    }
}

fn hello(started: u64, partition: u32, partitions: u32) -> Hello {
    let deployment = format!("topology-{started}");
    Hello {
        sink: "s".into(),
        lineage: "l".into(),
        deployment,
        started,
        partition: Partition(partition),
        partitions,
    }
}

fn part(seq: u64, txid: u64, attempt: u64, rows: &[u8]) -> Part {
    let header = PartHeader {
        seq,
        txid: Txid(txid),
        attempt,
        checksum: crc32fast::hash(rows),
    };
    Part {
        header,
        framing: hydrant_listener::Framing::Lines,
        received: 0,
        body: rows.to_vec().into(),
    }
}

struct Trident {
    random: Rng,
    host: Host,
    started: u64,
    sessions: Vec<String>,
    seq: u64,
    /// Every request that was ever made. The network may deliver any of them again, at any time.
    sent: Vec<(String, Part)>,
    dead_sessions: Vec<String>,
}

impl Trident {
    fn deploy(&mut self) {
        self.started += 1;
        let partitions = self.random.u32(1..5);
        self.dead_sessions.append(&mut self.sessions);
        self.sessions = (0..partitions)
            .map(|p| self.host.open(hello(self.started, p, partitions)).unwrap())
            .collect();
    }

    /// Sends one attempt to the first `reach` partitions in a random order, and returns its rows.
    fn attempt(&mut self, txid: u64, attempt: u64, reach: usize) -> Vec<u8> {
        let mut order: Vec<usize> = (0..self.sessions.len()).collect();
        self.random.shuffle(&mut order);
        let mut rows = Vec::new();
        for partition in order.into_iter().take(reach) {
            self.disturb(txid);
            let share: Vec<u8> = (0..self.random.usize(0..4))
                .map(|_| self.random.u8(..))
                .collect();
            self.seq += 1;
            let request = (
                self.sessions[partition].clone(),
                part(self.seq, txid, attempt, &share),
            );
            self.host.put(&request.0, request.1.clone()).unwrap();
            self.sent.push(request);
            rows.extend(share);
        }
        rows.sort_unstable();
        rows
    }

    fn disturb(&mut self, txid: u64) {
        match self.random.u8(0..12) {
            0 => self.host.crash(),
            1 | 2 => self
                .host
                .commit(self.random.usize(..=self.host.limbo.len())),
            3 => {
                if let Some((session, late)) = self.random.choice(&self.sent) {
                    let _ = self.host.put(session, late.clone());
                }
            }
            4 => {
                if let Some(zombie) = self.random.choice(&self.dead_sessions) {
                    assert!(
                        self.host
                            .put(zombie, part(u64::MAX, txid, 0, b"zombie"))
                            .is_err()
                    );
                    assert!(self.host.seal(zombie, txid).is_err());
                }
            }
            5 => {
                let (partition, partitions) = (
                    self.random.usize(..self.sessions.len()),
                    self.sessions.len(),
                );
                let reopened = self
                    .host
                    .open(hello(self.started, partition as u32, partitions as u32))
                    .unwrap();
                self.dead_sessions
                    .push(std::mem::replace(&mut self.sessions[partition], reopened));
            }
            6 => self.host.seal(&self.sessions[0], txid - 1).unwrap(),
            _ => {}
        }
    }
}

#[test]
fn the_table_holds_each_batch_as_trident_finally_committed_it() {
    for seed in 0..2000 {
        let mut storm = Trident {
            random: Rng::with_seed(seed),
            host: Host::default(),
            started: 0,
            sessions: Vec::new(),
            seq: 0,
            sent: Vec::new(),
            dead_sessions: Vec::new(),
        };
        storm.deploy();
        let first = storm.random.u64(1..1 << 40);
        let mut committed = Vec::new();
        for txid in first..first + 8 {
            let mut attempt = 0;
            while storm.random.bool() {
                let reach = storm.random.usize(..=storm.sessions.len());
                storm.attempt(txid, attempt, reach);
                attempt += 1;
                if storm.random.u8(..4) == 0 {
                    storm.deploy();
                    attempt = 0;
                }
            }
            committed.push((Txid(txid), storm.attempt(txid, attempt, usize::MAX)));
            if storm.random.u8(..8) == 0 {
                storm.deploy();
            }
        }
        storm.host.commit(storm.host.limbo.len());
        assert_eq!(
            storm.host.table,
            committed[..7],
            "seed {seed}: the last batch is not known to be final"
        );
        storm.host.seal(&storm.sessions[0], first + 7).unwrap();
        storm.host.crash();
        storm.host.commit(storm.host.limbo.len());
        assert_eq!(storm.host.table, committed, "seed {seed}");
    }
}

fn kind<T>(outcome: Result<T, Refusal>) -> &'static str {
    outcome.err().map_or("accepted", |refusal| refusal.kind())
}

#[test]
fn a_batch_with_parts_from_two_attempts_is_not_sealed() {
    let mut host = Host::default();
    let sessions = [0, 1].map(|partition| host.open(hello(1, partition, 2)).unwrap());
    host.put(&sessions[0], part(1, 5, 0, b"a")).unwrap();
    assert_eq!(kind(host.seal(&sessions[0], 5)), "incomplete");
    host.put(&sessions[1], part(1, 5, 1, b"b")).unwrap();
    assert_eq!(kind(host.seal(&sessions[0], 5)), "incomplete");
    assert_eq!(
        kind(host.put(&sessions[0], part(2, 6, 0, b"c"))),
        "incomplete"
    );
    assert!(host.limbo.is_empty());
}

#[test]
fn other_rows_under_a_used_seq_are_refused_and_not_acknowledged() {
    let mut host = Host::default();
    let session = host.open(hello(1, 0, 1)).unwrap();
    host.put(&session, part(3, 5, 0, b"a")).unwrap();
    assert_eq!(kind(host.put(&session, part(3, 5, 0, b"a"))), "accepted");
    assert_eq!(kind(host.put(&session, part(3, 5, 0, b"b"))), "stale");
}

#[test]
fn txids_out_of_order_are_refused_with_both_numbers_and_the_way_out() {
    let mut host = Host::default();
    let session = host.open(hello(1, 0, 1)).unwrap();
    assert_eq!(kind(host.seal(&session, 99)), "accepted");
    host.put(&session, part(1, 50, 0, b"a")).unwrap();
    for (txid, expected) in [(49, "sealed"), (52, "gap"), (u64::MAX, "gap")] {
        let refusal = host.put(&session, part(2, txid, 0, b"b")).unwrap_err();
        assert_eq!(refusal.kind(), expected);
        assert!(
            [&txid.to_string(), "50", "hydrant reset"]
                .iter()
                .all(|word| refusal.to_string().contains(word))
        );
    }
    assert_eq!(kind(host.seal(&session, 51)), "gap");
    assert_eq!(
        kind(host.put("no-such-session", part(2, 50, 0, b"b"))),
        "fenced"
    );
}
