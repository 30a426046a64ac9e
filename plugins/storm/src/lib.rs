//! Hydrant's plugin for Apache Storm: the table holds each Trident batch once, as Storm finally committed it.
//!
//! It has two types. `storm`, in `trident`, takes batches over HTTP from a real topology, whose end of the protocol is
//! the Java connector in `java/`. `storm-local`, in `local`, runs built-in spouts and bolts on the host's own threads,
//! through the crate in `topology/`. Both post where each batch stands to the board in `status`, which `mirror` copies
//! to ZooKeeper.

mod local;
mod mirror;
mod status;
mod trident;

hydrant_plugin::export!(trident::Storm, hydrant_topology::Embedded<local::Local>);
