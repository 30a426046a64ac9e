use serde_json::{Value, json};

use super::pieces::PieceReader;
use crate::frame::{Ending, ReadPosition};

/// As a pipe that pauses at that offset, and as a followed file that has grown that far when a run ends.
#[track_caller]
fn assert_cut_anywhere(format: Value, input: &str, expected: Value) {
    for cut in 0..=input.len() {
        let (before, after) = input.as_bytes().split_at(cut);
        let mut piped = PieceReader::new(&format).unwrap();
        piped
            .read(&[before, after], ReadPosition::default(), Ending::Final)
            .unwrap();
        assert_eq!(json!(piped.found), expected, "a pipe, at {cut}");

        let mut followed = PieceReader::new(&format).unwrap();
        let position = followed
            .read(&[before], ReadPosition::default(), Ending::Growing)
            .unwrap();
        followed
            .read(&[input.as_bytes()], position, Ending::Final)
            .unwrap();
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
    let objects = [
        "{\n \"time\": 1,\n \"a\": \"}\\\"]\"\n}",
        "{\n \"time\": 2, \"b\": [{\"c\":\n{}}]\n}",
    ];
    let expected = json!([[1, ["1", "}\"]", null]], [5, ["2", null, "[{\"c\":{}}]"]]]);
    assert_cut_anywhere(
        json!({"type": "json"}),
        &objects.join("\n"),
        expected.clone(),
    );
    assert_cut_anywhere(
        json!({"type": "json"}),
        &format!("[{}]\n", objects.join(",\n")),
        expected,
    );
}

#[test]
fn any_mix_of_line_ends_and_padding_gives_the_clean_rows() {
    let csv = json!({"type": "csv", "findColumnsFromHeader": true});
    let expected = json!([
        [2, ["1", "x", "y\nz"]],
        [4, ["2", "x", null]],
        [5, ["3", "x", "y"]]
    ]);
    assert_cut_anywhere(
        csv.clone(),
        "time,a,b\r1,x,\"y\rz\"\n\u{feff}2,x,\r\r\n\0\0\"3\",x,y\r\n\0",
        expected.clone(),
    );
    assert_cut_anywhere(
        csv.clone(),
        "time,a,b\r\r\n1,x,\"y\r\nz\"\r\r\n2,x,\r3,x,y",
        expected,
    );
    assert_cut_anywhere(
        csv,
        "time,a,b\n1,x,\"y\rz\"\n",
        json!([[2, ["1", "x", "y\rz"]]]),
    );
    assert_cut_anywhere(
        json!({"type": "json"}),
        "{\"time\":1}\r{\"time\":\r\0\0{\"time\":2}\r\r\n{\"time\":3}\n",
        json!([
            [1, ["1", null, null]],
            [2, "reject"],
            [3, ["2", null, null]],
            [4, ["3", null, null]]
        ]),
    );
}

#[test]
fn tsv_loses_only_the_quotes_that_a_spreadsheet_needed() {
    assert_cut_anywhere(
        json!({"type": "tsv", "findColumnsFromHeader": true}),
        "time\ta\tb\n1\t\"x\ty\"\t\"p,q\"\n2\t\"x\ny\"\t\"5\"\"\"\n3\t\"nut\"\t\"6 inch\n4\t\"\t\"\n5\tx\t7\"\n",
        json!([
            [2, ["1", "x\ty", "p,q"]],
            [3, ["2", "x\ny", "5\""]],
            [5, ["3", "\"nut\"", "\"6 inch"]],
            [6, ["4", "\"", "\""]],
            [7, ["5", "x", "7\""]]
        ]),
    );
}

#[test]
fn the_header_is_the_row_that_fits_best_and_a_stated_delimiter_stays() {
    let rows = |format: Value, text: &str| {
        let mut records = PieceReader::new(&format).unwrap();
        records
            .read(&[text.as_bytes()], ReadPosition::default(), Ending::Final)
            .unwrap();
        json!(records.found)
    };
    let csv = json!({"type": "csv", "findColumnsFromHeader": true});
    assert_eq!(
        rows(csv.clone(), "Time,10:32\na;b;time\nx;y;1\n"),
        json!([[3, ["1", "x", "y"]]])
    );
    assert_eq!(
        rows(csv, "a,c\ntime,1\nx,2\n"),
        json!([[2, [null, "time", null]], [3, [null, "x", null]]])
    );
    let declared = json!({"type": "csv", "columns": ["time", "a"]});
    assert_eq!(
        rows(declared, "1;x\n2;y,z\n"),
        json!([[1, ["1", "x", null]], [2, ["2", "y,z", null]]])
    );
    let stated = json!({"type": "csv", "delimiter": "|", "columns": ["time", "a"]});
    assert_eq!(rows(stated, "1,x\n"), json!([[1, ["1,x", null, null]]]));
}
