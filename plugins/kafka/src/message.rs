//! The message that is handed over next, with the fields that travel beside it.

use base64::prelude::{BASE64_STANDARD, Engine};
use hydrant_plugin::{Context, Record};
use rdkafka::Message as _;
use rdkafka::message::BorrowedMessage;

use crate::native;

const KEY: &str = "kafka.key";
/// In base64, for a `keyFormat` that is not text.
const KEY_BYTES: &str = "kafka.keyBytes";
const TIMESTAMP: &str = "kafka.timestamp";
const TOPIC: &str = "kafka.topic";
const HEADER_PREFIX: &str = "kafka.header.";

/// Its buffers serve one message after another.
#[derive(Default)]
pub(crate) struct Message {
    pub(crate) offset: i64,
    timestamp: Option<i64>,
    value: Vec<u8>,
    fields: Vec<(&'static str, String)>,
    headers: Vec<(String, String)>,
    wanted_fields: Vec<&'static str>,
    wants_headers: bool,
}

impl Message {
    pub(crate) fn new(context: &Context) -> Self {
        let wanted_fields = [KEY, KEY_BYTES, TIMESTAMP, TOPIC]
            .into_iter()
            .filter(|name| context.reads_field(name))
            .collect();
        Self {
            wanted_fields,
            wants_headers: context.reads_fields_under(HEADER_PREFIX),
            ..Self::default()
        }
    }

    pub(crate) fn copy(&mut self, message: &BorrowedMessage<'_>, value: &[u8]) {
        self.offset = message.offset();
        self.timestamp = message.timestamp().to_millis();
        value.clone_into(&mut self.value);
        self.fields.clear();
        for &name in &self.wanted_fields {
            let field = match name {
                KEY => message.key().map(text),
                KEY_BYTES => message.key().map(|key| BASE64_STANDARD.encode(key)),
                TIMESTAMP => self.timestamp.map(|millis| millis.to_string()),
                _ => Some(message.topic().into()),
            };
            self.fields.extend(field.map(|field| (name, field)));
        }
        if self.wants_headers {
            self.headers = native::headers(message)
                .map(|(name, value)| (format!("{HEADER_PREFIX}{name}"), text(value)))
                .collect();
        }
    }

    pub(crate) fn record<'a>(&'a self, origin: &'a str) -> Record<'a> {
        let record = Record::new(&self.value[..])
            .origin(origin)
            .position(self.offset.unsigned_abs());
        // Windows are measured from this, so a backlog is not late.
        let record = match self.timestamp {
            Some(millis @ 1..) => record.received_at(millis),
            _ => record,
        };
        let record = self
            .fields
            .iter()
            .fold(record, |record, (name, value)| record.side(name, value));
        self.headers
            .iter()
            .fold(record, |record, (name, value)| record.side(name, value))
    }
}

/// A field is text. Other bytes are spelled in hexadecimal, so that none is lost and different keys stay apart.
fn text(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => {
            let digits: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            format!("0x{digits}")
        }
    }
}
