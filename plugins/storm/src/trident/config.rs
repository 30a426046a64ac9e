//! The config of the type `storm`.

use hydrant_listener::Settings;
use hydrant_plugin::Secret;
use schemars::JsonSchema;
use serde::Deserialize;

/// Takes Apache Storm Trident batches over HTTP, exactly once.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    /// The host and port to listen on. Any address but loopback needs a token.
    pub(crate) listen: String,
    /// What senders must give as a bearer token.
    pub(crate) token: Option<Secret>,
    /// The largest body of one partition of one batch. At most 1 GiB.
    pub(crate) max_part_bytes: usize,
    /// How many bytes of final batches may wait for the table before senders get 503.
    pub(crate) max_spool_bytes: u64,
    /// Where to mirror each batch's status and announce this host: {"connect", "root"}.
    pub(crate) zookeeper: Option<crate::mirror::Config>,
    /// The URL that is announced in ZooKeeper. By default it follows from listen.
    pub(crate) advertise: Option<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:8210".into(),
            token: None,
            max_part_bytes: 64 << 20,
            max_spool_bytes: 256 << 20,
            zookeeper: None,
            advertise: None,
        }
    }
}

impl Config {
    pub(crate) fn listener(&self) -> Settings {
        Settings {
            listen: self.listen.clone(),
            token: self.token.clone(),
            max_body_bytes: self.max_part_bytes,
            max_body_setting: "maxPartBytes",
        }
    }
}
