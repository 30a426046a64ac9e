//! Copies the status board to ZooKeeper, and announces the host's address there.
//!
//! ZooKeeper is never the fence and never the truth. A thread of its own compares the board with what
//! it has written, so an outage delays no batch, and the mirror catches up afterwards.

mod client;
mod sync;

use std::net::IpAddr;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};
use hydrant_plugin::{Error, Result, Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::status::StatusBoard;

/// How long a stop waits for the last statuses to be written.
const STOP_TIME: Duration = Duration::from_secs(1);

#[derive(Deserialize, JsonSchema, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Config {
    /// The servers, as host:port,host:port.
    connect: String,
    /// The node under which statuses and the address go. Give each host of a topology its own.
    #[serde(default = "default_root")]
    root: String,
    /// Who to log in as, by the scheme `digest`. Then only this user can change the mirror's nodes.
    user: Option<String>,
    /// That user's password.
    password: Option<Secret>,
    /// Lets the password go to other machines. ZooKeeper's login does not encrypt it.
    #[serde(default)]
    allow_cleartext: bool,
}

fn default_root() -> String {
    "/stormdruid".into()
}

impl Config {
    pub(crate) fn check(&self) -> Result<()> {
        let has_port = |server: &str| {
            server
                .rsplit_once(':')
                .is_some_and(|(_, port)| port.parse::<u16>().is_ok())
        };
        let is_path = |path: &str| {
            path.split('/')
                .all(|name| !["", ".", ".."].contains(&name) && !name.contains(char::is_control))
        };
        if !self.connect.split(',').all(has_port) {
            Err(Error::config(
                "zookeeper.connect: give host:port, or several with commas; a path goes in \"root\"",
            ))
        } else if !self.root.strip_prefix('/').is_some_and(is_path) {
            Err(Error::config(
                "zookeeper.root: give a path such as \"/stormdruid\"",
            ))
        } else {
            self.check_login()
        }
    }

    fn check_login(&self) -> Result<()> {
        let is_loopback = |server: &str| {
            let host = server.rsplit_once(':').map_or("", |(host, _)| host.trim());
            let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
            host == "localhost" || address.is_ok_and(|it| it.to_canonical().is_loopback())
        };
        match (&self.user, &self.password) {
            (None, None) => Ok(()),
            (Some(user), _) if user.is_empty() || user.contains(':') => {
                Err(Error::config("zookeeper.user: give a name without a colon"))
            }
            (None, _) | (_, None) => Err(Error::config(
                "zookeeper: give both \"user\" and \"password\"",
            )),
            _ if self.allow_cleartext || self.connect.split(',').all(is_loopback) => Ok(()),
            _ => Err(Error::config(
                "zookeeper.password: it would go to other machines in the clear; connect through a tunnel on loopback, \
                 or set \"allowCleartext\": true beside it if the network is private",
            )),
        }
    }

    /// As the scheme `digest` takes it.
    fn login(&self) -> Option<String> {
        let (user, password) = self.user.as_ref().zip(self.password.as_ref())?;
        Some(format!("{user}:{}", password.expose()))
    }
}

/// The data of the ephemeral node `<root>/host`.
#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub(crate) struct Announcement {
    pub(crate) url: String,
    /// A host never takes the node from one that claimed the source after it.
    pub(crate) epoch: u64,
}

/// Runs until it is dropped.
pub(crate) struct Mirror {
    stop: Option<Sender<()>>,
    /// Disconnects when the thread ends.
    ended: Receiver<()>,
    thread: Option<JoinHandle<()>>,
}

impl Mirror {
    pub(crate) fn start(
        config: &Config,
        board: StatusBoard,
        announcement: Option<Announcement>,
    ) -> Result<Self> {
        let (stop, stopped) = bounded(0);
        let (alive, ended) = bounded(0);
        let config = config.clone();
        let thread = thread::Builder::new()
            .name("mirror".into())
            .spawn(move || {
                sync::run(&config, &board, announcement.as_ref(), &stopped);
                drop(alive);
            })?;
        Ok(Self {
            stop: Some(stop),
            ended,
            thread: Some(thread),
        })
    }
}

impl Drop for Mirror {
    /// A thread that waits for a frozen server is left to end at its call's deadline. It uses nothing of the host's.
    fn drop(&mut self) {
        self.stop = None;
        if self.ended.recv_timeout(STOP_TIME) != Err(RecvTimeoutError::Timeout) {
            drop(self.thread.take().map(JoinHandle::join));
        }
    }
}
