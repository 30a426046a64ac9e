//! Users' names and texts inside a statement for another engine.

use hydrant_base::text::is_control;
use hydrant_engine::aggregators::Dialect;

pub fn name(dialect: Dialect, identifier: &str) -> String {
    match dialect {
        Dialect::DuckDb | Dialect::Trino => format!("\"{}\"", identifier.replace('"', "\"\"")),
        Dialect::Spark => format!("`{}`", identifier.replace('`', "``")),
        Dialect::ClickHouse => {
            format!("`{}`", identifier.replace('\\', "\\\\").replace('`', "\\`"))
        }
    }
}

/// A control character is spelt by its number, so that the statement can be printed.
pub fn text(dialect: Dialect, value: &str) -> String {
    let has_escapes = matches!(dialect, Dialect::Spark | Dialect::ClickHouse);
    let spelt = |character: char| match (character, dialect) {
        ('\'' | '\\', _) if has_escapes => format!("\\{character}"),
        ('\'', _) => "''".into(),
        _ if !is_control(character) => character.to_string(),
        (_, Dialect::Spark) => format!("\\u{:04x}", u32::from(character)),
        (_, Dialect::ClickHouse) => character
            .to_string()
            .bytes()
            .map(|it| format!("\\x{it:02x}"))
            .collect(),
        _ => format!("' || chr({}) || '", u32::from(character)),
    };
    format!("'{}'", value.chars().map(spelt).collect::<String>())
}
