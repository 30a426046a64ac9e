//! Threads that read and frame inputs, each one input at a time, and hand the chunks to the reader.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};

use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::sync::{catch_panic, locked};
use hydrant_base::text::shown;
use hydrant_formats::Chunk;

/// A thread that shares its core with a worker waits milliseconds for its turn, and the others must not run dry meanwhile.
const READ_AHEAD: usize = 12;

/// A chunk, with how far its input has been read once it is taken.
pub struct Piece<M> {
    pub chunk: Option<Chunk>,
    pub origin: PathBuf,
    pub mark: Option<M>,
    /// Of the input's own bytes, for the progress bar.
    pub bytes: u64,
}

impl<M> Piece<M> {
    pub fn empty(origin: PathBuf) -> Self {
        Self {
            chunk: None,
            origin,
            mark: None,
            bytes: 0,
        }
    }

    /// Moves the chunk, if there is one, into an empty batch, and returns the buffer that the batch had.
    pub fn unload(&mut self, chunk: &mut Chunk) -> Option<Vec<u8>> {
        let mut filled = self.chunk.take()?;
        filled.origin = self.origin.to_string_lossy().into_owned();
        Some(std::mem::replace(chunk, filled).data)
    }
}

/// A thread's side.
pub struct Lane<M> {
    pieces: Sender<Result<Piece<M>>>,
    spare: Receiver<Vec<u8>>,
    pub stop: Stop,
}

/// Asks the threads to hand over what they have taken from their inputs, and to take no more.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn ask(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_asked(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl<M> Lane<M> {
    pub fn spare_chunk(&self) -> Chunk {
        Chunk {
            data: self.spare.try_recv().unwrap_or_default(),
            ..Chunk::default()
        }
    }

    /// Fails once the reader has gone, which ends the thread.
    pub fn send(&self, piece: Piece<M>) -> io::Result<()> {
        self.pieces
            .send(Ok(piece))
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// The reader's side. The threads are not joined; each ends at its next chunk.
pub struct Lanes<M> {
    pieces: Receiver<Result<Piece<M>>>,
    spare: Sender<Vec<u8>>,
    pub stop: Stop,
}

impl<M> Drop for Lanes<M> {
    fn drop(&mut self) {
        self.stop.ask();
    }
}

pub enum Taken<M> {
    Piece(Piece<M>),
    NothingYet,
    End,
}

impl<M: Send + 'static> Lanes<M> {
    /// Each input comes with its name.
    pub fn start<I: Send + 'static>(
        inputs: Vec<(PathBuf, I)>,
        count: usize,
        read: impl Fn(I, &Lane<M>) -> io::Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let ((to_reader, pieces), (spare, spares)) = (
            bounded(count + READ_AHEAD),
            bounded(2 * count + READ_AHEAD + 1),
        );
        let shared = Arc::new((Mutex::new(inputs.into_iter()), read));
        let stop = Stop::default();
        for _ in 0..count {
            let (lane, shared) = (
                Lane {
                    pieces: to_reader.clone(),
                    spare: spares.clone(),
                    stop: stop.clone(),
                },
                shared.clone(),
            );
            let work = move || {
                let (inputs, read) = &*shared;
                let read_all = || {
                    std::iter::from_fn(|| locked(inputs).next())
                        .take_while(|_| !lane.stop.is_asked())
                        .try_for_each(|(name, input)| {
                            read(input, &lane).failed_at(format!("cannot read {}", shown(&name)))
                        })
                };
                if let Err(error) = catch_panic(read_all) {
                    let _ = lane.pieces.send(Err(error));
                }
            };
            std::thread::Builder::new()
                .name("framer".into())
                .spawn(work)
                .map_err(Error::failed)?;
        }
        Ok(Self {
            pieces,
            spare,
            stop,
        })
    }

    /// Moves the next chunk into the batch.
    pub fn fill(&self, chunk: &mut Chunk, timeout: Duration) -> Result<Taken<M>> {
        let mut piece = match self.pieces.recv_timeout(timeout) {
            Ok(piece) => piece?,
            Err(RecvTimeoutError::Timeout) => return Ok(Taken::NothingYet),
            Err(RecvTimeoutError::Disconnected) => return Ok(Taken::End),
        };
        if let Some(buffer) = piece.unload(chunk) {
            let _ = self.spare.try_send(buffer);
        }
        Ok(Taken::Piece(piece))
    }
}
