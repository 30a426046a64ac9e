//! Reads the input of an `index_hadoop` task as the source that holds its paths.

use hydrant_config::Node;
use serde_json::{Value, json};

/// Hadoop's schemes, with the source that reads each and that source's own scheme.
const SCHEMES: [(&str, &str, &str); 4] = [
    ("s3", "s3", "s3"),
    ("s3a", "s3", "s3"),
    ("s3n", "s3", "s3"),
    ("gs", "google", "gs"),
];
const TEXT_FORMATS: [&str; 2] = ["TextInputFormat", "CombineTextInputFormat"];

pub fn read_source(input_spec: &Node<'_>) -> Option<Value> {
    let paths = read_paths(input_spec)?;
    let Some((source, _)) = paths
        .first()
        .filter(|(first, _)| paths.iter().all(|(source, _)| source == first))
    else {
        return input_spec.error("it needs paths that are all local, or all in one cloud");
    };
    Some(json!({"type": source, "paths": Vec::from_iter(paths.iter().map(|(_, path)| path))}))
}

/// Each with the type of its source.
fn read_paths(node: &Node<'_>) -> Option<Vec<(&'static str, String)>> {
    let spec = node.object()?;
    let kinds = [("static", false), ("multi", true)];
    match spec
        .require("type")
        .and_then(|kind| kind.choice("inputSpec", &kinds))
    {
        None => return spec.abandon(),
        Some(true) => return Some(spec.require("children")?.each(read_paths)?.concat()),
        Some(false) => {}
    }
    let is_text = spec.or("inputFormat", (), |class| {
        let name = class.text()?.rsplit('.').next().unwrap_or_default();
        TEXT_FORMATS
            .contains(&name)
            .then_some(())
            .or_else(|| class.refuse(format!("Hadoop's {name}")))
    });
    let list = spec.require("paths")?;
    let mut depth = 0;
    let is_separator = |character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        character == ',' && depth == 0
    };
    let paths = list
        .text()?
        .split(is_separator)
        .map(str::trim)
        .filter(|path| !path.is_empty());
    is_text.and(paths.map(|path| locate(path, &list)).collect())
}

fn locate(path: &str, node: &Node<'_>) -> Option<(&'static str, String)> {
    let path = path
        .strip_prefix("file://")
        .or(path.strip_prefix("file:"))
        .unwrap_or(path);
    let Some((scheme, rest)) = path.split_once("://") else {
        return Some(("local", path.into()));
    };
    match SCHEMES.iter().find(|(known, ..)| *known == scheme) {
        Some((_, source, scheme)) => Some((source, format!("{scheme}://{rest}"))),
        None => node.refuse(format!("{scheme}:// paths (it has local ones, s3 and gs)")),
    }
}
