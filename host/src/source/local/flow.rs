//! How the files of one listing reach the workers.
//!
//! Workers read plain files themselves, since bytes that another core has read cost more to fetch than reading them did.
//! What must be unpacked, or may have to be waited for, is read ahead by threads of its own.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::vec::IntoIter;

use hydrant_abi::Batch;

use super::Local;
use super::entry::Entry;
use super::file::OpenFile;
use super::ledger::{Ledger, Unread};
use crate::error::{FailedAt, Result};
use crate::frame::{Chunk, Coding, Header, decoded};
use crate::source::Tap;
use crate::source::lanes::{Lane, Lanes, Piece};
use crate::sync::locked;

const MAX_LANES: usize = 8;

/// How far the files have been handed over.
pub struct Books {
    pub ledger: Ledger,
    pub read_bytes: u64,
}

impl Books {
    /// Returns the piece's header.
    pub fn enter(&mut self, piece: Piece<Entry>) -> Option<Arc<Header>> {
        self.read_bytes += piece.bytes;
        piece.mark.into_iter().for_each(|entry| self.ledger.record(&piece.origin, Some(entry)));
        piece.header
    }
}

pub enum Flow {
    Drawn(Arc<FileTap>),
    Ahead(Lanes<Entry>),
}

impl Flow {
    pub fn start(files: Vec<Unread>, local: Local, books: Arc<Mutex<Books>>) -> Result<Self> {
        let coding = |file: &Unread| File::open(&file.path).and_then(|it| decoded(it, None)).map(|(_, coding)| coding);
        let first = files.first().filter(|file| file.metadata.is_file());
        let is_compressed = first.is_some_and(|file| coding(file).is_ok_and(|coding| coding == Coding::Compressed));
        if !is_compressed && files.iter().all(|file| file.metadata.is_file()) {
            let queue = Mutex::new(Queue { open: None, waiting: files.into_iter() });
            return Ok(Self::Drawn(Arc::new(FileTap { local, queue, books, is_dry: false.into() })));
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = if is_compressed && local.may_interleave { cores.min(MAX_LANES) } else { 1 };
        let inputs = files.into_iter().map(|file| (file.path.clone(), file)).collect();
        Lanes::start(inputs, count, move |unread, lane| read_ahead(unread, &local, lane)).map(Self::Ahead)
    }
}

fn read_ahead(unread: Unread, local: &Local, lane: &Lane<Entry>) -> io::Result<()> {
    let mut open = OpenFile::open(unread, &local.rules, local.manner)?;
    while let Some(file) = &mut open {
        let piece = file.next(lane.spare_chunk())?;
        open.take_if(|_| piece.chunk.is_none());
        lane.send(piece)?;
    }
    Ok(())
}

pub struct FileTap {
    local: Local,
    queue: Mutex<Queue>,
    books: Arc<Mutex<Books>>,
    is_dry: AtomicBool,
}

struct Queue {
    /// With what a failure to read it is called.
    open: Option<(OpenFile, String)>,
    waiting: IntoIter<Unread>,
}

impl FileTap {
    /// Every file has ended, and is in the books.
    pub fn is_dry(&self) -> bool {
        self.is_dry.load(Ordering::Acquire)
    }
}

impl Tap for FileTap {
    fn draw(&self, batch: &mut Batch) -> Result<Option<Arc<Header>>> {
        let mut queue = locked(&self.queue);
        loop {
            let Some((mut file, failure)) = queue.open.take() else {
                let Some(unread) = queue.waiting.next() else {
                    self.is_dry.store(true, Ordering::Release);
                    return Ok(None);
                };
                let failure = format!("cannot read {}", unread.path.display());
                let file = OpenFile::open(unread, &self.local.rules, self.local.manner).failed_at(&failure)?;
                queue.open = file.map(|file| (file, failure));
                continue;
            };
            let chunk = Chunk { data: std::mem::take(&mut batch.data).into_vec(), ..Chunk::default() };
            let mut piece = file.next(chunk).failed_at(&failure)?;
            let has_records = piece.unload(batch).is_some();
            let header = locked(&self.books).enter(piece);
            if has_records {
                queue.open = Some((file, failure));
                return Ok(header);
            }
        }
    }
}
