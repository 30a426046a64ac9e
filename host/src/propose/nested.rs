//! Gives each member of a nested object a field of its own.

use std::collections::HashSet;

use hydrant_values::value::{Value, members};
use serde_json::{Value as Json, json};

use super::names::unused;
use super::{Sample, Sampled};

/// An object with more is a map, whose keys are data. It stays one column of JSON.
const MAX_MEMBERS: usize = 50;
const MAX_DEPTH: usize = 5;

/// Puts the members in their objects' places, and returns the fields of the `flattenSpec` that finds them.
pub fn flatten(sample: &mut Sample) -> Vec<Json> {
    let mut taken = HashSet::from_iter(sample.fields.iter().map(|it| it.name.clone()));
    let mut rest = Vec::from_iter(
        sample
            .fields
            .drain(..)
            .rev()
            .map(|it| (vec![it.name.clone()], it)),
    );
    let mut paths = Vec::new();
    while let Some((path, mut field)) = rest.pop() {
        if let Some(members) = members_of(&field)
            && path.len() < MAX_DEPTH
        {
            rest.extend(
                members
                    .into_iter()
                    .rev()
                    .map(|it| ([&path[..], std::slice::from_ref(&it.name)].concat(), it)),
            );
            continue;
        }
        if path.len() > 1 {
            field.name = unused(&path.join("_"), &mut taken);
            let is_plain = |key: &String| {
                key.starts_with(|it: char| it.is_ascii_alphabetic())
                    && key
                        .bytes()
                        .all(|it| it.is_ascii_alphanumeric() || it == b'_')
            };
            paths.push(if path.iter().all(is_plain) {
                json!({"type": "path", "name": field.name, "expr": format!("$.{}", path.join("."))})
            } else {
                json!({"type": "tree", "name": field.name, "nodes": path})
            });
        }
        sample.fields.push(field);
    }
    paths
}

/// `None` unless all its values are objects, with a few keys between them.
fn members_of(field: &Sampled) -> Option<Vec<Sampled>> {
    let mut found = Vec::<Sampled>::new();
    for (value, row) in field.values.iter().zip(&field.rows) {
        let Value::Nested(json) = value else {
            return None;
        };
        if !json.starts_with('{') || found.len() > MAX_MEMBERS {
            return None;
        }
        for (name, member) in members(json).take(MAX_MEMBERS + 1) {
            let index = found
                .iter()
                .position(|it| it.name == name)
                .unwrap_or_else(|| {
                    found.push(Sampled {
                        name: name.into(),
                        ..Sampled::default()
                    });
                    found.len() - 1
                });
            found[index].push(*row, Value::of_json(member));
        }
    }
    Some(found).filter(|it| (1..=MAX_MEMBERS).contains(&it.len()))
}
