//! `hydrant query`. That DuckDB agrees with `--sql` is tested in `tests/services`.

use serde_json::json;

use crate::support::{Sandbox, spec};

/// Two commits, with one segment each for the 6th and two for the 7th.
fn table() -> Sandbox {
    let sandbox = Sandbox::new();
    for records in [[(6, "a", 1), (7, "a", 2), (7, "=b,\"", 4)], [(7, "a", 8), (7, "a", 16), (7, "", 0)]] {
        let line = |(day, id, n)| json!({"time": format!("2024-05-0{day}"), "id": id, "n": n}).to_string();
        let mut spec = spec(json!({"type": "inline", "data": records.map(line).join("\n")}));
        spec["dataSchema"]["dimensionsSpec"]["dimensions"] = json!(["id"]);
        sandbox.run(&spec).succeeds();
    }
    sandbox
}

#[test]
fn rows_are_merged_filtered_and_ordered() {
    let sandbox = table();
    let query = |arguments: &str| {
        sandbox.hydrant(
            &["query", "hydrant-data/t", "--format=csv", "-v"]
                .into_iter()
                .chain(arguments.split_whitespace())
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(
        query("--where id=a").succeeds(),
        "__time,id,count,n\n2024-05-06T00:00:00.000Z,a,1,1\n2024-05-07T00:00:00.000Z,a,3,26\n"
    );
    assert_eq!(
        query("--group-by id --ratio per=count/n --order-by per:desc").succeeds(),
        "id,count,n,per\n\"'=b,\"\"\",1,4,0.25\na,4,27,0.14814814814814814\n\"\",1,0,\n"
    );
    assert_eq!(
        query("--group-by= --granularity month --limit 1").succeeds(),
        "__time,count,n\n2024-05-01T00:00:00.000Z,6,31\n"
    );
    query("--interval 2024-05-06/P1D").exits(0, &["reading 1 of 3 files"]);
    query("--where id=z").exits(0, &["reading 0 of 3 files"]);
    query("--group-by ID").exits(2, &["--group-by", "did you mean \"id\"?"]);
    query("--ratio x=n").exits(2, &["NAME=METRIC/METRIC"]);
}

#[test]
fn months_in_utc_over_days_in_another_zone_get_a_warning() {
    let (sandbox, mut job) = (Sandbox::new(), spec(json!({"type": "inline", "data": "{\"time\":\"2024-01-01\"}"})));
    let days = json!({"type": "period", "period": "P1D", "timeZone": "Asia/Tokyo"});
    job["dataSchema"]["granularitySpec"] = json!({"queryGranularity": days, "segmentGranularity": days});
    sandbox.run(&job).succeeds();
    let query = |option: &str| sandbox.hydrant(&["query", "hydrant-data/t", "--json", option]);
    query("--granularity=month").exits(0, &["cuts through", "Asia/Tokyo"]);
    query("--interval=2024-01-01/P1D").exits(0, &["cuts through"]);
    let aligned = query("--interval=2024-01-01T00:00+09:00/P1D");
    assert_eq!((aligned.json_lines().len(), aligned.stderr.as_str()), (1, ""));
}
