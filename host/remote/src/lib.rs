//! Lists and downloads input files from web servers and object stores. It knows nothing of formats or of tables.
//!
//! ```text
//! config --read--> Remote --list--> Object --open--> Download, which is a Read
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `web` | The source `http` |
//! | `cloud` | What `s3`, `google`, `azure` and `azureStorage` share, with a file for each cloud's credentials |
//! | `client` | Sends every request of those, and follows redirects without credentials |
//! | `download` | [`Download`], which fetches parts ahead and goes on after a broken connection |
//! | `failure` | [`Failure`]: whether another try can help |
//! | `password` | Reads a secret from a config, and has it masked from then on |
//! | [`glob`] | Java's and Hadoop's patterns for paths |

mod client;
mod cloud;
mod download;
mod failure;
pub mod glob;
mod password;
mod web;

use std::sync::Arc;

pub use download::Download;
use download::Fetch;
pub use failure::Failure;
use hydrant_config::{Node, substitute};

/// The names of the sources.
pub const TYPES: [&str; 5] = ["http", "s3", "google", "azure", "azureStorage"];

/// How Druid's older firehoses kept copies on disk.
const QUIET_KEYS: [&str; 6] = [
    "fetchTimeout",
    "maxCacheCapacityBytes",
    "maxFetchCapacityBytes",
    "maxFetchRetry",
    "parser",
    "prefetchTriggerBytes",
];

/// The objects that a config names.
pub trait Remote: Send + Sync {
    /// In the order of the config, and under a prefix in that of their names. None comes twice.
    fn list(&self) -> Result<Vec<Object>, Failure>;
}

#[derive(Clone)]
pub struct Object {
    /// Its URL, without any secret.
    pub name: String,
    /// `None` if the config names it, so that nothing has been asked about it yet.
    pub listed: Option<Listed>,
    fetch: Arc<dyn Fetch>,
}

#[derive(Clone)]
pub struct Listed {
    pub size: u64,
    /// In epoch milliseconds.
    pub modified: i64,
    /// It changes whenever the content does.
    pub version: Option<String>,
}

/// Checks a config, and sends no request. `own_keys` are the caller's to read.
pub fn read(
    type_name: &str,
    config: &Node<'_>,
    own_keys: &[&'static str],
) -> Option<Box<dyn Remote>> {
    let substituted = substitute(config)?;
    let config = config.with_value(&substituted).object()?;
    config.ignore(&QUIET_KEYS);
    config.ignore(own_keys);
    config.refuse(&["systemFields"]);
    match type_name {
        "http" => web::read(&config),
        _ => cloud::read(type_name, &config),
    }
}
