//! Unpacks a block, to no more than the limit of one.

use std::io::Read;

use hydrant_plugin::{Error, Result};

use crate::container::MAX_BLOCK_BYTES;

pub type Codec = fn(Vec<u8>) -> Result<Vec<u8>>;

/// By a header's `avro.codec`.
pub fn named(name: &[u8]) -> Result<Codec> {
    Ok(match name {
        b"null" => Ok,
        b"deflate" => |block| read_all(flate2::bufread::DeflateDecoder::new(&block[..])),
        b"snappy" => snappy,
        b"zstandard" => |block| read_all(zstd::Decoder::with_buffer(&block[..])?),
        b"bzip2" => |block| read_all(bzip2::bufread::BzDecoder::new(&block[..])),
        b"xz" => |block| read_all(lzma_rust2::XzReader::new(&block[..], false)),
        _ => {
            return Err(Error::stop(format!(
                "its codec, {}, is none of Avro's",
                name.escape_ascii()
            )));
        }
    })
}

fn read_all(unpacked: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    check_length(unpacked.take(MAX_BLOCK_BYTES + 1).read_to_end(&mut bytes)?)?;
    Ok(bytes)
}

/// A checksum of the unpacked bytes follows the packed ones.
fn snappy(block: Vec<u8>) -> Result<Vec<u8>> {
    let (packed, checksum) = block.split_last_chunk().unwrap_or((&[], &[0; 4]));
    check_length(snap::raw::decompress_len(packed)?)?;
    let bytes = snap::raw::Decoder::new().decompress_vec(packed)?;
    if crc32fast::hash(&bytes) != u32::from_be_bytes(*checksum) {
        return Err(Error::stop("its checksum is wrong"));
    }
    Ok(bytes)
}

fn check_length(length: usize) -> Result<()> {
    if length as u64 > MAX_BLOCK_BYTES {
        return Err(Error::stop("it unpacks to more than the limit of 256 MiB"));
    }
    Ok(())
}
