//! The bolt `fix`: finds the FIX messages in a log line, and emits some of their tags.

use std::collections::BTreeMap;
use std::ops::Range;

use hydrant_plugin::{Error, Result};
use hydrant_topology::{BatchBolt, Output, RECORD, Tuple, Value};
use memchr::memmem::Finder;
use schemars::JsonSchema;
use serde::Deserialize;

const BEGIN: &[u8] = b"8=FIX";
const MESSAGE_TYPE: u32 = 35;
const CHECKSUM: u32 = 10;
/// SendingTime and TransactTime.
const TIMESTAMPS: [u32; 2] = [52, 60];
const SEPARATORS: [u8; 2] = [1, b'|'];

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Config {
    /// A field name for each tag number that is wanted.
    pub(crate) tags: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(crate) struct Fix {
    /// In the order of the fields.
    tags: Vec<u32>,
    begin: Finder<'static>,
    /// The values of the message at hand, and where each tag's lies.
    text: Vec<u8>,
    places: Vec<Option<Range<usize>>>,
}

impl Fix {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let number = |tag: &String| {
            tag.parse().map_err(|_| {
                Error::config(format!("tags: \"{tag}\" is not a tag number; write {{\"55\": \"symbol\"}}"))
            })
        };
        let tags = config.tags.keys().map(number).collect::<Result<Vec<u32>>>()?;
        if tags.is_empty() || config.tags.values().collect::<std::collections::BTreeSet<_>>().len() < tags.len() {
            return Err(Error::config("tags: give at least one, and each its own name"));
        }
        Ok(Self { places: vec![None; tags.len()], tags, begin: Finder::new(BEGIN), text: Vec::new() })
    }

    /// Reads the message that `rest` starts with, and leaves what follows it. False if it has no type.
    fn read(&mut self, rest: &mut &[u8]) -> bool {
        self.text.clear();
        self.places.fill(None);
        let version = rest[BEGIN.len()..].iter().take_while(|byte| matches!(byte, b'T' | b'.' | b'0'..=b'9')).count();
        let Some(&separator) = rest.get(BEGIN.len() + version).filter(|byte| SEPARATORS.contains(byte)) else {
            *rest = &rest[BEGIN.len()..];
            return false;
        };
        let (message, mut start, mut has_type) = (*rest, 0, false);
        for end in memchr::memchr_iter(separator, message).chain([message.len()]) {
            let field = &message[start..end];
            if start > 0 && field.starts_with(BEGIN) {
                break;
            }
            start = message.len().min(end + 1);
            // What is not a field is text that held the separator, or the log's own.
            let Some((tag, value)) = split(field) else { continue };
            has_type |= tag == MESSAGE_TYPE;
            self.keep(tag, value);
            if tag == CHECKSUM {
                break;
            }
        }
        *rest = &message[start..];
        has_type
    }

    /// Of a tag that repeats in a group, the first value counts.
    #[inline]
    fn keep(&mut self, tag: u32, value: &[u8]) {
        let Some(place) = self.tags.iter().position(|wanted| *wanted == tag).map(|index| &mut self.places[index])
        else {
            return;
        };
        if place.is_some() {
            return;
        }
        let start = self.text.len();
        match value {
            [y0, y1, y2, y3, m0, m1, d0, d1, b'-', time @ ..] if TIMESTAMPS.contains(&tag) => {
                self.text.extend([*y0, *y1, *y2, *y3, b'-', *m0, *m1, b'-', *d0, *d1, b'T']);
                self.text.extend_from_slice(time);
                self.text.push(b'Z');
            }
            _ => self.text.extend_from_slice(value),
        }
        *place = Some(start..self.text.len());
    }
}

#[inline]
fn split(field: &[u8]) -> Option<(u32, &[u8])> {
    let mut tag = 0;
    for (index, &byte) in field.iter().enumerate().take(9) {
        match byte {
            b'0'..=b'9' => tag = tag * 10 + u32::from(byte - b'0'),
            b'=' if index > 0 => return Some((tag, &field[index + 1..])),
            _ => break,
        }
    }
    None
}

impl BatchBolt for Fix {
    fn execute(&mut self, tuple: Tuple<'_>, out: &mut Output) -> Result<()> {
        let mut rest = tuple.bytes(RECORD)?.trim_ascii();
        let mut is_understood = rest.is_empty() || rest == "\u{feff}".as_bytes();
        while let Some(start) = self.begin.find(rest) {
            rest = &rest[start..];
            if self.read(&mut rest) {
                is_understood = true;
                let value = |place: &Option<Range<usize>>| {
                    place.clone().map_or(Value::Null, |place| Value::Bytes(&self.text[place]))
                };
                out.emit(&self.places.iter().map(value).collect::<Vec<_>>())?;
            }
        }
        if !is_understood {
            out.reject(tuple, "the line holds no FIX message, which starts with 8=FIX, has a tag 35, and has SOH or | between its fields");
        }
        Ok(())
    }
}
