//! What the tests share.

mod host;
mod libraries;
mod site;
mod table;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use host::{Host, Reply, send, wait_until};
pub use libraries::library;
use serde_json::{Value, json};
pub use site::Site;
use tempfile::TempDir;

/// A working directory and a user's folders of its own, so that no test sees another's files or the real user's.
pub struct Sandbox(TempDir);

pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A spec for the table `t`, which counts records by `id` and sums `n`.
pub fn spec(firehose: Value) -> Value {
    json!({
        "dataSchema": {
            "dataSource": "t",
            "timestampSpec": {"column": "time"},
            "dimensionsSpec": {"dimensions": [{"name": "id", "type": "long"}]},
            "metricsSpec": [{"type": "count", "name": "count"}, {"type": "longSum", "name": "n", "fieldName": "n"}],
            "granularitySpec": {"queryGranularity": "hour", "segmentGranularity": "day"},
        },
        "ioConfig": {"firehose": firehose, "inputFormat": {"type": "json"}},
        "tuningConfig": {"commitPeriod": "PT0.05S"},
    })
}

/// The same as a batch task, which replaces.
pub fn task(firehose: Value) -> Value {
    json!({"type": "index_parallel", "spec": spec(firehose)})
}

/// Lines that [`spec`] reads.
pub fn numbered(ids: impl IntoIterator<Item = i64>) -> String {
    ids.into_iter()
        .map(|id| format!("{{\"time\":\"2024-05-06T07:08:09Z\",\"id\":{id},\"n\":1}}\n"))
        .collect()
}

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn append(&self, name: &str, text: &str) {
        std::fs::File::options()
            .append(true)
            .open(self.path(name))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    }

    /// Puts it away from the plugins that were built beside it. A child copies, so that no test's fork holds it open.
    pub fn copy_program(&self) {
        Finished::of(
            Command::new("cp")
                .arg(env!("CARGO_BIN_EXE_hydrant"))
                .arg(self.path("hydrant")),
        )
        .succeeds();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        libraries::build();
        let mut command = Command::new(env!("CARGO_BIN_EXE_hydrant"));
        command
            .args(arguments)
            .current_dir(self.path(""))
            .env_remove("HYDRANT_PLUGIN_DIR");
        command
            .env("NO_PROXY", "127.0.0.1")
            .env("XDG_DATA_HOME", self.path("share"))
            .env("XDG_CACHE_HOME", self.path("cache"));
        command
    }

    pub fn hydrant(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    pub fn run(&self, spec: &Value) -> Finished {
        self.write("spec.json", spec.to_string());
        self.hydrant(&["run", "spec.json", "--json", "--threads", "3"])
    }

    /// Every stored row of a table, without its null cells, in the order of their JSON texts.
    pub fn rows_of(&self, data_source: &str) -> Vec<Value> {
        table::rows(&self.path("hydrant-data").join(data_source))
    }

    pub fn rows(&self) -> Vec<Value> {
        self.rows_of("t")
    }

    /// Each stored `id` as many times as it was counted, in order.
    pub fn ids(&self) -> Vec<i64> {
        let repeated = |row: &Value| {
            vec![row["id"].as_i64().unwrap(); row["count"].as_u64().unwrap() as usize]
        };
        let mut ids: Vec<_> = self.rows().iter().flat_map(repeated).collect();
        ids.sort_unstable();
        ids
    }

    /// Waits until a running host has stored just these.
    #[track_caller]
    pub fn await_ids(&self, ids: impl IntoIterator<Item = i64>) {
        let (ids, claim) = (
            Vec::from_iter(ids),
            self.path("hydrant-data/t/_delta_log/00000000000000000001.json"),
        );
        wait_until("the rows are there", || {
            claim.exists() && self.ids().len() >= ids.len()
        });
        assert_eq!(self.ids(), ids);
    }

    pub fn rejects(&self) -> Vec<Value> {
        self.hydrant(&["rejects", "hydrant-data/t", "--json"])
            .json_lines()
    }
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("a bug in Hydrant"), "{stderr}");
        Self {
            status: output.status.code(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn succeeds(&self) -> &str {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        &self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.succeeds()).unwrap()
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.succeeds()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Asserts the exit status, and that standard error holds each of the texts.
    #[track_caller]
    pub fn exits(&self, status: i32, texts: &[&str]) {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        for text in texts {
            assert!(
                self.stderr.contains(text),
                "no {text:?} in: {}",
                self.stderr
            );
        }
    }
}
