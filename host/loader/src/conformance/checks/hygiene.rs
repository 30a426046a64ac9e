//! What a plugin leaves behind, in its process and in text.

use std::time::Duration;

use hydrant_abi::message::{Checked, MODE_RUN};
use serde_json::json;

use super::Check;
use crate::conformance::process::ChildProcess;
use crate::conformance::source::{Expected, TestSource};
use crate::conformance::trial::Trial;
use crate::conformance::wire::{Call, FillReply, Request};
use crate::conformance::{CheckResult, Kit, NotPassed, require};

/// A pool that a library keeps for the whole process may grow during these.
const WARM_UP_CONNECTS: usize = 3;
const CONNECTS: usize = 10;

pub const LEAKS: Check = Check {
    name: "leaks",
    claim: "many connects leave no threads or descriptors behind",
    remedy: "in close, stop and join every thread that the firehose started, and drop its sockets and files",
    is_prerequisite: false,
    run: |kit, _| {
        let mut trial = Trial::new(kit)?;
        let mut process = ChildProcess::start(kit)?;
        let mut count_after = |connects| {
            for _ in 0..connects {
                trial.connect(&mut process)?;
                trial.call::<FillReply>(&mut process, Call::Fill { timeout_millis: 10 })?;
                trial.call::<()>(&mut process, Call::Close)?;
            }
            // A thread that has been joined takes a moment to leave the list.
            std::thread::sleep(Duration::from_millis(50));
            CheckResult::Ok([process.count("task")?, process.count("fd")?])
        };
        let (before, after) = (count_after(WARM_UP_CONNECTS)?, count_after(CONNECTS)?);
        ["threads", "descriptors"]
            .into_iter()
            .zip(before.into_iter().zip(after))
            .try_for_each(|(what, (before, after))| {
                require(after < before + CONNECTS / 2, || {
                    format!("{CONNECTS} connects left {} more {what}", after - before)
                })
            })
    },
};

pub const SECRETS_KEPT: Check = Check {
    name: "secrets-kept",
    claim: "no secret shows in logs, errors, positions, origins or the identity",
    remedy: "call Secret::expose only where the secret is sent, and keep it out of URLs that are logged",
    is_prerequisite: false,
    run: |kit, _| {
        let mut trial = Trial::new(kit)?;
        let properties = kit.provider.info.schema["properties"]
            .as_object()
            .into_iter()
            .flatten();
        let marked: Vec<_> = properties
            .filter(|(_, property)| property["writeOnly"] == true)
            .map(|(key, _)| key)
            .collect();
        if marked.is_empty() && trial.source.secrets.is_empty() {
            return Err(NotPassed::Skip("the config has no secret".into()));
        }
        search(kit, &mut trial)?;
        // A wrong secret makes the plugin fail, and error messages are where secrets most often show.
        let mut config = kit.config();
        if let Some(config) = config.as_object_mut() {
            config.extend(
                marked
                    .into_iter()
                    .map(|key| (key.clone(), json!("wrong-secret-${name}"))),
            );
        }
        let mut refused = Trial::unfed(
            kit,
            TestSource::new(kit, &config)?,
            Expected {
                records: Vec::new(),
                is_prefix: false,
            },
        );
        search(kit, &mut refused)
    },
};

fn search(kit: &Kit<'_>, trial: &mut Trial<'_>) -> CheckResult {
    let mut process = ChildProcess::start(kit)?;
    let checked = process.try_call::<Checked>(&Request::Check {
        type_name: kit.provider.info.name.clone(),
        config: trial.source.config.clone(),
    })?;
    let mut work = || {
        process.call::<()>(&trial.connection(MODE_RUN))?;
        trial.commit(&mut process)?;
        trial.read_to_end(&mut process)?;
        CheckResult::Ok(trial.call::<()>(&mut process, Call::Close)?)
    };
    let outcome = work();
    let texts = [
        ("its log", process.log()),
        ("an error", format!("{outcome:?}")),
        ("its identity or a config error", format!("{checked:?}")),
        ("its position", json!(trial.checkpoint).to_string()),
        (
            "an origin",
            trial
                .stored
                .iter()
                .map(|(origin, _)| origin.as_str())
                .collect(),
        ),
    ];
    // A short secret would be found by chance.
    for secret in trial
        .source
        .secrets
        .iter()
        .filter(|secret| secret.len() >= 6)
    {
        for (location, text) in &texts {
            require(!text.contains(secret), || {
                format!("a secret is in {location}")
            })?;
        }
    }
    Ok(())
}
