//! Bytes that have been read and are in no chunk yet, and whether more may follow.

use super::lines;

/// What the end of an input's bytes means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// It is being written, so whatever more bytes could change is left alone.
    Growing,
    /// Its writer has paused. Its layout is taken as it is, but a record may still be half written.
    Resting,
    Final,
}

#[derive(Clone, Copy)]
pub struct Pending<'a> {
    pub bytes: &'a [u8],
    /// `None` if there is more to read right now.
    pub ending: Option<Ending>,
}

impl<'a> Pending<'a> {
    /// Whether the bytes have ended, and at least as surely as this.
    pub fn ends(self, ending: Ending) -> bool {
        self.ending >= Some(ending)
    }

    /// Without the CRs at the end, which may be the start of a longer line break.
    pub fn decided(self) -> &'a [u8] {
        if self.ends(Ending::Resting) {
            return self.bytes;
        }
        let returns = self
            .bytes
            .iter()
            .rev()
            .take(2)
            .take_while(|&&byte| byte == b'\r');
        &self.bytes[..self.bytes.len() - returns.count()]
    }

    pub fn whole_lines(self) -> &'a [u8] {
        if self.ends(Ending::Final) {
            self.bytes
        } else {
            &self.bytes[..lines::whole(self.decided())]
        }
    }
}
