//! Fuzzes what reads users' bytes. `FUZZ` chooses `json`, `delimited` or `language`; see docs/contributing.md.

#![no_main]

use std::sync::LazyLock;

use hydrant_formats::frame;
use hydrant_formats::pieces::PieceReader;
use hydrant_values::columns::Column;
use hydrant_values::{expr, time, value};
use serde_json::{Value, json};
use value::Cell;

static TARGET: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, cut, bytes @ ..] = input else {
        return;
    };
    let csv = |more: bool| json!({"type": "csv", "findColumnsFromHeader": true, "tryParseNumbers": more, "listDelimiter": "/"});
    // Each start settles the layout, which would otherwise depend on how much has arrived.
    let layouts = match TARGET.as_str() {
        "json" => ["{}\n", "[\n", "{\n\"a\":1}\n"]
            .map(|start| (json!({"type": "json"}), start))
            .to_vec(),
        "delimited" => vec![
            (csv(false), "time,a,b\n"),
            (csv(true), "time; a; b\r\n"),
            (
                json!({"type": "tsv", "delimiter": "::", "columns": ["time", "a", "b"]}),
                "1::2::3\n",
            ),
            (
                json!({"type": "regex", "pattern": "(.)(a*)(b)?.*", "columns": ["time", "a", "b"]}),
                "1\n",
            ),
        ],
        _ => return language(&String::from_utf8_lossy(bytes)),
    };
    let (format, start) = &layouts[usize::from(*choice) % layouts.len()];
    let (before, after) = bytes.split_at(usize::from(*cut).min(bytes.len()));
    assert_eq!(
        records(format, &[start.as_bytes(), bytes]),
        records(format, &[start.as_bytes(), before, after])
    );
    records(format, &[before, after]);
    // Only a long run of lines is read through the index, and it must give what each line gives alone.
    if *start == "{}\n" && bytes.len() < 512 && str::from_utf8(bytes).is_ok() {
        let (lines, blanks) = ([bytes, b"\n", bytes, b"\n"].concat(), [b'\n'; 9000]);
        let alone = records(format, &[&[b"{}        \n", &lines[..]].concat()]);
        assert_eq!(
            alone,
            records(format, &[&[b"{}        \n", &lines[..], &blanks].concat()])
        );
    }
});

fn records(format: &Value, pieces: &[&[u8]]) -> Option<Vec<Value>> {
    let mut records = PieceReader::new(format).expect("the format is valid");
    records
        .read(pieces, frame::ReadPosition::default(), frame::Ending::Final)
        .ok()
        .map(|_| records.found)
}

/// The first line is an expression, a time format and a path, and the rest is the value that they are applied to.
fn language(text: &str) {
    let (program, argument) = text.split_once('\n').unwrap_or((text, text));
    if let Ok(expression) = expr::Expression::new(program, &Default::default()) {
        let column = Column::Texts(vec![argument].into());
        let _ = expression.evaluate(&vec![&column; expression.names.len()], &[0]);
    }
    for format in [program, "auto", "posix"]
        .into_iter()
        .filter_map(|format| time::TimeFormat::new(format).ok())
    {
        format.read(Cell::Text(argument));
    }
    let _ = (
        value::Path::of_json_path(program),
        value::Path::of_jq(program),
        time::parse_interval(argument),
    );
}
