//! Cuts a stream into chunks that end at line ends.

use std::io::{self, Read};

use hydrant_abi::Batch;

/// No event is near this size. A file that has no line breaks is refused before it fills the memory.
const MAX_LINE_BYTES: usize = 64 << 20;

pub struct LineChunks {
    input: Box<dyn Read + Send>,
    chunk_bytes: usize,
    /// The start of a line that the last read cut in two.
    rest: Vec<u8>,
    next_line: u64,
}

impl LineChunks {
    pub fn new(input: Box<dyn Read + Send>) -> Self {
        Self { input, chunk_bytes: Batch::TARGET_BYTES, rest: Vec::new(), next_line: 1 }
    }

    /// Fills an empty chunk, and returns the number of its first line. `None` at the end.
    pub fn next(&mut self, chunk: &mut Vec<u8>) -> io::Result<Option<u64>> {
        chunk.append(&mut self.rest);
        loop {
            let old = chunk.len();
            chunk.reserve(self.chunk_bytes);
            if (&mut self.input).take(self.chunk_bytes as u64).read_to_end(chunk)? == 0 {
                break;
            }
            if let Some(line_break) = memchr::memrchr(b'\n', &chunk[old..]) {
                self.rest.extend_from_slice(&chunk[old + line_break + 1..]);
                chunk.truncate(old + line_break + 1);
                break;
            }
            if chunk.len() > MAX_LINE_BYTES {
                return Err(io::Error::other(format!("line {} is over the limit of 64 MiB", self.next_line)));
            }
        }
        let first_line = self.next_line;
        self.next_line += memchr::memchr_iter(b'\n', chunk).count() as u64;
        Ok((!chunk.is_empty()).then_some(first_line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_of_any_size_hold_whole_lines_under_their_numbers() {
        let text = "one\n\nthree is longer\r\nfour";
        for chunk_bytes in 1..=text.len() {
            let mut chunks = LineChunks { chunk_bytes, ..LineChunks::new(Box::new(text.as_bytes())) };
            let (mut lines, mut chunk) = (Vec::new(), Vec::new());
            while let Some(first) = chunks.next(&mut chunk).unwrap() {
                let text = String::from_utf8(std::mem::take(&mut chunk)).unwrap();
                lines.extend((first..).zip(text.lines()).map(|(number, line)| format!("{number}:{line}")));
            }
            assert_eq!(lines, ["1:one", "2:", "3:three is longer", "4:four"]);
        }
    }

    #[test]
    fn an_endless_line_is_refused_by_its_number() {
        let mut chunks = LineChunks::new(Box::new(b"first\n".chain(io::repeat(b'x'))));
        assert_eq!(chunks.next(&mut Vec::new()).unwrap(), Some(1));
        assert!(chunks.next(&mut Vec::new()).unwrap_err().to_string().contains("line 2 is over the limit"));
    }
}
