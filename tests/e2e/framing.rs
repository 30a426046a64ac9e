//! Files as people save them give the clean file's rows, or a message that names the cause.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, library, numbered, spec};

fn csv() -> Value {
    json!({"type": "csv", "findColumnsFromHeader": true})
}

fn job(source: Value, format: Value) -> Value {
    let mut job = spec(source);
    job["ioConfig"]["inputFormat"] = format;
    job
}

fn read(format: Value, content: impl AsRef<[u8]>) -> (Sandbox, Finished) {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", content);
    let run = sandbox.run(&job(
        json!({"type": "local", "baseDir": "in", "filter": "*"}),
        format,
    ));
    (sandbox, run)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn titles_and_repeated_headers_are_counted_and_named() {
    let text = "Logger,shed\nTime,10:32,UTC\n\ntime,id,n\n2024-05-06,1,1\n\u{feff}time,id,n\n2024-05-06,2,1\n";
    let (sandbox, run) = read(csv(), text);
    run.exits(
        0,
        &[
            "/in/a: passed over 2 rows above the header, from \"Logger,shed\"",
            "passed over 3 rows:",
        ],
    );
    assert_eq!((sandbox.ids(), sandbox.rejects()), (vec![1, 2], vec![]));
}

#[test]
fn rows_without_a_header_are_rejects_and_none_is_taken_for_one() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a", "time,id,n\n2024-05-06,1,1\n");
    sandbox.write("in/b", "2024-05-06,2,1\n2024-05-06,3,1\n");
    let run = sandbox.run(&job(
        json!({"type": "local", "baseDir": "in", "filter": "*"}),
        csv(),
    ));
    run.exits(0, &["/in/b:1: no header names \"time\""]);
    assert_eq!((sandbox.ids(), sandbox.rejects().len()), (vec![1], 2));
}

#[test]
fn padding_and_layers_of_compression_change_nothing() {
    let (first, second) = (numbered([1]).into_bytes(), numbered([2]).into_bytes());
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    for content in [
        [gzip(&first), vec![0; 100], gzip(&second), vec![0; 512]].concat(),
        [zstd(&first), zstd(&second), vec![0; 3]].concat(),
        gzip(&zstd(&[&first[..], &second].concat())),
        [
            vec![0; 5000],
            first.clone(),
            vec![0; 1 << 20],
            second.clone(),
            vec![0; 7],
        ]
        .concat(),
    ] {
        let (sandbox, run) = read(json!({"type": "json"}), content);
        run.succeeds();
        assert_eq!((sandbox.ids(), sandbox.rejects()), (vec![1, 2], vec![]));
    }
}

#[test]
fn what_is_no_text_is_refused_by_name() {
    let tar = [&[b'a'; 257][..], b"ustar\x0000", &[0; 300]].concat();
    for (content, name) in [
        (gzip(&tar), "a tar archive"),
        (
            b"\x04\x22\x4d\x18 and so on".to_vec(),
            "compressed with lz4",
        ),
        (b"7z\xbc\xaf\x27\x1c".to_vec(), "a 7z archive"),
        (gzip(b"Rar!\x1a and so on"), "a rar archive"),
        (b"PAR1\x15\x04".to_vec(), "a Parquet file"),
    ] {
        read(csv(), content).1.exits(1, &["/in/a", name]);
    }
}

#[test]
fn bytes_that_the_encoding_lacks_make_a_reject_that_keeps_them() {
    let mut format = csv();
    format["encoding"] = json!("shift_jis");
    let (sandbox, run) = read(
        format,
        b"time,id,n,note\n2024-05-06,1,1,\x96{\n2024-05-06,2,1,a\xfd\n",
    );
    run.exits(0, &["/in/a:3: it has bytes that Shift_JIS lacks"]);
    assert_eq!(
        (sandbox.ids(), &sandbox.rejects()[0]["raw"]),
        (vec![1], &json!("2024-05-06,2,1,a\u{fffd}fd"))
    );
}

#[test]
fn a_long_header_is_stored_once_and_shown_with_each_of_its_rejects() {
    let header = format!("time,id,n,{}", "x".repeat(5000));
    let (sandbox, run) = read(
        csv(),
        format!("{header}\n2024-05-06,1,1\n{}", "never\n".repeat(200)),
    );
    run.succeeds();
    let rejects = sandbox.rejects();
    assert!(rejects.len() == 200 && rejects.iter().all(|reject| reject["header"] == header));
    let files = std::fs::read_dir(sandbox.path("hydrant-data/t/_hydrant/rejects"))
        .unwrap()
        .flatten();
    let bytes: u64 = files.map(|file| file.metadata().unwrap().len()).sum();
    assert!((1..200 * 1000).contains(&bytes), "{bytes}");
}

#[test]
fn a_row_or_a_list_past_its_limit_is_a_reject() {
    let text = format!(
        "time,id,n\n2024-05-06,1,1\n{}\n2024-05-06,{},1\n",
        "x,".repeat(100_001),
        "1\x01".repeat(100_001)
    );
    let (sandbox, run) = read(csv(), text);
    run.succeeds();
    let reasons: Vec<_> = sandbox
        .rejects()
        .iter()
        .map(|reject| reject["reason"].to_string())
        .collect();
    assert!(
        reasons[0].contains("100,000 cells") && reasons[1].contains("100,000 values"),
        "{reasons:?}"
    );
}

#[test]
fn lines_are_skipped_only_at_the_start_of_an_origin_even_if_blocks_have_no_position() {
    let sandbox = Sandbox::new();
    let blocks = json!([
        ["a", "title\n2024-05-06,1\n"],
        ["a", "2024-05-06,2\n"],
        ["b", "title\n2024-05-06,3\n"]
    ]);
    sandbox.write(
        "registry.json",
        json!({"types": {"blocks": {"library": library("blocks")}}}).to_string(),
    );
    let format = json!({"type": "csv", "columns": ["time", "id"], "skipHeaderRows": 1});
    sandbox
        .run(&job(
            json!({"type": "blocks", "blocks": blocks, "then": "end"}),
            format,
        ))
        .exits(0, &["passed over 2 rows"]);
    assert_eq!((sandbox.ids(), sandbox.rejects()), (vec![1, 2, 3], vec![]));
}
