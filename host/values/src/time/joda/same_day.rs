//! Reads many times by one pattern. One that differs from the last only in its clock's digits needs no second parse.

use hydrant_base::vector::{Block, Vectors, WIDTH, pair_at};

use super::Pattern;
use super::read::{ClockDigits, existing};
use crate::time::{Millis, Zone};

pub struct PatternReader<'p> {
    pattern: &'p Pattern,
    zone: Zone,
    last: Option<LastTime>,
}

struct LastTime {
    text: [Block; 2],
    length: usize,
    /// The bytes that may differ: the clock's digits, and those past the text.
    ignored: u64,
    clock: Vec<ClockDigits>,
    /// On the zone's clocks, with those digits at zero.
    base: Millis,
    zone: Zone,
}

impl<'p> PatternReader<'p> {
    pub fn new(pattern: &'p Pattern, zone: Zone) -> Self {
        Self {
            pattern,
            zone,
            last: None,
        }
    }

    /// The same as [`Pattern::parse`], for a part of a text.
    #[inline]
    pub fn parse(
        &mut self,
        text: &str,
        range: std::ops::Range<usize>,
        received: &dyn Fn() -> Millis,
    ) -> Option<Millis> {
        let spare = &mut Default::default();
        let blocks = pair_at(text.as_bytes(), range.start, spare);
        if let Some(last) = &self.last
            && last.length == range.len()
            && let Some(time) = last.with_clock_of(blocks)
        {
            return Some(time);
        }
        let mut clock = self.last.take().map(|it| it.clock).unwrap_or_default();
        clock.clear();
        let (length, text) = (range.len(), &text[range]);
        let (time, zone) = self
            .pattern
            .parse_with_clock(text, self.zone, received, &mut clock)?;
        if length < 2 * WIDTH && self.pattern.has_plain_clock() {
            let bits = clock.iter().map(|it| !(u64::MAX << it.length) << it.start);
            self.last = Some(LastTime {
                text: *blocks,
                length,
                ignored: bits.fold(u64::MAX << length, |all, bits| all | bits),
                base: zone.to_local(time) - time_on(&clock, text.as_bytes())?,
                clock,
                zone,
            });
        }
        Some(time)
    }
}

impl LastTime {
    #[inline(always)]
    fn with_clock_of(&self, text: &[Block; 2]) -> Option<Millis> {
        let same =
            |index: usize| u64::from(Vectors::PORTABLE.equal(&text[index], &self.text[index]));
        if same(0) | same(1) << WIDTH | self.ignored != u64::MAX {
            return None;
        }
        existing(
            self.zone,
            self.base + time_on(&self.clock, text.as_flattened())?,
        )
    }
}

#[inline(always)]
fn time_on(clock: &[ClockDigits], text: &[u8]) -> Option<Millis> {
    clock.iter().try_fold(0, |time, part| {
        let digits = &text[part.start..part.start + part.length];
        let count = digits.iter().try_fold(0, |count, digit| {
            (digit.is_ascii_digit()).then(|| count * 10 + Millis::from(digit - b'0'))
        })?;
        (count < part.limit).then_some(
            time + match part.divisor {
                1 => count * part.unit,
                divisor => count * part.unit / divisor,
            },
        )
    })
}

#[cfg(test)]
#[test]
fn a_time_reads_the_same_after_any_other() {
    let mut random = fastrand::Rng::with_seed(1);
    let berlin = Zone::parse("Europe/Berlin").unwrap();
    for (pattern, first) in [
        ("dd/MMM/yyyy:HH:mm:ss Z", "12/Sep/2015:10:20:30 +0130"),
        ("yyyy-MM-dd HH:mm:ss.SSSSSS", "2026-03-29 01:20:30.123456"),
        ("yyyyMMddHHmmss.S", "20261025022030.1"),
        ("d.M.yy H:m", "5.3.24 1:15"),
        ("yyyy-MM-dd hh:mm a", "2024-05-06 11:15 PM"),
        ("yyyy-MM-dd ZHHmm", "2024-05-06 +01301015"),
        ("MMM d HH:mm:ss", "Jan 1 14:20:30"),
    ] {
        let pattern = Pattern::for_reading(pattern).unwrap();
        let (mut reader, mut read) = (PatternReader::new(&pattern, berlin), 0);
        for _ in 0..3000 {
            let mut text = first.as_bytes().to_vec();
            for _ in 0..random.u8(..3) {
                text[random.usize(..first.len())] = random.choice(*b"0012345679: ").unwrap();
            }
            let (text, received) = (String::from_utf8(text).unwrap(), || 1_767_225_600_000);
            let time = reader.parse(&format!("1{text}1"), 1..1 + text.len(), &received);
            assert_eq!(time, pattern.parse(&text, berlin, &received), "{text}");
            read += usize::from(time.is_some());
        }
        assert!(read > 1000, "{first}");
    }
}
