//! Sums, and the count, which is stored as a sum of longs.

use std::collections::BTreeMap;

use hydrant_base::error::Result;
use hydrant_base::vector::vectorized;
use hydrant_values::columns::{Column, Mixed};
use hydrant_values::value::Value;

use super::reducer::{column_of, for_each_number, one_group, reducer};
use super::{AggregateFunction, Aggregator, Assignment, Dialect, InputType};
use crate::StoredType::{self, Double, Float, Long};

const COUNT: &str = "count";
const LONG_SUM: &str = "longSum";
/// With fewer, looking at all values first costs more than it saves.
const ROWS_PER_GROUP: usize = 4;

#[derive(Debug)]
struct Sum {
    name: &'static str,
    stored_type: StoredType,
}

pub fn functions() -> Vec<Box<dyn AggregateFunction>> {
    let function = |name, stored_type| Box::new(Sum { name, stored_type }) as _;
    vec![
        function(COUNT, Long),
        function(LONG_SUM, Long),
        function("floatSum", Float),
        function("doubleSum", Double),
    ]
}

impl AggregateFunction for Sum {
    fn name(&self) -> &'static str {
        self.name
    }

    fn stored_name(&self) -> &'static str {
        if self.name == COUNT {
            LONG_SUM
        } else {
            self.name
        }
    }

    fn input_type(&self) -> InputType {
        if self.name == COUNT {
            InputType::Count
        } else {
            InputType::of(self.stored_type)
        }
    }

    fn stored_type(&self) -> StoredType {
        self.stored_type
    }

    fn is_sum(&self) -> bool {
        true
    }

    fn description(&self, _: &[String]) -> String {
        match self.name {
            COUNT => "How many records the row stands for. Use sum() of this, not count(*).",
            _ => "A sum over the row's records. Use sum(). For a mean, divide that by the sum of a count: avg() is wrong.",
        }
        .into()
    }

    fn merge_sql(&self, _: Dialect, column: &str, _: &[String]) -> Vec<String> {
        vec![format!("sum({column})")]
    }

    fn aggregator(&self) -> Box<dyn Aggregator> {
        match self.stored_type {
            Long => Box::new(LongSums::default()),
            _ => reducer(|a: f64, b| a + b),
        }
    }
}

/// Exact at any size. A stored sum must fit 64 bits, which `has_room` sees to, but one in an answer need not.
#[derive(Default)]
struct LongSums {
    sums: Vec<i64>,
    has_value: Vec<bool>,
    /// How many of the first groups all have one.
    all_have_value: usize,
    /// For the rare groups whose sums have wrapped: how many times 2^64 they are short by.
    carries: BTreeMap<usize, i64>,
    /// No less than the size of any sum so far.
    largest: u64,
}

impl Aggregator for LongSums {
    fn grow(&mut self, group_count: usize) {
        self.sums.resize(group_count, 0);
        self.has_value.resize(group_count, false);
    }

    fn merge(&mut self, state: &[Column<'_>], assignments: &[Assignment]) -> Result<()> {
        if let Some((group, numbers)) = one_group::<i64>(&state[0], assignments)
            && numbers.len() > 1
            && let Ok(sum) = i64::try_from(numbers.iter().map(|it| i128::from(*it)).sum::<i128>())
        {
            return self.merge(
                &[Column::Longs(vec![sum].into())],
                &[Assignment {
                    row: 0,
                    group: group as u32,
                }],
            );
        }
        // Long batches for few groups, as in most queries, need no care for each row.
        if self.all_have_value == self.sums.len()
            && assignments.len() >= ROWS_PER_GROUP * self.sums.len()
        {
            let largest = self
                .largest
                .saturating_add(most_added(&state[0], assignments));
            if largest <= i64::MAX.unsigned_abs() {
                let sums = &mut self.sums[..];
                for_each_number(
                    &state[0],
                    assignments,
                    #[inline(always)]
                    |group, new: i64| sums[group] += new,
                );
                self.largest = largest;
                return Ok(());
            }
        }
        let (sums, has_value, mut largest) =
            (&mut self.sums[..], &mut self.has_value[..], self.largest);
        let last_with_value = self.all_have_value.saturating_sub(1);
        let mut wrapped = Vec::new();
        for_each_number(
            &state[0],
            assignments,
            #[inline(always)]
            |group, new: i64| {
                let (sum, has_wrapped) = sums[group].overflowing_add(new);
                if has_wrapped {
                    std::hint::cold_path();
                    wrapped.push((group, new.signum()));
                }
                sums[group] = sum;
                // Most groups have one already, and this spares them a miss of the cache.
                has_value[group.max(last_with_value)] = true;
                largest |= sum.unsigned_abs();
            },
        );
        for (group, carry) in wrapped {
            *self.carries.entry(group).or_default() += carry;
        }
        self.largest = largest;
        self.all_have_value += has_value[self.all_have_value..]
            .iter()
            .take_while(|it| **it)
            .count();
        Ok(())
    }

    fn state(&self, groups: &[u32]) -> Vec<Column<'_>> {
        if self.all_have_value == self.sums.len() {
            let sums = groups.iter().map(|&group| self.sums[group as usize]);
            return vec![Column::Longs(Vec::from_iter(sums).into())];
        }
        vec![column_of(groups, |group| {
            self.has_value[group].then_some(self.sums[group])
        })]
    }

    fn finish(&self, groups: &[u32]) -> Column<'_> {
        let value = |group: usize| match self.carries.get(&group) {
            _ if !self.has_value[group] => Value::Null,
            None | Some(0) => Value::Long(self.sums[group]),
            Some(&carry) => Value::Huge(
                ((i128::from(carry) << 64) + i128::from(self.sums[group]))
                    .to_string()
                    .into(),
            ),
        };
        Column::Mixed(Mixed::of_values(
            0,
            groups.iter().map(|&group| value(group as usize)).collect(),
        ))
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.sums[..]) + self.has_value.len()
    }

    fn has_room(&self, columns: &[Column<'_>], assignments: &[Assignment]) -> bool {
        let most_added = most_added(&columns[0], assignments);
        let fits = |held: u64| held.saturating_add(most_added) <= i64::MAX.unsigned_abs();
        if fits(self.largest) {
            return true;
        }
        let mut all_fit = true;
        for_each_number(&columns[0], assignments, |group, new: i64| {
            let held = self.sums[group];
            all_fit &= if assignments.len() == 1 {
                held.checked_add(new).is_some()
            } else {
                fits(held.unsigned_abs())
            };
        });
        all_fit
    }
}

/// No less than what these rows could add to one sum's size.
fn most_added(column: &Column<'_>, assignments: &[Assignment]) -> u64 {
    let mut largest_new = 0;
    match column {
        // Looking at all rows is several times quicker than picking some.
        Column::Longs(longs) if longs.len() <= 4 * assignments.len() => {
            largest_new = vectorized(
                #[inline(always)]
                |_| {
                    longs
                        .values()
                        .iter()
                        .fold(0, |bits, new| bits | new.unsigned_abs())
                },
            );
        }
        column => for_each_number(column, assignments, |_, new: i64| {
            largest_new |= new.unsigned_abs()
        }),
    }
    largest_new.saturating_mul(assignments.len() as u64)
}
