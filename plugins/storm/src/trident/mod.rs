//! The type `storm`: Trident batches over HTTP, by stage, replace, seal.
//!
//! `routes` reads requests, `sequencer` puts them to the pure `machine` and makes its `event`s
//! durable, and `firehose` hands each sealed batch to the host.

mod config;
mod event;
mod feed;
mod firehose;
#[cfg(test)]
mod histories;
mod machine;
mod part;
mod recovery;
mod refusal;
mod routes;
mod sequencer;

pub(crate) use firehose::Storm;
