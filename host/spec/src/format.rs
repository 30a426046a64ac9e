//! Reads `inputFormat`, or the same keys in an older spec's `parseSpec`.

use encoding_rs::{Encoding, UTF_8};
use regex::Regex;

use super::{Flattened, flatten};
use hydrant_config::{Node, Object};
use hydrant_values::expr::java_regex;

#[derive(Clone, Debug, Default)]
pub struct InputFormat {
    pub syntax: Syntax,
    /// `None` is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub flattened: Vec<Flattened>,
    /// Whether discovery sees only the flattened fields.
    pub hides_root_fields: bool,
    pub envelope: Option<Envelope>,
}

#[derive(Clone, Debug, Default)]
pub enum Syntax {
    #[default]
    Json,
    Delimited(Delimited),
    /// Each group is a cell.
    Regex(Regex, Delimited),
}

#[derive(Clone, Debug)]
pub struct Delimited {
    pub separator: String,
    /// If not, another may be found in the input.
    pub is_separator_stated: bool,
    pub has_quotes: bool,
    /// None if they come from a header.
    pub columns: Vec<String>,
    pub skipped_rows: u64,
    pub list_separator: String,
    pub parses_numbers: bool,
    /// `None` if the spec does not say.
    pub has_decimal_comma: Option<bool>,
}

/// Druid's `kafka` format: what the spec calls the fields that travel beside a message.
#[derive(Clone, Debug)]
pub struct Envelope {
    /// The source's name for a field, and the spec's. A name that ends in a dot is a prefix.
    pub names: Vec<(&'static str, String)>,
    pub key: KeyPart,
}

/// How much of a message's key is the field. Druid parses the key, and takes its first value.
#[derive(Clone, Debug)]
pub enum KeyPart {
    FirstMember,
    FirstGroup(Regex),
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

const KINDS: [&str; 5] = ["json", "csv", "tsv", "regex", "kafka"];

pub fn read(format: Object<'_>) -> Option<InputFormat> {
    match format
        .require("type")
        .and_then(|kind| kind.choice("input format", &KINDS.map(|kind| (kind, kind))))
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
    let label = |node: &Node<'_>| {
        Encoding::for_label_no_replacement(node.text()?.as_bytes())
            .or_else(|| node.expected("an encoding such as \"windows-1252\""))
    };
    let encoding = encoding
        .map_or(Some(UTF_8), label)
        .map(|encoding| Some(encoding).filter(|encoding| *encoding != UTF_8));
    if kind == "json" {
        format.ignore(&[
            "assumeNewlineDelimited",
            "keepNullColumns",
            "useJsonNodeReader",
        ]);
        if let Some(features) = format.get("featureSpec") {
            let wanted = features
                .value
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(_, is_on)| **is_on != false);
            for (name, value) in wanted {
                features
                    .child(name, value)
                    .refuse::<()>(format!("the JSON feature {name}"));
            }
        }
        let (flattened, hides_root_fields) =
            format.or("flattenSpec", Default::default(), |node| {
                flatten::read(&node.object()?)
            })?;
        return Some(InputFormat {
            encoding: encoding?,
            flattened,
            hides_root_fields,
            ..InputFormat::default()
        });
    }
    let mut cells = read_delimited(kind, format)?;
    let syntax = if kind == "regex" {
        let pattern = format.require("pattern")?;
        let regex = pattern.checked(java_regex(pattern.text()?).and_then(|_| {
            java_regex(&format!(
                "^(?:{})$",
                pattern.value.as_str().unwrap_or_default()
            ))
        }))?;
        cells.columns.extend(
            (cells.columns.len() + 1..regex.captures_len())
                .map(|number| format!("column_{number}")),
        );
        Syntax::Regex(regex, cells)
    } else {
        Syntax::Delimited(cells)
    };
    Some(InputFormat {
        syntax,
        encoding: encoding?,
        ..InputFormat::default()
    })
}

fn read_delimited(kind: &str, format: &Object<'_>) -> Option<Delimited> {
    let separator_in = |node: &Node<'_>| {
        Some(node.name()?.to_owned())
            .filter(|text| !text.contains(['\n', '\r']))
            .or_else(|| node.expected("a separator"))
    };
    let separator = format.or(
        "delimiter",
        if kind == "tsv" { "\t" } else { "," }.into(),
        separator_in,
    );
    let list_separator = format.or("listDelimiter", "\u{1}".into(), separator_in);
    let columns = format.or("columns", Vec::new(), |list| {
        list.each(|name| name.text().map(String::from))
    });
    let has_header = format
        .or("findColumnsFromHeader", false, Node::flag)
        .zip(format.or("hasHeaderRow", false, Node::flag))
        .map(|(new, old)| new || old);
    let skipped_rows = format.or("skipHeaderRows", 0, |node| {
        node.integer()?
            .try_into()
            .ok()
            .or_else(|| node.expected("a number of rows"))
    });
    let parses_numbers = format.or("tryParseNumbers", false, Node::flag);
    let has_decimal_comma = format.or("decimalSeparator", None, |node| {
        node.choice("decimalSeparator", &[(",", Some(true)), (".", Some(false))])
    });
    let (columns, separator) = (if has_header? { Vec::new() } else { columns? }, separator?);
    if columns.is_empty() && has_header == Some(false) && kind != "regex" {
        return format
            .node
            .error("it needs \"columns\", or \"findColumnsFromHeader\": true");
    }
    if list_separator.as_ref() == Some(&separator) && kind != "regex" {
        return format
            .node
            .error("listDelimiter must differ from the delimiter");
    }
    Some(Delimited {
        has_quotes: kind == "csv",
        is_separator_stated: format.get("delimiter").is_some(),
        separator,
        columns,
        skipped_rows: skipped_rows?,
        list_separator: list_separator?,
        parses_numbers: parses_numbers?,
        has_decimal_comma: has_decimal_comma?,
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
        Some(Some(match read(node.object()?)?.syntax {
            Syntax::Json => KeyPart::FirstMember,
            Syntax::Regex(regex, _) => KeyPart::FirstGroup(regex),
            Syntax::Delimited(cells) => KeyPart::FirstGroup(node.checked(Regex::new(&format!(
                "^(.*?)(?:{}|$)",
                regex::escape(&cells.separator)
            )))?),
        }))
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
