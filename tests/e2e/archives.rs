//! Zip archives, and the paths of a Hadoop task.

use std::io::Write;

use serde_json::json;

use crate::support::{Sandbox, numbered, spec};

/// Every second member is stored, and the others are deflated with their sizes behind them, as Java writes them.
fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = Vec::new();
    for (index, (name, content)) in members.iter().enumerate() {
        let (is_streamed, mut deflated) = (
            index % 2 == 0,
            flate2::write::DeflateEncoder::new(Vec::new(), Default::default()),
        );
        deflated.write_all(content).unwrap();
        let data = if is_streamed {
            deflated.finish().unwrap()
        } else {
            content.to_vec()
        };
        let sums = [
            crc32fast::hash(content),
            data.len() as u32,
            content.len() as u32,
        ]
        .map(u32::to_le_bytes)
        .concat();
        let (kind, ahead) = if is_streamed {
            (8, &[0; 12][..])
        } else {
            (0, &sums[..])
        };
        let start = [b'P', b'K', 3, 4, 20, 0, kind, 0, kind, 0, 0, 0, 0, 0];
        archive.extend(
            [
                &start,
                ahead,
                &[name.len() as u8, 0, 0, 0],
                name.as_bytes(),
                &data,
            ]
            .concat(),
        );
        if is_streamed {
            archive.extend([b"PK\x07\x08", &sums[..]].concat());
        }
    }
    [&archive, &b"PK\x01\x02"[..]].concat()
}

fn csv_job() -> serde_json::Value {
    let mut job = spec(json!({"type": "local", "baseDir": ".", "filter": "*.in"}));
    job["ioConfig"]["inputFormat"] = json!({"type": "csv", "findColumnsFromHeader": true});
    job
}

#[test]
fn each_member_has_its_own_header_and_encoding_also_when_a_run_goes_on_within_it() {
    let sandbox = Sandbox::new();
    let utf16 = Vec::from_iter(
        "\u{feff}n;id;time\r\n7;2;2024-05-06\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    let run = |last: &str| {
        let members: [(&str, &[u8]); 6] = [
            ("empty.csv", b""),
            ("a.csv", b"time,id,n\n2024-05-06,1,7"),
            ("__MACOSX/._a.csv", b"\x01junk"),
            ("sub/", b""),
            ("sub/b.csv", &utf16),
            ("sub/c.csv", last.as_bytes()),
        ];
        sandbox.write("all.in", zip(&members));
        sandbox.run(&csv_job()).json()
    };
    assert_eq!(run("Sales\nid,n,time\n3,7,2024-05-06\n")["processed"], 3);
    assert_eq!(
        run("Sales\nid,n,time\n3,7,2024-05-06\n4,7,2024-05-06\n")["processed"],
        1
    );
    assert_eq!(
        (sandbox.ids(), sandbox.rejects()),
        (vec![1, 2, 3, 4], vec![])
    );
    assert!(sandbox.rows().iter().all(|row| row["n"] == 7));
}

#[test]
fn an_archive_of_one_file_is_a_copy_of_that_file() {
    let (sandbox, text) = (Sandbox::new(), b"time,id,n\n2024-05-06,1,7\n");
    sandbox.write("a.in", zip(&[("a.csv", text)]));
    sandbox.write("b.in", text);
    sandbox.run(&csv_job()).succeeds();
    assert_eq!(sandbox.ids(), [1]);
}

#[test]
fn an_archive_that_is_damaged_or_holds_no_text_says_so() {
    let text: &[u8] = b"time,id,n\n2024-05-06,1,7\n";
    let whole = zip(&[("a.csv", text), ("b.csv", text)]);
    let changed = |at: usize, byte| [&whole[..at], &[byte], &whole[at + 1..]].concat();
    let mut cases = vec![
        (changed(whole.len() - 6, b'8'), "\"b.csv\": it is damaged"),
        (changed(6, 9), "\"a.csv\": it is encrypted"),
        (changed(8, 12), "another method"),
        (
            zip(&[("[Content_Types].xml", b"<Types/>")]),
            "a spreadsheet",
        ),
        (
            zip(&[("inner.zip", &whole)]),
            "\"inner.zip\": it is a spreadsheet or another zip",
        ),
        (
            zip(&[("a.pdf", b"%PDF-1.7")]),
            "\"a.pdf\": it is a PDF file",
        ),
    ];
    cases.extend(
        [10, 40, whole.len() - 9, whole.len() - 4]
            .map(|length| (whole[..length].to_vec(), "cut short")),
    );
    for (archive, expected) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("a.in", archive);
        sandbox.run(&csv_job()).exits(1, &[expected]);
    }
}

#[test]
fn a_hadoop_task_reads_files_folders_and_patterns() {
    let sandbox = Sandbox::new();
    let files = [
        "one.json",
        "day/part-0",
        "day/part-1",
        "h/01/part-0",
        "h/02/part-0",
        "h/03/part-0",
        "day/_SUCCESS",
        "day/.part-0.crc",
        "one.json.bak",
    ];
    for (id, file) in (0..).zip(files) {
        sandbox.write(file, numbered([id]));
    }
    let run = |paths: &str| {
        let mut job = spec(json!(null));
        job["ioConfig"] =
            json!({"type": "hadoop", "inputSpec": {"type": "static", "paths": paths}});
        sandbox.run(&json!({"type": "index_hadoop", "spec": job}))
    };
    run(&format!(
        "one.json, file://{}/,h/{{01,02}}/part-*",
        sandbox.path("day").display()
    ))
    .succeeds();
    assert_eq!(sandbox.ids(), [0, 1, 2, 3, 4]);
    run("one.json,night/*").exits(1, &["night/*: No such file"]);
    run("hdfs://namenode/day").exits(2, &["inputSpec.paths: Hydrant does not support hdfs://"]);
}
