//! Hydrant's plugin for Apache Storm: the table holds each Trident batch once, as Storm finally committed it.

mod local;
mod mirror;
mod status;
mod trident;

hydrant_plugin::export!(trident::Storm, hydrant_topology::Embedded<local::Local>);
