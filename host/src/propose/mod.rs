//! Proposes a spec from the start of some data, and says in the log what it has chosen and why.
//!
//! | File | Finds |
//! |---|---|
//! | `origin` | The files to look at, and the source that reads them all |
//! | `format`, `logs` | The format of one |
//! | `sample` | The values of its first records |
//! | `nested` | The fields inside objects |
//! | `times` | The field that holds the time, and its spelling |
//! | `columns`, with `amounts` and `names` | Dimensions and metrics |
//! | `rollup` | The granularity, and how far the records roll up |

mod amounts;
mod columns;
pub mod format;
mod logs;
mod names;
mod nested;
mod origin;
mod rollup;
mod sample;
mod times;

use std::collections::HashSet;

use encoding_rs::Encoding;
use hydrant_abi::message::SOURCE_TIME;
use hydrant_base::error::{Error, Result};
use hydrant_values::time::Zone;
pub use origin::Origin;
use sample::{Sample, Sampled};
use serde_json::{Value, json};

use crate::format_plugins::InstalledFormats;

pub struct Hints<'a> {
    pub encoding: Option<&'static Encoding>,
    pub time_format: Option<String>,
    pub data_source: Option<String>,
    /// Is given the name of a field whose times have no zone. `None` leaves them in UTC.
    pub zone_of: &'a dyn Fn(&str) -> Result<Option<Zone>>,
}

pub fn propose(
    origin: &Origin,
    hints: &Hints<'_>,
    plugins: &InstalledFormats<'_>,
) -> Result<Value> {
    let (guess, mut sample) = origin.sample(hints.encoding, plugins)?;
    let mut format = guess.format;
    let mut objects = Vec::from_iter(sample.fields.iter().map(|it| it.name.clone()));
    let paths = nested::flatten(&mut sample);
    let kept = HashSet::<_>::from_iter(sample.fields.iter().map(|it| &it.name));
    objects.retain(|name| !kept.contains(name));
    let time = times::take_time_field(
        &mut sample,
        hints.time_format.as_deref().or(guess.time_format),
    );
    let time = time.map_err(|error| error.at(origin))?;
    let (mut time_spec, mut segments) = (json!({"column": SOURCE_TIME}), json!("day"));
    match &time {
        None if !sample.is_typed && sample.is_log() => {
            let problem = "it is a log in a layout that init does not know, and no table; write an inputFormat of the type regex for it";
            return Err(Error::failed(problem).at(origin));
        }
        None => tracing::warn!(
            "no field holds a time, so rows are stamped with the time at which they are read; see --time-format"
        ),
        Some(time) => {
            time_spec = json!({"column": time.field.name, "format": time.format});
            if time.lacks_zone()
                && let Some(zone) = (hints.zone_of)(&time.field.name)?.filter(|it| *it != Zone::UTC)
            {
                time_spec["timeZone"] = zone.to_string().into();
                segments = json!({"type": "period", "period": "P1D", "timeZone": zone.to_string()});
            }
        }
    }
    let columns = columns::propose(&sample, &mut format);
    let granularity = time.map_or("minute", |time| {
        rollup::choose_granularity(&time, &columns.grouped)
    });
    if let Some(encoding) = hints.encoding {
        format["encoding"] = encoding.name().into();
    }
    if !paths.is_empty() {
        format["flattenSpec"] = json!({"fields": paths});
    }
    let mut schema = json!({
        "dataSource": hints.data_source.clone().unwrap_or_else(|| origin.table_name()),
        "timestampSpec": time_spec,
        "dimensionsSpec": columns.dimensions_spec(&objects),
        "metricsSpec": columns.metrics,
        "granularitySpec": {"queryGranularity": granularity, "segmentGranularity": segments},
    });
    if !columns.transforms.is_empty() {
        schema["transformSpec"] = json!({"transforms": columns.transforms});
    }
    Ok(
        json!({"dataSchema": schema, "ioConfig": {"firehose": origin.source(), "inputFormat": format}}),
    )
}
