//! The tags of a message's header that say which message it is.

use super::fields::number;
use super::session::Sent;

#[derive(Default)]
pub(super) struct StandardHeader<'a> {
    pub(super) has_type: bool,
    /// BeginString, then the comp, sub and location ids of the sender and of the target. A resend repeats them all.
    ids: [Option<&'a [u8]>; 7],
    number: Option<&'a [u8]>,
    is_resent: bool,
    sending_time: Option<&'a [u8]>,
    original_time: Option<&'a [u8]>,
}

impl<'a> StandardHeader<'a> {
    #[inline]
    pub(super) fn note(&mut self, tag: u32, value: &'a [u8]) {
        let slot = match tag {
            8 => &mut self.ids[0],
            49 => &mut self.ids[1],
            56 => &mut self.ids[2],
            50 => &mut self.ids[3],
            57 => &mut self.ids[4],
            142 => &mut self.ids[5],
            143 => &mut self.ids[6],
            34 => &mut self.number,
            52 => &mut self.sending_time,
            122 => &mut self.original_time,
            35 => return self.has_type = true,
            43 => return self.is_resent |= value == b"Y",
            _ => return,
        };
        slot.get_or_insert(value);
    }

    /// `FIX.4.4/SENDER/TARGET`, in ASCII, and different for different ids.
    pub(super) fn write_session(&self, name: &mut Vec<u8>) {
        let count = self
            .ids
            .iter()
            .rposition(Option::is_some)
            .map_or(0, |last| last + 1);
        for (index, id) in self.ids[..count].iter().enumerate() {
            name.extend((index > 0).then_some(b'/'));
            for &byte in id.unwrap_or_default() {
                if byte.is_ascii_graphic() && byte != b'/' && byte != b'%' {
                    name.push(byte);
                } else {
                    name.extend(format!("%{byte:02X}").bytes());
                }
            }
        }
    }

    pub(super) fn number(&self) -> Option<i64> {
        number(self.number?)
    }

    pub(super) fn sent(&self) -> Sent {
        let now = self.sending_time.and_then(second).unwrap_or(0);
        if !self.is_resent {
            return Sent::First(now);
        }
        // A sender that no longer knows the first time repeats the present one.
        if self.original_time == self.sending_time {
            return Sent::AgainAt(now);
        }
        let first = self.original_time.and_then(second);
        first.map_or(Sent::AgainAt(now), Sent::AgainFrom)
    }
}

/// `20260302-14:30:04.245` gives 20260302143004. A resend may give the time with fewer digits than its original did.
fn second(timestamp: &[u8]) -> Option<i64> {
    let digits = timestamp
        .get(.."yyyyMMdd-HH:mm:ss".len())?
        .iter()
        .filter(|byte| byte.is_ascii_digit());
    Some(digits.fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))
}
