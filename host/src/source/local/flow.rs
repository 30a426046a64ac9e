//! How the files of one listing reach the workers.
//!
//! Workers read plain files themselves, since bytes that another core has read cost more to fetch than reading them did.
//! What must be unpacked, or may have to be waited for, is read ahead by threads of its own.

use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::vec::IntoIter;

use rustix::fs::OFlags;

use super::Local;
use super::file::FileReader;
use super::state::{Mark, SourceState};
use super::survey::{Unread, UnreadFile};
use crate::source::lanes::{Lane, Lanes, Piece};
use crate::source::{Tap, pipe};
use hydrant_base::error::{FailedAt, Result};
use hydrant_base::sync::locked;
use hydrant_base::text::shown;
use hydrant_formats::Chunk;

const MAX_LANES: usize = 8;

pub enum Flow {
    Drawn(Arc<FileTap>),
    Ahead(Lanes<Mark>),
}

impl Flow {
    pub fn start(
        unread: Vec<Unread>,
        local: Arc<Local>,
        state: Arc<Mutex<SourceState>>,
    ) -> Result<Self> {
        let is_compressed = match unread.first() {
            Some(Unread::File(it)) => it
                .file
                .text(&local.rules)
                .and_then(|text| text.is_compressed())
                .unwrap_or(false),
            _ => false,
        };
        if !is_compressed && unread.iter().all(|it| matches!(it, Unread::File(_))) {
            let files = unread.into_iter().filter_map(|it| {
                if let Unread::File(file) = it {
                    Some(*file)
                } else {
                    None
                }
            });
            let queue = Mutex::new(Queue {
                open: None,
                waiting: files.collect::<Vec<_>>().into_iter(),
            });
            return Ok(Self::Drawn(Arc::new(FileTap {
                local,
                queue,
                state,
                is_dry: false.into(),
            })));
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = if is_compressed && local.may_interleave {
            cores.min(MAX_LANES)
        } else {
            1
        };
        let inputs = unread
            .into_iter()
            .map(|it| (it.path().to_owned(), it))
            .collect();
        Lanes::start(inputs, count, move |unread, lane| {
            read_ahead(unread, &local, &state, lane)
        })
        .map(Self::Ahead)
    }
}

fn read_ahead(
    unread: Unread,
    local: &Arc<Local>,
    state: &Mutex<SourceState>,
    lane: &Lane<Mark>,
) -> io::Result<()> {
    let mut reader = match unread {
        Unread::File(file) => FileReader::new(*file, local.clone()),
        Unread::Pipe(path) => {
            local.has_read_a_pipe.store(true, Ordering::Relaxed);
            // Opening it would otherwise wait for a writer, where no stop can reach.
            let file = File::options()
                .read(true)
                .custom_flags(OFlags::NONBLOCK.bits().cast_signed())
                .open(&path)?;
            return pipe::read(file, &path, &local.rules, lane);
        }
    };
    let wait = || {
        std::thread::sleep(Duration::from_millis(1));
        if lane.stop.is_asked() {
            Err(super::text::stale())
        } else {
            Ok(())
        }
    };
    while !lane.stop.is_asked() {
        let piece = reader.next(lane.spare_chunk(), state, &wait)?;
        let is_last = piece.chunk.is_none();
        lane.send(piece)?;
        if is_last {
            break;
        }
    }
    Ok(())
}

pub struct FileTap {
    local: Arc<Local>,
    queue: Mutex<Queue>,
    state: Arc<Mutex<SourceState>>,
    is_dry: AtomicBool,
}

struct Queue {
    /// With what a failure to read it is called.
    open: Option<(FileReader, String)>,
    waiting: IntoIter<UnreadFile>,
}

impl FileTap {
    /// Every file has ended, and is in the ledger.
    pub fn is_dry(&self) -> bool {
        self.is_dry.load(Ordering::Acquire)
    }

    /// Leaves the files where they are. Draws that are still to come get nothing.
    pub fn stop(&self) {
        *locked(&self.queue) = Queue {
            open: None,
            waiting: Vec::new().into_iter(),
        };
        self.is_dry.store(true, Ordering::Release);
    }
}

impl Tap for FileTap {
    fn draw(&self, chunk: &mut Chunk) -> Result<()> {
        let mut queue = locked(&self.queue);
        loop {
            let Some((mut file, failure)) = queue.open.take() else {
                let Some(unread) = queue.waiting.next() else {
                    self.is_dry.store(true, Ordering::Release);
                    return Ok(());
                };
                let failure = format!("cannot read {}", shown(&unread.file.path));
                queue.open = Some((FileReader::new(unread, self.local.clone()), failure));
                continue;
            };
            let empty = Chunk {
                data: std::mem::take(&mut chunk.data),
                ..Chunk::default()
            };
            // One file is open at a time, so there is never another to wait for.
            let mut piece: Piece<Mark> = file
                .next(empty, &self.state, &|| Ok(()))
                .failed_at(&failure)?;
            let has_records = piece.unload(chunk).is_some();
            locked(&self.state).enter(piece);
            if has_records {
                queue.open = Some((file, failure));
                return Ok(());
            }
        }
    }
}
