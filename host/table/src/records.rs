//! How many records stored rows stand for.

use std::iter::Sum;
use std::ops::Range;

use hydrant_base::error::Result;
use hydrant_engine::{Role, Rows, StoredType};
use hydrant_values::columns::all_rows;
use hydrant_values::time::Millis;
use hydrant_values::value::Cell;

use crate::segments::time_column;
use crate::{Add, Column, Predicate, Scan, Snapshot, Statistics, Table};

#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    pub rows: u64,
    pub records: u64,
    /// No metric counts the records, so each row was taken for its file's average.
    pub is_estimate: bool,
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), |a, b| Self {
            rows: a.rows + b.rows,
            records: a.records.saturating_add(b.records),
            is_estimate: a.is_estimate || b.is_estimate,
        })
    }
}

pub struct RecordCounter<'a> {
    table: &'a Table,
    rolls_up: bool,
    count: Option<Column>,
}

impl<'a> RecordCounter<'a> {
    pub fn new(table: &'a Table, snapshot: &Snapshot) -> Result<Self> {
        let names = Vec::from_iter(
            snapshot
                .sources()?
                .into_values()
                .filter_map(|it| it.settings.count_column),
        );
        let is_count = |column: &Column| {
            let is_long = matches!(&column.role, Role::Metric(it) if it.is_sum() && it.stored_type() == StoredType::Long);
            is_long && names.contains(&column.name)
        };
        Ok(Self {
            table,
            rolls_up: snapshot.definition()?.rollup,
            count: snapshot.columns()?.into_iter().find(is_count),
        })
    }

    /// The rows of some files that lie in an interval.
    pub fn within(&self, files: &[Add], interval: Range<Millis>) -> Result<Amount> {
        let predicate = Predicate {
            interval: Some(interval),
            ..Predicate::default()
        };
        let files = files
            .iter()
            .filter(|file| predicate.may_match(&Statistics::of(file)));
        files.map(|file| Ok(self.split(file, &predicate)?[1])).sum()
    }

    /// All of a file.
    pub fn of_file(&self, file: &Add) -> Result<Amount> {
        Ok(self.split(file, Predicate::ALL)?[0])
    }

    /// All of a file, and its rows that match.
    pub fn split(&self, file: &Add, predicate: &Predicate) -> Result<[Amount; 2]> {
        let statistics = Statistics::of(file);
        let may_match = predicate.may_match(&statistics);
        let tested = if may_match {
            Vec::from_iter(predicate.conditions.iter().map(|(it, _)| it.clone()))
        } else {
            Vec::new()
        };
        let needs_time = (may_match && predicate.interval.is_some())
            || (tested.is_empty() && self.count.is_none());
        let columns = Vec::from_iter(
            needs_time
                .then(time_column)
                .into_iter()
                .chain(tested.clone())
                .chain(self.count.clone()),
        );
        let mut tallies = [Tally::default(); 2];
        for rows in Scan::all_rows(self.table, &columns).open(file)? {
            let rows = rows?;
            let matching = if may_match {
                predicate.select(&rows, &tested)
            } else {
                Vec::new()
            };
            for (tally, selection) in tallies
                .iter_mut()
                .zip([all_rows(rows.times.len()), matching])
            {
                for row in selection {
                    tally.add(&rows, row as usize);
                }
            }
        }
        Ok(tallies.map(|tally| tally.amount(file, self.rolls_up)))
    }
}

/// Some rows of one file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    rows: u64,
    records: u64,
    /// The rows that have no count.
    uncounted: u64,
}

impl Tally {
    /// The batch's first metric, if it has any, is the count.
    #[inline]
    pub fn add(&mut self, rows: &Rows<'_>, row: usize) {
        self.rows += 1;
        match rows.metrics.first().map(|count| count[0].cell(row)) {
            Some(Cell::Long(count)) => self.records = self.records.saturating_add_signed(count),
            _ => self.uncounted += 1,
        }
    }

    /// A row without a count stands for as many records as the file's rows do on average.
    pub fn amount(self, file: &Add, rolls_up: bool) -> Amount {
        let written_rows = Statistics::of(file).num_records.max(1) as f64;
        let average = file
            .records()
            .map_or(1.0, |records| records as f64 / written_rows);
        let estimate = (self.uncounted as f64 * average).round() as u64;
        Amount {
            rows: self.rows,
            records: self.records.saturating_add(estimate),
            is_estimate: self.uncounted > 0 && rolls_up,
        }
    }
}
