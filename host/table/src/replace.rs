//! What a replace removes and what it keeps, and when it must not go ahead.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use super::actions::{self, Action, Add};
use super::columns::Schema;
use super::commit::Precondition;
use super::provenance::{self, sources_within};
use super::segments::segments_of;
use super::{
    Column, DataFile, MergeLimits, SegmentChange, Snapshot, Statistics, Table, kernel, names,
};
use hydrant_base::error::{Error, Result};
use hydrant_spec::{Job, MetricInput, Role, TIME_COLUMN};
use hydrant_transform::key;
use hydrant_values::time::{self, Granularity, Millis, STORABLE};

/// A job's replace, at its end.
pub struct Replace<'a> {
    pub job: &'a Job,
    /// The table's columns, with those that the new files bring.
    pub schema: &'a Schema,
    pub limits: MergeLimits<'a>,
}

/// A replace, worked out against one version.
pub(crate) struct Replacement {
    pub actions: Vec<Action>,
    /// Whether it writes some stored rows again, because their file reaches beyond the intervals.
    pub keeps_rows: bool,
    pub changes: Vec<SegmentChange>,
}

/// How much of a file lies within the intervals that are replaced.
#[derive(Default)]
struct Share {
    rows_inside: u64,
    rows_outside: u64,
    records_inside: u64,
    records_outside: u64,
}

/// Which part of the table is replaced.
struct Scope<'a> {
    granularity: Granularity,
    /// The segments that the new files lie in.
    written: BTreeSet<Millis>,
    /// All time, if the spec gives none.
    intervals: &'a [Range<Millis>],
    /// Whether segments without new rows are replaced too.
    takes_all_segments: bool,
}

impl Scope<'_> {
    /// A segment of the scope that a file may have rows in, and whether it lies in no other.
    fn segment_of(&self, file: &Add) -> Option<(Millis, bool)> {
        let (first, last) =
            segments_of(file, self.granularity).unwrap_or((STORABLE.start, STORABLE.end - 1));
        let span = first..self.granularity.bucket(last).end;
        let written = self.written.range(first..=last.max(first)).next().copied();
        let is_dropped =
            self.takes_all_segments && self.intervals.iter().any(|it| overlap(it, &span));
        written
            .or(is_dropped.then_some(first))
            .map(|segment| (segment, first == last))
    }

    fn may_reach(&self, file: &Add) -> bool {
        self.intervals
            .iter()
            .any(|interval| overlap(interval, &times_of(file)))
    }

    fn holds(&self, times: &Range<Millis>) -> bool {
        self.intervals
            .iter()
            .any(|interval| interval.start <= times.start && times.end <= interval.end)
    }

    fn holds_time(&self, time: Millis) -> bool {
        self.intervals
            .iter()
            .any(|interval| interval.contains(&time))
    }
}

impl Table {
    /// The actions that put `files` in the place of what is stored. `begun` is the version at which reading began.
    pub(crate) fn replacement(
        &self,
        snapshot: &Snapshot,
        begun: u64,
        files: &[DataFile],
        replace: &Replace<'_>,
    ) -> Result<Replacement> {
        let (job, rules) = (replace.job, &replace.job.replace);
        let granularity = snapshot.definition()?.segment_granularity;
        let scope = Scope {
            granularity,
            written: files.iter().map(|file| file.segment).collect(),
            intervals: if rules.intervals.is_empty() {
                &[STORABLE]
            } else {
                &rules.intervals
            },
            takes_all_segments: rules.drops_existing && !rules.intervals.is_empty(),
        };
        if Precondition::NoNewRows.applies() {
            self.check_no_new_rows(begun + 1..snapshot.version + 1, &scope)?;
        }
        let mut changes = BTreeMap::new();
        let blank = |segment| SegmentChange::of(granularity.bucket(segment));
        for file in files {
            let change = changes
                .entry(file.segment)
                .or_insert_with(|| blank(file.segment));
            change.records_after += file.add.records().unwrap_or(file.rows);
        }
        let counting = counting_columns(snapshot, job)?;
        let (mut removed, mut untagged) = (Vec::new(), BTreeMap::<_, HashSet<_>>::new());
        let version = if Precondition::FreshRemoves.applies() {
            snapshot.version
        } else {
            begun
        };
        for file in kernel::live_files(&*self.storage, version)? {
            let Some((segment, is_in_one)) = scope.segment_of(&file) else {
                continue;
            };
            if !is_in_one {
                let problem = "another program wrote this file during the replace, so nothing was changed; run it again";
                return Err(Error::failed(problem).at(self.storage.path_of(&file.path)));
            }
            // It was empty when the job began, so the job took records from beyond its intervals.
            if rules
                .widened
                .iter()
                .any(|widened| overlap(widened, &times_of(&file)))
            {
                return Err(raced(segment));
            }
            let share = self.share(&file, &scope, &counting)?;
            let change = changes.entry(segment).or_insert_with(|| blank(segment));
            change.records_before += share.records_inside + share.records_outside;
            change.records_after += share.records_outside;
            change.rows_removed += share.rows_inside;
            if share.rows_inside > 0 {
                match file.spans() {
                    Some(spans) => change
                        .sources
                        .extend(sources_within(&spans, scope.intervals)),
                    None => drop(
                        untagged
                            .entry(segment)
                            .or_default()
                            .insert(file.path.clone()),
                    ),
                }
                removed.push((file, share));
            }
        }
        let (segments, groups): (Vec<_>, Vec<_>) = untagged.into_iter().unzip();
        for (segment, sources) in segments
            .into_iter()
            .zip(self.trace_sources(snapshot, groups)?)
        {
            changes
                .entry(segment)
                .or_insert_with(|| blank(segment))
                .sources
                .extend(sources);
        }
        changes
            .retain(|segment, change| scope.written.contains(segment) || change.rows_removed > 0);
        let changes: Vec<_> = changes.into_values().collect();
        if !rules.is_confirmed() {
            SegmentChange::guard(&changes, &job.source.id)
                .map_err(|error| error.at(self.location()))?;
        }

        let mut actions = Vec::from_iter(replace.schema.added_to(snapshot)?);
        let keeps_rows = removed.iter().any(|(_, share)| share.rows_outside > 0);
        for (file, share) in removed {
            actions.push(file.removal(true));
            if share.rows_outside > 0 {
                let rest = self.rest_of(snapshot, &file, &share, &scope, replace.limits)?;
                actions.extend(rest.into_iter().map(|file| Action::Add(file.add)));
            }
        }
        Ok(Replacement {
            actions,
            keeps_rows,
            changes,
        })
    }

    fn check_no_new_rows(&self, versions: Range<u64>, scope: &Scope<'_>) -> Result<()> {
        for version in versions {
            let bytes = self.storage.read_required(&names::commit(version))?;
            for action in actions::decode(&*self.storage, version, &bytes)? {
                if let Action::Add(
                    file @ Add {
                        data_change: true, ..
                    },
                ) = action
                    && let Some((segment, _)) = scope.segment_of(&file)
                    && scope.may_reach(&file)
                {
                    return Err(raced(segment));
                }
            }
        }
        Ok(())
    }

    /// Reads the file only where the log does not tell.
    fn share(&self, file: &Add, scope: &Scope<'_>, counting: &[Column]) -> Result<Share> {
        let (rows, has_count) = (Statistics::of(file).num_records, counting.len() > 1);
        let records = file.records().or((!has_count).then_some(rows));
        if let Some(records) = records.filter(|_| rows > 0 && file.deletion_vector.is_none()) {
            if scope.holds(&times_of(file)) {
                return Ok(Share {
                    rows_inside: rows,
                    records_inside: records,
                    ..Share::default()
                });
            }
            if !scope.may_reach(file) {
                return Ok(Share {
                    rows_outside: rows,
                    records_outside: records,
                    ..Share::default()
                });
            }
        }
        // A row without a count stands for as many records as the file's rows do on average.
        let average = file
            .records()
            .map_or(1.0, |records| records as f64 / rows.max(1) as f64);
        let (mut inside, mut outside) = ((0, 0.0), (0, 0.0));
        self.read_rows(file, counting, |row| {
            let (rows, records) = if scope.holds_time(key::time(&row.key)) {
                &mut inside
            } else {
                &mut outside
            };
            *rows += 1;
            *records += row
                .measures
                .first()
                .copied()
                .flatten()
                .map_or(average, |count| count.cast_signed() as f64);
        })?;
        Ok(Share {
            rows_inside: inside.0,
            rows_outside: outside.0,
            records_inside: inside.1.round() as u64,
            records_outside: outside.1.round() as u64,
        })
    }

    /// Writes the rows of a file that lie outside the intervals.
    fn rest_of(
        &self,
        snapshot: &Snapshot,
        file: &Add,
        share: &Share,
        scope: &Scope<'_>,
        limits: MergeLimits<'_>,
    ) -> Result<Vec<DataFile>> {
        let mut rest = self.rewrite(snapshot, &[file], &|time| !scope.holds_time(time), limits)?;
        provenance::set_records(&mut rest, share.records_outside);
        if let Some(mut spans) = file.spans() {
            spans.retain(|_, [oldest, newest]| !scope.holds(&(*oldest..newest.saturating_add(1))));
            rest.iter_mut().for_each(|file| file.set_spans(&spans));
        }
        Ok(rest)
    }
}

/// The time, and the column in which the job counts its records, if the table has it.
fn counting_columns(snapshot: &Snapshot, job: &Job) -> Result<Vec<Column>> {
    let counts = job
        .schema
        .metrics
        .iter()
        .filter(|it| matches!(it.input, MetricInput::Count) && it.filter.is_none());
    let counts: Vec<_> = counts
        .map(|metric| (&metric.name, Role::Metric(metric.aggregate)))
        .collect();
    let count = snapshot
        .columns()?
        .into_iter()
        .find(|column| counts.contains(&(&column.name, column.role)));
    Ok([time_column()].into_iter().chain(count).collect())
}

pub(crate) fn time_column() -> Column {
    Column {
        name: TIME_COLUMN.into(),
        stored_name: TIME_COLUMN.into(),
        role: Role::Time,
        helpers: Vec::new(),
    }
}

/// All time, if the log does not say.
pub(crate) fn times_of(file: &Add) -> Range<Millis> {
    file.times().map_or(STORABLE, |times| {
        *times.start()..times.end().saturating_add(1)
    })
}

pub(crate) fn overlap(a: &Range<Millis>, b: &Range<Millis>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

fn raced(segment: Millis) -> Error {
    Error::failed(format!(
        "another source added rows to the segment {} during this replace, so nothing was changed; run it again",
        time::to_iso(segment)
    ))
}
