//! Holds a config to its JSON Schema, as `serde` does for a Rust plugin. Only the keywords that the header lists are
//! enforced. No message shows a value, which may be a secret.

use serde_json::Value;

/// Fills in the defaults. An error starts with the path of the key at fault.
pub fn apply(schema: &Value, config: &mut Value) -> Result<(), String> {
    apply_at("", schema, config)
}

fn apply_at(path: &str, schema: &Value, value: &mut Value) -> Result<(), String> {
    if let Some(expected) = unmet(schema, value) {
        let place = if path.is_empty() { "the config" } else { path };
        return Err(format!("{place}: expected {expected}"));
    }
    let child = |key: &str| format!("{path}{}{key}", if path.is_empty() { "" } else { "." });
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default").filter(|it| !it.is_null()) {
                    members.entry(key).or_insert_with(|| default.clone());
                }
            }
            let required = schema["required"].as_array().into_iter().flatten();
            let mut required = required.filter_map(Value::as_str);
            if let Some(missing) = required.find(|key| !members.contains_key(*key)) {
                return Err(format!("{}: it is required", child(missing)));
            }
            members.iter_mut().try_for_each(|(key, member)| {
                let property = schema["properties"].get(key);
                let property = property.unwrap_or(&schema["additionalProperties"]);
                apply_at(&child(key), property, member)
            })
        }
        Value::Array(items) => (0..).zip(items).try_for_each(|(index, item)| {
            apply_at(&format!("{path}[{index}]"), &schema["items"], item)
        }),
        _ => Ok(()),
    }
}

/// What the value itself should have been.
fn unmet(schema: &Value, value: &Value) -> Option<String> {
    let types: Vec<_> = match &schema["type"] {
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        name => name.as_str().into_iter().collect(),
    };
    if !types.is_empty() && !types.iter().any(|name| has_type(value, name)) {
        return Some(format!("a value of type {}", types.join(" or ")));
    }
    if schema["enum"]
        .as_array()
        .is_some_and(|choices| !choices.contains(value))
    {
        return Some(format!("one of {}", schema["enum"]));
    }
    let (number, minimum, maximum) = (value.as_f64()?, &schema["minimum"], &schema["maximum"]);
    if minimum.as_f64().is_some_and(|minimum| number < minimum) {
        return Some(format!("at least {minimum}"));
    }
    (number > maximum.as_f64()?).then(|| format!("at most {maximum}"))
}

fn has_type(value: &Value, name: &str) -> bool {
    match name {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => false,
    }
}

#[cfg(test)]
#[test]
fn defaults_are_filled_in_and_each_keyword_names_the_key_that_breaks_it() {
    use serde_json::json;
    let port = json!({"type": "integer", "minimum": 1, "maximum": 9, "default": 7});
    let host = json!({"required": ["name"], "properties": {"port": port}, "additionalProperties": {"type": "string"}});
    let schema = json!({"type": "object", "properties": {"mode": {"enum": ["a"]}, "hosts": {"items": host}}});
    let applied = |mut config| apply(&schema, &mut config).map(|()| config);
    let with_host = |host| json!({"hosts": [host]});
    assert_eq!(
        applied(with_host(json!({"name": "n", "port": null}))),
        Ok(with_host(json!({"name": "n", "port": 7})))
    );
    for (config, error) in [
        (json!(1), "the config: expected a value of type object"),
        (json!({"mode": "b"}), "mode: expected one of [\"a\"]"),
        (with_host(json!({})), "hosts[0].name: it is required"),
        (
            with_host(json!({"name": 1})),
            "hosts[0].name: expected a value of type string",
        ),
        (
            with_host(json!({"name": "", "port": 1.5})),
            "hosts[0].port: expected a value of type integer",
        ),
        (
            with_host(json!({"name": "", "port": 0})),
            "hosts[0].port: expected at least 1",
        ),
        (
            with_host(json!({"name": "", "port": 10})),
            "hosts[0].port: expected at most 9",
        ),
    ] {
        assert_eq!(applied(config), Err(error.into()));
    }
}
