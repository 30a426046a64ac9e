//! Hydrant's plugin for Apache Storm: the table holds each Trident batch once, as Storm finally committed it.

mod status;
mod trident;

hydrant_plugin::export!(trident::Storm);
