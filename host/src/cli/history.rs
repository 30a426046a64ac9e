//! `hydrant history`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use hydrant_base::error::Result;
use hydrant_base::text::excerpt;
use hydrant_table::{HistoryEntry, StoredSpec, history};
use hydrant_values::time::to_iso;
use serde::Serialize;
use serde_json::Value;

use super::output::{aligned, print, print_json};
use super::{Global, open_table};

const SHOWN_COMMITS: usize = 30;
const SHOWN_POSITIONS: usize = 3;

#[derive(Args)]
pub struct Arguments {
    /// The table's folder or URL: DATA_DIR/DATA_SOURCE
    table: PathBuf,
    /// Show at most this many commits [default: 30, or all with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print the spec that wrote this version
    #[arg(long, value_name = "VERSION", conflicts_with = "limit")]
    spec: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    version: u64,
    time: Option<String>,
    operation: String,
    source: Option<String>,
    /// Taken in or changed.
    records: Option<u64>,
    /// In the files that it added.
    rows: u64,
    files_removed: usize,
    /// From the first added row's time to just after the last one's.
    interval: Option<String>,
    read: BTreeMap<String, Move>,
    spec_hash: Option<String>,
    /// The version that a rollback restored.
    restored: Option<u64>,
    engine: Option<String>,
}

#[derive(Serialize)]
struct Move {
    from: Value,
    to: Value,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = open_table(&arguments.table)?;
    let snapshot = table.snapshot()?;
    if let Some(version) = arguments.spec {
        return print(&StoredSpec::of_version(&table, version)?.text);
    }
    let lines = history(&table, &snapshot).map(|entry| entry.map(Line::of));
    if global.json {
        let mut lines = lines.take(arguments.limit.unwrap_or(usize::MAX));
        return lines.try_for_each(|line| print_json(&line?));
    }
    let headings = [
        "version",
        "time",
        "operation",
        "source",
        "records",
        "rows",
        "interval",
        "read",
    ];
    let mut cells = vec![headings.map(String::from).to_vec()];
    for line in lines.take(arguments.limit.unwrap_or(SHOWN_COMMITS)) {
        cells.push(line?.cells());
    }
    print(&aligned(&cells))
}

impl Line {
    fn of(entry: HistoryEntry) -> Self {
        let text = |key: &str| entry.info[key].as_str().map(String::from);
        Self {
            version: entry.version,
            time: entry.time.map(to_iso),
            source: text("source"),
            records: entry
                .counters
                .map(|it| it.total())
                .or(entry.info["recordsChanged"].as_u64()),
            rows: entry.rows_added,
            files_removed: entry.files_removed,
            interval: entry
                .times
                .map(|it| [*it.start(), it.end() + 1].map(to_iso).join("/")),
            spec_hash: text("specHash"),
            restored: entry.info["to"].as_u64(),
            read: Move::all(entry.moved),
            operation: entry.operation,
            engine: entry.engine,
        }
    }

    fn cells(self) -> Vec<String> {
        let restored = self.restored.map(|version| format!("version {version}"));
        vec![
            self.version.to_string(),
            self.time.unwrap_or_default(),
            self.operation,
            self.source.unwrap_or_default(),
            self.records.map(|it| it.to_string()).unwrap_or_default(),
            self.rows.to_string(),
            self.interval.unwrap_or_default(),
            restored.unwrap_or_else(|| describe(&self.read)),
        ]
    }
}

impl Move {
    /// A file's position is its `place`. Storm's `state` says no more to a reader than the `txid` beside it.
    fn all(mut moved: BTreeMap<String, [Value; 2]>) -> BTreeMap<String, Self> {
        if moved.contains_key("txid") {
            moved.remove("state");
        }
        let short = |position: Value| position.get("place").cloned().unwrap_or(position);
        let one = |(key, both): (String, [Value; 2])| {
            let [from, to] = both.map(short);
            (key, Self { from, to })
        };
        let moves = moved.into_iter().map(one);
        moves.filter(|(_, it)| it.from != it.to).collect()
    }
}

/// A few of the positions, each as it was and as it is.
pub fn describe_moves(moved: &BTreeMap<String, [Value; 2]>) -> String {
    describe(&Move::all(moved.clone()))
}

fn describe(moves: &BTreeMap<String, Move>) -> String {
    let shown = |position: &Value| match position {
        Value::Null => "the start".into(),
        other => excerpt(other.to_string()),
    };
    let first = moves.iter().take(SHOWN_POSITIONS);
    let mut texts = Vec::from_iter(
        first.map(|(key, it)| format!("{key} from {} to {}", shown(&it.from), shown(&it.to))),
    );
    if moves.len() > SHOWN_POSITIONS {
        texts.push(format!("{} more", moves.len() - SHOWN_POSITIONS));
    }
    texts.join(", ")
}
