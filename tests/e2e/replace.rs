//! A replace removes only what the user meant.

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, spec};

const TABLE: &str = "hydrant-data/t";

/// A job that reads records, each given as its day and time in May 2024 and its id.
fn job(source: &str, records: &[(&str, i64)]) -> Value {
    let line = |(time, id): &(&str, i64)| {
        format!(
            "{}\n",
            json!({"time": format!("2024-05-{time}Z"), "id": id, "n": 1})
        )
    };
    let mut job =
        spec(json!({"type": "inline", "data": records.iter().map(line).collect::<String>()}));
    job["ioConfig"]["id"] = source.into();
    job
}

fn replace(records: &[(&str, i64)], intervals: &[&str]) -> Value {
    let mut job = job("own", records);
    job["ioConfig"]["appendToExisting"] = false.into();
    job["dataSchema"]["granularitySpec"]["intervals"] =
        intervals.iter().map(|it| format!("2024-05-{it}")).collect();
    job
}

fn confirmed(sandbox: &Sandbox, job: &Value) -> Finished {
    sandbox.write("spec.json", job.to_string());
    sandbox.hydrant(&["run", "spec.json", "--yes"])
}

/// Makes the log say as little of each file as one without tags does.
fn strip_tags(sandbox: &Sandbox) {
    for file in std::fs::read_dir(sandbox.path(TABLE).join("_delta_log"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let stripped = |line| {
            let mut action: Value = serde_json::from_str(line).unwrap();
            action
                .get_mut("add")
                .map(|add| add.as_object_mut().unwrap().remove("tags"));
            format!("{action}\n")
        };
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::write(&file, text.lines().map(stripped).collect::<String>()).unwrap();
    }
}

#[test]
fn rows_outside_the_intervals_stay_and_are_not_added_again() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&job(
            "own",
            &[
                ("06T09:00", 1),
                ("06T14:10", 2),
                ("06T15:00", 3),
                ("07T14:00", 4),
            ],
        ))
        .succeeds();
    let whole = [
        ("06T09:00", 1),
        ("06T14:10", 20),
        ("06T14:20", 21),
        ("06T15:00", 3),
        ("07T14:00", 4),
    ];
    for before in [3, 4] {
        let summary = sandbox.run(&replace(&whole, &["06T14Z/PT1H"])).json();
        let segment = json!({"start": "2024-05-06T00:00:00.000Z", "recordsBefore": before, "recordsAfter": 4, "sources": ["own"]});
        let replaced = json!({"from": "2024-05-06T14:00:00.000Z", "to": "2024-05-06T15:00:00.000Z",
                              "recordsBefore": before, "recordsAfter": 4, "segments": [segment]});
        assert_eq!(
            (&summary["replaced"], &summary["thrownAway"]),
            (&replaced, &json!(3))
        );
        assert_eq!(sandbox.ids(), [1, 3, 4, 20, 21]);
    }
}

#[test]
fn only_an_empty_segment_takes_records_from_beyond_the_intervals() {
    let sandbox = Sandbox::new();
    sandbox.run(&job("own", &[("07T20:00", 1)])).succeeds();
    let task = replace(
        &[
            ("06T01:00", 2),
            ("06T23:00", 3),
            ("07T01:00", 4),
            ("07T20:00", 5),
        ],
        &["06T22Z/PT4H"],
    );
    for _ in 0..2 {
        sandbox.run(&task).succeeds();
        assert_eq!(sandbox.ids(), [1, 2, 3, 4]);
    }
}

#[test]
fn an_interval_that_cuts_through_stored_rows_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&job(
            "own",
            &[
                ("06T09:00", 1),
                ("06T14:10", 2),
                ("06T14:40", 3),
                ("06T18:00", 4),
            ],
        ))
        .succeeds();
    for interval in ["06T14:30Z/PT30M", "06T13:00Z/PT90M"] {
        sandbox
            .run(&replace(&[("06T14:40", 5)], &[interval]))
            .exits(2, &["2024-05-06T14:00:00.000Z/", "--yes"]);
    }
    sandbox
        .run(&replace(&[("06T11:40", 6)], &["06T11:30Z/PT30M"]))
        .succeeds();
    assert_eq!(sandbox.ids(), [1, 2, 3, 4, 6]);
    confirmed(
        &sandbox,
        &replace(&[("06T14:10", 2), ("06T14:40", 5)], &["06T14:30Z/PT30M"]),
    )
    .succeeds();
    assert_eq!(sandbox.ids(), [1, 2, 4, 5, 6]);
}

#[test]
fn a_segment_keeps_half_of_its_records_however_they_are_rolled_up() {
    for (has_count, has_tags) in [(true, true), (false, true), (true, false)] {
        let sandbox = Sandbox::new();
        let shaped = |mut job: Value| {
            if !has_count {
                job["dataSchema"]["metricsSpec"]
                    .as_array_mut()
                    .unwrap()
                    .remove(0);
            }
            job
        };
        sandbox
            .run(&shaped(job("own", &[("06T09:00", 1); 6])))
            .succeeds();
        sandbox
            .run(&shaped(job("own", &[("06T09:01", 1); 4])))
            .succeeds();
        sandbox.hydrant(&["compact", TABLE]).succeeds();
        if !has_tags {
            strip_tags(&sandbox);
        }
        let refused = sandbox.run(&shaped(replace(&[("06T09:00", 1); 4], &[])));
        refused.exits(
            2,
            &[
                "under half",
                "2024-05-06T00:00:00.000Z: 10 records before, 4 after",
            ],
        );
        assert_eq!(sandbox.rows()[0]["n"], 10);
        sandbox
            .run(&shaped(replace(&[("06T09:00", 1); 5], &[])))
            .succeeds();
        assert_eq!(sandbox.rows()[0]["n"], 5);
    }
}

#[test]
fn another_sources_rows_go_only_with_consent_also_after_compaction() {
    for has_tags in [true, false] {
        let sandbox = Sandbox::new();
        sandbox.run(&job("checkout", &[("06T02:00", 1)])).succeeds();
        sandbox
            .run(&job("own", &[("06T09:00", 2), ("07T09:00", 3)]))
            .succeeds();
        if !has_tags {
            strip_tags(&sandbox);
        }
        sandbox.hydrant(&["compact", TABLE]).succeeds();
        sandbox.run(&replace(&[("07T09:00", 4)], &[])).succeeds();
        let hour = sandbox.run(&replace(&[("06T09:00", 2)], &["06T09Z/PT1H"]));
        assert_eq!(
            hour.status,
            Some(if has_tags { 0 } else { 2 }),
            "{}",
            hour.stderr
        );

        let day = replace(&[("06T09:00", 5), ("06T10:00", 6)], &[]);
        sandbox.run(&day).exits(
            2,
            &["2 records before, 2 after; removes rows of checkout, own"],
        );
        assert_eq!(sandbox.ids(), [1, 2, 4]);
        let summary = "Replaced 2 rows from 2024-05-06T00:00:00.000Z to 2024-05-07T00:00:00.000Z, \
                       in 1 segment: 2 records before, 2 now.";
        assert!(confirmed(&sandbox, &day).succeeds().contains(summary));
        assert_eq!(sandbox.ids(), [4, 5, 6]);
    }
}

#[test]
fn a_refused_replace_stores_no_column_no_reject_and_no_position() {
    let sandbox = Sandbox::new();
    sandbox.run(&job("other", &[("06T02:00", 1)])).succeeds();
    sandbox.write(
        "in.json",
        "{\"time\":\"2024-05-06\",\"id\":2,\"found\":\"x\"}\nbad\n",
    );
    let mut task = replace(&[], &[]);
    task["ioConfig"]["firehose"] = json!({"type": "local", "files": ["in.json"]});
    task["dataSchema"]["dimensionsSpec"]["includeAllDimensions"] = true.into();
    let status = || sandbox.hydrant(&["status", TABLE, "--json"]).json();
    let columns = status()["columns"].take();
    sandbox.run(&task).exits(2, &["other"]);
    let after = status();
    assert_eq!(
        (&after["columns"], &after["sources"]["own"]["checkpoint"]),
        (&columns, &json!({}))
    );
    assert!(sandbox.rejects().is_empty());
    confirmed(&sandbox, &task).succeeds();
    assert_eq!(
        (&sandbox.rows()[0]["found"], sandbox.rejects().len()),
        (&json!("x"), 1)
    );
}

#[test]
fn drop_existing_empties_the_intervals_where_there_are_no_new_rows() {
    let sandbox = Sandbox::new();
    let days = [
        ("05T12:00", 1),
        ("06T12:00", 2),
        ("07T12:00", 3),
        ("08T01:00", 4),
        ("08T12:00", 5),
    ];
    sandbox.run(&job("other", &days)).succeeds();
    let dropping = |mut job: Value| {
        job["ioConfig"]["dropExisting"] = true.into();
        sandbox.run(&job)
    };
    assert_eq!(
        dropping(replace(&[("06T01:00", 6)], &["06/P2DT6H"])).json()["rowsReplaced"],
        3
    );
    assert_eq!(sandbox.ids(), [1, 5, 6]);
    dropping(job("own", &days)).exits(2, &["dropExisting", "appendToExisting"]);
    dropping(replace(&[("08T01:00", 7)], &[])).succeeds();
    assert_eq!(sandbox.ids(), [1, 6, 7]);
}

#[test]
fn random_replaces_match_a_model() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(15));
    let time = |hour: i64| format!("{:02}T{:02}:00", 6 + hour / 24, hour % 24);
    let mut model: Vec<(i64, i64)> = (0..72).step_by(3).map(|hour| (hour, hour)).collect();
    let run = |records: &[(i64, i64)], intervals: &[&str]| {
        let times: Vec<_> = records.iter().map(|(hour, _)| time(*hour)).collect();
        let records: Vec<_> = times
            .iter()
            .zip(records)
            .map(|(time, (_, id))| (time.as_str(), *id))
            .collect();
        confirmed(&sandbox, &replace(&records, intervals)).succeeds();
    };
    run(&model, &[]);
    for round in 1..8 {
        let start = random.i64(0..70);
        let hours = start..random.i64(start + 1..=72.min(start + 30));
        let mut records: Vec<_> = (0..9)
            .map(|number| (random.i64(0..72), 100 * round + number))
            .collect();
        records.push((start, 100 * round + 9));
        run(
            &records,
            &[&format!("{}Z/PT{}H", time(start), hours.end - start)],
        );
        records.retain(|(hour, _)| hours.contains(hour));
        model.retain(|(hour, _)| {
            !(hours.contains(hour) && records.iter().any(|(new, _)| new / 24 == hour / 24))
        });
        model.extend(records);
        let mut ids: Vec<_> = model.iter().map(|(_, id)| *id).collect();
        ids.sort_unstable();
        assert_eq!(sandbox.ids(), ids, "round {round}");
    }
}
