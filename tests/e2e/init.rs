//! `hydrant init` proposes a spec that reads the file rightly.

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox};

#[test]
fn init_proposes_a_spec_that_reads_a_spreadsheets_export() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sales.csv",
        "\u{feff}Sales in May\r\n\r\nSold;Shop;Price\r\n31.05.2024 07:08;=Ost;1.234,5\r\n31.05.2024 07:08;=Ost;0,5\r\n",
    );
    sandbox.write(
        "spec.json",
        sandbox.hydrant(&["init", "sales.csv"]).succeeds(),
    );
    assert_eq!(
        sandbox.hydrant(&["run", "spec.json", "--json"]).json()["processed"],
        2
    );
    let csv = sandbox.hydrant(&["query", "hydrant-data/sales", "--format=csv"]);
    assert!(
        csv.succeeds().contains("2024-05-31T07:") && csv.stdout.contains(",'=Ost,2,1235"),
        "{}",
        csv.stdout
    );
}

#[test]
fn init_finds_the_header_and_the_numbers_of_awkward_tables() {
    for (content, totals) in [
        (
            "time,note,n\n2024-05-06,\"a\nb\nc\",1\n2024-05-07,\"d\ne\nf\",2\n",
            json!({"count": 2, "n_sum": 3}),
        ),
        (
            "date,region,2023\n2024-05-06,a,1\n2024-05-07,b,2\n",
            json!({"count": 2, "2023_sum": 3}),
        ),
        (
            "\ttime\tn\n0\t2024-05-06\t1\n1\t2024-05-07\t2\n",
            json!({"count": 2, "column_1_sum": 1, "n_sum": 3}),
        ),
        (
            "time,x,n\n2024-05-06,1e3,\"1,500\"\n2024-05-07,5E-1,2\n",
            json!({"count": 2, "x_sum": 1000.5, "n_sum": 1502}),
        ),
        (
            "Details,,Values\ntime,shop,n\n2024-05-06,a,1\n2024-05-07,b,2\n",
            json!({"count": 2, "n_sum": 3}),
        ),
        ("2024-05-06,n/a\n2024-05-07,2\n", json!({"count": 2})),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("t.csv", content);
        sandbox.write("spec.json", sandbox.hydrant(&["init", "t.csv"]).succeeds());
        sandbox.hydrant(&["run", "spec.json"]).succeeds();
        assert_eq!(
            sandbox
                .hydrant(&["query", "hydrant-data/t", "--group-by=", "--json"])
                .json(),
            totals,
            "{content}"
        );
    }
}

#[test]
fn init_finds_the_time_of_a_small_file_in_spite_of_a_stray_value() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "few.csv",
        "when,shop\n2024-05-06,a\n2024-05-07,b\nyesterday,c\n2024-05-08,d\n",
    );
    assert_eq!(
        sandbox.hydrant(&["init", "few.csv"]).json()["dataSchema"]["timestampSpec"]["column"],
        "when"
    );
    sandbox.write(
        "gaps.csv",
        "when,n\n2024-05-06,1\n2024-05-07,#N/A\n2024-05-08,2\n",
    );
    sandbox
        .hydrant(&["init", "gaps.csv"])
        .exits(0, &["\"n\" holds mostly numbers, but also \"#N/A\""]);
    sandbox
        .hydrant(&["init", "few.csv", "--time-format", "dd.MM.yyyy"])
        .exits(2, &["no field has"]);
}

/// The rows that a file gives under the spec that is proposed for it.
fn rows_of(content: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.write("t.log", content);
    sandbox.write("spec.json", sandbox.hydrant(&["init", "t.log"]).succeeds());
    sandbox.hydrant(&["run", "spec.json"]).succeeds();
    sandbox.rows()
}

#[test]
fn init_knows_access_logs_and_lines_that_start_with_a_time() {
    let common = r#"192.0.2.1 - ann [24/Oct/2025:02:00:01 +0200] "GET /a,b HTTP/1.1" 200 9"#;
    let mut expected = json!({"__time": "2025-10-24T00:00:00Z", "client": "192.0.2.1", "user": "ann", "method": "GET",
                              "path": "/a,b", "protocol": "HTTP/1.1", "status": "200", "count": 1, "bytes_sum": 9});
    assert_eq!(rows_of(common), [expected.clone()]);
    expected["agent"] = json!("Fox (X11, Linux)");
    assert_eq!(
        rows_of(&format!(r#"{common} "-" "Fox (X11, Linux)""#)),
        [expected]
    );
    for line in [
        "2024-05-06 07:08:09,123 INFO a, b",
        "[2024-05-06T07:08:09Z] INFO a, b",
    ] {
        let expected =
            json!({"__time": "2024-05-06T07:08:00Z", "message": "INFO a, b", "count": 2});
        assert_eq!(rows_of(&format!("{line}\n{line}\n")), [expected]);
    }
    assert_eq!(
        rows_of("Mar  5 10:00:00 pump started, twice\n")[0]["message"],
        "pump started, twice"
    );
}

#[test]
fn init_takes_no_other_log_for_a_table() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.log",
        [1, 2, 3]
            .map(|it| format!("I0506 07:08:0{it}.123 main.go:12] started, pid 7\n"))
            .concat(),
    );
    sandbox
        .hydrant(&["init", "t.log"])
        .exits(1, &["it is a log", "regex"]);
}

#[test]
fn init_proposes_no_long_for_a_field_that_it_has_not_seen_whole() {
    let sandbox = Sandbox::new();
    let row = format!("2024-05-06,{},1\n", "x".repeat(1000));
    sandbox.write(
        "t.csv",
        format!("time,note,price\n{}2024-05-06,y,0.5\n", row.repeat(5000)),
    );
    assert_eq!(
        sandbox.hydrant(&["init", "t.csv"]).json()["dataSchema"]["metricsSpec"][1]["type"],
        "doubleSum"
    );
}

/// Runs what `init` proposes, and gives its remarks and the table's totals by some dimensions.
fn proposed(sandbox: &Sandbox, arguments: &[&str], group_by: &str) -> (String, Vec<Value>) {
    let proposal = sandbox.hydrant(&[&["init"], arguments].concat());
    let report = sandbox.run(&proposal.json()).json();
    assert_eq!(report["rejects"], json!({}), "{}", proposal.stdout);
    let totals = sandbox.hydrant(&[
        "query",
        report["dataSource"].as_str().unwrap(),
        "--json",
        "--group-by",
        group_by,
    ]);
    (proposal.stderr, totals.json_lines())
}

#[test]
fn init_rolls_clicks_up_by_flattening_them_and_counting_their_ids() {
    let sandbox = Sandbox::new();
    let click = |n: i64| {
        let (page, country) = (
            ["/", "/a", "/b"][n as usize % 3],
            ["NO", "PE"][n as usize % 2],
        );
        let user = json!({"id": n % 150, "geo data": {"country": country}});
        json!({"meta": {"ts": 1_714_953_600_000 + n * 20_000}, "ref": format!("r{n:x}"), "page": page, "user": user, "price": 2}).to_string() + "\n"
    };
    sandbox.write("clicks.json", String::from_iter((0..1800).map(click)));
    let (remarks, totals) = proposed(&sandbox, &["clicks.json"], "user_geo_data_country");
    let mut norway = totals[0].clone();
    assert!((880..920).contains(&norway["ref_distinct"].take().as_i64().unwrap()));
    assert_eq!(
        norway,
        json!({"user_geo_data_country": "NO", "count": 900, "ref_distinct": null, "user_id_distinct": 75, "price_sum": 1800})
    );
    for remark in [
        "\"ref\" has 1,800 distinct values",
        "roll up into 60 rows by hour, which the spec uses, or 1,800 by minute",
    ] {
        assert!(remarks.contains(remark), "{remarks}");
    }
}

#[test]
fn init_names_the_dimension_that_keeps_rows_apart() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        String::from_iter((0..200).map(|n| format!("2024-05-06T07:00Z,a,note number {n}\n"))),
    );
    sandbox.hydrant(&["init", "t.csv"]).exits(
        0,
        &["without \"column_3\", which has 200 values, it would be 1 row"],
    );
}

#[test]
fn init_reads_amounts_and_keeps_currencies_apart() {
    for (content, group_by, totals) in [
        (
            "time,price\n2024-05-06,\"$1,234.50\"\n2024-05-06,-$4\n",
            "",
            json!([{"count": 2, "price_sum": 1230.5}]),
        ),
        (
            "time;price\n2024-05-06;1.234,50\u{a0}€\n2024-05-06;0,5 €\n",
            "",
            json!([{"count": 2, "price_sum": 1235.0}]),
        ),
        (
            "time;price\n2024-05-06;1 234,50\n2024-05-06;1\u{202f}000,5\n",
            "",
            json!([{"count": 2, "price_sum": 2235.0}]),
        ),
        (
            "{\"time\":\"2024-05-06\",\"price\":\"$1\"}\n{\"time\":\"2024-05-06\",\"price\":\"£2.5\"}\n",
            "price_currency",
            json!([{"price_currency": "$", "count": 1, "price_sum": 1.0}, {"price_currency": "£", "count": 1, "price_sum": 2.5}]),
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("t.txt", content);
        assert_eq!(json!(proposed(&sandbox, &["t.txt"], group_by).1), totals);
    }
}

#[test]
fn init_takes_a_folder_several_files_or_standard_input() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/sales-01.csv", "time,n\n2024-05-06,1\n");
    sandbox.write(
        "logs/old/sales-02.csv",
        "shop,time,n\r\nOslo,2024-05-07,2.5\r\n",
    );
    sandbox.write("logs/README.md", "Notes\n");
    let totals = [
        json!({"shop": "Oslo", "count": 1, "n_sum": 2.5}),
        json!({"shop": null, "count": 1, "n_sum": 1.0}),
    ];
    let (remarks, of_folder) = proposed(&sandbox, &["logs"], "shop");
    assert!(
        remarks.contains("reads *.csv, which leaves out 1 other file"),
        "{remarks}"
    );
    let (_, of_files) = proposed(
        &sandbox,
        &["logs/sales-01.csv", "logs/old/sales-02.csv"],
        "shop",
    );
    assert!(of_folder == totals && of_files == totals);
    assert!(
        ["logs", "sales"]
            .iter()
            .all(|it| sandbox.path("hydrant-data").join(it).exists())
    );

    sandbox.write("other.json", "{\"time\": 1}\n");
    sandbox
        .hydrant(&["init", "logs/sales-01.csv", "other.json"])
        .exits(2, &["other.json", "one format"]);
    let input = std::fs::File::open(sandbox.path("logs/sales-01.csv")).unwrap();
    let piped = Finished::of(sandbox.command(&["init", "--name", "piped"]).stdin(input)).json();
    assert_eq!(
        (
            &piped["dataSchema"]["dataSource"],
            &piped["ioConfig"]["firehose"]
        ),
        (&json!("piped"), &json!({"type": "stdin"}))
    );
}

#[test]
fn init_asks_for_a_zone_only_where_times_have_none() {
    let sandbox = Sandbox::new();
    let asks = |time: &str| {
        sandbox.write("t.csv", format!("time,n\n{time},1\n"));
        sandbox
            .hydrant(&["init", "t.csv"])
            .stderr
            .contains("have no zone")
    };
    assert_eq!(
        [
            "2024-05-06T07:08Z",
            "2024-05-06",
            "1714979289000",
            "2024-05-06 00:30"
        ]
        .map(asks),
        [false, false, false, true]
    );
    proposed(&sandbox, &["t.csv", "--time-zone", "Asia/Tokyo"], "");
    assert_eq!(
        sandbox.hydrant(&["query", "t", "--json"]).json()["__time"],
        "2024-05-06T00:30:00.000+09:00"
    );
}

#[test]
fn the_mean_that_is_suggested_leaves_out_the_records_that_lack_its_field() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "time,shop,price\n2024-05-06,a,4\n2024-05-06,a,\n2024-05-06,a,8\n",
    );
    sandbox.write("spec.json", sandbox.hydrant(&["init", "t.csv"]).succeeds());
    let run = sandbox.hydrant(&["run", "spec.json"]);
    let (_, suggested) = run.succeeds().split_once("hydrant query").unwrap();
    let arguments = Vec::from_iter(
        ["query", "--json"]
            .into_iter()
            .chain(suggested.split_whitespace()),
    );
    assert_eq!(
        sandbox.hydrant(&arguments).json()["avg_price"].as_f64(),
        Some(6.0)
    );
}

#[test]
fn between_semicolons_a_point_is_declared_decimal_only_if_some_number_shows_it() {
    for (other, separator) in [("2.5", json!(".")), ("2,5", json!(",")), ("2", Value::Null)] {
        let sandbox = Sandbox::new();
        sandbox.write(
            "t.csv",
            format!("time;n\n2024-05-06;1.500\n2024-05-07;{other}\n"),
        );
        let init = sandbox.hydrant(&["init", "t.csv"]);
        assert_eq!(
            init.json()["ioConfig"]["inputFormat"]["decimalSeparator"],
            separator
        );
        assert_eq!(
            init.stderr.contains("the point in 1.500"),
            separator.is_null()
        );
    }
}
