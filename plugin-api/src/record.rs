//! What a firehose hands over.

use std::borrow::Cow;

/// Bytes that the host parses with the spec's input format, and what is known about them.
///
/// ```
/// # use hydrant_plugin::Record;
/// let message = br#"{"price": 7}"#;
/// let record = Record::new(message).origin("orders/3").position(1042).side("kafka.key", "ACME");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Record<'a> {
    pub(crate) bytes: Cow<'a, [u8]>,
    pub(crate) is_lines: bool,
    pub(crate) is_json: bool,
    pub(crate) origin: &'a str,
    pub(crate) position: Option<u64>,
    pub(crate) received: Option<i64>,
    pub(crate) unreadable: Option<Cow<'a, str>>,
    pub(crate) side: Vec<(&'a str, Cow<'a, str>)>,
}

impl<'a> Record<'a> {
    /// One record, borrowed (`&[u8]`) or owned (`Vec<u8>`).
    #[inline]
    pub fn new(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        let bytes = bytes.into();
        Self {
            bytes,
            is_lines: false,
            is_json: false,
            origin: "",
            position: None,
            received: None,
            unreadable: None,
            side: Vec::new(),
        }
    }

    /// One JSON object in UTF-8, which the host reads as such whatever format and encoding the spec names.
    #[inline]
    pub fn json(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self {
            is_json: true,
            ..Self::new(bytes)
        }
    }

    /// Many records as whole lines, which the host splits on all cores. About 512 KiB is a good size.
    #[inline]
    pub fn lines(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self {
            is_lines: true,
            ..Self::new(bytes)
        }
    }

    /// Where it came from, for messages and rejects: a file, a partition, a txid.
    /// A change of origin starts a new batch, so hand over records in runs of one origin.
    #[inline]
    pub fn origin(self, origin: &'a str) -> Self {
        Self { origin, ..self }
    }

    /// Its place in its origin, such as an offset. For lines, the number of the first.
    #[inline]
    pub fn position(self, position: u64) -> Self {
        Self {
            position: Some(position),
            ..self
        }
    }

    /// When it reached the source, in epoch milliseconds: its `source.time`. By default, now.
    #[inline]
    pub fn received_at(self, epoch_millis: i64) -> Self {
        Self {
            received: Some(epoch_millis),
            ..self
        }
    }

    /// Makes it a reject: the host keeps the bytes and the reason, and parses nothing.
    pub fn unreadable(self, reason: impl Into<Cow<'a, str>>) -> Self {
        Self {
            unreadable: Some(reason.into()),
            ..self
        }
    }

    /// Adds a field that is not in the bytes, such as a key or a header. The record's own field of that name wins.
    pub fn side(mut self, name: &'a str, value: impl Into<Cow<'a, str>>) -> Self {
        self.side.push((name, value.into()));
        self
    }
}
