//! The type `kafka`. It assigns partitions itself, from the offsets in the table, and joins no group.

mod client;
mod cluster;
mod config;
mod firehose;
mod kit;
mod legacy;
mod message;
mod native;
mod position;
mod properties;
mod reset;
mod start;
mod truncation;
mod watcher;

hydrant_plugin::export!(firehose::Kafka, legacy::Kafka08);
