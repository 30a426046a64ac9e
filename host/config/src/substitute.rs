//! Replaces `${env:NAME}` and `${file:PATH}` in a connector's config, so that secrets stay out of specs.

use serde_json::Value;

use super::Node;

/// Returns the config with every reference replaced. A replacement is not searched again.
pub fn substitute(node: &Node<'_>) -> Option<Value> {
    match node.value {
        Value::String(text) => {
            expand(text).map_or_else(|problem| node.error(problem), |text| Some(text.into()))
        }
        Value::Array(_) => node.each(substitute).map(Value::Array),
        Value::Object(map) => {
            let entry = |(key, value): (&String, _)| {
                Some((key.clone(), substitute(&node.child(key, value))?))
            };
            map.iter()
                .map(entry)
                .collect::<Vec<_>>()
                .into_iter()
                .collect::<Option<_>>()
                .map(Value::Object)
        }
        other => Some(other.clone()),
    }
}

fn expand(text: &str) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut expanded = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let reference = piece
            .split_once('}')
            .and_then(|(inner, after)| Some((inner.split_once(':')?, after)));
        match reference {
            Some((("env", name), after)) => {
                let value = std::env::var(name)
                    .map_err(|_| format!("the environment variable {name} is not set to text"))?;
                expanded.extend([&value, after]);
            }
            Some((("file", path), after)) => {
                let value = std::fs::read_to_string(path)
                    .map_err(|error| format!("cannot read {path}: {error}"))?;
                // An editor or `echo` ends the file with a line break that is no part of the value.
                expanded.extend([value.trim_end_matches(['\r', '\n']), after]);
            }
            _ => expanded.extend(["${", piece]),
        }
    }
    Ok(expanded)
}
