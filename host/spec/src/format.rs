//! Reads `inputFormat`, or the same keys in an older spec's `parseSpec`. Each format reads its own keys.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use hydrant_config::{Node, Object};
use hydrant_formats::json::Json;
use hydrant_formats::{FORMATS, Format, KeyPart};

use super::{Flattened, flatten};

/// Finds the formats that are not built in.
pub trait FormatPlugins {
    /// Reads the keys of `format` that nobody has asked for yet. `None` is an error, which has been noted.
    fn read(&self, kind: &Node<'_>, format: &mut Object<'_>) -> Option<Arc<dyn Format>>;
}

/// For a spec that may use only the built-in formats.
pub struct NoPlugins;

impl FormatPlugins for NoPlugins {
    fn read(&self, kind: &Node<'_>, format: &mut Object<'_>) -> Option<Arc<dyn Format>> {
        format.take_rest();
        kind.unsupported("input format", &built_in_formats())
    }
}

/// The values of `inputFormat.type` that need no plugin.
pub fn built_in_formats() -> Vec<&'static str> {
    FORMATS
        .iter()
        .map(|(name, _)| *name)
        .chain([KAFKA])
        .collect()
}

const KAFKA: &str = "kafka";
const TEXT_PARSERS: [&str; 3] = ["string", "map", "hadoopyString"];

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

impl InputFormat {
    /// The names and the versions of those that read its values and its keys.
    pub fn plugins(&self) -> impl Iterator<Item = (&str, &str)> {
        let of_keys = match self.envelope.as_ref().map(|envelope| &envelope.key) {
            Some(KeyFormat::Decoded(format)) => format.plugin(),
            Some(KeyFormat::Text(_)) | None => None,
        };
        self.syntax.plugin().into_iter().chain(of_keys)
    }
}

/// Druid's `kafka` format: what the spec calls the fields that travel beside a message.
#[derive(Clone, Debug)]
pub struct Envelope {
    /// The source's name for a field, and the spec's. A name that ends in a dot is a prefix.
    pub names: Vec<(&'static str, String)>,
    pub key: KeyFormat,
}

/// How a message's key becomes a field. Druid parses the key, and takes its first value.
#[derive(Clone, Debug)]
pub enum KeyFormat {
    /// From the source's [`Envelope::KEY`].
    Text(KeyPart),
    /// From the source's [`Envelope::KEY_BYTES`].
    Decoded(Arc<dyn Format>),
}

impl Envelope {
    pub const KEY: &str = "kafka.key";
    /// The key in base64.
    pub const KEY_BYTES: &str = "kafka.keyBytes";

    /// The spec's name for the key, if it reads that.
    pub fn key_name(&self) -> Option<String> {
        self.name_in_spec(self.key.name_at_source())
    }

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

impl KeyFormat {
    fn name_at_source(&self) -> &'static str {
        match self {
            Self::Text(_) => Envelope::KEY,
            Self::Decoded(_) => Envelope::KEY_BYTES,
        }
    }
}

fn renamed(name: &str, from: &str, to: &str, is_prefix: bool) -> Option<String> {
    name.strip_prefix(from)
        .filter(|rest| is_prefix || rest.is_empty())
        .map(|rest| format!("{to}{rest}"))
}

pub fn read(mut format: Object<'_>, plugins: &dyn FormatPlugins) -> Option<InputFormat> {
    let kind = format.require("type");
    let Some((kind, name)) = kind.and_then(|kind| Some((kind.clone(), kind.name()?))) else {
        return format.abandon();
    };
    if name.eq_ignore_ascii_case(KAFKA) {
        return read_kafka(&format, plugins);
    }
    let encoding = format.get("encoding");
    let syntax = match FORMATS
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name))
    {
        Some((_, read_syntax)) => read_syntax(&format),
        None => {
            format.ignore(&["flattenSpec"]);
            plugins.read(&kind, &mut format)
        }
    };
    complete(syntax, &format, encoding.as_ref())
}

/// An older spec's `parser`, whose `parseSpec` has the format's keys if that is text.
pub fn read_parser(
    mut parser: Object<'_>,
    spec: &Object<'_>,
    plugins: &dyn FormatPlugins,
) -> Option<InputFormat> {
    let (kind, encoding) = (parser.get("type"), parser.get("encoding"));
    let syntax = match kind {
        Some(kind)
            if !TEXT_PARSERS.iter().any(|name| {
                kind.value
                    .as_str()
                    .is_some_and(|it| it.eq_ignore_ascii_case(name))
            }) =>
        {
            spec.ignore(&["format"]);
            plugins.read(&kind, &mut parser)
        }
        _ => read_parse_spec(spec),
    };
    complete(syntax, spec, encoding.as_ref())
}

fn read_parse_spec(spec: &Object<'_>) -> Option<Arc<dyn Format>> {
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
    let kind = spec.or("format", default, |kind| kind.choice("format", &kinds))?;
    let (_, read_syntax) = FORMATS.iter().find(|(name, _)| *name == kind)?;
    read_syntax(spec)
}

/// Adds the keys that all formats share.
fn complete(
    syntax: Option<Arc<dyn Format>>,
    format: &Object<'_>,
    encoding: Option<&Node<'_>>,
) -> Option<InputFormat> {
    let encoding = encoding.map_or(Some(UTF_8), |node| {
        Encoding::for_label_no_replacement(node.text()?.as_bytes())
            .or_else(|| node.expected("an encoding such as \"windows-1252\""))
    });
    let syntax = syntax?;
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

fn read_kafka(format: &Object<'_>, plugins: &dyn FormatPlugins) -> Option<InputFormat> {
    let value = format
        .require("valueFormat")
        .and_then(|node| read(node.object()?, plugins));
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
        let syntax = read(node.object()?, plugins)?.syntax;
        Some(Some(
            syntax
                .key_part()
                .map_or(KeyFormat::Decoded(syntax), KeyFormat::Text),
        ))
    })?;
    let optional = [
        key.as_ref()
            .map(|key| Some((key.name_at_source(), key_name?.1))),
        has_headers?.then_some(header_prefix),
    ];
    let names = always
        .into_iter()
        .chain(optional.into_iter().flatten())
        .collect::<Option<_>>()?;
    Some(InputFormat {
        envelope: Some(Envelope {
            names,
            key: key.unwrap_or(KeyFormat::Text(KeyPart::FirstMember)),
        }),
        ..value?
    })
}
