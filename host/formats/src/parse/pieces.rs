//! Frames and parses input that arrives in pieces, for the tests and the fuzzer. Where it is cut must not matter.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::Arc;

use serde_json::{Value, json};

use super::{FieldNames, Fields, Malformed, Parser, Sink, Slot};
use crate::frame::{Chunk, Ending, Framer, Hasher, Header, Input, Place, Rules};

/// Each record as its line, and either its fields `time`, `a` and `b` or `"reject"`.
pub struct Records {
    rules: Arc<Rules>,
    names: FieldNames,
    slots: [Slot; 3],
    first_line: u64,
    pub found: Vec<Value>,
}

struct Pipe(VecDeque<VecDeque<u8>>);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.0.pop_front_if(|piece| piece.is_empty()).is_some() {}
        self.0.front_mut().map_or(Ok(0), |piece| piece.read(buffer))
    }
}

impl Records {
    pub fn new(input_format: &Value) -> hydrant_base::error::Result<Self> {
        let spec = json!({
            "dataSchema": {"dataSource": "t", "timestampSpec": {"column": "time"}, "dimensionsSpec": {"dimensions": ["a", "b"]}},
            "ioConfig": {"firehose": {"type": "stdin"}, "inputFormat": input_format}});
        let rules = Rules::of(&hydrant_spec::parse(&spec.to_string(), "spec")?[0]);
        let mut names = FieldNames::default();
        let slots = ["time", "a", "b"].map(|name| names.slot(name));
        Ok(Self {
            rules,
            names,
            slots,
            first_line: 0,
            found: Vec::new(),
        })
    }

    /// Reads from a place, and returns the place that it reached.
    pub fn read(&mut self, pieces: &[&[u8]], from: Place, ending: Ending) -> io::Result<Place> {
        let reader = Box::new(Pipe(
            pieces.iter().map(|piece| piece.to_vec().into()).collect(),
        ));
        let Some(mut framer) = Framer::open(
            Input {
                reader,
                is_live: true,
                ending,
            },
            &self.rules,
        )?
        else {
            return Ok(from);
        };
        let rest = pieces.concat().split_off(from.offset as usize);
        framer.resume(from, Box::new(io::Cursor::new(rest)), Hasher::default());
        let (mut parser, mut chunk) = (
            Parser::new(&self.rules, self.names.clone()),
            Chunk::default(),
        );
        while framer.next(&mut chunk)? {
            let Chunk {
                data,
                ends,
                positions: lines,
                ..
            } = std::mem::take(&mut chunk);
            let mut start = 0;
            for (index, line) in lines.into_iter().enumerate() {
                self.first_line = line;
                match ends.get(index).map(|&end| end as usize) {
                    Some(end) => {
                        parser.message(&data, None, std::mem::replace(&mut start, end)..end, self)
                    }
                    None => parser.lines(&data, framer.header().as_ref(), self),
                }
            }
        }
        Ok(framer.place)
    }
}

impl Sink for Records {
    fn record(&mut self, fields: &Fields<'_>, _: &[u8], line: u64) {
        self.found.push(json!([
            self.first_line + line,
            self.slots.map(|slot| fields.get(slot)?.text())
        ]));
    }

    fn malformed(&mut self, _: Malformed, _: Option<&Header>, _: &[u8], line: u64) {
        self.found.push(json!([self.first_line + line, "reject"]));
    }
}
