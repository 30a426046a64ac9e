//! Fuzzes JSON. An input's first byte chooses a layout, and its second says where to cut the rest.

use serde_json::json;

use super::oracle::assert_reads_as_serde_json;
use crate::pieces::{assert_cut_changes_nothing, records};

const LINES: &str = "{}\n";
const STARTS: [&str; 3] = [LINES, "[\n", "{\n\"a\":1}\n"];
const FEATURES: [&str; 13] = [
    "ALLOW_COMMENTS",
    "ALLOW_YAML_COMMENTS",
    "ALLOW_UNQUOTED_FIELD_NAMES",
    "ALLOW_SINGLE_QUOTES",
    "ALLOW_UNQUOTED_CONTROL_CHARS",
    "ALLOW_BACKSLASH_ESCAPING_ANY_CHARACTER",
    "ALLOW_NUMERIC_LEADING_ZEROS",
    "ALLOW_LEADING_PLUS_SIGN_FOR_NUMBERS",
    "ALLOW_LEADING_DECIMAL_POINT_FOR_NUMBERS",
    "ALLOW_TRAILING_DECIMAL_POINT_FOR_NUMBERS",
    "ALLOW_NON_NUMERIC_NUMBERS",
    "ALLOW_MISSING_VALUES",
    "ALLOW_TRAILING_COMMA",
];
const SEEDS: [&str; 6] = [
    "\0\x09{\"time\":1,\"a\":\"é\\u00e9\\n\\ud83d\\ude00\",\"b\":[1.5e3,{\"c\":null}],\"d\":true}",
    "\0\x14{\"time\":-1,\"a\":18446744073709551616}\r\n{\"b\":false} {\"a\":\"\"}\n{\"a\":\n",
    "\0\x05{\"a\":1,\"b\":\"x\"}\n{\"a\":22,\"b\":\"yy\"}\n{\"b\":{},\"a\":0.5}\n",
    "\x01\x0c{\"time\":1,\"a\":\"]\\\"\"},\n {\"b\":[[]]}\n]\n",
    "\x02\x07{\n  \"time\": 1,\n  \"a\": {\"b\": \"}\"}\n}\n",
    "\x03\x04{time:+01,'a':'it\\'s\t',/* c */b:[.5,,5.,NaN,-INF,],} // d\n# e\n",
];

#[test]
fn fuzz_json() {
    let strict = json!({"type": "json"});
    let features = serde_json::Value::from_iter(FEATURES.map(|name| (name, true)));
    let lenient = json!({"type": "json", "featureSpec": features});
    hydrant_fuzz::fuzz(SEEDS, move |input| {
        let &[choice, cut, ref bytes @ ..] = input else {
            return;
        };
        let Some(&start) = STARTS.get(usize::from(choice % 4)) else {
            return assert_cut_changes_nothing(&lenient, LINES, bytes, cut.into());
        };
        assert_cut_changes_nothing(&strict, start, bytes, cut.into());
        assert_reads_as_serde_json(bytes);
        // Only a long run of lines is read in lockstep, and it must give what each line gives alone.
        if start == LINES && bytes.len() < 512 && str::from_utf8(bytes).is_ok() {
            let lines = [b"{}        \n", bytes, b"\n", bytes, b"\n"].concat();
            assert_eq!(
                records(&strict, &[&lines]),
                records(&strict, &[&[&lines[..], &[b'\n'; 9000]].concat()])
            );
        }
    });
}

#[test]
fn a_cut_within_a_line_break_between_objects_adds_no_line() {
    let bytes = b"{\"a\":1},\r\n{\"a\":2},\r\r\n{\"a\":3}]";
    for cut in 0..bytes.len() {
        assert_cut_changes_nothing(&json!({"type": "json"}), "[\n", bytes, cut);
    }
}
