//! Files in every form, read again and followed.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Finished, Host, Sandbox, numbered, spec, wait_until};

fn appending(is_watching: bool) -> Value {
    spec(json!({"type": "local", "baseDir": "in", "filter": "*.log", "watch": is_watching}))
}

fn append(sandbox: &Sandbox, name: &str, text: &str) {
    std::fs::File::options().append(true).open(sandbox.path(name)).unwrap().write_all(text.as_bytes()).unwrap();
}

fn up_to(end: i64) -> Vec<i64> {
    (0..end).collect()
}

#[test]
fn a_rerun_reads_only_what_is_new_and_refuses_a_changed_file() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.log", numbered(0..3));
    sandbox.run(&appending(false)).succeeds();
    std::fs::rename(sandbox.path("in/a.log"), sandbox.path("in/old.log")).unwrap();
    append(&sandbox, "in/old.log", &numbered(3..5));
    sandbox.write("in/a.log", numbered(5..6));
    assert_eq!([0, 1].map(|_| sandbox.run(&appending(false)).json()["processed"].clone()), [3, 0]);

    sandbox.write("in/a.log", numbered(6..8));
    sandbox.run(&appending(false)).exits(1, &["a.log: the part that was already read has changed"]);
    assert_eq!(sandbox.ids(), up_to(6));
}

#[test]
fn a_watch_follows_half_lines_rotations_and_kills() {
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", appending(true).to_string());
    let (second, has) = (numbered(1..2), |end| {
        wait_until("the rows are there", || {
            sandbox.path("hydrant-data/t/_delta_log/00000000000000000001.json").exists() && sandbox.ids() == up_to(end)
        })
    });
    sandbox.write("in/a.log", numbered(0..1) + &second[..20]);
    let host = Host::start(&sandbox);
    has(1);
    drop(host);

    append(&sandbox, "in/a.log", &second[20..]);
    std::fs::rename(sandbox.path("in/a.log"), sandbox.path("in/a.log.1")).unwrap();
    sandbox.write("in/a.log", numbered(2..5));
    let mut host = Host::start(&sandbox);
    has(5);
    sandbox.write("in/a.log", numbered(5..6));
    has(6);
    host.stop();
    assert!(host.log().contains("truncated") && sandbox.rejects().is_empty(), "{}", host.log());
}

#[test]
fn compression_is_found_by_content_and_a_cut_archive_fails_by_name() {
    let sandbox = Sandbox::new();
    let utf16: Vec<u8> = format!("\u{feff}{}", numbered(0..2)).encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write("in/a.log", zstd::encode_all(&utf16[..], 1).unwrap());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(numbered(2..4).as_bytes()).unwrap();
    sandbox.write("in/b.log", bzip2.finish().unwrap());
    sandbox.run(&appending(false)).succeeds();

    let whole = zstd::encode_all(numbered(4..900).as_bytes(), 1).unwrap();
    sandbox.write("in/c.log", &whole[..whole.len() - 9]);
    sandbox.run(&appending(false)).exits(1, &["c.log"]);
    assert_eq!(sandbox.ids(), up_to(4));
}

#[test]
fn a_record_without_end_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", spec(json!({"type": "stdin"})).to_string());
    let endless = std::fs::File::open("/dev/zero").unwrap();
    Finished::of(sandbox.command(&["run", "spec.json"]).stdin(endless))
        .exits(1, &["standard input", "line 1", "64 MiB"]);
}

#[test]
fn init_proposes_a_spec_that_reads_a_spreadsheets_export() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sales.csv",
        "\u{feff}Sales in May\r\n\r\nSold;Shop;Price\r\n31.05.2024 07:08;=Ost;1.234,5\r\n31.05.2024 07:08;=Ost;0,5\r\n",
    );
    sandbox.write("spec.json", sandbox.hydrant(&["init", "sales.csv"]).succeeds());
    assert_eq!(sandbox.hydrant(&["run", "spec.json", "--json"]).json()["processed"], 2);
    let csv = sandbox.hydrant(&["query", "hydrant-data/sales", "--format=csv"]);
    assert!(csv.succeeds().contains("2024-05-31T07:") && csv.stdout.contains(",'=Ost,2,1235"), "{}", csv.stdout);
}

#[test]
fn rejects_print_as_csv_that_runs_no_formula() {
    let sandbox = Sandbox::new();
    sandbox.run(&spec(json!({"type": "inline", "data": numbered(0..1) + "=SUM(A1,\"\u{1b}[2J\")\n"}))).succeeds();
    let csv = sandbox.hydrant(&["rejects", "hydrant-data/t", "--csv"]);
    assert!(csv.succeeds().ends_with(",\"'=SUM(A1,\"\"\\u{1b}[2J\"\")\"\n"), "{}", csv.stdout);
}

#[test]
fn init_finds_the_time_of_a_small_file_in_spite_of_a_stray_value() {
    let sandbox = Sandbox::new();
    sandbox.write("few.csv", "when,shop\n2024-05-06,a\n2024-05-07,b\nyesterday,c\n2024-05-08,d\n");
    assert_eq!(sandbox.hydrant(&["init", "few.csv"]).json()["dataSchema"]["timestampSpec"]["column"], "when");
    sandbox.hydrant(&["init", "few.csv", "--time-format", "dd.MM.yyyy"]).exits(2, &["no field has"]);
}
