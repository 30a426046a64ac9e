//! Turns an input's bytes into UTF-8.
//!
//! A byte that its encoding lacks becomes 0xff and its two hexadecimal digits. That is not UTF-8, so its record becomes
//! a reject, which still tells what the byte was.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::Reader;
use super::unpack::{invalid, peek, unpacked};
use super::zip::{ArchiveText, is_zip};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    /// The bytes that come out are the file's own, so a reader can seek in it.
    Plain,
    Transcoded,
    Compressed,
    /// The text has [members](super::MemberReader).
    Archive,
}

/// The text of a file or a pipe. A byte order mark overrides `encoding`, and UTF-8 passes through unchecked.
pub fn decoded(
    input: impl Read + Send + 'static,
    encoding: Option<&'static Encoding>,
) -> io::Result<(Reader, Coding)> {
    text_of(Box::new(input), encoding, false)
}

fn text_of(
    input: Reader,
    encoding: Option<&'static Encoding>,
    is_member: bool,
) -> io::Result<(Reader, Coding)> {
    let (input, is_compressed) = unpacked(input)?;
    let (start, input) = peek(input)?;
    if is_zip(&start) {
        if is_member {
            return Err(invalid(
                "it is a spreadsheet or another zip archive; unpack it",
            ));
        }
        let decode = move |member| Ok(text_of(member, encoding, true)?.0);
        return Ok((
            Box::new(ArchiveText::new(input, Box::new(decode))),
            Coding::Archive,
        ));
    }
    let (text, coding): (Reader, _) = match effective(encoding, &start) {
        Some(encoding) => (
            Box::new(Transcoder::new(BufReader::new(input), encoding)),
            Coding::Transcoded,
        ),
        None => (input, Coding::Plain),
    };
    Ok((
        text,
        if is_compressed {
            Coding::Compressed
        } else {
            coding
        },
    ))
}

/// The same for a message.
pub fn decoded_message<'a>(bytes: &'a [u8], encoding: Option<&'static Encoding>) -> Cow<'a, [u8]> {
    let Some(encoding) = effective(encoding, bytes) else {
        return bytes.into();
    };
    let mut text = Vec::new();
    // Reading from memory cannot fail.
    let _ = Transcoder::new(bytes, encoding).read_to_end(&mut text);
    text.into()
}

/// `None` is UTF-8.
pub fn effective(declared: Option<&'static Encoding>, start: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_bom(start)
        .map(|(marked, _)| marked)
        .or(declared)
        .filter(|encoding| *encoding != UTF_8)
}

/// The most bytes that a decoder holds back or finds malformed at once.
const LOOK_BEHIND: usize = 8;

struct Transcoder<R> {
    input: R,
    /// `None` after the end.
    decoder: Option<Decoder>,
    /// The last bytes that the decoder has taken, among which a malformed sequence lies.
    taken: Vec<u8>,
    text: Cursor<Vec<u8>>,
}

impl<R: BufRead> Transcoder<R> {
    fn new(input: R, encoding: &'static Encoding) -> Self {
        Self {
            input,
            decoder: Some(encoding.new_decoder_with_bom_removal()),
            taken: Vec::new(),
            text: Cursor::default(),
        }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let Some(decoder) = &mut self.decoder else {
            return Ok(());
        };
        let (bytes, text) = (self.input.fill_buf()?, self.text.get_mut());
        let is_last = bytes.is_empty();
        text.resize(3 * bytes.len().min(4096) + 2 * LOOK_BEHIND, 0);
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(bytes, text, is_last);
        text.truncate(written);
        self.taken
            .drain(..self.taken.len().saturating_sub(LOOK_BEHIND));
        self.taken
            .extend_from_slice(&bytes[read.saturating_sub(LOOK_BEHIND)..read]);
        match result {
            DecoderResult::Malformed(length, after) => {
                let before = &self.taken[..self.taken.len().saturating_sub(after.into())];
                for byte in &before[before.len().saturating_sub(length.into())..] {
                    text.push(0xff);
                    text.extend(format!("{byte:02x}").bytes());
                }
            }
            DecoderResult::InputEmpty if is_last => self.decoder = None,
            DecoderResult::InputEmpty | DecoderResult::OutputFull => {}
        }
        self.input.consume(read);
        self.text.set_position(0);
        Ok(())
    }
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() && self.decoder.is_some() {
            self.decode_more()?;
        }
        self.text.read(buffer)
    }
}
