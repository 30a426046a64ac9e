//! Joda-Time's patterns, which Druid uses. They are not quite java.time's.

mod read;
mod same_day;
mod write;

pub use same_day::PatternReader;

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
const WEEKDAYS: [&str; 7] = [
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
    "Sunday",
];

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
                parts.push(Part::Field(
                    character,
                    1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count(),
                ));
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
                return Err(format!(
                    "{character} in \"{text}\" is no letter of a time pattern; {remedy}"
                ));
            }
        }
        Ok(Self {
            text: text.into(),
            parts,
        })
    }

    /// Also refuses what Joda would take and then read as wrong dates.
    pub fn for_reading(text: &str) -> Result<Self, String> {
        let pattern = Self::new(text)?;
        let has = |letters: &str| {
            pattern
                .parts
                .iter()
                .any(|part| matches!(part, Part::Field(letter, _) if letters.contains(*letter)))
        };
        let count = |wanted: char| {
            pattern
                .parts
                .iter()
                .filter(|part| {
                    part.is_number() && matches!(part, Part::Field(letter, _) if *letter == wanted)
                })
                .count()
        };
        let is_strftime = pattern
            .parts
            .windows(2)
            .any(|pair| matches!(pair, [Part::Literal('%'), Part::Field(..)]));
        let contradictions = [
            (
                is_strftime,
                "looks like strftime, and a pattern is Joda's, such as yyyy-MM-dd HH:mm:ss",
            ),
            (!has(LETTERS), "has no letter of a time pattern"),
            (
                has("d") && !has("M"),
                "has a day but no month; months are MM, and mm is minutes",
            ),
            (
                has("D") && has("Md"),
                "has a month and the day of the year; the day of the month is dd",
            ),
            (
                has("xw") && has("MdD"),
                "mixes weeks and months; the year of a date is yyyy, and xxxx that of a week",
            ),
            (
                "MdHhms".chars().any(|letter| count(letter) > 1),
                "has a field twice; months are MM, and mm is minutes",
            ),
            (
                has("m") && has("yYM") && !has("HkhK"),
                "has minutes but no hours; months are MM",
            ),
            (
                has("Hk") && has("ahK"),
                "has both the hours of the day and half days; with AM and PM, hours are hh",
            ),
            (
                has("hK") && !has("a"),
                "has hours up to 12 and no AM or PM; hours up to 23 are HH, or add a",
            ),
            (
                has("S") && has("m") && !has("s"),
                "has a fraction of a second but no seconds; seconds are ss",
            ),
        ];
        match contradictions.into_iter().find(|(holds, _)| *holds) {
            Some((_, problem)) => Err(format!("\"{text}\" {problem}")),
            None => Ok(pattern),
        }
    }
}

impl Part {
    fn is_number(&self) -> bool {
        matches!(self, Self::Field(letter, count) if "CYxweyDdKhHkmsS".contains(*letter) || (*letter == 'M' && *count <= 2))
    }
}
