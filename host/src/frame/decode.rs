//! Decompresses and decodes by content, whatever a file is named.

use std::io::{self, BufReader, Cursor, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coding {
    /// The bytes that come out are the file's own, so a reader can seek in it.
    Plain,
    Transcoded,
    Compressed,
}

/// The text as UTF-8. A byte order mark overrides `encoding`, and bytes that are not UTF-8 pass through.
pub fn decoded(
    mut input: impl Read + Send + 'static,
    encoding: Option<&'static Encoding>,
) -> io::Result<(Box<dyn Read + Send>, Coding)> {
    let mut magic = Vec::new();
    (&mut input).take(6).read_to_end(&mut magic)?;
    let input = Cursor::new(magic.clone()).chain(input);
    let (input, coding): (Box<dyn Read + Send>, _) = match magic[..] {
        [0x1f, 0x8b, ..] => (Box::new(flate2::read::MultiGzDecoder::new(input)), Coding::Compressed),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            (Box::new(zstd::Decoder::new(input)?), Coding::Compressed)
        }
        [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72] => {
            (Box::new(bzip2::read::MultiBzDecoder::new(input)), Coding::Compressed)
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0] => {
            (Box::new(lzma_rust2::XzReader::new(BufReader::new(input), true)), Coding::Compressed)
        }
        [b'P', b'K', 3, 4, ..] => {
            return Err(io::Error::other("it is a zip archive or a spreadsheet; unpack it, or save it as CSV"));
        }
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => (Box::new(input), Coding::Transcoded),
        _ if encoding.is_some() => (Box::new(input), Coding::Transcoded),
        _ => return Ok((Box::new(input), Coding::Plain)),
    };
    Ok((
        Box::new(
            DecodeReaderBytesBuilder::new().encoding(encoding).bom_override(true).utf8_passthru(true).build(input),
        ),
        coding,
    ))
}
