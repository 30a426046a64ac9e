//! The type `storm-local`: a topology of built-in parts, described in JSON and run without a JVM.

mod files;
mod filter;
mod fix;

use hydrant_plugin::{Error, Result};
use hydrant_topology::{Grouping, RECORD, Topology, TopologyFactory};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// Runs a transactional topology inside the host: a spout, then a chain of bolts.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Local {
    /// Where tuples come from: {"type": "files", "paths", "batchSize"}.
    spout: Spout,
    /// What is done to them, in order: {"type": "fix", "tags"} or {"type": "filter", "field", "equals"}.
    #[serde(default)]
    bolts: Vec<Bolt>,
    /// How many threads the spout and each bolt have.
    #[serde(default = "one")]
    parallelism: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Spout {
    Files(files::Config),
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Bolt {
    Fix(fix::Config),
    Filter(filter::Filter),
}

fn one() -> usize {
    1
}

impl TopologyFactory for Local {
    const TYPE: &str = "storm-local";

    fn build(&self) -> Result<Topology> {
        let mut topology = Topology::finite();
        let Spout::Files(files) = &self.spout;
        files.add_to(&mut topology).map_err(|error| error.context("spout"))?.parallelism(self.parallelism);
        let (mut last, mut fields) = (files::NAME.to_owned(), vec![RECORD.to_owned()]);
        for (index, bolt) in self.bolts.iter().enumerate() {
            let name = format!("bolts[{index}]");
            let needed = match bolt {
                Bolt::Fix(_) => RECORD,
                Bolt::Filter(filter) => &filter.field,
            };
            if !fields.iter().any(|field| field == needed) {
                return Err(Error::config(format!(
                    "{name}: it reads \"{needed}\", and its tuples have only {}",
                    fields.join(", ")
                )));
            }
            let component = match bolt {
                Bolt::Fix(config) => {
                    let fix = fix::Fix::new(config).map_err(|error| error.context(&name))?;
                    fields = config.tags.values().cloned().collect();
                    topology.bolt(&name, &fields, move |_| Ok(fix.clone()))
                }
                Bolt::Filter(filter) => {
                    let filter = filter.clone();
                    topology.bolt(&name, &fields, move |_| Ok(filter.clone()))
                }
            };
            component.parallelism(self.parallelism).input(&last, Grouping::Shuffle);
            last = name;
        }
        topology.observe(|context| {
            let metrics = context.metrics();
            Ok(Box::new(move |txid, status, _| {
                metrics.gauge(&format!("storm_{}_txid", status.name()), &[], txid as f64)
            }))
        });
        Ok(topology)
    }

    fn self_test() -> Option<Value> {
        Some(json!({"spout": {"type": "files", "paths": ["${dir}"], "batchSize": 3}, "parallelism": 2}))
    }

    fn feed(&self, records: &[Vec<u8>]) -> Result<()> {
        let Spout::Files(files) = &self.spout;
        files.feed(records)
    }
}
