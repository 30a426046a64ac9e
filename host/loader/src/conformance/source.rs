//! A fresh source for one check: its config, and the records that are put into it.

use std::io::Write;
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;

use hydrant_abi::message::capability;
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::secrets;
use hydrant_base::text::excerpt;
use hydrant_config::{Findings, Node, substitute};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::process::ChildProcess;
use super::wire::{RecordBytes, Request};
use super::{CheckResult, Kit, NotPassed};
use crate::json::map_texts;
use crate::prepare_config;
use crate::probe::wait_at_most;

/// A feed does many of the plugin's steps in one call.
const FEED_TIMEOUT_FACTOR: u32 = 4;

/// What a source must give.
#[derive(Clone)]
pub struct Expected {
    pub records: Vec<RecordBytes>,
    /// The source goes on after these.
    pub is_prefix: bool,
}

pub struct TestSource {
    pub config: Value,
    pub secrets: Vec<String>,
    /// What stands for each of the config's placeholders.
    pub values: [(&'static str, String); 3],
    scratch: TempDir,
}

/// A feed that is under way. Dropping it ends it.
pub struct RunningFeed {
    feeder: Feeder,
    timeout: std::time::Duration,
}

enum Feeder {
    Plugin {
        reply: Option<JoinHandle<Result<bool>>>,
        socket: UnixStream,
    },
    Command {
        process: Child,
        log: NamedTempFile,
    },
}

pub fn numbered(ids: std::ops::Range<u32>) -> Vec<RecordBytes> {
    ids.map(|id| RecordBytes::new(format!(r#"{{"time":"2024-01-01T00:00:00Z","id":{id}}}"#)))
        .collect()
}

impl Kit<'_> {
    /// With its placeholders.
    pub fn config(&self) -> Value {
        self.settings
            .config
            .as_ref()
            .or(self.provider.info.self_test.as_ref())
            .cloned()
            .unwrap_or(json!({}))
    }

    /// Whether input is pushed to the firehose, which must then be running while it is fed.
    pub fn is_pushed(&self) -> bool {
        self.provider.requires(capability::SPOOL)
    }
}

impl TestSource {
    pub fn new(kit: &Kit<'_>, config: &Value) -> Result<Self> {
        let prepare = || {
            let scratch = TempDir::new()?;
            let dir = scratch.path().join("source");
            std::fs::create_dir(&dir)?;
            let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
            let name = format!("kit{}", &uuid::Uuid::new_v4().simple().to_string()[..12]);
            std::io::Result::Ok((
                scratch,
                [
                    ("dir", dir.display().to_string()),
                    ("port", port.to_string()),
                    ("name", name),
                ],
            ))
        };
        let (scratch, values) = prepare().failed_at("cannot set a source up")?;
        let mut config = values.iter().fold(config.clone(), |config, (name, value)| {
            replaced(config, &format!("${{{name}}}"), value)
        });
        // As it stands in a spec.
        config
            .as_object_mut()
            .and_then(|config| config.shift_remove("type"));
        let (findings, mut found) = (Findings::new("the config"), Vec::new());
        let prepared = substitute(&Node::new(&config, "", &findings)).map(|config| {
            prepare_config(
                &Node::new(&config, "", &findings),
                &kit.provider.info.schema,
                &mut |secret| found.push(secret.to_owned()),
            )
        });
        found.iter().for_each(|secret| secrets::remember(secret));
        Ok(Self {
            config: findings.conclude(prepared)?,
            secrets: found,
            values,
            scratch,
        })
    }

    pub fn spool_folder(&self) -> PathBuf {
        self.scratch.path().join("table")
    }

    pub fn feed(&self, kit: &Kit<'_>, records: &[RecordBytes]) -> Result<RunningFeed> {
        let request = Request::Feed {
            type_name: kit.provider.info.name.clone(),
            config: self.config.clone(),
            records: records.into(),
        };
        self.change(kit, kit.settings.feed.as_deref(), records, request)
    }

    /// Drops all but the last record. False if there is no way to.
    pub fn trim(&self, kit: &Kit<'_>) -> CheckResult<bool> {
        let request = Request::Trim {
            type_name: kit.provider.info.name.clone(),
            config: self.config.clone(),
        };
        self.change(kit, kit.settings.trim.as_deref(), &[], request)?
            .finish()
    }

    /// By the user's command, or else by the plugin.
    fn change(
        &self,
        kit: &Kit<'_>,
        command: Option<&str>,
        input: &[RecordBytes],
        request: Request,
    ) -> Result<RunningFeed> {
        let timeout = kit.settings.timeout * FEED_TIMEOUT_FACTOR;
        let feeder = if let Some(command) = command {
            self.run_command(command, input)
                .failed_at("cannot run the command")?
        } else {
            let mut process = ChildProcess::with_timeout(&kit.settings.library, timeout)?;
            Feeder::Plugin {
                socket: process.socket()?,
                reply: Some(std::thread::spawn(move || process.call(&request))),
            }
        };
        Ok(RunningFeed { feeder, timeout })
    }

    fn run_command(&self, command: &str, records: &[RecordBytes]) -> std::io::Result<Feeder> {
        let (mut lines, log) = (NamedTempFile::new()?, NamedTempFile::new()?);
        lines.write_all(
            &records
                .iter()
                .flat_map(|record| record.bytes().into_iter().chain(*b"\n"))
                .collect::<Vec<_>>(),
        )?;
        let mut shell = Command::new("sh");
        shell
            .args(["-c", command])
            .envs(self.values.clone())
            .process_group(0);
        let process = shell
            .stdin(lines.reopen()?)
            .stdout(Stdio::null())
            .stderr(log.reopen()?)
            .spawn()?;
        Ok(Feeder::Command { process, log })
    }
}

impl RunningFeed {
    pub fn is_over(&mut self) -> bool {
        match &mut self.feeder {
            Feeder::Plugin { reply, .. } => reply.as_ref().is_none_or(JoinHandle::is_finished),
            Feeder::Command { process, .. } => !matches!(process.try_wait(), Ok(None)),
        }
    }

    /// Waits for the end. False if the plugin has no feed.
    pub fn finish(mut self) -> CheckResult<bool> {
        let outcome = match &mut self.feeder {
            Feeder::Plugin { reply, .. } => reply
                .take()
                .and_then(|reply| reply.join().ok())
                .unwrap_or(Err(Error::failed("it was lost"))),
            Feeder::Command { process, log } => {
                match wait_at_most(process, self.timeout).map_err(Error::failed)? {
                    Some(status) if status.success() => Ok(true),
                    Some(status) => Err(Error::failed(format!(
                        "{status}: {}",
                        excerpt(std::fs::read(log).unwrap_or_default().trim_ascii())
                    ))),
                    None => Err(Error::failed("it did not end")),
                }
            }
        };
        outcome.map_err(|error| {
            NotPassed::FeedFailed(format!("the source could not be set up: {error}"))
        })
    }
}

impl Drop for RunningFeed {
    fn drop(&mut self) {
        match &mut self.feeder {
            Feeder::Plugin { reply, socket } => {
                let _ = socket.shutdown(Shutdown::Both);
                let _ = reply.take().map(JoinHandle::join);
            }
            Feeder::Command { process, .. } => {
                if matches!(process.try_wait(), Ok(None)) {
                    // The whole pipeline, which is in the shell's own process group.
                    let _ = Command::new("sh")
                        .args(["-c", &format!("kill -KILL -{}", process.id())])
                        .status();
                    let _ = process.wait();
                }
            }
        }
    }
}

/// Replaces text in every string and key.
pub fn replaced(value: Value, from: &str, to: &str) -> Value {
    map_texts(value, &mut |text| text.replace(from, to))
}
