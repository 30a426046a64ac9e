//! The built program and the built plugins, driven from outside. Tables are read back by the Delta kernel's own scan.

// Here a failed step is a failed test.
#![allow(clippy::unwrap_used)]

mod conformance;
mod druid;
mod files;
mod frozen;
mod plugins;
mod query;
mod receiver;
mod reruns;
mod storm;
mod support;
mod topology;
mod upkeep;
