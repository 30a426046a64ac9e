//! Makes a topology's instances, joins them with channels and gives each a thread.

use std::thread::{self, JoinHandle};

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};
use hydrant_plugin::{Context, Result};

use crate::bolt_task::BoltTask;
use crate::builder::Kind;
use crate::message::{Report, Start};
use crate::output::Route;
use crate::spout_task::SpoutTask;
use crate::{Attempt, Coordinator, Output, Task, Topology};

/// In messages, each of which is a chunk of tuples or a batch's end.
const INBOX_CAPACITY: usize = 16;

/// The running tasks. Dropping this stops and joins them.
pub(crate) struct Tasks {
    pub(crate) coordinators: Vec<Box<dyn Coordinator>>,
    pub(crate) partitions: Vec<PartitionName>,
    /// The master must never wait for a task, so these two are bounded by the batches in flight and not by a capacity.
    pub(crate) spouts: Vec<Sender<Start>>,
    /// With whether the bolt is a committer.
    pub(crate) bolts: Vec<(Sender<Attempt>, bool)>,
    pub(crate) reports: Receiver<Report>,
    threads: Vec<JoinHandle<()>>,
}

pub(crate) struct PartitionName {
    /// In the checkpoint.
    pub(crate) key: String,
    /// In rejects.
    pub(crate) origin: String,
}

impl Tasks {
    pub(crate) fn launch(topology: &Topology, context: &Context) -> Result<Self> {
        let (edges, components) = (topology.edges()?, &topology.components);
        let (to_master, reports) = bounded(
            components
                .iter()
                .map(|component| component.parallelism)
                .sum::<usize>()
                * INBOX_CAPACITY,
        );
        // Declared before the channels, so that on an error it is dropped after them and its threads can end.
        let mut tasks = Self {
            coordinators: Vec::new(),
            partitions: Vec::new(),
            spouts: Vec::new(),
            bolts: Vec::new(),
            reports,
            threads: Vec::new(),
        };
        let channels = components.iter().map(|component| {
            (0..component.parallelism)
                .map(|_| bounded(INBOX_CAPACITY))
                .unzip()
        });
        let (inboxes, receivers): (Vec<Vec<_>>, Vec<Vec<_>>) = channels.unzip();

        for (index, (component, receivers)) in components.iter().zip(receivers).enumerate() {
            let output = |task| {
                let route = |(bolt, routing): &(usize, _)| {
                    Route::new(
                        Clone::clone(routing),
                        &inboxes[*bolt],
                        &component.fields,
                        task,
                    )
                };
                Output::new(
                    component.fields.clone(),
                    edges[index].iter().map(route).collect(),
                )
            };
            let named = |error: hydrant_plugin::Error| error.context(component.title());
            match &component.kind {
                Kind::Spout {
                    coordinator,
                    partition,
                } => {
                    let coordinator = coordinator(&Task { index: 0, context }).map_err(named)?;
                    let new_task = |task| SpoutTask {
                        name: component.title(),
                        partitions: Vec::new(),
                        out: output(task),
                    };
                    let mut spouts: Vec<_> = (0..component.parallelism).map(new_task).collect();
                    for index in 0..coordinator.num_partitions() {
                        let origin = coordinator.partition_name(index);
                        let key = format!("{}:{origin}", component.name);
                        let emitter = partition(&Task { index, context }, &key).map_err(named)?;
                        spouts[index % component.parallelism]
                            .partitions
                            .push((tasks.partitions.len(), emitter));
                        tasks.partitions.push(PartitionName { key, origin });
                    }
                    tasks.coordinators.push(coordinator);
                    for spout in spouts {
                        let ((to_spout, starts), reports) = (unbounded(), to_master.clone());
                        tasks.spouts.push(to_spout);
                        tasks.spawn(&component.name, move || spout.run(starts, reports))?;
                    }
                }
                Kind::Bolt(make) => {
                    let feeds = |from: usize| {
                        edges[from]
                            .iter()
                            .filter(|(bolt, _)| *bolt == index)
                            .count()
                            * components[from].parallelism
                    };
                    let (senders, is_committer) =
                        ((0..index).map(feeds).sum(), component.is_committer);
                    for (task, inbox) in receivers.into_iter().enumerate() {
                        let bolt = make(&Task {
                            index: task,
                            context,
                        })
                        .map_err(named)?;
                        let (name, is_ordered) = (component.title(), component.is_ordered);
                        let bolt = BoltTask {
                            name,
                            bolt,
                            out: output(task),
                            senders,
                            is_committer,
                            is_ordered,
                        };
                        let ((to_bolt, commit_permits), reports) = (unbounded(), to_master.clone());
                        tasks.bolts.push((to_bolt, is_committer));
                        tasks.spawn(&component.name, move || {
                            bolt.run(inbox, commit_permits, reports)
                        })?;
                    }
                }
            }
        }
        Ok(tasks)
    }

    fn spawn(&mut self, name: &str, task: impl FnOnce() + Send + 'static) -> Result<()> {
        self.threads.push(
            thread::Builder::new()
                .name(name.replace('\0', ""))
                .spawn(task)?,
        );
        Ok(())
    }

    pub(crate) fn count(&self) -> usize {
        self.threads.len()
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        (self.spouts, self.bolts, self.reports) =
            (Vec::new(), Vec::new(), crossbeam::channel::never());
        self.threads
            .drain(..)
            .for_each(|thread| drop(thread.join()));
        self.coordinators
            .iter_mut()
            .for_each(|coordinator| coordinator.close());
    }
}
