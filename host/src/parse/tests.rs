use serde_json::{Value, json};

use super::pieces::Records;
use crate::frame::{Ending, Place};

/// As a pipe that pauses at that offset, and as a followed file that has grown that far when a run ends.
#[track_caller]
fn assert_cut_anywhere(format: Value, input: &str, expected: Value) {
    for cut in 0..=input.len() {
        let (before, after) = input.as_bytes().split_at(cut);
        let mut piped = Records::new(&format).unwrap();
        piped.read(&[before, after], Place::default(), Ending::Final).unwrap();
        assert_eq!(json!(piped.found), expected, "a pipe, at {cut}");

        let mut followed = Records::new(&format).unwrap();
        let place = followed.read(&[before], Place::default(), Ending::Growing).unwrap();
        followed.read(&[input.as_bytes()], place, Ending::Final).unwrap();
        assert_eq!(json!(followed.found), expected, "a file, at {cut}");
    }
}

#[test]
fn csv_gives_the_same_rows_wherever_it_is_cut() {
    assert_cut_anywhere(
        json!({"type": "csv", "findColumnsFromHeader": true}),
        "\u{feff}Sales\r\n\r\n A ;Time;b\r\n\"x;\r\n\"\"y\"\"\";1;é\r\n;;\r\n5\" disk;2;\"\"\r\nx;3;y;extra\r\n\"open;4;z\r\n;5;\\",
        json!([
            [4, ["1", "x;\n\"y\"", "é"]],
            [7, ["2", "5\" disk", ""]],
            [8, "reject"],
            [9, "reject"],
            [10, ["5", null, "\\"]]
        ]),
    );
}

#[test]
fn lines_give_the_same_rows_wherever_they_are_cut() {
    let expected = json!([[1, ["1", "é", null]], [3, "reject"], [4, ["2", "x", "y"]]]);
    assert_cut_anywhere(
        json!({"type": "tsv", "columns": ["time", "a", "b"]}),
        "1\té\r\r1\t2\t3\t4\r2\tx\ty",
        expected.clone(),
    );
    assert_cut_anywhere(
        json!({"type": "regex", "pattern": r"^(\d) (\S)(?: (\w))?", "columns": ["time", "a", "b"]}),
        "1 é\r\n\nother\n\u{feff}2 x y\n",
        expected.clone(),
    );
    assert_cut_anywhere(
        json!({"type": "json"}),
        "{\"time\":1,\"a\":\"\\u00e9\"}\r\n\n{\"time\":\n{\"b\":\"y\",\"a\":\"x\",\"time\":2}",
        expected,
    );
}

#[test]
fn printed_json_gives_the_same_rows_wherever_it_is_cut() {
    let objects = ["{\n \"time\": 1,\n \"a\": \"}\\\"]\"\n}", "{\n \"time\": 2, \"b\": [{\"c\":\n{}}]\n}"];
    let expected = json!([[1, ["1", "}\"]", null]], [5, ["2", null, "[{\"c\":{}}]"]]]);
    assert_cut_anywhere(json!({"type": "json"}), &objects.join("\n"), expected.clone());
    assert_cut_anywhere(json!({"type": "json"}), &format!("[{}]\n", objects.join(",\n")), expected);
}
