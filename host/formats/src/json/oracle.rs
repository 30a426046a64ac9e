//! The parser against `serde_json`, on random records, whole and damaged.

use fastrand::Rng;
use hydrant_values::columns::{Kind, Token};
use hydrant_values::value::{Cell, unescape};
use serde_json::{Value, json};

use super::decoder::JsonDecoder;
use super::lockstep::Lockstep;
use super::returns;
use crate::run::Run;
use crate::{Chunk, ChunkText, Decoder, FieldNames, Framing, Records};

const READ: [&str; 5] = [
    "a",
    "b",
    "é\"",
    "",
    "a key that is longer than any one block",
];

/// For each record its line, and its values or `None`.
type Read = Vec<(u64, Option<Vec<Option<Value>>>)>;

struct Parser(JsonDecoder, FieldNames);

fn parser() -> Parser {
    let mut fields = FieldNames::default();
    for name in READ {
        fields.keep(name);
    }
    Parser(JsonDecoder::new(None, Default::default()), fields)
}

impl Parser {
    /// As they are, with no CR taken for the end of one.
    fn lines(&mut self, bytes: &[u8]) -> Read {
        let chunk = Chunk {
            data: bytes.into(),
            framing: Framing::Lines,
            content: crate::Content::Utf8,
            ..Chunk::default()
        };
        let mut read = Read::new();
        let mut consume = |records: Records<'_>| {
            read.extend(values(&records));
            Ok(())
        };
        ChunkText::new(&chunk, None)
            .parse(&mut self.1, &mut consume, |entry, records| {
                self.0.lines(entry, records)
            })
            .unwrap();
        read
    }

    fn messages(&mut self, messages: &[Vec<u8>]) -> Read {
        let mut chunk = Chunk {
            content: crate::Content::Utf8,
            ..Chunk::default()
        };
        for message in messages {
            chunk.data.extend(message);
            chunk.ends.push(chunk.data.len() as u32);
        }
        let mut read = Read::new();
        let mut consume = |records: Records<'_>| {
            read.extend(
                values(&records)
                    .into_iter()
                    .zip(records.locations)
                    .map(|((_, values), it)| (it.entry.into(), values)),
            );
            Ok(())
        };
        self.0.decode(&chunk, &mut self.1, &mut consume).unwrap();
        read
    }
}

fn values(records: &Records<'_>) -> Read {
    let value = |cell| match cell {
        Cell::Null | Cell::List(_) => Value::Null,
        Cell::Bool(flag) => json!(flag),
        Cell::Long(number) => json!(number),
        Cell::Double(number) => json!(number),
        Cell::Text(text) => json!(text),
        Cell::Huge(text) | Cell::Nested(text) => serde_json::from_str(text).unwrap_or_default(),
    };
    let record = |(row, location): (usize, &crate::Location)| {
        let is_read = !records
            .failures
            .iter()
            .any(|(failed, _)| *failed as usize == row);
        let columns = records.columns.columns[1..].iter();
        (
            location.line.into(),
            is_read.then(|| columns.map(|column| column.get(row).map(value)).collect()),
        )
    };
    records.locations.iter().enumerate().map(record).collect()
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
                "\\u0416\\u00Aa \\u0417\\u0418\\u0419, \\u0420\\u0421",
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
    let offset = random.usize(..record.len());
    match random.u8(..8) {
        0 => record.truncate(offset + 1),
        1 => drop(record.remove(offset)),
        2 => record[offset] = random.choice(*b"\"\\{}[]:,0-e. x\x01\xff").unwrap(),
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
    let mut parser = parser();
    let mut rejected = 0;
    for _ in 0..3000 {
        // A damaged line ends at a CR, and starts after its zeros.
        let is_one_line = |record: &[u8]| {
            let mut mended = record.into();
            returns::to_line_feeds(&mut mended);
            *mended == *record && record.first() != Some(&0)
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
        assert_eq!(
            parser.lines(&lines),
            wanted,
            "{}",
            String::from_utf8_lossy(&lines)
        );
        assert_eq!(
            parser.messages(&records),
            wanted,
            "{}",
            String::from_utf8_lossy(&lines)
        );
    }
    assert!(rejected > 3000, "{rejected}");
}

#[test]
fn long_runs_of_lines_read_as_each_does_alone() {
    let mut random = Rng::with_seed(4);
    let (mut indexing, mut scanning) = (parser(), parser());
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
            let offset = random.usize(..record.len());
            match random.u8(..12) {
                0 if record[offset].is_ascii() => {
                    record[offset] = random.choice(*b"\"\\{}[]:,0-e. x\x01\r").unwrap()
                }
                1 if record[offset].is_ascii() => record.truncate(offset),
                2 => record.push(b'\r'),
                3 => record.extend(record.clone()),
                _ => {}
            }
            record
        };
        let records: Vec<_> = (0..1000).map(record).collect();
        let mut read = indexing.lines(&records.join(&b'\n')).into_iter();
        for (line, record) in (0..).zip(&records) {
            for (_, wanted) in scanning.lines(record) {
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
    let mut parser = parser();
    let nested = |depth| format!("{{\"unread\":{}{}}}", "[".repeat(depth), "]".repeat(depth));
    let input = format!(
        "\u{feff}{{\"a\":\"\\ud83d!\"}}\r\n\n{}\n{}",
        nested(1000),
        nested(1001)
    );
    let firsts: Vec<_> = parser
        .lines(input.as_bytes())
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
    let mut parser = parser();
    let message = "{\"a\":1}\n{\"a\":\n{\n  \"a\": 3\n}\n";
    let firsts: Vec<_> = parser
        .messages(&[message.into()])
        .into_iter()
        .map(|(_, values)| values.and_then(|values| values[0].clone()))
        .collect();
    assert_eq!(firsts, [Some(json!(1)), None, Some(json!(3))]);
}

/// `None` if the field is absent.
fn parsed(token: Token, text: &str) -> Option<Value> {
    let quotes = usize::from(matches!(token.kind(), Kind::Text | Kind::Escaped));
    match token.kind() {
        Kind::Absent => None,
        Kind::Null => Some(Value::Null),
        _ => Some(
            serde_json::from_str(&text[token.start() - quotes..token.range().end + quotes])
                .unwrap(),
        ),
    }
}

#[test]
fn lockstep_takes_nearly_all_valid_records_and_no_others_and_finds_their_paths() {
    let paths: [&[&str]; 5] = [&["a"], &["b"], &["a", "b"], &["a", "b", "a"], &["ab", "a"]];
    for seed in 0..12 {
        let (mut random, mut fields) = (Rng::with_seed(seed), FieldNames::default());
        let ids = paths.map(|keys| match keys {
            [name] => fields.keep(name),
            _ => fields.keep_path(keys),
        });
        let (mut lockstep, mut run) = (Lockstep::new(), Run::new(unescape));
        // Few shapes, so that each slot has a family, and every loop meets damaged values.
        let shapes = Vec::from_iter((0..[1, 3, 400][seed as usize % 3]).map(|_| match seed % 2 {
            0 => object(&mut random, 0),
            _ => format!(
                r#"{{"a":{{"b":{},"b":{}}},"b":{},"ab":-10.25,"n":0,"f":false}}"#,
                object(&mut random, 1),
                value(&mut random, 2),
                value(&mut random, 3)
            ),
        }));
        let (mut valid, mut read) = (0, 0);
        for _ in 0..25 {
            let mut record = |_| {
                let mut record = random.choice(&shapes).unwrap().clone();
                let at = record.floor_char_boundary(random.usize(..record.len()));
                match random.u8(..10) {
                    0 => drop(record.remove(at)),
                    1 => record.insert(
                        at,
                        random
                            .choice("\"\\{}[]:,0-e. x\u{1}".chars().collect::<Vec<_>>())
                            .unwrap(),
                    ),
                    _ => {}
                }
                record + "\n"
            };
            let text = String::from_iter((0..200).map(&mut record)) + &" ".repeat(200);
            run.find_lines(text.as_bytes(), 0, 200);
            lockstep.read(&mut run, &text, &mut fields);
            for (row, line) in text.lines().take(200).enumerate() {
                let Ok(record @ Value::Object(_)) = serde_json::from_str(line) else {
                    assert!(
                        !run.is_read[row] || expected(line.as_bytes(), 0).is_none(),
                        "{line}"
                    );
                    continue;
                };
                (valid, read) = (valid + 1, read + usize::from(run.is_read[row]));
                for (keys, id) in paths
                    .iter()
                    .zip(ids)
                    .filter(|_| run.is_read[row])
                    .collect::<Vec<_>>()
                {
                    let wanted = keys.iter().try_fold(&record, |value, key| value.get(key));
                    match parsed(run.column(id)[row], &text) {
                        // It is left to be followed from its field.
                        None if keys.len() > 1 => {
                            assert!(wanted.is_none() || shapes.len() > 3, "{line}")
                        }
                        Some(Value::Null) if keys.len() > 1 => {
                            assert!(wanted.is_none_or(Value::is_null), "{line}")
                        }
                        found => assert_eq!(found.as_ref(), wanted, "{keys:?} {line}"),
                    }
                }
            }
        }
        assert!(
            valid > 4000 && read * 10 > valid * 8,
            "seed {seed}: {read} of {valid}"
        );
    }
}

#[test]
fn objects_whose_keys_are_ids_are_passed_over_whole() {
    let mut fields = FieldNames::default();
    let (count, path) = (fields.keep("n"), fields.keep_path(&["map", "k"]));
    let (mut lockstep, mut run) = (Lockstep::new(), Run::new(unescape));
    let mut text = String::new();
    for first in (0..30).map(|round| round * 200) {
        let record = |id| format!("{{\"map\":{{\"id{id}\":1,\"k\":2}},\"n\":{id}}}\n");
        text = String::from_iter((first..first + 210).map(record));
        run.find_lines(text.as_bytes(), 0, 200);
        lockstep.read(&mut run, &text, &mut fields);
    }
    assert_eq!(run.read_from(0), 200);
    assert_eq!(parsed(run.column(count)[7], &text), Some(json!(5807)));
    assert_eq!(run.column(path)[7], Token::ABSENT);
}

/// For any bytes. It passes over those that are not one line, or that the two read differently on purpose.
pub(super) fn assert_reads_as_serde_json(record: &[u8]) {
    let is_one_line = !record.iter().any(|byte| b"\0\r\n".contains(byte));
    let has_bom = record.windows(3).any(|it| it == "\u{feff}".as_bytes());
    let openings = record.iter().filter(|byte| b"[{".contains(byte)).count();
    // `serde_json` stops at 128 levels.
    if is_one_line
        && !has_bom
        && openings < 128
        && let Some(wanted) = expected(record, 0)
    {
        assert_eq!(parser().lines(record), wanted);
    }
}
