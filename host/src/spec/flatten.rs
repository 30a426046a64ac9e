//! Reads `flattenSpec`.

use serde_json_path::JsonPath;

use super::node::{Node, Object};
use crate::expr::to_double;
use crate::value::{Path, Step, Value};

#[derive(Clone, Debug)]
pub struct Flattened {
    pub name: String,
    pub extraction: Extraction,
    /// A function at the end of a JSONPath, such as `.length()`.
    pub summary: Option<fn(Value<'_>) -> Value<'static>>,
}

#[derive(Clone, Debug)]
pub enum Extraction {
    /// One field of the record and a way into it, which the fast parser can serve.
    Plain { field: String, path: Path },
    /// Any other JSONPath. It needs the whole record as a tree, and gives a list.
    Query(JsonPath),
}

type Summary = fn(Value<'_>) -> Value<'static>;

const SUMMARIES: [(&str, Summary); 6] = [
    (".length()", length),
    (".size()", length),
    (".min()", |list| of_numbers(list, |numbers| numbers.iter().copied().fold(f64::INFINITY, f64::min))),
    (".max()", |list| of_numbers(list, |numbers| numbers.iter().copied().fold(f64::NEG_INFINITY, f64::max))),
    (".sum()", |list| of_numbers(list, |numbers| numbers.iter().sum())),
    (".avg()", |list| of_numbers(list, |numbers| numbers.iter().sum::<f64>() / numbers.len() as f64)),
];

fn length(value: Value<'_>) -> Value<'static> {
    match (value.cell().items(), &value) {
        (Some(items), _) => Value::Long(items.len() as i64),
        (None, Value::Nested(object)) => Value::Long(crate::value::members(object).count() as i64),
        _ => Value::Null,
    }
}

fn of_numbers(list: Value<'_>, summary: fn(&[f64]) -> f64) -> Value<'static> {
    let numbers: Vec<_> = list
        .cell()
        .items()
        .iter()
        .flatten()
        .filter(|item| !matches!(item, Value::Text(_)))
        .filter_map(to_double)
        .collect();
    if numbers.is_empty() { Value::Null } else { Value::Double(summary(&numbers)) }
}

/// The fields, and whether discovery sees only those.
pub fn read(spec: &Object<'_>) -> Option<(Vec<Flattened>, bool)> {
    let discovers = spec.or("useFieldDiscovery", true, Node::flag);
    let fields = spec.or("fields", Vec::new(), |list| list.each(read_field))?;
    match (1..fields.len()).find(|&index| fields[..index].iter().any(|earlier| earlier.name == fields[index].name)) {
        Some(twice) => spec.node.error(format!("two fields are named \"{}\"", fields[twice].name)),
        None => Some((fields, !discovers?)),
    }
}

fn read_field(node: &Node<'_>) -> Option<Flattened> {
    let root = |name: &str| Extraction::Plain { field: name.into(), path: Path::default() };
    if node.value.is_string() {
        return node.name().map(|name| Flattened { name: name.into(), extraction: root(name), summary: None });
    }
    let field = node.object()?;
    field.ignore(&["expr", "nodes"]);
    let kind = field.or("type", "root", |kind| {
        kind.choice("flattenSpec field", &["root", "path", "jq", "tree"].map(|kind| (kind, kind)))
    });
    let (name, mut summary) = (field.require("name")?.name()?, None);
    let extraction = match kind? {
        "root" => root(field.or("expr", name, Node::name)?),
        "tree" => {
            let nodes = field.require("nodes")?;
            plain(Path(nodes.each(|key| Some(Step::Key(key.text()?.into())))?))
                .or_else(|| nodes.expected("at least one key"))?
        }
        "jq" => {
            let expression = field.require("expr")?;
            let text = expression.text()?;
            Path::of_jq(text).and_then(plain).or_else(|| expression.refuse(format!("the jq expression {text}; it has plain paths such as .a[0].b, and a \"path\" field has all of JSONPath")))?
        }
        _ => {
            let expression = field.require("expr")?;
            let whole = expression.text()?.trim();
            let text;
            (text, summary) = SUMMARIES
                .iter()
                .find_map(|(end, summary)| Some((whole.strip_suffix(end)?, Some(*summary))))
                .unwrap_or((whole, None));
            let query = || {
                JsonPath::parse(&text.replace(".[", "[").replace(".[", "..["))
                    .map_err(|error| format!("{whole} is not a JSONPath that Hydrant supports: {error}"))
            };
            Path::of_json_path(text).and_then(plain).or_else(|| expression.checked(query()).map(Extraction::Query))?
        }
    };
    Some(Flattened { name: name.into(), extraction, summary })
}

fn plain(Path(steps): Path) -> Option<Extraction> {
    let [Step::Key(field), rest @ ..] = &steps[..] else { return None };
    Some(Extraction::Plain { field: field.clone(), path: Path(rest.into()) })
}
