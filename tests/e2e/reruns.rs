//! Files in every form, read again and followed.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Finished, Host, Sandbox, numbered, spec};

fn appending(is_watching: bool) -> Value {
    spec(json!({"type": "local", "baseDir": "in", "filter": "*.log", "watch": is_watching}))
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
    sandbox.append("in/old.log", &numbered(3..5));
    sandbox.write("in/a.log", numbered(5..6));
    assert_eq!(
        [0, 1].map(|_| sandbox.run(&appending(false)).json()["processed"].clone()),
        [3, 0]
    );

    sandbox.write("in/a.log", numbered(6..8));
    sandbox
        .run(&appending(false))
        .exits(1, &["a.log: the part that was already read has changed"]);
    assert_eq!(sandbox.ids(), up_to(6));
}

#[test]
fn a_file_that_an_editor_saved_anew_is_refused_and_another_under_its_name_is_read() {
    for (count, keeps_backup) in [(3, false), (1000, false), (1000, true)] {
        let sandbox = Sandbox::new();
        let save_by_rename = |content: String| {
            sandbox.write("in/new", content);
            std::fs::rename(sandbox.path("in/new"), sandbox.path("in/a.log")).unwrap();
        };
        sandbox.write("in/a.log", "to be fixed\n".to_owned() + &numbered(1..count));
        sandbox.run(&appending(false)).succeeds();
        std::fs::hard_link(
            sandbox.path("in/a.log"),
            sandbox.path(if keeps_backup {
                "in/a.log~"
            } else {
                "archived"
            }),
        )
        .unwrap();
        save_by_rename(numbered(0..count).replace('\n', "\r\n"));
        sandbox
            .run(&appending(false))
            .exits(1, &["a.log: the part that was already read has changed"]);
        save_by_rename(numbered([0, count]));
        sandbox.run(&appending(false)).succeeds();
        assert_eq!(sandbox.ids(), up_to(count + 1));
    }
}

#[test]
fn a_log_that_rotation_compressed_is_finished_and_not_read_again() {
    for (filter, is_made_anew) in [("a.log*", true), ("a.log*", false), ("a.log", true)] {
        let (sandbox, job) = (
            Sandbox::new(),
            spec(json!({"type": "local", "baseDir": "in", "filter": filter})),
        );
        sandbox.write("in/a.log", numbered(0..500));
        sandbox.run(&job).succeeds();
        sandbox.write(
            "in/a.log.1.zst",
            zstd::encode_all(numbered(0..600).as_bytes(), 1).unwrap(),
        );
        std::fs::remove_file(sandbox.path("in/a.log")).unwrap();
        if is_made_anew {
            sandbox.write("in/a.log", numbered(600..610));
        }
        let added = if is_made_anew { 110 } else { 100 };
        assert_eq!(
            [0, 1].map(|_| sandbox.run(&job).json()["processed"].clone()),
            [added, 0],
            "{filter}"
        );
        assert_eq!(sandbox.ids(), up_to(500 + added));
    }
}

#[test]
fn logs_without_times_that_begin_alike_each_find_a_copy_of_their_own() {
    let (sandbox, mut job) = (
        Sandbox::new(),
        spec(json!({"type": "local", "baseDir": "in", "filter": "*"})),
    );
    job["dataSchema"]["timestampSpec"]["column"] = json!("source.time");
    let logs = [("a", 1), ("b", 1), ("c", 2), ("d", 3), ("e", 3)];
    logs.iter()
        .for_each(|(name, end)| sandbox.write(&format!("in/{name}"), numbered(0..*end)));
    assert_eq!(sandbox.run(&job).json()["processed"], 10);
    for (name, end) in logs {
        sandbox.write(&format!("in/{name}.1"), numbered(0..end));
        sandbox.write(&format!("in/{name}"), "");
    }
    assert_eq!(
        [0, 1].map(|_| sandbox.run(&job).json()["processed"].clone()),
        [0, 0]
    );
}

#[test]
fn files_that_a_restore_gave_each_others_inodes_are_not_read_again() {
    let sandbox = Sandbox::new();
    let name = |number: i64| format!("in/{number}.log");
    (0..4).for_each(|number| sandbox.write(&name(number), numbered([number])));
    sandbox.run(&appending(false)).succeeds();
    for number in (0..4).rev() {
        std::fs::rename(sandbox.path(&name(number)), sandbox.path(&name(number + 1))).unwrap();
    }
    (0..5).for_each(|number| sandbox.write(&name(number), numbered([number])));
    sandbox.run(&appending(false)).succeeds();
    assert_eq!(sandbox.ids(), up_to(5));
}

#[test]
fn a_folder_that_was_copied_elsewhere_is_not_read_again() {
    let sandbox = Sandbox::new();
    for (folder, last) in [("in", 4), ("elsewhere", 5), ("in", 6)] {
        sandbox.write(&format!("{folder}/1/a.log"), numbered(0..2));
        sandbox.write(&format!("{folder}/2/a.log"), numbered(2..last));
        sandbox
            .run(&spec(
                json!({"type": "local", "baseDir": folder, "filter": "*.log"}),
            ))
            .succeeds();
        assert_eq!(sandbox.ids(), up_to(last));
    }
}

#[test]
fn a_reset_takes_only_positions_that_a_run_can_use() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.log", numbered(0..2));
    sandbox.run(&appending(false)).succeeds();
    let reset =
        |to: Value| sandbox.hydrant(&["reset", "hydrant-data/t", "--yes", "--to", &to.to_string()]);
    let key = sandbox
        .path("in/a.log")
        .canonicalize()
        .unwrap()
        .display()
        .to_string();
    reset(json!({"in/a.log": null})).exits(2, &["did you mean", &key]);
    reset(json!({&key: 0})).exits(2, &["--to", &key]);
    reset(json!({key: null})).succeeds();
    assert_eq!(sandbox.run(&appending(false)).json()["processed"], 2);
}

#[test]
fn a_watch_follows_half_lines_rotations_and_kills() {
    let sandbox = Sandbox::new();
    sandbox.write("spec.json", appending(true).to_string());
    let (second, has) = (numbered(1..2), |end| sandbox.await_ids(0..end));
    sandbox.write("in/a.log", numbered(0..1) + &second[..20]);
    let host = Host::start(&sandbox);
    has(1);
    drop(host);

    sandbox.append("in/a.log", &second[20..]);
    std::fs::rename(sandbox.path("in/a.log"), sandbox.path("in/a.log.1")).unwrap();
    sandbox.write("in/a.log", numbered(2..5));
    let mut host = Host::start(&sandbox);
    has(5);
    sandbox.write("in/a.log", numbered(5..6));
    has(6);
    host.stop();
    assert!(
        host.log().contains("truncated") && sandbox.rejects().is_empty(),
        "{}",
        host.log()
    );
}

#[test]
fn compression_is_found_by_content_and_a_cut_archive_fails_by_name() {
    let sandbox = Sandbox::new();
    let utf16: Vec<u8> = format!("\u{feff}{}", numbered(0..2))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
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
fn rejects_print_as_csv_that_runs_no_formula() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&spec(
            json!({"type": "inline", "data": numbered(0..1) + "=SUM(A1,\"\u{1b}[2J\")\n"}),
        ))
        .succeeds();
    let csv = sandbox.hydrant(&["rejects", "hydrant-data/t", "--csv"]);
    assert!(
        csv.succeeds()
            .ends_with(",\"'=SUM(A1,\"\"\\u{1b}[2J\"\")\"\n"),
        "{}",
        csv.stdout
    );
}
