//! A file's text, as it was when the file was listed.
//!
//! Everything here fails with [`is_stale`] once the file is no longer that one, and then a new listing tells what happened.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hydrant_formats::frame::{
    Coding, Ending, Fingerprint, Framer, Hasher, Input, Reader, decoded, is_compressed, skip_zeros,
};
use hydrant_formats::{Chunk, Content, InputPlan};
use rustix::fs::SeekFrom;

use super::entry::Progress;
use super::stamp::Stamp;

const BUFFER_BYTES: usize = 64 << 10;
/// How many bytes of each read are looked at again after the next one.
const GUARD_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub struct ListedFile {
    /// Its real path, which is its key in the ledger.
    pub path: PathBuf,
    pub stamp: Stamp,
    /// If it is held open, it can be read wherever it has gone.
    pub handle: Option<Arc<File>>,
}

#[derive(Debug, thiserror::Error)]
#[error("it was replaced or truncated while it was read")]
struct Stale;

pub fn stale() -> io::Error {
    io::Error::other(Stale)
}

pub fn is_stale(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<Stale>())
}

/// How much of a text is compared with a fingerprint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CompareDepth {
    /// Enough to go on reading. It costs next to nothing in a plain file.
    Tail,
    Whole,
}

pub struct Text<'r> {
    file: Arc<File>,
    size: u64,
    input_plan: &'r InputPlan,
    /// Where its last read ended.
    pub position: Arc<AtomicU64>,
}

/// A text from some offset on, and the hasher of what lies before.
pub struct Cursor {
    pub reader: BufReader<Reader>,
    pub hasher: Hasher,
}

impl ListedFile {
    pub fn open(&self) -> io::Result<Arc<File>> {
        if let Some(handle) = &self.handle {
            return Ok(handle.clone());
        }
        match File::open(&self.path) {
            Ok(file) if Stamp::of(&file.metadata()?).id() == self.stamp.id() => Ok(file.into()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Err(stale()),
        }
    }

    pub fn text<'r>(&self, input_plan: &'r InputPlan) -> io::Result<Text<'r>> {
        Ok(Text {
            file: self.open()?,
            size: self.stamp.size,
            input_plan,
            position: Arc::default(),
        })
    }
}

impl Text<'_> {
    /// The file's own bytes from an offset.
    pub fn bytes(&self, offset: u64) -> Reader {
        let (file, position) = (self.file.clone(), self.position.clone());
        Box::new(GuardedReader {
            file,
            offset,
            end: self.size,
            last: Vec::new(),
            position,
        })
    }

    pub fn is_compressed(&self) -> io::Result<bool> {
        is_compressed(self.bytes(0))
    }

    /// The text, without the zeros that copytruncate leaves before it. With how many of those there are.
    pub fn start(&self) -> io::Result<(BufReader<Reader>, Coding, u64)> {
        if self.input_plan.format.is_binary() {
            let Input { reader, coding, .. } = Input::decoded(self.bytes(0), self.input_plan)?;
            return Ok((BufReader::new(reader), coding, 0));
        }
        let sparse = rustix::fs::seek(&*self.file, SeekFrom::Data(0))
            .unwrap_or(0)
            .min(self.size);
        let (reader, coding) = decoded(self.bytes(sparse), self.input_plan.encoding)?;
        let mut reader =
            BufReader::with_capacity(BUFFER_BYTES.min(self.size as usize + 512), reader);
        let zeros = skip_zeros(&mut reader)?;
        Ok((reader, coding, sparse + zeros))
    }

    /// The text after the part that has this fingerprint. `None` if it does not start with that.
    pub fn after(&self, known: &Fingerprint, depth: CompareDepth) -> io::Result<Option<Cursor>> {
        let (mut reader, coding, hole) = self.start()?;
        if coding == Coding::Plain && hole + known.length > self.size {
            return Ok(None);
        }
        if coding == Coding::Plain && depth == CompareDepth::Tail && known.length > 0 {
            let mut reader = self.bytes(hole + known.tail_start());
            let hasher = Hasher::after(known, &mut reader)?;
            return Ok(hasher.map(|hasher| Cursor {
                reader: BufReader::with_capacity(BUFFER_BYTES, reader),
                hasher,
            }));
        }
        let mut hasher = Hasher::default();
        Ok(hasher
            .read_through(known, &mut reader)?
            .then_some(Cursor { reader, hasher }))
    }

    pub fn starts_with(&self, known: &Fingerprint, depth: CompareDepth) -> io::Result<bool> {
        Ok(self.after(known, depth)?.is_some())
    }

    /// Frames the records after those that have been read. `None` if there are none yet.
    pub fn framer(&self, read: &Progress, ending: Ending) -> io::Result<Option<Framer>> {
        let (reader, coding, hole) = self.start()?;
        let ending = if matches!(coding, Coding::Compressed | Coding::Archive) {
            Ending::Final
        } else {
            ending
        };
        let mut framer = Framer::open(
            Input {
                ending,
                file: (coding == Coding::Plain && hole == 0)
                    .then(|| (self.file.clone(), self.size)),
                ..Input::new(Box::new(reader), coding)
            },
            self.input_plan,
        )?;
        if read.first.is_some()
            && let Some(framer) = &mut framer
        {
            let Cursor { reader, hasher } = self
                .after(&read.text, CompareDepth::Tail)?
                .ok_or_else(stale)?;
            framer.resume(read.position, Box::new(reader), hasher)?;
        }
        Ok(framer)
    }

    /// Moves `read` over records without handing them on, for as long as `should_continue` says.
    pub fn skim(
        &self,
        read: &mut Progress,
        ending: Ending,
        should_continue: impl FnMut(&Chunk) -> bool,
    ) -> io::Result<()> {
        self.framer(read, ending)?.map_or(Ok(()), |framer| {
            skim(framer, read, self.input_plan, should_continue)
        })
    }

    /// As far as it takes to know its first record.
    pub fn first_record(&self, ending: Ending) -> io::Result<Progress> {
        let mut read = Progress::default();
        self.skim(&mut read, ending, |chunk| {
            chunk.content != Content::Parts && chunk.data.trim_ascii().is_empty()
        })
        .map(|()| read)
    }
}

pub fn skim(
    mut framer: Framer,
    read: &mut Progress,
    input_plan: &InputPlan,
    mut should_continue: impl FnMut(&Chunk) -> bool,
) -> io::Result<()> {
    loop {
        let mut chunk = Chunk::default();
        if !framer.next(&mut chunk)? {
            return Ok(());
        }
        read.advance(&framer, &chunk, input_plan);
        if !should_continue(&chunk) {
            return Ok(());
        }
    }
}

/// Never gives bytes from after a truncation, however soon the file is filled again.
struct GuardedReader {
    file: Arc<File>,
    offset: u64,
    end: u64,
    /// The bytes before the offset.
    last: Vec<u8>,
    position: Arc<AtomicU64>,
}

impl Read for GuardedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer
            .len()
            .min(self.end.saturating_sub(self.offset) as usize);
        if wanted == 0 {
            return Ok(0);
        }
        let count = self.file.read_at(&mut buffer[..wanted], self.offset)?;
        // In this order: if the old bytes are still there now, they were when the new ones were read.
        let again = &mut [0; GUARD_BYTES][..self.last.len()];
        let found = self
            .file
            .read_at(again, self.offset - self.last.len() as u64)?;
        if count == 0 || again[..found] != self.last {
            return Err(stale());
        }
        self.last
            .extend_from_slice(&buffer[count.saturating_sub(GUARD_BYTES)..count]);
        self.last
            .drain(..self.last.len().saturating_sub(GUARD_BYTES));
        self.offset += count as u64;
        self.position.store(self.offset, Ordering::Relaxed);
        Ok(count)
    }
}
