//! A table at a glance: its size, its freshness, its rate and its health.

use hydrant_base::error::Result;
use hydrant_base::reject::Counters;
use hydrant_base::text::counted;
use hydrant_table::history;
use hydrant_values::time::{self, Millis};
use serde::Serialize;

use crate::data_folder::DataFolder;
use crate::monitor::{Watched, problem};
use crate::query::TableVersion;
use crate::source::{files_set_aside, reads_files};

/// The rate, and whether rejects are news, go by the commits of this long, or by this many if there are more.
const RECENT: Millis = 5 * 60_000;
const MAX_RECENT_COMMITS: usize = 20;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub name: String,
    pub version: u64,
    pub rows: u64,
    pub bytes: u64,
    /// That its rows stand for. `None` if some file does not say.
    pub records: Option<u64>,
    /// Of its oldest and its newest row, in its zone.
    pub first_time: Option<String>,
    pub last_time: Option<String>,
    pub committed_at: Option<String>,
    /// 0 unless a host runs.
    pub records_per_second: f64,
    pub health: Health,
    /// The same in words.
    pub state: String,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// No host writes it, as after a batch job.
    #[default]
    Idle,
    Running,
    Warning,
    Failing,
}

/// `jobs` are those that run in this process, of which more is known.
pub fn of_folder(folder: &DataFolder, jobs: &[Watched]) -> Result<Vec<Overview>> {
    let overviews = folder.all()?.into_iter().map(|(name, table)| {
        table
            .and_then(|it| of_table(&it, jobs))
            .unwrap_or_else(|error| Overview {
                name,
                health: Health::Failing,
                state: error.to_string(),
                ..Overview::default()
            })
    });
    Ok(overviews.collect())
}

pub fn of_table(table: &TableVersion, jobs: &[Watched]) -> Result<Overview> {
    let (zone, extent) = (table.definition.zone(), table.extent()?);
    let (recent, seconds) = recent_records(table)?;
    let is_running = is_running(table)?;
    let (health, state) = health(table, jobs, &recent, is_running)?;
    let newest = history(&table.table, &table.snapshot).next().transpose()?;
    let records = table.files.iter().map(|file| {
        if file.deletion_vector.is_none() {
            file.records()
        } else {
            None
        }
    });
    Ok(Overview {
        name: table.name().into(),
        version: table.snapshot.version,
        rows: table.files.iter().map(|file| file.rows()).sum(),
        bytes: table.files.iter().map(|file| file.size).sum(),
        records: records.sum(),
        first_time: extent.as_ref().map(|it| zone.to_iso(*it.start())),
        last_time: extent.as_ref().map(|it| zone.to_iso(*it.end())),
        committed_at: newest.and_then(|it| it.time).map(time::to_iso),
        records_per_second: if is_running {
            recent.total() as f64 / seconds
        } else {
            0.0
        },
        health,
        state,
    })
}

/// With the seconds in which they came.
fn recent_records(table: &TableVersion) -> Result<(Counters, f64)> {
    let now = time::now();
    let (mut counters, mut since) = (Counters::default(), now - RECENT);
    for (index, entry) in history(&table.table, &table.snapshot).enumerate() {
        let entry = entry?;
        let Some(time) = entry.time.filter(|it| *it > now - RECENT) else {
            break;
        };
        if index == MAX_RECENT_COMMITS || entry.version == 0 {
            since = time;
            break;
        }
        counters += entry.counters.unwrap_or_default();
    }
    Ok((counters, (now - since).max(1000) as f64 / 1000.0))
}

fn is_running(table: &TableVersion) -> Result<bool> {
    for id in table.snapshot.sources()?.keys() {
        if table.table.source(id).lock_holder()?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn health(
    table: &TableVersion,
    jobs: &[Watched],
    recent: &Counters,
    is_running: bool,
) -> Result<(Health, String)> {
    let own = jobs.iter().filter(|job| job.table == table.name());
    if let Some((job, problem)) = own
        .filter_map(|job| Some((job, problem(&job.job_metrics)?)))
        .next()
    {
        return Ok((Health::Failing, format!("{} {problem}", job.source)));
    }
    let mut set_aside = 0;
    for (id, state) in table.snapshot.sources()? {
        if reads_files(&state.type_name) {
            set_aside += files_set_aside(&table.table.source(&id).checkpoint(&state)?).len() as u64;
        }
    }
    Ok(match recent.unparseable + recent.processed_with_error {
        _ if set_aside > 0 => (
            Health::Warning,
            format!("{} set aside", counted(set_aside, "file")),
        ),
        rejects @ 1.. => (Health::Warning, counted(rejects, "new reject")),
        _ if is_running => (Health::Running, "running".into()),
        _ => (Health::Idle, "not running".into()),
    })
}
