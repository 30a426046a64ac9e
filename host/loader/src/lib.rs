//! Finds plugins, loads them and calls them safely. It knows nothing of specs or tables.
//!
//! A type's name becomes records in four steps:
//!
//! 1. A [`Catalog`] resolves the name, by `registry.json` or else in the search folders, to a [`Provider`]. What a file
//!    provides is learnt by a [probe]: a child process loads it, so a file that crashes or hangs harms nothing.
//! 2. [`Library::load`] loads the same bytes, an [`Image`], into this process, and checks their layout against the ABI.
//! 3. [`prepare_config`] fits the user's config to the type's JSON Schema, and [`Library::call`] has the plugin check it.
//! 4. [`Firehose::connect`] opens a connection. Each [`Firehose::fill`] lends the buffers of a `Chunk` to the plugin as
//!    the ABI's `Batch`, and takes them back without a copy. The plugin calls the host back through [`Services`].
//!
//! A format takes the same first three steps, and then stands beside the built-in ones as a [`PluginFormat`].
//!
//! Whatever a plugin returns is validated, and secrets are masked in it, before the rest of the host sees it.
//!
//! The other modules stand behind `hydrant plugins`: [`scaffold`] writes a new plugin's project, [`build`] builds one,
//! [`conformance`] tests it and [`install`] puts it into the user's folder.

mod batch;
pub mod build;
mod catalog;
mod config;
pub mod conformance;
mod firehose;
mod format;
pub mod install;
mod interface;
mod json;
mod library;
pub mod probe;
mod provider;
mod registry;
pub mod scaffold;
mod search;
mod services;
mod stored_urls;

pub use catalog::{Catalog, Skipped};
pub use config::{Configured, prepare_config};
pub use firehose::{Firehose, State};
pub use format::PluginFormat;
pub use library::{Image, Library};
pub use provider::{Provider, TypeKind};
pub use services::{Metrics, Series, Services};
