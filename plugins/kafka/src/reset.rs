//! What `hydrant reset --to` means for Kafka.

use std::collections::BTreeMap;

use hydrant_plugin::{Context, Error, Reset, ResetPlan, Result};
use serde::Deserialize;
use serde_json::json;

use crate::position::{AWAITED, Position, StartMark};

const USAGE: &str = r#"--to takes earliest, latest, current, or partitions such as {"orders/0": 42, "orders/1": "earliest"}"#;

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Target {
    Offset(u64),
    StartMark(StartMark),
}

pub(crate) fn plan(request: &Reset, context: &Context) -> Result<ResetPlan> {
    let partitions = || context.keys().filter(|key| !key.starts_with(AWAITED));
    let own = || partitions().filter(|key| !context.siblings().any(|sibling| sibling.holds(key)));
    let all = |mark| {
        own()
            .map(|key| (key.to_owned(), Target::StartMark(mark)))
            .collect()
    };
    let targets: BTreeMap<String, Target> = match request.to.as_deref() {
        Some("current") => return Ok(ResetPlan::default().step("Keep every position.")),
        None => all(StartMark::AsFirstRun),
        Some("earliest") => all(StartMark::Earliest),
        Some("latest") => all(StartMark::Latest),
        Some(json) => serde_json::from_str(json).map_err(|_| Error::config(USAGE))?,
    };
    let mut plan = ResetPlan::default();
    for (key, target) in targets {
        if !own().any(|known| known == key) {
            return Err(Error::config(format!(
                "--to: this source has no partition \"{key}\"; `hydrant status` lists them"
            )));
        }
        let (position, description) = match target {
            Target::Offset(offset) => (
                Position::At {
                    offset: offset.try_into()?,
                    topic_id: None,
                    leader_epoch: None,
                },
                format!("offset {offset}"),
            ),
            Target::StartMark(mark @ StartMark::Earliest) => {
                (Position::Marked(mark), "its oldest record".into())
            }
            Target::StartMark(mark @ StartMark::Latest) => (
                Position::Marked(mark),
                "where it ends at the next start".into(),
            ),
            Target::StartMark(mark @ StartMark::AsFirstRun) => (
                Position::Marked(mark),
                "where useEarliestOffset says".into(),
            ),
        };
        plan = plan
            .step(format!("Read {key} from {description}."))
            .position(key, json!(position));
    }
    Ok(plan.step("Keep all rows, so records that are read again count twice."))
}
