//! Splits a FIX message into its fields. A data field may hold any bytes, and ends where the field before it says.

pub(super) struct Fields<'a> {
    text: &'a [u8],
    separator: u8,
    next: usize,
    /// The tag and the length that the last field announced.
    announced: Option<(u32, usize)>,
}

pub(super) struct Field<'a> {
    pub(super) tag: u32,
    pub(super) value: &'a [u8],
    /// Of the tag, and of the separator after the value.
    pub(super) start: usize,
    pub(super) end: usize,
    pub(super) length_check: LengthCheck,
}

/// How a field fits its stated length. Unless that is right, it ends at the next separator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LengthCheck {
    NotData,
    Right,
    /// No separator follows that many bytes.
    Wrong,
    /// The text ends before them.
    Overrun,
}

impl<'a> Fields<'a> {
    pub(super) fn new(text: &'a [u8], separator: u8) -> Self {
        Self {
            text,
            separator,
            next: 0,
            announced: None,
        }
    }

    fn separator_after(&self, start: usize) -> usize {
        memchr::memchr(self.separator, &self.text[start..])
            .map_or(self.text.len(), |length| start + length)
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline]
    fn next(&mut self) -> Option<Field<'a>> {
        loop {
            let start = self.next;
            let Some((tag, tag_length)) = split(self.text.get(start..)?) else {
                // What is not a field is text that held the separator, or the log's own.
                self.next = self.separator_after(start) + 1;
                continue;
            };
            let value_start = start + tag_length;
            let stated = self.announced.take().filter(|(data, _)| *data == tag);
            let stated_end = stated.map(|(_, length)| value_start.saturating_add(length));
            let length_check = match stated_end.map(|end| self.text.get(end)) {
                None => LengthCheck::NotData,
                Some(Some(byte)) if *byte == self.separator => LengthCheck::Right,
                Some(Some(_)) => LengthCheck::Wrong,
                Some(None) => LengthCheck::Overrun,
            };
            let end = match stated_end {
                Some(end) if length_check == LengthCheck::Right => end,
                _ => self.separator_after(value_start),
            };
            let value = &self.text[value_start..end];
            self.announced =
                data_tag(tag).and_then(|data| Some((data, number(value)?.try_into().ok()?)));
            self.next = end + 1;
            return Some(Field {
                tag,
                value,
                start,
                end,
                length_check,
            });
        }
    }
}

/// The data field whose length a tag gives, in FIX 4.0 to 5.0 SP2.
#[inline]
fn data_tag(length_tag: u32) -> Option<u32> {
    match length_tag {
        93 => Some(89),
        90 | 95 | 212 | 348 | 350 | 352 | 354 | 356 | 358 | 360 | 362 | 364 | 445 | 618 | 621
        | 1184 | 1277 | 1280 | 1282 | 1397 | 1401 | 1403 | 1468 => Some(length_tag + 1),
        _ => None,
    }
}

/// The tag that a text starts with, and its length with the equals sign.
#[inline]
pub(super) fn split(text: &[u8]) -> Option<(u32, usize)> {
    let mut tag = 0;
    for (index, &byte) in text.iter().enumerate().take(9) {
        match byte {
            b'0'..=b'9' => tag = tag * 10 + u32::from(byte - b'0'),
            b'=' if index > 0 => return Some((tag, index + 1)),
            _ => break,
        }
    }
    None
}

/// Digits, with any zeros before them.
pub(super) fn number(digits: &[u8]) -> Option<i64> {
    str::from_utf8(digits)
        .ok()?
        .parse()
        .ok()
        .filter(|number| *number >= 0)
}
