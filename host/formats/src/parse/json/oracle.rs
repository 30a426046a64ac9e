//! The parser against `serde_json`, on random records, whole and damaged.

use fastrand::Rng;
use serde_json::{Value, json};

use super::JsonParser;
use crate::frame::{Header, lines};
use crate::parse::{FieldNames, Fields, Malformed, Sink, Slot};
use hydrant_values::value::Cell;

const READ: [&str; 5] = [
    "a",
    "b",
    "é\"",
    "",
    "a key that is longer than any one block",
];

/// For each record its line, and its values or `None`.
type Read = Vec<(u64, Option<Vec<Option<Value>>>)>;

struct Collector {
    slots: Vec<Slot>,
    read: Read,
}

impl Sink for Collector {
    fn record(&mut self, fields: &Fields<'_>, _: &[u8], line: u64) {
        let value = |cell| match cell {
            Cell::Null | Cell::List(_) => Value::Null,
            Cell::Bool(flag) => json!(flag),
            Cell::Long(number) => json!(number),
            Cell::Double(number) => json!(number),
            Cell::Text(text) => json!(text),
            Cell::Huge(text) | Cell::Nested(text) => serde_json::from_str(text).unwrap_or_default(),
        };
        for &slot in &self.slots {
            let (cell, text) = (fields.get(slot), fields.short_text(slot));
            assert!(
                fields
                    .short_integer(slot)
                    .is_none_or(|number| cell == Some(Cell::Long(number)))
            );
            let text = text.map(|(block, length)| {
                length.map(|length| str::from_utf8(&block[..length]).unwrap().into())
            });
            assert!(text.is_none() || text == cell.map(Cell::text));
        }
        self.read.push((
            line,
            Some(
                self.slots
                    .iter()
                    .map(|&slot| fields.get(slot).map(value))
                    .collect(),
            ),
        ));
    }

    fn malformed(&mut self, _: Malformed, _: Option<&Header>, _: &[u8], line: u64) {
        self.read.push((line, None));
    }
}

fn parser() -> (JsonParser, Collector) {
    let mut names = FieldNames::default();
    let slots = READ.map(|name| names.slot(name)).into();
    (
        JsonParser::new(names),
        Collector {
            slots,
            read: Vec::new(),
        },
    )
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn value(random: &mut Rng, depth: usize) -> String {
    match random.u8(..if depth < 3 { 8 } else { 6 }) {
        0 => pick(random, &["null", "true", "false"]).into(),
        1 => (random.i64(..) >> random.u8(..64)).to_string(),
        2 => pick(
            random,
            &[
                "0",
                "0.25",
                "-1.5e3",
                "2E-2",
                "1e+2",
                "92233720368547758070",
            ],
        )
        .into(),
        3..=5 => {
            let pieces = [
                "x",
                "plain words here",
                "é",
                "😀",
                "\\n",
                "\\\"",
                "\\\\",
                "\\/",
                "\\u00e9",
                "\\ud83d\\ude00",
                "}",
                ",\\\"a\\\":",
            ];
            format!(
                "\"{}\"",
                (0..random.usize(..6))
                    .map(|_| pick(random, &pieces))
                    .collect::<String>()
            )
        }
        6 => format!(
            "[{}]",
            (0..random.usize(..3))
                .map(|_| value(random, depth + 1))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        _ => object(random, depth + 1),
    }
}

fn object(random: &mut Rng, depth: usize) -> String {
    let keys = ["a", "b", "\\u0061", "é\\\"", "", READ[4], "unread", "ab"];
    let member = |random: &mut Rng| {
        let [before, between, after] =
            [(); 3].map(|()| pick(random, &["", "", "", "", "", " ", "\t\r"]));
        format!(
            "{before}\"{}\"{between}:{after}{}{before}",
            pick(random, &keys),
            value(random, depth)
        )
    };
    format!(
        "{{{}}}",
        (0..random.usize(..6))
            .map(|_| member(random))
            .collect::<Vec<_>>()
            .join(",")
    )
}

fn maybe_damaged(random: &mut Rng) -> Vec<u8> {
    let mut record = object(random, 0).into_bytes();
    let place = random.usize(..record.len());
    match random.u8(..8) {
        0 => record.truncate(place + 1),
        1 => drop(record.remove(place)),
        2 => record[place] = random.choice(*b"\"\\{}[]:,0-e. x\x01\xff").unwrap(),
        _ => {}
    }
    record
}

/// `None` where the two differ on purpose: `serde_json` reads `-0` as a double, and refuses lone surrogates and 1e999.
fn expected(record: &[u8], line: u64) -> Option<Read> {
    if std::str::from_utf8(record).is_err() {
        return Some(vec![(line, None)]);
    }
    let mut read = Vec::new();
    for parsed in serde_json::Deserializer::from_slice(record).into_iter::<Value>() {
        match parsed {
            Ok(Value::Object(map)) => {
                read.push((line, Some(READ.map(|name| map.get(name).cloned()).into())))
            }
            Err(error)
                if ["surrogate", "hex escape", "out of range"]
                    .iter()
                    .any(|word| error.to_string().contains(word)) =>
            {
                return None;
            }
            _ => return Some([read, vec![(line, None)]].concat()),
        }
    }
    (!record.windows(2).any(|pair| pair == b"-0")).then_some(read)
}

#[test]
fn lines_and_messages_read_as_serde_json_reads_them() {
    let mut random = Rng::with_seed(3);
    // One parser throughout, so that it guesses from all that it has seen.
    let (mut parser, mut collector) = parser();
    let mut rejected = 0;
    for _ in 0..3000 {
        // A damaged line ends at a CR, and starts after its zeros.
        let is_one_line = |record: &[u8]| {
            *lines::json_with_line_feeds(record) == *record && record.first() != Some(&0)
        };
        let records = (0..8).map(|_| maybe_damaged(&mut random));
        let records: Vec<_> = records
            .filter(|record| expected(record, 0).is_some() && is_one_line(record))
            .collect();
        let wanted: Read = (0..)
            .zip(&records)
            .flat_map(|(line, record)| expected(record, line).unwrap())
            .collect();
        rejected += wanted.iter().filter(|(_, values)| values.is_none()).count();
        let lines = records.join(&b'\n');
        parser.lines(&lines, &mut collector);
        assert_eq!(
            std::mem::take(&mut collector.read),
            wanted,
            "{}",
            String::from_utf8_lossy(&lines)
        );

        let (bytes, mut start) = (records.concat(), 0);
        for record in &records {
            parser.message(
                &bytes,
                std::str::from_utf8(&bytes).ok(),
                start..start + record.len(),
                &mut collector,
            );
            assert_eq!(
                Some(std::mem::take(&mut collector.read)),
                expected(record, 0),
                "{}",
                String::from_utf8_lossy(record)
            );
            start += record.len();
        }
    }
    assert!(rejected > 3000, "{rejected}");
}

#[test]
fn long_runs_of_lines_read_through_the_index_as_they_do_alone() {
    let mut random = Rng::with_seed(4);
    let ((mut indexing, mut together), (mut scanning, mut alone)) = (parser(), parser());
    for round in 0..60 {
        let record = |_| {
            let members = (0..random.usize(1..7)).map(|_| {
                let key = pick(&mut random, &["a", "b", "", "unread", "ab", "a:b", "a,b"]);
                let odd = pick(
                    &mut random,
                    &[
                        "007",
                        "-",
                        "-0",
                        "1-",
                        "\"a\":\"b\"",
                        "\"\"\"\"",
                        "nul",
                        "ntrue",
                        "\"",
                        "",
                        "1}{",
                    ],
                );
                let value = if random.u8(..30) == 0 {
                    odd.into()
                } else {
                    value(&mut random, 2)
                };
                format!("\"{key}\":{}{value}", [" ", ""][round % 2])
            });
            let mut record = format!(
                "{{{}}}",
                members.collect::<Vec<_>>().join([", ", ","][round % 2])
            )
            .into_bytes();
            let place = random.usize(..record.len());
            match random.u8(..12) {
                0 if record[place].is_ascii() => {
                    record[place] = random.choice(*b"\"\\{}[]:,0-e. x\x01\r").unwrap()
                }
                1 if record[place].is_ascii() => record.truncate(place),
                2 => record.push(b'\r'),
                3 => record.extend(record.clone()),
                _ => {}
            }
            record
        };
        let records: Vec<_> = (0..1000).map(record).collect();
        indexing.lines(&records.join(&b'\n'), &mut together);
        let mut read = std::mem::take(&mut together.read).into_iter();
        for (line, record) in (0..).zip(&records) {
            scanning.lines(record, &mut alone);
            for (_, wanted) in alone.read.drain(..) {
                assert_eq!(
                    read.next(),
                    Some((line, wanted)),
                    "{}",
                    String::from_utf8_lossy(record)
                );
            }
        }
        assert_eq!(read.next(), None);
    }
}

#[test]
fn half_an_emoji_a_bom_and_deep_nesting_have_their_stated_results() {
    let (mut parser, mut collector) = parser();
    let nested = |depth| format!("{{\"unread\":{}{}}}", "[".repeat(depth), "]".repeat(depth));
    let input = format!(
        "\u{feff}{{\"a\":\"\\ud83d!\"}}\r\n\n{}\n{}",
        nested(1000),
        nested(1001)
    );
    parser.lines(input.as_bytes(), &mut collector);
    let firsts: Vec<_> = collector
        .read
        .into_iter()
        .map(|(line, values)| (line, values.map(|values| values[0].clone())))
        .collect();
    assert_eq!(
        firsts,
        [
            (0, Some(Some(json!("\u{fffd}!")))),
            (2, Some(None)),
            (3, None)
        ]
    );
}

#[test]
fn a_bad_line_in_a_message_costs_only_that_line() {
    let (mut parser, mut collector) = parser();
    let message = "{\"a\":1}\n{\"a\":\n{\n  \"a\": 3\n}\n";
    parser.message(
        message.as_bytes(),
        Some(message),
        0..message.len(),
        &mut collector,
    );
    let firsts: Vec<_> = collector
        .read
        .into_iter()
        .map(|(_, values)| values.and_then(|values| values[0].clone()))
        .collect();
    assert_eq!(firsts, [Some(json!(1)), None, Some(json!(3))]);
}
