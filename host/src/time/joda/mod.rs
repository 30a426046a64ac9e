//! Joda-Time's patterns, which Druid uses. They are not quite java.time's.

mod read;
mod write;

use super::TimeFormat;

const LETTERS: &str = "GCYxweEyDMdaKhHkmsSzZ";
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    pub text: String,
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
enum Part {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let (mut parts, mut is_quoted) = (Vec::new(), false);
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            if character == '\'' && characters.next_if_eq(&'\'').is_none() {
                is_quoted = !is_quoted;
            } else if is_quoted || !character.is_ascii_alphabetic() {
                parts.push(Part::Literal(character));
            } else if LETTERS.contains(character) {
                parts
                    .push(Part::Field(character, 1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count()));
            } else {
                let remedy = match character {
                    _ if text.contains('%') => {
                        "this looks like strftime, and a pattern is Joda's, such as yyyy-MM-dd HH:mm:ss".into()
                    }
                    'X' => "an offset is Z".into(),
                    _ if text.chars().all(|c| c.is_ascii_lowercase()) => {
                        format!("the named formats are {}", TimeFormat::NAMED.map(|(name, _)| name).join(", "))
                    }
                    _ => format!("if it is plain text, write '{character}'"),
                };
                return Err(format!("{character} in \"{text}\" is no letter of a time pattern; {remedy}"));
            }
        }
        Ok(Self { text: text.into(), parts })
    }

    /// Also refuses what Joda would take and then read as wrong dates.
    pub fn for_reading(text: &str) -> Result<Self, String> {
        let pattern = Self::new(text)?;
        let has = |letters: &str| {
            pattern.parts.iter().any(|part| matches!(part, Part::Field(letter, _) if letters.contains(*letter)))
        };
        if pattern.parts.windows(2).any(|pair| matches!(pair, [Part::Literal('%'), Part::Field(..)])) {
            Err(format!("\"{text}\" looks like strftime, and a pattern is Joda's, such as yyyy-MM-dd HH:mm:ss"))
        } else if has("d") && !has("M") {
            Err(format!("\"{text}\" has a day but no month; months are MM, and mm is minutes"))
        } else if !has(LETTERS) {
            Err(format!("\"{text}\" has no letter of a time pattern"))
        } else {
            Ok(pattern)
        }
    }
}

impl Part {
    fn is_number(&self) -> bool {
        matches!(self, Self::Field(letter, count) if "CYxweyDdKhHkmsS".contains(*letter) || (*letter == 'M' && *count <= 2))
    }
}
