//! The least and the greatest of numbers.

use super::reducer::reducer;
use super::{AggregateFunction, Aggregator, Dialect, InputType};
use crate::StoredType::{self, Double, Float, Long};

#[derive(Debug)]
struct MinMax {
    name: &'static str,
    stored_type: StoredType,
    is_max: bool,
}

pub fn functions() -> Vec<Box<dyn AggregateFunction>> {
    let function = |name, stored_type, is_max| {
        Box::new(MinMax {
            name,
            stored_type,
            is_max,
        }) as _
    };
    vec![
        function("longMin", Long, false),
        function("longMax", Long, true),
        function("floatMin", Float, false),
        function("floatMax", Float, true),
        function("doubleMin", Double, false),
        function("doubleMax", Double, true),
    ]
}

impl AggregateFunction for MinMax {
    fn name(&self) -> &'static str {
        self.name
    }

    fn input_type(&self) -> InputType {
        InputType::of(self.stored_type)
    }

    fn stored_type(&self) -> StoredType {
        self.stored_type
    }

    fn description(&self, _: &[String]) -> String {
        match self.is_max {
            true => "The greatest value among the row's records. Use max().",
            false => "The least value among the row's records. Use min().",
        }
        .into()
    }

    fn merge_sql(&self, _: Dialect, column: &str, _: &[String]) -> Vec<String> {
        vec![format!(
            "{}({column})",
            if self.is_max { "max" } else { "min" }
        )]
    }

    fn aggregator(&self) -> Box<dyn Aggregator> {
        match (self.stored_type, self.is_max) {
            (Long, false) => reducer(i64::min),
            (Long, true) => reducer(i64::max),
            (_, false) => reducer(|a, b| or_nan(a, b, std::cmp::min_by(a, b, f64::total_cmp))),
            (_, true) => reducer(|a, b| or_nan(a, b, std::cmp::max_by(a, b, f64::total_cmp))),
        }
    }
}

/// As in Java, NaN wins and -0.0 is less than 0.0, so the order of rows decides nothing.
fn or_nan(a: f64, b: f64, chosen: f64) -> f64 {
    if a.is_nan() || b.is_nan() {
        f64::NAN
    } else {
        chosen
    }
}
