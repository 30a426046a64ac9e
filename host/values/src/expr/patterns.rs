//! Java's regular expressions and SQL's LIKE, on an engine that runs in linear time.

use regex::Regex;

/// Java's classes hold only ASCII.
const CLASSES: [(&str, &str); 6] = [
    ("d", "[0-9]"),
    ("D", "[^0-9]"),
    ("w", "[0-9A-Za-z_]"),
    ("W", "[^0-9A-Za-z_]"),
    ("s", "[[:space:]]"),
    ("S", "[[:^space:]]"),
];
const POSIX_CLASSES: [&str; 12] = [
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
    "Space", "Upper",
];

pub fn java_regex(pattern: &str) -> Result<Regex, String> {
    let (mut translated, mut rest) = (String::new(), pattern);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        translated.push_str(plain);
        let posix = POSIX_CLASSES
            .iter()
            .find_map(|class| Some((class, escaped.strip_prefix(&format!("p{{{class}}}"))?)));
        let (letter, after) = escaped.split_at(escaped.chars().next().map_or(0, char::len_utf8));
        rest = after;
        match letter {
            _ if let Some((_, class)) = CLASSES.iter().find(|(known, _)| *known == letter) => {
                translated.push_str(class)
            }
            _ if let Some((class, after)) = posix => {
                translated += &format!("[[:{}:]]", class.to_lowercase());
                rest = after;
            }
            "Q" => {
                let literal;
                (literal, rest) = after.split_once("\\E").unwrap_or((after, ""));
                translated += &regex::escape(literal);
            }
            // In Java these are themselves, and here they would be word boundaries.
            "<" | ">" => translated.push_str(letter),
            _ => translated += &format!("\\{letter}"),
        }
    }
    Regex::new(&(translated + rest)).map_err(|error| {
        let error = error.to_string();
        format!(
            "the regular expression {pattern} cannot be used: {}",
            error
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ")
        )
    })
}

pub fn like_regex(pattern: &str, escape: Option<char>) -> Result<Regex, String> {
    let (mut translated, mut characters) = (String::from("(?s)^"), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => {
                translated +=
                    &regex::escape(&characters.next().map(String::from).unwrap_or_default())
            }
            '%' => translated.push_str(".*"),
            '_' => translated.push('.'),
            _ => translated += &regex::escape(&character.to_string()),
        }
    }
    Regex::new(&(translated + "$"))
        .map_err(|error| format!("the pattern {pattern} cannot be used: {error}"))
}
