//! What a field's name says of its values, and names for new columns.

use std::collections::HashSet;

/// A number that is called so names something, and is not summed.
const LABELS: [&str; 10] = [
    "id", "code", "zip", "year", "month", "port", "status", "number", "phone", "version",
];
/// There are ever more of these, however few a sample has.
const INDIVIDUALS: [&str; 16] = [
    "user",
    "username",
    "visitor",
    "customer",
    "session",
    "request",
    "trace",
    "span",
    "event",
    "transaction",
    "order",
    "email",
    "ip",
    "uuid",
    "guid",
    "token",
];

/// By its last word: `userId`, `zip_code`.
pub fn is_label(field: &str) -> bool {
    words(field)
        .last()
        .is_some_and(|word| LABELS.contains(&word.as_str()))
}

/// `user`, `session_id`, `clientIp`.
pub fn is_of_individuals(field: &str) -> bool {
    let mut words = words(field);
    words.pop_if(|it| ["id", "address", "key", "name"].contains(&it.as_str()));
    words
        .last()
        .is_some_and(|word| INDIVIDUALS.contains(&word.as_str()))
}

/// In lower case.
fn words(name: &str) -> Vec<String> {
    let letters = Vec::from_iter(name.chars());
    let runs = letters.chunk_by(|a, b| {
        a.is_alphabetic() && b.is_alphabetic() && !(a.is_lowercase() && b.is_uppercase())
    });
    runs.filter(|it| it[0].is_alphabetic())
        .map(|it| String::from_iter(it).to_lowercase())
        .collect()
}

/// The name with underscores for its blanks and marks, so that a table can store it as it is, and with as many behind it
/// as make it new.
pub fn unused(wanted: &str, taken: &mut HashSet<String>) -> String {
    let mut name = wanted.replace(|it: char| !it.is_alphanumeric(), "_");
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}
