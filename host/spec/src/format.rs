//! Reads `inputFormat`, or the same keys in an older spec's `parseSpec`. Each format reads its own keys.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use hydrant_config::{Node, Object};
use hydrant_formats::json::Json;
use hydrant_formats::{FORMATS, Format, KeyPart};

use super::{Flattened, flatten};

#[derive(Clone, Debug)]
pub struct InputFormat {
    pub syntax: Arc<dyn Format>,
    /// `None` is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub flattened: Vec<Flattened>,
    /// Whether discovery sees only the flattened fields.
    pub hides_root_fields: bool,
    pub envelope: Option<Envelope>,
}

impl Default for InputFormat {
    fn default() -> Self {
        Self {
            syntax: Arc::new(Json::default()),
            encoding: None,
            flattened: Vec::new(),
            hides_root_fields: false,
            envelope: None,
        }
    }
}

/// Druid's `kafka` format: what the spec calls the fields that travel beside a message.
#[derive(Clone, Debug)]
pub struct Envelope {
    /// The source's name for a field, and the spec's. A name that ends in a dot is a prefix.
    pub names: Vec<(&'static str, String)>,
    pub key: KeyPart,
}

impl Envelope {
    pub const KEY: &str = "kafka.key";

    pub fn name_in_spec(&self, at_source: &str) -> Option<String> {
        self.names
            .iter()
            .find_map(|(source, spec)| renamed(at_source, source, spec, source.ends_with('.')))
    }

    pub fn name_at_source(&self, in_spec: &str) -> Option<String> {
        self.names
            .iter()
            .find_map(|(source, spec)| renamed(in_spec, spec, source, source.ends_with('.')))
    }
}

fn renamed(name: &str, from: &str, to: &str, is_prefix: bool) -> Option<String> {
    name.strip_prefix(from)
        .filter(|rest| is_prefix || rest.is_empty())
        .map(|rest| format!("{to}{rest}"))
}

pub fn read(format: Object<'_>) -> Option<InputFormat> {
    let kinds = FORMATS.iter().map(|(name, _)| *name).chain(["kafka"]);
    let kinds: Vec<_> = kinds.map(|kind| (kind, kind)).collect();
    match format
        .require("type")
        .and_then(|kind| kind.choice("input format", &kinds))
    {
        None => format.abandon(),
        Some("kafka") => read_kafka(&format),
        Some(kind) => read_kind(kind, &format, format.get("encoding").as_ref()),
    }
}

pub fn read_parse_spec(spec: &Object<'_>, encoding: Option<&Node<'_>>) -> Option<InputFormat> {
    let kinds = [
        ("json", "json"),
        ("timeAndDims", "json"),
        ("csv", "csv"),
        ("tsv", "tsv"),
        ("regex", "regex"),
    ];
    // Druid's default is tsv, which needs columns.
    let default = if spec.node.value.get("columns").is_some() {
        "tsv"
    } else {
        "json"
    };
    read_kind(
        spec.or("format", default, |kind| kind.choice("format", &kinds))?,
        spec,
        encoding,
    )
}

fn read_kind(kind: &str, format: &Object<'_>, encoding: Option<&Node<'_>>) -> Option<InputFormat> {
    let encoding = encoding.map_or(Some(UTF_8), |node| {
        Encoding::for_label_no_replacement(node.text()?.as_bytes())
            .or_else(|| node.expected("an encoding such as \"windows-1252\""))
    });
    let (_, read_syntax) = FORMATS.iter().find(|(name, _)| *name == kind)?;
    let syntax = read_syntax(format)?;
    let (flattened, hides_root_fields) = if syntax.is_nested() {
        format.or("flattenSpec", Default::default(), |node| {
            flatten::read(&node.object()?)
        })?
    } else {
        Default::default()
    };
    let encoding = (encoding? != UTF_8).then_some(encoding?);
    Some(InputFormat {
        syntax,
        encoding,
        flattened,
        hides_root_fields,
        envelope: None,
    })
}

fn read_kafka(format: &Object<'_>) -> Option<InputFormat> {
    let value = format
        .require("valueFormat")
        .and_then(|node| read(node.object()?));
    let name = |key, source: &'static str| {
        format
            .or(key, source, Node::text)
            .map(|name| (source, name.to_owned()))
    };
    let always = [
        name("timestampColumnName", "kafka.timestamp"),
        name("topicColumnName", "kafka.topic"),
    ];
    let (key_name, header_prefix) = (
        name("keyColumnName", Envelope::KEY),
        name("headerColumnPrefix", "kafka.header."),
    );
    let has_headers = format.or("headerFormat", false, |node| {
        let headers = node.object()?;
        headers.or("encoding", (), |encoding| {
            encoding.choice("header encoding", &[("UTF-8", ()), ("US-ASCII", ())])
        })?;
        headers
            .require("type")?
            .choice("header format", &[("string", true)])
    });
    let key = format.or("keyFormat", None, |node| {
        let part = read(node.object()?)?.syntax.key_part();
        part.or_else(|| node.refuse("this format for keys"))
            .map(Some)
    })?;
    let optional = [
        key.is_some().then_some(key_name),
        has_headers?.then_some(header_prefix),
    ];
    let names = always
        .into_iter()
        .chain(optional.into_iter().flatten())
        .collect::<Option<_>>()?;
    Some(InputFormat {
        envelope: Some(Envelope {
            names,
            key: key.unwrap_or(KeyPart::FirstMember),
        }),
        ..value?
    })
}
