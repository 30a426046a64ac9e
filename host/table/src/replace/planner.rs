//! Works out what a replace removes and what it keeps, and when it must not go ahead.

use std::collections::{BTreeMap, HashSet};

use hydrant_base::error::{Error, Result};
use hydrant_engine::Rows;
use hydrant_values::time::{self, Millis};

use super::scope::Scope;
use super::{Replace, SegmentChange};
use crate::data::rewrite::Rewriter;
use crate::log::{StoredCommit, kernel};
use crate::provenance::{self, sources_within};
use crate::records::{Amount, Tally};
use crate::segments::{overlap, time_column, times_of};
use crate::transaction::Commit;
use crate::transaction::precondition::Precondition;
use crate::{Add, Column, DataFile, Scan, Snapshot, Statistics, Table};

/// A replace, against one version of the table.
pub struct ReplacePlanner<'a> {
    table: &'a Table,
    snapshot: &'a Snapshot,
    request: &'a Replace<'a>,
    scope: Scope<'a>,
    /// By each segment's start.
    changes: BTreeMap<Millis, SegmentChange>,
}

/// How much of a file lies within the intervals that are replaced.
struct FileSplit {
    inside: Amount,
    outside: Amount,
}

impl<'a> ReplacePlanner<'a> {
    pub fn new(
        table: &'a Table,
        snapshot: &'a Snapshot,
        request: &'a Replace<'a>,
        new_files: &[DataFile],
    ) -> Result<Self> {
        let granularity = snapshot.definition()?.segment_granularity;
        let mut planner = Self {
            table,
            snapshot,
            request,
            scope: Scope::new(request, granularity, new_files),
            changes: BTreeMap::new(),
        };
        for file in new_files {
            planner.change_of(file.segment).records_after +=
                file.add.records().unwrap_or(file.rows);
        }
        Ok(planner)
    }

    /// Adds the removals to the commit of the new files, and says what they do to each segment.
    /// `start_version` is the table's version when the source began to be read.
    pub fn complete(
        mut self,
        commit: &mut Commit,
        source_id: &str,
        start_version: u64,
    ) -> Result<Vec<SegmentChange>> {
        let started = time::now();
        if Precondition::NoNewRows.applies() {
            self.check_no_new_rows_since(start_version)?;
        }
        let version = if Precondition::FreshRemoves.applies() {
            self.snapshot.version
        } else {
            start_version
        };
        let removed = self.find_removed(version)?;
        let mut changes = std::mem::take(&mut self.changes);
        changes.retain(|segment, change| {
            self.scope.written.contains(segment) || change.rows_removed > 0
        });
        let changes: Vec<_> = changes.into_values().collect();
        if !self.request.is_confirmed {
            SegmentChange::check_is_harmless(&changes, source_id, self.request.reads_a_pipe)
                .map_err(|error| error.at(self.table.location()))?;
        }

        commit
            .actions
            .extend(self.request.schema.added_to(self.snapshot)?);
        commit.info["keepsRows"] = false.into();
        for (file, split) in removed {
            commit.actions.push(file.removal(true));
            if split.outside.rows > 0 {
                commit.info["keepsRows"] = true.into();
                commit.needs_files_begun_at(started);
                for rest in self.write_rows_outside(&file, &split)? {
                    commit.add_new_file(rest.add);
                }
            }
        }
        Ok(changes)
    }

    fn check_no_new_rows_since(&self, start_version: u64) -> Result<()> {
        for version in start_version + 1..=self.snapshot.version {
            let commit = StoredCommit::read_required(&*self.table.storage, version)?;
            for file in commit.added().filter(|file| file.data_change) {
                if let Some((segment, _)) = self.scope.segment_of(file)
                    && self.scope.may_reach(file)
                {
                    return Err(rows_were_added(segment));
                }
            }
        }
        Ok(())
    }

    /// The files of a version that have rows within the scope. It notes them in `changes`.
    fn find_removed(&mut self, version: u64) -> Result<Vec<(Add, FileSplit)>> {
        let storage = &*self.table.storage;
        let intervals = self.scope.intervals;
        let counting = self.counting_columns()?;
        let mut removed = Vec::new();
        let mut untagged = BTreeMap::<_, HashSet<_>>::new();
        for file in kernel::live_files(storage, version)? {
            let Some(segment) = self.segment_in_scope(&file)? else {
                continue;
            };
            let split = self.split(&file, &counting)?;
            let change = self.change_of(segment);
            change.records_before += split.inside.records + split.outside.records;
            change.records_after += split.outside.records;
            change.rows_removed += split.inside.rows;
            if split.inside.rows == 0 {
                continue;
            }
            if let Some(spans) = file.spans() {
                change.sources.extend(sources_within(&spans, intervals));
            } else {
                let paths = untagged.entry(segment).or_default();
                paths.insert(file.path.clone());
            }
            removed.push((file, split));
        }
        let (segments, groups): (Vec<_>, Vec<_>) = untagged.into_iter().unzip();
        let traced = provenance::trace_sources(storage, self.snapshot, groups)?;
        for (segment, sources) in segments.into_iter().zip(traced) {
            self.change_of(segment).sources.extend(sources);
        }
        Ok(removed)
    }

    /// Fails for a file that cannot have been there when the replace began.
    fn segment_in_scope(&self, file: &Add) -> Result<Option<Millis>> {
        let Some((segment, is_in_one)) = self.scope.segment_of(file) else {
            return Ok(None);
        };
        if !is_in_one {
            let problem = "another program wrote this file during the replace, so nothing was changed; run it again";
            return Err(Error::failed(problem).at(self.table.storage.path_of(&file.path)));
        }
        let mut were_empty = self.request.widened.iter();
        if were_empty.any(|times| overlap(times, &times_of(file))) {
            return Err(rows_were_added(segment));
        }
        Ok(Some(segment))
    }

    fn change_of(&mut self, segment: Millis) -> &mut SegmentChange {
        self.changes
            .entry(segment)
            .or_insert_with(|| SegmentChange::of(self.scope.granularity.bucket(segment)))
    }

    /// The time, and the column in which the job counts its records, if the table has it.
    fn counting_columns(&self) -> Result<Vec<Column>> {
        let is_count = |column: &Column| {
            self.request
                .count_columns
                .contains(&(&column.name, column.role.clone()))
        };
        let count = self.snapshot.columns()?.into_iter().find(is_count);
        Ok([time_column()].into_iter().chain(count).collect())
    }

    /// Reads the file only where the log does not tell.
    fn split(&self, file: &Add, counting: &[Column]) -> Result<FileSplit> {
        let rows = Statistics::of(file).num_records;
        let has_count = counting.len() > 1;
        if let Some(records) = file.records().or((!has_count).then_some(rows))
            && rows > 0
            && file.deletion_vector.is_none()
        {
            let none = Amount::default();
            let all = Amount {
                rows,
                records,
                ..none
            };
            if self.scope.holds(&times_of(file)) {
                return Ok(FileSplit {
                    inside: all,
                    outside: none,
                });
            }
            if !self.scope.may_reach(file) {
                return Ok(FileSplit {
                    inside: none,
                    outside: all,
                });
            }
        }
        let [mut inside, mut outside] = [Tally::default(); 2];
        for batch in Scan::all_rows(self.table, counting).open(file)? {
            let batch = batch?;
            for (row, time) in batch.times.iter().enumerate() {
                if self.scope.holds_time(*time) {
                    inside.add(&batch, row);
                } else {
                    outside.add(&batch, row);
                }
            }
        }
        let rolls_up = self.snapshot.definition()?.rollup;
        Ok(FileSplit {
            inside: inside.amount(file, rolls_up),
            outside: outside.amount(file, rolls_up),
        })
    }

    fn write_rows_outside(&self, file: &Add, split: &FileSplit) -> Result<Vec<DataFile>> {
        let rewriter = Rewriter::new(self.table, self.snapshot, self.request.limits)?;
        let scope = &self.scope;
        let drop_inside = |rows: &mut Rows<'_>| {
            let inside = (0..)
                .zip(&rows.times)
                .filter(|(_, time)| scope.holds_time(**time));
            Ok(inside.map(|(row, _)| row).collect())
        };
        let mut rest = rewriter.rewrite(&[file], &drop_inside)?;
        provenance::set_records(&mut rest, split.outside.records);
        if let Some(mut spans) = file.spans() {
            spans.retain(|_, [oldest, newest]| {
                !self.scope.holds(&(*oldest..newest.saturating_add(1)))
            });
            rest.iter_mut().for_each(|file| file.set_spans(&spans));
        }
        Ok(rest)
    }
}

fn rows_were_added(segment: Millis) -> Error {
    Error::failed(format!(
        "another source added rows to the segment {} during this replace, so nothing was changed; run it again",
        time::to_iso(segment)
    ))
}
