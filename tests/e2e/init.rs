//! `hydrant init` proposes a spec that reads the file rightly.

use serde_json::{Value, json};

use crate::support::Sandbox;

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
            json!({"count": 2, "n": 3}),
        ),
        (
            "date,region,2023\n2024-05-06,a,1\n2024-05-07,b,2\n",
            json!({"count": 2, "2023": 3}),
        ),
        (
            "\ttime\tn\n0\t2024-05-06\t1\n1\t2024-05-07\t2\n",
            json!({"count": 2, "column_1": 1, "n": 3}),
        ),
        (
            "time,x,n\n2024-05-06,1e3,\"1,500\"\n2024-05-07,5E-1,2\n",
            json!({"count": 2, "x": 1000.5, "n": 1502}),
        ),
        (
            "Details,,Values\ntime,shop,n\n2024-05-06,a,1\n2024-05-07,b,2\n",
            json!({"count": 2, "n": 3}),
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
                              "path": "/a,b", "protocol": "HTTP/1.1", "status": "200", "count": 1, "bytes": 9});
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
