//! Changing what is stored. Rollbacks on real Kafka and Storm, and repairs on S3, are in `tests/services`.

mod migrate;
mod reindex;
mod replay;
mod rollback;
mod rows;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, spec};

const LINES: &str = "Content-Type: text/plain\r\n";
const TABLE: &str = "hydrant-data/t";

/// Reads the folder `in`, by the minute, into `user`, `count` and `n`.
fn orders() -> Value {
    let mut job = spec(json!({"type": "local", "baseDir": "in", "filter": "*"}));
    job["dataSchema"]["dimensionsSpec"]["dimensions"] = json!(["user"]);
    job["dataSchema"]["granularitySpec"]["queryGranularity"] = "minute".into();
    job
}

/// A time such as `01:30` is on 6 May 2024.
fn order(time: &str, user: &str, n: impl Into<Value>) -> String {
    let time = if time.len() == 5 {
        format!("2024-05-06T{time}:00Z")
    } else {
        time.into()
    };
    format!("{}\n", json!({"time": time, "user": user, "n": n.into()}))
}

fn loaded(job: &Value, orders: &[String]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", orders.concat());
    sandbox.run(job).succeeds();
    sandbox
}

impl Sandbox {
    fn on_table(&self, command: &str, options: &[&str]) -> Finished {
        self.hydrant(&[&[command, TABLE], options].concat())
    }

    fn on_spec(&self, command: &str, job: &Value, options: &[&str]) -> Finished {
        self.write("other.json", job.to_string());
        self.hydrant(&[&[command, "other.json"], options].concat())
    }

    fn status(&self) -> Value {
        self.on_table("status", &["--json"]).json()
    }

    fn version(&self) -> String {
        self.status()["version"].to_string()
    }

    /// Each stored row's user, count and sum.
    fn orders(&self) -> Value {
        let mut rows = Vec::from_iter(
            self.rows()
                .iter()
                .map(|it| json!([it["user"], it["count"], it["n"]])),
        );
        rows.sort_by_key(Value::to_string);
        rows.into()
    }
}
