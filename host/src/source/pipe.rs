//! Reads a pipe. What is taken from one cannot be read again, so a stop hands all of that over, and ends between lines.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::lanes::{Lane, Piece, Stop};
use hydrant_base::error::Error;
use hydrant_formats::Unreadable;
use hydrant_formats::frame::{Ending, Framer, Input, Rules, decoded, lines};

/// How soon a stop is noticed while nothing comes.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};
/// How long a stop waits for the rest of a line.
const LINE_WAIT: Duration = Duration::from_secs(2);

struct Pipe {
    file: File,
    stop: Stop,
    is_in_line: bool,
    stopped_at: Option<Instant>,
    /// It was left before its writer closed it.
    was_left: Arc<AtomicBool>,
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let mut wanted = buffer.len();
            if self.stop.is_asked() {
                if !self.is_in_line
                    || self.stopped_at.get_or_insert_with(Instant::now).elapsed() > LINE_WAIT
                {
                    self.was_left.store(true, Ordering::Relaxed);
                    return Ok(0);
                }
                // The next line stays in the pipe.
                wanted = wanted.min(1);
            }
            if rustix::io::retry_on_intr(|| {
                poll(&mut [PollFd::new(&self.file, PollFlags::IN)], Some(&TICK))
            })? > 0
            {
                let count = match self.file.read(&mut buffer[..wanted]) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => continue,
                    count => count?,
                };
                self.is_in_line = buffer[..count]
                    .last()
                    .is_some_and(|&last| !lines::is_break(last));
                return Ok(count);
            }
        }
    }
}

pub fn read<M>(file: File, name: &Path, rules: &Rules, lane: &Lane<M>) -> io::Result<()> {
    let was_left = Arc::<AtomicBool>::default();
    let pipe = Pipe {
        file,
        stop: lane.stop.clone(),
        is_in_line: false,
        stopped_at: None,
        was_left: was_left.clone(),
    };
    let was_left = || was_left.load(Ordering::Relaxed);
    let outcome = decoded(pipe, rules.encoding).and_then(|(reader, _)| {
        send_chunks(
            Input {
                reader,
                is_live: true,
                ending: Ending::Final,
            },
            name,
            rules,
            lane,
            &was_left,
        )
    });
    // An array or a compressed stream that a stop has left is not damaged.
    if was_left() { Ok(()) } else { outcome }
}

/// `was_left` says whether the input's end is only that of a stop, so that its last line may lack a part.
pub fn send_chunks<M>(
    input: Input,
    name: &Path,
    rules: &Rules,
    lane: &Lane<M>,
    was_left: &dyn Fn() -> bool,
) -> io::Result<()> {
    let Some(mut framer) = Framer::open(input, rules)? else {
        return Ok(());
    };
    loop {
        let mut chunk = lane.spare_chunk();
        if !framer.next(&mut chunk)? {
            return Ok(());
        }
        if framer.place.is_unended && was_left() {
            chunk.unreadable.push(Unreadable {
                entry: 0,
                reason: "a stop came before the end of its line".into(),
            });
        }
        lane.send(Piece {
            chunk: Some(chunk),
            ..Piece::empty(name.into())
        })?;
    }
}

/// For a second connection to a pipe.
pub fn spent(name: &str) -> Error {
    Error::failed(format!(
        "{name} cannot be read again, so what came since the last commit is not stored; send it again"
    ))
}
