//! A fresh source for one check: its config, with every placeholder replaced.

use std::path::PathBuf;

use hydrant_abi::message::{Checked, capability};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::secrets;
use hydrant_config::{Findings, Node, substitute};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::port::ReservedPort;
use super::process::ChildProcess;
use super::proxy::Proxies;
use super::wire::{RecordBytes, Request};
use super::{CheckResult, Kit};
use crate::json::map_texts;
use crate::prepare_config;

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
    _port: ReservedPort,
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

    pub fn check_request(&self, config: &Value) -> Request {
        Request::Check {
            type_name: self.provider.info.name.clone(),
            config: config.clone(),
        }
    }

    /// What the plugin says of a config, unmasked.
    pub fn checked(&self, config: &Value) -> CheckResult<Checked> {
        ChildProcess::start(self)?.call(&self.check_request(config))
    }
}

impl TestSource {
    pub fn new(kit: &Kit<'_>) -> Result<Self> {
        let prepare = || {
            let scratch = TempDir::new()?;
            let dir = scratch.path().join("source");
            std::fs::create_dir(&dir)?;
            let port = ReservedPort::new()?;
            let number = port.address.port();
            let name = format!("kit{}", &uuid::Uuid::new_v4().simple().to_string()[..12]);
            std::io::Result::Ok((
                scratch,
                port,
                [
                    ("dir", dir.display().to_string()),
                    ("port", number.to_string()),
                    ("name", name),
                ],
            ))
        };
        let (scratch, port, values) = prepare().failed_at("cannot set a source up")?;
        let mut config = values.iter().fold(kit.config(), |config, (name, value)| {
            replaced(config, &format!("${{{name}}}"), value)
        });
        // As it stands in a spec.
        config
            .as_object_mut()
            .and_then(|config| config.shift_remove("type"));
        let (findings, mut found) = (Findings::new("the config"), Vec::new());
        let substituted = substitute(&Node::new(&config, "", &findings));
        let proxied = substituted.map(|config| with_proxies(config, &kit.proxies));
        let prepared = proxied.transpose()?.map(|config| {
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
            _port: port,
        })
    }

    pub fn spool_folder(&self) -> PathBuf {
        self.scratch.path().join("table")
    }

    /// Whether a text holds what sets this source apart from the kit's others.
    pub fn is_named_in(&self, text: &str) -> bool {
        // A port's digits may stand anywhere by chance.
        let mut values = self.values.iter();
        values.any(|(name, value)| *name != "port" && text.contains(value))
    }
}

/// Replaces text in every string and key.
pub fn replaced(value: Value, from: &str, to: &str) -> Value {
    map_texts(value, &mut |text| text.replace(from, to))
}

fn with_proxies(config: Value, proxies: &Proxies) -> Result<Value> {
    let mut problem = None;
    let config = map_texts(config, &mut |text| {
        expand_proxies(text, proxies).unwrap_or_else(|error| {
            problem = Some(error.at("${proxy:HOST:PORT}"));
            String::new()
        })
    });
    problem.map_or(Ok(config), Err)
}

fn expand_proxies(text: &str, proxies: &Proxies) -> Result<String> {
    let mut pieces = text.split("${proxy");
    let mut expanded = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (inner, after) = piece
            .split_once('}')
            .ok_or_else(|| Error::usage("its } is missing"))?;
        expanded += &match inner.split_once(':') {
            Some(("", target)) => proxies.address_for(target)?.to_string(),
            Some(("-port", target)) => proxies.address_for(target)?.port().to_string(),
            _ => {
                return Err(Error::usage(format!(
                    "${{proxy{inner}}} is not of that form"
                )));
            }
        };
        expanded += after;
    }
    Ok(expanded)
}
