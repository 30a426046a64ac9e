//! Finds plugins, loads them and calls them safely.
//!
//! A file is run in this process only after a child process has loaded the same bytes and lived.
//! Whatever a plugin returns is validated before the rest of the host sees it.

mod batch;
pub mod cargo;
mod catalog;
mod config;
pub mod conformance;
mod firehose;
pub mod install;
mod library;
pub mod probe;
mod registry;
pub mod scaffold;
mod search;
mod services;
mod stored_urls;

pub use catalog::{Catalog, Provider};
pub use config::prepare_config;
pub use firehose::{Firehose, State};
pub use library::{Image, Library};
pub use services::{Metrics, Series, Services};
