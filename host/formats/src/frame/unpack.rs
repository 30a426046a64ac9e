//! Decompresses by content, whatever a file is named, and refuses by name what holds no text.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use super::zip::is_zip;
use super::{Coding, Reader};

/// A download may be compressed a second time on its way. Nobody does it more often.
const MAX_LAYERS: usize = 3;
/// Enough for every signature but tar's, and little enough for a pipe's first line.
const SIGNATURE_BYTES: usize = 6;
const TAR_SIGNATURE_AT: usize = 257;

enum Compression {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Compression {
    fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            _ => None,
        }
    }
}

/// The `inputFormat.type` of a binary file that says what it is, compressed or not.
pub fn binary_format(input: Reader) -> io::Result<Option<&'static str>> {
    let (start, _) = peek(unpacked_unless(input, |_| None)?.0)?;
    Ok(binary_format_of(&start))
}

pub fn is_compressed(input: Reader) -> io::Result<bool> {
    let (start, _) = peek(input)?;
    Ok(Compression::of(&start).is_some() || is_zip(&start))
}

/// For a text format. With whether it was compressed.
pub fn unpacked(input: Reader) -> io::Result<(Reader, bool)> {
    unpacked_unless(input, refusal)
}

/// For a binary format, whose bytes may start like anything.
pub fn binary(input: Reader) -> io::Result<(Reader, Coding)> {
    let zip = |start: &[u8]| is_zip(start).then(|| "a zip archive; unpack it".into());
    Ok(match unpacked_unless(input, zip)? {
        (reader, true) => (reader, Coding::Compressed),
        (reader, false) => (reader, Coding::Plain),
    })
}

fn unpacked_unless(
    mut input: Reader,
    refusal: fn(&[u8]) -> Option<String>,
) -> io::Result<(Reader, bool)> {
    for layer in 0..=MAX_LAYERS {
        let start;
        (start, input) = peek(input)?;
        if let Some(what) = refusal(&start) {
            return Err(invalid(format!("it is {what}")));
        }
        input = match Compression::of(&start) {
            Some(Compression::Gzip) => members(
                input,
                |it| Ok(flate2::bufread::GzDecoder::new(it)),
                |it| it.into_inner(),
            )?,
            Some(Compression::Zstd) => members(
                input,
                |it| Ok(zstd::Decoder::with_buffer(it)?.single_frame()),
                zstd::Decoder::finish,
            )?,
            Some(Compression::Bzip2) => members(
                input,
                |it| Ok(bzip2::bufread::BzDecoder::new(it)),
                |it| it.into_inner(),
            )?,
            Some(Compression::Xz) => {
                Box::new(lzma_rust2::XzReader::new(BufReader::new(input), true))
            }
            // `._NAME` and `.DS_Store`, which macOS leaves beside the data.
            None if matches!(
                start[..],
                [0, 5, 0x16, 7, ..] | [0, 0, 0, 1, b'B', b'u', b'd', b'1', ..]
            ) =>
            {
                return Ok((Box::new(io::empty()), false));
            }
            None => return Ok((input, layer > 0)),
        };
    }
    Err(invalid(format!(
        "it is compressed more than {MAX_LAYERS} times over; unpack it"
    )))
}

pub fn invalid(problem: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.into())
}

/// The first bytes, and all of the input.
pub fn peek(mut input: Reader) -> io::Result<(Vec<u8>, Reader)> {
    let (mut start, mut length) = (vec![0; 512], 0);
    while length < SIGNATURE_BYTES {
        match input.read(&mut start[length..])? {
            0 => break,
            count => length += count,
        }
    }
    start.truncate(length);
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

fn binary_format_of(start: &[u8]) -> Option<&'static str> {
    match start {
        [b'P', b'A', b'R', b'1', 0x15, ..] => Some("parquet"),
        [b'O', b'b', b'j', 1, ..] => Some("avro_ocf"),
        _ => None,
    }
}

fn refusal(start: &[u8]) -> Option<String> {
    if let Some(format) = binary_format_of(start) {
        let name = if format == "parquet" {
            "a Parquet"
        } else {
            "an Avro"
        };
        return Some(format!(
            "{name} file and not text; read it with the inputFormat type \"{format}\""
        ));
    }
    let archive = |name| format!("a {name} archive; unpack it");
    let compressed =
        |name| format!("compressed with {name}; unpack it, or use gzip, zstd, bzip2 or xz");
    let binary = |name| format!("{name} and not text; export it as JSON or CSV");
    Some(match start {
        [b'P', b'K', 7, 8, ..] => archive("split zip"),
        _ if matches!(
            start.get(TAR_SIGNATURE_AT..TAR_SIGNATURE_AT + 7),
            Some(b"ustar\x000" | b"ustar  ")
        ) =>
        {
            archive("tar")
        }
        [b'7', b'z', 0xbc, 0xaf, ..] => archive("7z"),
        [b'R', b'a', b'r', b'!', 0x1a, ..] => archive("rar"),
        [b'M', b'S', b'C', b'F', 0, ..] => archive("cab"),
        [0xc7, 0x71, ..] => archive("cpio"),
        [b'0', b'7', b'0', b'7', b'0', b'1' | b'2' | b'7', rest @ ..]
            if rest
                .get(..70)
                .is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)) =>
        {
            archive("cpio")
        }
        _ if start.starts_with(b"!<arch>\n") => archive("Unix ar"),
        [4, 0x22, 0x4d, 0x18, ..] | [2, 0x21, 0x4c, 0x18, ..] => compressed("lz4"),
        [0xff, 6, 0, 0, b's', b'N', ..] | [0x82, b'S', b'N', b'A', b'P', ..] => {
            compressed("snappy")
        }
        [0x1f, 0x9d, ..] => compressed("Unix compress (.Z)"),
        [0x5d, 0, 0, ..] => compressed("lzma"),
        [b'L', b'Z', b'I', b'P', 1, ..] => compressed("lzip"),
        [0x89, b'L', b'Z', b'O', ..] => compressed("lzop"),
        [0x78, 0x01 | 0x9c | 0xda, ..] => compressed("zlib"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => binary("an Excel or Word file"),
        _ if start.starts_with(b"SQLite format 3\0") => binary("an SQLite database"),
        _ if start.starts_with(b"%PDF-") => binary("a PDF file"),
        _ => return None,
    })
}

type Packed = BufReader<Reader>;

/// Compressed streams, one after another. Zero bytes may follow each, as tapes and block devices leave them.
struct Members<D> {
    /// `None` after the last.
    decoder: Option<D>,
    open: fn(Packed) -> io::Result<D>,
    close: fn(D) -> Packed,
}

fn members<D: Read + Send + 'static>(
    input: Reader,
    open: fn(Packed) -> io::Result<D>,
    close: fn(D) -> Packed,
) -> io::Result<Reader> {
    Ok(Box::new(Members {
        decoder: Some(open(BufReader::with_capacity(64 << 10, input))?),
        open,
        close,
    }))
}

impl<D: Read> Read for Members<D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let Some(mut rest) = self.decoder.take().map(self.close) else {
                break;
            };
            skip_zeros(&mut rest)?;
            if !rest.fill_buf()?.is_empty() {
                self.decoder = Some((self.open)(rest)?);
            }
        }
        Ok(0)
    }
}

/// Returns how many there were.
pub fn skip_zeros(input: &mut impl BufRead) -> io::Result<u64> {
    let mut skipped = 0;
    loop {
        let zeros = input
            .fill_buf()?
            .iter()
            .take_while(|&&byte| byte == 0)
            .count();
        if zeros == 0 {
            return Ok(skipped);
        }
        input.consume(zeros);
        skipped += zeros as u64;
    }
}
