//! Writes a time by a pattern.

use chrono::{DateTime, Datelike, Timelike};

use super::{MONTHS, Part, Pattern, WEEKDAYS};
use crate::time::{Millis, Zone, offset_text};

impl Pattern {
    /// `None` past the calendar's range.
    pub fn format(&self, time: Millis, zone: Zone) -> Option<String> {
        let local = DateTime::from_timestamp_millis(zone.to_local(time))?;
        let field = |letter: char, count: usize| {
            let name = |name: &str| if count >= 4 { name } else { &name[..3] }.to_owned();
            let year = |year: i32| {
                i64::from(if count == 2 {
                    year.rem_euclid(100)
                } else {
                    year
                })
            };
            let number = match letter {
                'G' => return "AD".into(),
                'M' if count > 2 => return name(MONTHS[local.month0() as usize]),
                'E' => return name(WEEKDAYS[local.weekday().num_days_from_monday() as usize]),
                'a' => return if local.hour() < 12 { "AM" } else { "PM" }.into(),
                'S' => {
                    return format!(
                        "{:0<count$.count$}",
                        format!("{:03}", local.timestamp_subsec_millis())
                    );
                }
                'z' => return zone.abbreviation(time),
                'Z' if count == 1 => return offset_text(zone.offset_at(time)).replace(':', ""),
                'Z' if count == 2 => return offset_text(zone.offset_at(time)),
                'Z' => return zone.to_string(),
                'y' | 'Y' => year(local.year()),
                'x' => year(local.iso_week().year()),
                'C' => i64::from(local.year() / 100),
                _ => i64::from(match letter {
                    'w' => local.iso_week().week(),
                    'e' => local.weekday().number_from_monday(),
                    'D' => local.ordinal(),
                    'M' => local.month(),
                    'd' => local.day(),
                    'K' => local.hour() % 12,
                    'h' => local.hour12().1,
                    'H' => local.hour(),
                    'k' => (local.hour() + 23) % 24 + 1,
                    'm' => local.minute(),
                    _ => local.second(),
                }),
            };
            format!("{number:0count$}")
        };
        let text = |part: &Part| match *part {
            Part::Literal(character) => character.into(),
            // No field is wider, and `format!` panics on a huge width.
            Part::Field(letter, count) => field(letter, count.min(64)),
        };
        Some(self.parts.iter().map(text).collect())
    }
}
