//! What the console shows of a table's rejects: by kind and over time, with examples and the way to mend them.

use std::collections::BTreeMap;

use axum::extract::{Path, State};
use hydrant_base::error::Result;
use hydrant_base::text::shell_quoted;
use hydrant_values::time::{self, Granularity, Millis, Zone};
use serde_json::{Value, json};

use super::{Reply, Shared};
use crate::data_folder::DataFolder;
use crate::query::{Buckets, Context, TableVersion};
use crate::question::auto_granularity;
use crate::report::rejects::{Group, Summary};

const EXAMPLES: u64 = 3;
const EXAMPLE_CHARS: usize = 1000;
/// They are first counted by this, and then by what suits their span.
const FINEST: Granularity = Granularity::Fixed {
    length: 60_000,
    origin: 0,
};

pub async fn of_table(State(server): Shared, Path(name): Path<String>) -> Reply {
    server
        .reply(move |server, context| {
            describe(&*server.table(&name)?, &server.site.folder, context)
        })
        .await
}

fn describe(table: &TableVersion, folder: &DataFolder, context: &Context) -> Result<Value> {
    let (mut summary, mut examples, mut counts) = (
        Summary::default(),
        BTreeMap::<_, Vec<_>>::new(),
        BTreeMap::new(),
    );
    table.table.rejects().for_each(&table.snapshot, |reject| {
        if summary.add(&reject) <= EXAMPLES {
            let key = (reject.source.as_deref().map(String::from), reject.kind.to_string());
            examples.entry(key).or_default().push(json!({
                "origin": reject.origin, "position": reject.position, "reason": reject.reason, "raw": String::from_iter(reject.raw.chars().take(EXAMPLE_CHARS)),
            }));
        }
        if let Some(time) = time::parse_iso(&reject.time) {
            *counts.entry((FINEST.bucket(time).start, reject.kind)).or_default() += 1;
        }
        context.check()
    })?;
    let groups = summary.into_groups().into_iter().map(|group| {
        let (advice, command) = remedy(&group, table, folder);
        let examples = examples.remove(&(group.source.clone(), group.kind.clone()));
        json!({"summary": group, "examples": examples, "advice": advice, "command": command})
    });
    let counts = counts
        .iter()
        .map(|((time, kind), count)| (*time, &**kind, *count));
    Ok(json!({
        "groups": Vec::from_iter(groups),
        "overTime": over_time(&Vec::from_iter(counts), table.definition.zone()),
    }))
}

/// `counts` are in the order of time.
fn over_time(counts: &[(Millis, &str, u64)], zone: Zone) -> Option<Value> {
    let (first, last) = (counts.first()?.0, counts.last()?.0);
    let granularity = auto_granularity(&(first..last), FINEST);
    let starts = Vec::from_iter(
        Buckets { granularity, zone }
            .starts_from(first)
            .take_while(|it| *it <= last),
    );
    let mut series = BTreeMap::new();
    for (time, kind, count) in counts {
        let bucket = starts.partition_point(|it| it <= time).saturating_sub(1);
        *series
            .entry(*kind)
            .or_insert_with(|| vec![0; starts.len()])
            .get_mut(bucket)? += count;
    }
    let times = Vec::from_iter(starts.iter().map(|it| zone.to_iso(*it)));
    Some(json!({"granularity": granularity.to_string(), "times": times, "series": series}))
}

/// What to change, and the command that then mends the table.
fn remedy(group: &Group, table: &TableVersion, folder: &DataFolder) -> (&'static str, String) {
    let path = shell_quoted(&folder.path.join(table.name()).to_string_lossy());
    if group.partial == group.count {
        let advice = "These records are stored, with null where a value could not be read, so a replay would count them twice. \
            To read them anew, correct the spec, roll back to before the first, and run the job again.";
        return (
            advice,
            format!(
                "hydrant rollback {path} --to {}",
                shell_quoted(&group.first)
            ),
        );
    }
    let advice = match group.kind.as_str() {
        "bad-time" => "Correct timestampSpec.format in the spec, and then replay them.",
        "no-time" => {
            "Correct timestampSpec.column in the spec, or give it a missingValue, and then replay them."
        }
        "early" | "late" => {
            "They came outside the job's window of time. Widen it in the spec, and then replay them."
        }
        "outside-intervals" => "Widen granularitySpec.intervals in the spec, and then replay them.",
        "encoding" => "Name the input's encoding in inputFormat.encoding, and then replay them.",
        "unreadable" => {
            let advice = "The source could not give these whole, so they cannot be replayed. Mend them where they come from.";
            return (
                advice,
                format!("hydrant rejects {path} --kind unreadable --json"),
            );
        }
        "filter" => "Correct the filter or the transform that failed, and then replay them.",
        _ => "If the spec's inputFormat is at fault, correct it, and then replay them.",
    };
    (
        advice,
        format!(
            "hydrant replay spec.json --data-dir {}",
            shell_quoted(&folder.path.to_string_lossy())
        ),
    )
}
