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

/// Each record's line, text and cells, or why it has none.
fn decoded(format: &Value, text: &str) -> Vec<String> {
    let (_, read) = crate::FORMATS
        .iter()
        .find(|(name, _)| format["type"] == *name)
        .unwrap();
    let findings = hydrant_config::Findings::new("spec");
    let format = read(
        &hydrant_config::Node::new(format, "", &findings)
            .object()
            .unwrap(),
    )
    .unwrap();
    let chunk = crate::Chunk {
        data: text.into(),
        framing: crate::Framing::Lines,
        ..Default::default()
    };
    let (mut fields, mut found) = (crate::FieldNames::default(), Vec::new());
    fields.keeps_all = true;
    let mut consume = |records: crate::Records<'_>| {
        for (row, location) in (0..).zip(records.locations) {
            let cell =
                |field: crate::FieldId| records.columns.columns[field.index()].get(row as usize);
            let cells = Vec::from_iter(records.fields_of(row).into_iter().map(cell));
            let problem = records
                .failures
                .iter()
                .find(|(failed, _)| *failed == row)
                .map(|(_, it)| &it.reason);
            found.push(format!(
                "{} {:?} {cells:?} {problem:?}",
                location.line,
                str::from_utf8(&records.raw(row))
            ));
        }
        Ok(())
    };
    format
        .decoder(&Default::default())
        .decode(&chunk, &mut fields, &mut consume)
        .unwrap();
    found
}

#[test]
fn lines_of_cells_read_in_runs_as_they_do_one_at_a_time() {
    let usual = [
        "",
        "a",
        "007",
        "1.5",
        "é ü",
        "\"\"",
        "\"a,b\"",
        "\"5\"\"\"",
        "\"\"\"\"\"\"",
        &"long ".repeat(20),
    ];
    let odd = [
        "\"",
        "5\"",
        "\"a\"b",
        "\"a\" ",
        " \"a\"",
        "\"a\nb\"",
        "\"a\r\n1,2,3\nb\"",
        "\r",
        "\n",
        ",",
        "\t",
        " ",
        "\u{feff}",
        "\0",
    ];
    for seed in 0..144 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (kind, separator) =
            [("csv", ","), ("csv", ","), ("tsv", "\t"), ("regex", ";")][seed as usize % 4];
        let mut format =
            json!({"type": kind, "columns": ["x", "y", "z"], "tryParseNumbers": seed % 3 == 0});
        if kind == "regex" {
            // Unlike a dot, a class would take in what is left of a line break.
            let rest = [".*", "[^#]*"][seed as usize / 4 % 2];
            format["pattern"] = format!("([^;]*);([0-9]+)?({rest})").into();
        }
        let rarity = random.choice([5, 50, 5000]).unwrap();
        let mut line = |_| {
            let cells = [(); 3].map(|()| {
                let choices = if random.u32(..rarity) == 0 {
                    &odd[..]
                } else {
                    &usual
                };
                *random.choice(choices).unwrap()
            });
            cells.join(separator) + ["\n", "\r\n", "\r\r\n"][seed as usize / 48]
        };
        let text = String::from_iter((0..700).map(&mut line));
        // A list's separator anywhere in a chunk keeps all of it from being read in runs.
        let (in_runs, one_at_a_time) = (
            decoded(&format, &format!("{text}\n_")),
            decoded(&format, &format!("{text}\n\u{1}")),
        );
        assert!(
            in_runs.len() > 300 && in_runs.len() == one_at_a_time.len(),
            "seed {seed}"
        );
        for (found, wanted) in in_runs.iter().zip(&one_at_a_time).rev().skip(1) {
            assert_eq!(found, wanted, "seed {seed}");
        }
        // The splitter must not end a chunk within a cell.
        let dialect = crate::delimited::Dialect::new(separator.into(), kind == "csv");
        let cut =
            dialect.last_record_end(&text.as_bytes()[..random.usize(text.len() / 2..text.len())]);
        let mut at = 0;
        while at < cut {
            at = dialect
                .split(
                    text.as_bytes(),
                    crate::frame::lines::after_padding(text.as_bytes(), at),
                    &mut Vec::new(),
                )
                .next;
        }
        assert!(
            at == cut || text.as_bytes()[cut - 1] == b'\r',
            "seed {seed}"
        );
    }
}

#[test]
fn a_damaged_object_has_no_fields_to_discover() {
    let found = decoded(
        &json!({"type": "json"}),
        "{\"a\":1,\u{1}}\n{\"b\":2,\"a\":3,\"b\":4}\n",
    );
    assert!(found[0].contains(" [] Some("), "{found:?}");
    assert!(
        found[1].contains("[Some(Long(4)), Some(Long(3))]"),
        "{found:?}"
    );
}
