//! Where a task's tuples go: to the tasks downstream, by their groupings, or else into the batch's records.

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use crossbeam::channel::Sender;
use hydrant_plugin::{Error, Result};
use serde::Serialize;

use crate::message::{BatchResult, Body, Message, Reject};
use crate::tuple::{Anchor, Chunk};
use crate::{Attempt, Tuple, Value};

/// Takes what a spout or a bolt emits.
pub struct Output {
    fields: Arc<[String]>,
    routes: Vec<Route>,
    /// Used if nothing is downstream.
    records: Chunk,
    attempt: Attempt,
    result: BatchResult,
    pub(crate) anchor: Anchor,
    pub(crate) has_emitted: bool,
}

/// A [`Grouping`](crate::Grouping) with its fields found.
#[derive(Clone)]
pub(crate) enum Routing {
    Shuffle,
    Fields(Vec<usize>),
    Global,
    All,
}

/// To one bolt.
pub(crate) struct Route {
    routing: Routing,
    /// Each task's inbox, and what is gathered for it.
    tasks: Vec<(Sender<Message>, Chunk)>,
    /// Under a shuffle, the task that gets the next chunk.
    next_task: usize,
}

impl Route {
    pub(crate) fn new(
        routing: Routing,
        inboxes: &[Sender<Message>],
        fields: &Arc<[String]>,
        first_task: usize,
    ) -> Self {
        let tasks: Vec<_> = inboxes
            .iter()
            .map(|inbox| (inbox.clone(), Chunk::new(fields.clone())))
            .collect();
        Self {
            routing,
            next_task: first_task % tasks.len(),
            tasks,
        }
    }

    #[inline]
    fn push(&mut self, values: &[Value<'_>], anchor: Anchor, attempt: Attempt) {
        let one = |task| task..task + 1;
        let tasks = match &self.routing {
            Routing::Shuffle => one(self.next_task),
            Routing::Fields(fields) => {
                one(hash(fields.iter().map(|&field| values[field])) % self.tasks.len())
            }
            Routing::Global => one(0),
            Routing::All => 0..self.tasks.len(),
        };
        for task in tasks {
            let chunk = &mut self.tasks[task].1;
            chunk.push(values, anchor);
            if chunk.is_full() {
                self.send_gathered(task, attempt);
            }
        }
    }

    fn send_gathered(&mut self, task: usize, attempt: Attempt) {
        let (inbox, chunk) = &mut self.tasks[task];
        if chunk.len() > 0 {
            // A task is gone only when the topology is closing.
            let _ = inbox.send(Message {
                attempt,
                body: Body::Tuples(chunk.take()),
            });
            self.next_task = (self.next_task + 1) % self.tasks.len();
        }
    }
}

fn hash<'a>(values: impl Iterator<Item = Value<'a>>) -> usize {
    let mut hasher = DefaultHasher::new();
    values.for_each(|value| match value {
        Value::Null => {}
        Value::Bytes(bytes) => hasher.write(bytes),
        Value::Long(number) => hasher.write_i64(number),
        Value::Double(number) => hasher.write_u64(number.to_bits()),
    });
    hasher.finish() as usize
}

impl Output {
    /// Emits one value for each field that the component declared.
    #[inline]
    pub fn emit(&mut self, values: &[Value<'_>]) -> Result<()> {
        if values.len() != self.fields.len() {
            return Err(Error::stop(format!(
                "it emitted {} values for the fields {}",
                values.len(),
                self.fields.join(", ")
            )));
        }
        self.has_emitted = true;
        if self.routes.is_empty() {
            self.records.push(values, self.anchor);
        }
        self.routes
            .iter_mut()
            .for_each(|route| route.push(values, self.anchor, self.attempt));
        Ok(())
    }

    /// For a spout: emits a tuple with its position in the partition, such as its line, which a reject then names.
    #[inline]
    pub fn emit_at(&mut self, position: u64, values: &[Value<'_>]) -> Result<()> {
        self.anchor.position = Some(position);
        self.emit(values)
    }

    /// Keeps a tuple that cannot be read as one of the table's rejects. The batch goes on.
    pub fn reject(&mut self, tuple: Tuple<'_>, reason: impl Into<String>) {
        let bytes = tuple.record(&mut Vec::new()).to_vec();
        self.result.rejects.push(Reject {
            bytes,
            reason: reason.into(),
            anchor: tuple.anchor,
        });
    }

    /// The same for a part of the tuple at hand, such as one of several messages.
    pub fn reject_bytes(&mut self, bytes: &[u8], reason: impl Into<String>) {
        self.result.rejects.push(Reject {
            bytes: bytes.into(),
            reason: reason.into(),
            anchor: self.anchor,
        });
    }

    /// For a bolt: stores a state with this batch's rows, where [`Context::position`](hydrant_plugin::Context::position)
    /// finds it at the next start. The key must not be `txid`, nor start with a spout's name and a colon.
    pub fn store(&mut self, key: impl Into<String>, state: impl Serialize + Send + 'static) {
        self.result
            .states
            .push((key.into(), Box::new(move || serde_json::to_value(state))));
    }

    pub(crate) fn new(fields: Arc<[String]>, routes: Vec<Route>) -> Self {
        Self {
            records: Chunk::new(fields.clone()),
            fields,
            routes,
            attempt: Attempt {
                txid: 0,
                attempt: 0,
            },
            result: BatchResult::default(),
            anchor: Anchor::default(),
            has_emitted: false,
        }
    }

    /// Drops whatever a failed attempt left.
    pub(crate) fn begin(&mut self, attempt: Attempt) {
        let gathered = self
            .routes
            .iter_mut()
            .flat_map(|route| &mut route.tasks)
            .map(|(_, chunk)| chunk);
        gathered
            .chain([&mut self.records])
            .filter(|chunk| chunk.len() > 0)
            .for_each(|chunk| drop(chunk.take()));
        self.attempt = attempt;
        self.result = BatchResult::default();
        self.has_emitted = false;
    }

    /// Ends the batch downstream, and returns this task's part of its result.
    pub(crate) fn end(&mut self, is_stop: bool) -> BatchResult {
        for route in &mut self.routes {
            for task in 0..route.tasks.len() {
                route.send_gathered(task, self.attempt);
                let _ = route.tasks[task].0.send(Message {
                    attempt: self.attempt,
                    body: Body::End { is_stop },
                });
            }
        }
        let records = (self.records.len() > 0).then(|| self.records.take());
        BatchResult {
            records: records.into_iter().collect(),
            ..std::mem::take(&mut self.result)
        }
    }
}
