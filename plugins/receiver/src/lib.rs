//! The type `receiver`: the HTTP APIs of Tranquility's server and of Druid's EventReceiver.
//!
//! A request goes from the `port`, through `routes` and `events`, to the `inbox` of each data source
//! that it names. That spools it, and only then answers and passes it on to the `firehose`.

mod config;
mod entry;
mod events;
mod firehose;
mod inbox;
mod json;
mod pending_reply;
mod port;
mod producers;
mod routes;

hydrant_plugin::export!(firehose::Receiver);
