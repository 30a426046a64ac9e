//! Reads a list of inputs, such as the files of one listing, and hands over their chunks.
//!
//! A *direct* queue reads on the thread that asks for a chunk. Workers ask it themselves, since bytes that another core
//! has read cost more to fetch than reading them did. What must be unpacked, or may have to be waited for, goes into a
//! *read-ahead* queue, which has threads of its own.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::sync::{catch_panic, locked};
use hydrant_base::text::shown;
use hydrant_formats::Chunk;

use super::State;

/// A thread that shares its core with a worker waits milliseconds to run, and the others must not run dry meanwhile.
const READ_AHEAD_CHUNKS: usize = 12;
/// A row group may be hundreds of megabytes, so nothing is read ahead of a chunk this large.
const LARGE_CHUNK_BYTES: usize = READ_AHEAD_CHUNKS * Chunk::TARGET_BYTES;

/// One input, a chunk at a time.
pub trait ChunkReader: Send {
    /// The origin of its chunks, and its name in errors.
    fn name(&self) -> &Path;

    /// Fills a cleared chunk. After a stop it ends as soon as it can without losing anything.
    fn read(&mut self, chunk: &mut Chunk, stop: &StopFlag) -> io::Result<ReadOutcome>;
}

pub struct ReadOutcome {
    /// The input has ended, and the chunk is empty.
    pub is_end: bool,
    /// Called when the chunk leaves the queue. A position must not move sooner, or a commit would pass over the chunks
    /// that were read ahead.
    pub on_delivery: Option<Box<dyn FnOnce() + Send>>,
}

impl ReadOutcome {
    pub const END: Self = Self {
        is_end: true,
        on_delivery: None,
    };
    pub const CHUNK: Self = Self {
        is_end: false,
        on_delivery: None,
    };

    fn deliver(self) {
        if let Some(on_delivery) = self.on_delivery {
            on_delivery();
        }
    }
}

/// Asks readers to hand over what they have taken from their inputs, and to take no more.
#[derive(Clone, Default)]
pub struct StopFlag(Arc<AtomicBool>);

impl StopFlag {
    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub struct InputQueue {
    mode: Mode,
    stop: StopFlag,
    /// Every input has ended, and all its chunks have been delivered.
    has_ended: AtomicBool,
}

type Inputs = Box<dyn Iterator<Item = Box<dyn ChunkReader>> + Send>;

enum Mode {
    Direct(Mutex<Cursor>),
    ReadAhead {
        filled: Receiver<Result<(Chunk, ReadOutcome)>>,
        /// Gives buffers back to the threads.
        spare: Sender<Chunk>,
    },
}

/// Reads one input after another. The cursors of a queue share the inputs that wait.
struct Cursor {
    waiting: Arc<Mutex<Inputs>>,
    current: Option<Box<dyn ChunkReader>>,
    stop: StopFlag,
}

impl InputQueue {
    /// For inputs that never keep a reader waiting.
    pub fn direct(inputs: impl Iterator<Item = Box<dyn ChunkReader>> + Send + 'static) -> Self {
        let stop = StopFlag::default();
        let cursor = Cursor {
            waiting: Arc::new(Mutex::new(Box::new(inputs) as Inputs)),
            current: None,
            stop: stop.clone(),
        };
        Self {
            mode: Mode::Direct(Mutex::new(cursor)),
            stop,
            has_ended: false.into(),
        }
    }

    /// Each thread reads one input at a time. They are not joined; once the queue is dropped, each ends at its next chunk.
    pub fn read_ahead(
        inputs: impl Iterator<Item = Box<dyn ChunkReader>> + Send + 'static,
        threads: usize,
    ) -> Result<Self> {
        let (to_queue, filled) = bounded(threads + READ_AHEAD_CHUNKS);
        let (spare, from_queue) = bounded(2 * threads + READ_AHEAD_CHUNKS + 1);
        let queue = Self {
            mode: Mode::ReadAhead { filled, spare },
            stop: StopFlag::default(),
            has_ended: false.into(),
        };
        let waiting = Arc::new(Mutex::new(Box::new(inputs) as Inputs));
        for _ in 0..threads {
            let cursor = Cursor {
                waiting: waiting.clone(),
                current: None,
                stop: queue.stop.clone(),
            };
            let (to_queue, from_queue) = (to_queue.clone(), from_queue.clone());
            std::thread::Builder::new()
                .name("read-ahead".into())
                .spawn(move || cursor.send_all(&to_queue, &from_queue))
                .map_err(Error::failed)?;
        }
        Ok(queue)
    }

    /// Whether a `fill` would read on the caller's own thread.
    pub fn reads_directly(&self) -> bool {
        matches!(self.mode, Mode::Direct(_)) && !self.has_ended.load(Ordering::Acquire)
    }

    /// Fills a cleared chunk. It may leave the chunk empty even if it is `Ready`, when an input has just ended.
    pub fn fill(&self, chunk: &mut Chunk, timeout: Duration) -> Result<State> {
        if self.has_ended.load(Ordering::Acquire) {
            return Ok(State::Ended);
        }
        match &self.mode {
            Mode::Direct(cursor) => {
                let mut cursor = locked(cursor);
                while chunk.is_empty() {
                    let Some(outcome) = cursor.read(chunk)? else {
                        self.has_ended.store(true, Ordering::Release);
                        break;
                    };
                    outcome.deliver();
                }
            }
            Mode::ReadAhead { filled, spare } => {
                let (next, outcome) = match filled.recv_timeout(timeout) {
                    Ok(next) => next?,
                    Err(RecvTimeoutError::Timeout) => return Ok(State::Idle),
                    Err(RecvTimeoutError::Disconnected) => return Ok(State::Ended),
                };
                let _ = spare.try_send(std::mem::replace(chunk, next));
                outcome.deliver();
            }
        }
        Ok(State::Ready)
    }

    /// No further input is begun. What has been read ahead is still handed over.
    pub fn stop(&self) {
        self.stop.0.store(true, Ordering::Relaxed);
    }
}

impl Drop for InputQueue {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Cursor {
    /// `None` once no input is left.
    fn read(&mut self, chunk: &mut Chunk) -> Result<Option<ReadOutcome>> {
        if self.current.is_none() && !self.stop.is_set() {
            self.current = locked(&self.waiting).next();
        }
        let Some(mut input) = self.current.take() else {
            return Ok(None);
        };
        let outcome = input
            .read(chunk, &self.stop)
            .failed_at(format!("cannot read {}", shown(input.name())))?;
        if outcome.is_end {
            chunk.clear();
        } else {
            chunk.origin = input.name().to_string_lossy().into();
            self.current = Some(input);
        }
        Ok(Some(outcome))
    }

    /// Until the inputs end, one fails, or the queue is dropped.
    fn send_all(
        mut self,
        to_queue: &Sender<Result<(Chunk, ReadOutcome)>>,
        spare: &Receiver<Chunk>,
    ) {
        loop {
            let mut chunk = spare.try_recv().unwrap_or_default();
            let Some(outcome) = catch_panic(|| self.read(&mut chunk)).transpose() else {
                return;
            };
            let (has_failed, is_large) = (outcome.is_err(), chunk.data.len() > LARGE_CHUNK_BYTES);
            if to_queue
                .send(outcome.map(|outcome| (chunk, outcome)))
                .is_err()
                || has_failed
            {
                return;
            }
            while is_large && !to_queue.is_empty() && !self.stop.is_set() {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU8;

    use super::*;

    /// Gives the bytes 1, 2 and 3, each as a chunk, and then fails if it is told to.
    struct Counter {
        last: u8,
        delivered: Arc<AtomicU8>,
        fails: bool,
    }

    impl ChunkReader for Counter {
        fn name(&self) -> &Path {
            Path::new("counter")
        }

        fn read(&mut self, chunk: &mut Chunk, _: &StopFlag) -> io::Result<ReadOutcome> {
            if self.last == 3 {
                return if self.fails {
                    Err(io::Error::other("broken"))
                } else {
                    Ok(ReadOutcome::END)
                };
            }
            self.last += 1;
            chunk.data.push(self.last);
            chunk.ends.push(1);
            let delivered = self.delivered.clone();
            let count = move || _ = delivered.fetch_add(1, Ordering::Relaxed);
            Ok(ReadOutcome {
                is_end: false,
                on_delivery: Some(Box::new(count)),
            })
        }
    }

    /// Reads two counters through each kind of queue, and stops it after that many chunks.
    fn read_both_ways(fails: bool, stop_after: usize) -> [Result<Vec<u8>>; 2] {
        [true, false].map(|is_direct| {
            let delivered = Arc::<AtomicU8>::default();
            let counter = || {
                Box::new(Counter {
                    last: 0,
                    delivered: delivered.clone(),
                    fails,
                }) as _
            };
            let inputs = [counter(), counter()].into_iter();
            let queue = if is_direct {
                InputQueue::direct(inputs)
            } else {
                InputQueue::read_ahead(inputs, 1)?
            };
            let (mut bytes, mut chunk) = (Vec::new(), Chunk::default());
            while queue.fill(&mut chunk, Duration::from_secs(1))? != State::Ended {
                bytes.extend(&chunk.data);
                assert_eq!(usize::from(delivered.load(Ordering::Relaxed)), bytes.len());
                if bytes.len() == stop_after {
                    queue.stop();
                }
                chunk.clear();
            }
            Ok(bytes)
        })
    }

    #[test]
    fn a_position_moves_only_with_the_chunks_that_are_handed_over() {
        for bytes in read_both_ways(false, usize::MAX) {
            assert_eq!(bytes.unwrap(), [1, 2, 3, 1, 2, 3]);
        }
    }

    #[test]
    fn a_stop_begins_no_input_and_drops_nothing_that_was_read() {
        let [direct, ahead] = read_both_ways(false, 1).map(Result::unwrap);
        assert_eq!(direct, [1, 2, 3]);
        assert!(ahead == [1, 2, 3] || ahead == [1, 2, 3, 1, 2, 3]);
    }

    #[test]
    fn a_failure_names_its_input() {
        for bytes in read_both_ways(true, usize::MAX) {
            assert_eq!(
                bytes.unwrap_err().to_string(),
                "cannot read counter: broken"
            );
        }
    }
}
