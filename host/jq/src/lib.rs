//! Runs jq programs on records, through `jaq`. No record can make a program run for long or fill the memory.
//!
//! | File | Job |
//! |---|---|
//! | `compile` | Which of jq's functions there are, and errors that say where a program is wrong |
//! | `meter` | Counts one run's work, and ends a run that passes its limit |
//! | `weigh` | Rewrites a program so that the values which it builds count as work |
//! | `json` | From a record's text, and back to a [`Value`] |

mod compile;
mod json;
mod meter;
#[cfg(test)]
mod tests;
mod weigh;

use std::fmt;

use hydrant_base::text::excerpt;
use hydrant_values::value::Value;
use jaq_core::{Ctx, Filter, Vars};
use jaq_json::Val;
use meter::{Meter, Metered};

pub struct Program {
    text: String,
    filter: Filter<Metered>,
}

/// A record, parsed once for all the programs that read it.
pub struct Record {
    tree: Val,
    bytes: usize,
}

impl Record {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        Ok(Self {
            tree: json::parse(json)?,
            bytes: json.len(),
        })
    }
}

impl Program {
    pub fn new(text: &str) -> Result<Self, String> {
        Ok(Self {
            text: text.into(),
            filter: compile::compile(text)?,
        })
    }

    /// The first result, as in Druid. It is null if there is none.
    pub fn run(&self, record: &Record) -> Result<Value<'static>, String> {
        let meter = Meter::new(&self.filter.lut, record.bytes);
        let outcome = meter.run(|| {
            let context = Ctx::<Metered>::new(&meter, Vars::new([]));
            match self.filter.id.run((context, record.tree.clone())).next() {
                None => Ok(Value::Null),
                Some(Ok(result)) => {
                    meter.weigh(&result);
                    json::to_value(&result)
                }
                Some(Err(exception)) => Err(exception
                    .get_err()
                    .map_or("it broke off".into(), |error| excerpt(error.to_string()))),
            }
        });
        outcome.map_err(|problem| format!("its jq program failed: {problem}"))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(out)
    }
}
