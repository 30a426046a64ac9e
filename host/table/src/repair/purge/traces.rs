//! Finds values in records whose format is not known.

use hydrant_base::reject::Reject;
use hydrant_values::value::{Value, members};
use memchr::memmem;

use crate::Predicate;

/// For each column, its name and the texts of its values.
pub struct Traces(Vec<(String, Vec<String>)>);

impl Traces {
    pub fn of(predicate: &Predicate) -> Self {
        let texts = |values: &[Value<'_>]| {
            values
                .iter()
                .filter_map(|it| Some(it.cell().text()?.into_owned()))
                .collect()
        };
        Self(
            predicate
                .conditions
                .iter()
                .map(|(column, values)| (column.name.clone(), texts(values)))
                .collect(),
        )
    }

    /// Whether a value of each column stands in the bytes.
    pub fn are_in(&self, bytes: &[u8]) -> bool {
        !self.0.is_empty()
            && self
                .0
                .iter()
                .all(|(_, values)| values.iter().any(|value| is_spelt_in(value, bytes)))
    }

    /// The same, but in JSON that has a column's field, only that counts. So `id=7` spares a price of 7.
    pub fn are_in_reject(&self, reject: &Reject) -> bool {
        let (bytes, is_json) = (
            reject.bytes(),
            serde_json::from_str::<serde::de::IgnoredAny>(&reject.raw).is_ok(),
        );
        let has_value = |(column, values): &(String, Vec<String>)| {
            let field = members(if is_json { reject.raw.trim() } else { "" })
                .find(|(name, _)| name == column);
            let places = match field {
                Some((_, json)) => vec![json.as_bytes()],
                None => reject
                    .side
                    .values()
                    .map(String::as_bytes)
                    .chain([&*bytes])
                    .collect(),
            };
            values
                .iter()
                .any(|value| places.iter().any(|bytes| is_spelt_in(value, bytes)))
        };
        !self.0.is_empty() && self.0.iter().all(has_value)
    }

    /// Whether any value that is no number stands in the bytes. Numbers are everywhere.
    pub fn has_text_in(&self, bytes: &[u8]) -> bool {
        self.values()
            .any(|value| value.parse::<f64>().is_err() && is_spelt_in(value, bytes))
    }

    /// JSON text, in which each string that is a value, and each value that an expression quotes, is masked.
    pub fn masked(&self, json: &str) -> String {
        self.values()
            .filter(|value| !value.is_empty())
            .fold(json.into(), |json, value| {
                let inner = escaped(value);
                json.replace(&format!("\"{inner}\""), "\"***\"")
                    .replace(&format!("'{inner}'"), "'***'")
            })
    }

    fn values(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|(_, values)| values)
    }
}

/// As a whole word, so that `ann` is not found in `joanna`, and in any of the ways in which JSON is written.
fn is_spelt_in(value: &str, bytes: &[u8]) -> bool {
    let in_json = escaped(value);
    let in_ascii = |digits: fn(u16) -> String| {
        let units = in_json.encode_utf16();
        String::from_iter(units.map(|unit| {
            u8::try_from(unit)
                .ok()
                .filter(u8::is_ascii)
                .map_or_else(|| digits(unit), |it| char::from(it).into())
        }))
    };
    let spellings = [
        value.to_owned(),
        in_json.replace('/', "\\/"),
        in_ascii(|unit| format!("\\u{unit:04x}")),
        in_ascii(|unit| format!("\\u{unit:04X}")),
        in_json.clone(),
    ];
    let is_letter = |at: Option<usize>| {
        at.and_then(|at| bytes.get(at))
            .is_some_and(u8::is_ascii_alphanumeric)
    };
    spellings
        .iter()
        .filter(|it| !it.is_empty())
        .any(|spelling| {
            memmem::find_iter(bytes, spelling)
                .any(|at| !is_letter(at.checked_sub(1)) && !is_letter(Some(at + spelling.len())))
        })
}

fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

#[cfg(test)]
#[test]
fn a_value_is_found_as_a_word_in_any_spelling() {
    for text in [
        "a,zoë/1,b",
        r#"{"u":"zo\u00eb/1"}"#,
        r#""zo\u00EB/1""#,
        r#"["zoë\/1"]"#,
    ] {
        assert!(is_spelt_in("zoë/1", text.as_bytes()), "{text}");
    }
    assert!(!is_spelt_in("ann", b"joanna,anna,mann") && !is_spelt_in("", b", ,"));
}
