//! `hydrant plugins describe`.

use hydrant_base::error::{Error, Result};
use hydrant_loader::Provider;
use serde_json::{Value, json};

use crate::cli::Global;
use crate::cli::output::{aligned, print, print_json};

pub fn run(name: &str, global: &Global) -> Result<()> {
    let catalog = global.catalog()?;
    if catalog.built_in().contains(&name) {
        return Err(Error::usage(format!(
            "\"{name}\" is built in, not a plugin; docs/spec.md says where it is described"
        )));
    }
    let provider = catalog.resolve(name)?;
    if global.json {
        return print_json(&to_json(name, &provider));
    }
    let schema = &provider.info.schema;
    let mut about = vec![
        vec!["kind".into(), provider.kind().to_string()],
        vec![
            "plugin".into(),
            format!("{} {}", provider.plugin, provider.version),
        ],
        vec!["file".into(), provider.image.path.display().to_string()],
        vec!["sha256".into(), provider.image.sha256.clone()],
    ];
    if !provider.info.requires.is_empty() {
        about.push(vec!["requires".into(), provider.info.requires.join(", ")]);
    }
    let keys: Vec<_> = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, property)| describe_key(key, property, schema))
        .collect();
    print(&format!(
        "{name}: {}\n{}\nConfig\n{}",
        description(schema),
        aligned(&about),
        aligned(&keys)
    ))
}

pub fn to_json(name: &str, provider: &Provider) -> Value {
    json!({
        "name": name,
        "type": provider.info.name,
        "kind": provider.info.kind,
        "plugin": provider.plugin,
        "version": provider.version,
        "file": provider.image.path.to_string_lossy(),
        "sha256": provider.image.sha256,
        "requires": provider.info.requires,
        "schema": provider.info.schema,
    })
}

fn describe_key(key: &str, property: &Value, schema: &Value) -> Vec<String> {
    let is_required = schema["required"]
        .as_array()
        .is_some_and(|keys| keys.contains(&key.into()));
    let need = match &property["default"] {
        _ if is_required => "required".into(),
        Value::Null => "optional".into(),
        default => format!("default {default}"),
    };
    let secrecy = if property["writeOnly"] == true {
        ", secret"
    } else {
        ""
    };
    vec![key.into(), need + secrecy, description(property)]
}

fn description(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ")
}
