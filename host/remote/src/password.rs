//! A secret in a config: a text, or one of Druid's password providers.

use hydrant_base::secrets;
use hydrant_config::{Node, Object};

/// `None` within if the key is absent.
pub fn read(config: &Object<'_>, key: &'static str) -> Option<Option<String>> {
    config.or(key, None, |node| {
        let secret = read_provider(node)?;
        secrets::remember(&secret);
        Some(Some(secret))
    })
}

fn read_provider(node: &Node<'_>) -> Option<String> {
    if !node.value.is_object() {
        return text(node);
    }
    let provider = node.object()?;
    let kinds = [("default", false), ("environment", true)];
    if !provider.or("type", false, |kind| {
        kind.choice("password provider", &kinds)
    })? {
        return text(&provider.require("password")?);
    }
    let variable = provider.require("variable")?;
    let name = variable.name()?;
    (std::env::var(name).ok()).or_else(|| {
        variable.error(format!(
            "the environment variable {name} is not set to text"
        ))
    })
}

/// The error does not show what was found.
pub fn text(node: &Node<'_>) -> Option<String> {
    if node.value.is_array() || node.value.is_object() {
        return node.error("expected a text");
    }
    node.scalar()
}
