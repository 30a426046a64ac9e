//! Stands in for your source's client library, so that the crate runs with no server. Replace it.
//!
//! A queue is a folder: `messages` has a line for each, `oldest` the first offset that is still served, and `password`
//! the one that its first publisher gave.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use serde_json::json;

const PAGE_MESSAGES: usize = 1000;
const POLL_PERIOD: Duration = Duration::from_millis(20);

pub struct Message {
    pub offset: u64,
    /// When it was published, in epoch milliseconds.
    pub millis: i64,
    pub bytes: Vec<u8>,
}

pub enum Client {
    /// Serves this many made-up events.
    Demo(u64),
    Queue {
        folder: PathBuf,
        password: String,
    },
}

impl Client {
    /// A wrong password is `PermissionDenied`. With a real client, set its connect and read timeouts here.
    pub fn open(folder: &Path, password: &str) -> io::Result<Self> {
        match read(&folder.join("password"))? {
            Some(right) if right != password.as_bytes() => Err(ErrorKind::PermissionDenied.into()),
            _ => Ok(Self::Queue {
                folder: folder.into(),
                password: password.into(),
            }),
        }
    }

    /// The offset that the next message will get.
    pub fn end(&self) -> io::Result<u64> {
        match self {
            Self::Demo(count) => Ok(*count),
            Self::Queue { folder, .. } => Ok(lines(folder)?.len() as u64),
        }
    }

    /// A page of messages from an offset, or from the oldest if that one is gone. Waits for one until the timeout.
    pub fn fetch(&self, from: u64, timeout: Duration) -> io::Result<Vec<Message>> {
        let folder = match self {
            Self::Demo(count) => {
                return Ok((from..*count).take(PAGE_MESSAGES).map(made_up).collect());
            }
            Self::Queue { folder, .. } => folder,
        };
        let deadline = Instant::now() + timeout;
        while self.end()? <= from {
            if Instant::now() >= deadline {
                return Ok(Vec::new());
            }
            std::thread::sleep(POLL_PERIOD.min(deadline - Instant::now()));
        }
        let oldest =
            read(&folder.join("oldest"))?.map_or(Ok(0), |text| serde_json::from_slice(&text))?;
        let modified = fs::metadata(folder.join("messages"))?.modified()?;
        let millis = modified
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis() as i64;
        let page = (0..)
            .zip(lines(folder)?)
            .skip(from.max(oldest) as usize)
            .take(PAGE_MESSAGES);
        Ok(page
            .map(|(offset, bytes)| Message {
                offset,
                millis,
                bytes,
            })
            .collect())
    }

    pub fn publish(&self, messages: &[Vec<u8>]) -> io::Result<()> {
        let Self::Queue { folder, password } = self else {
            return Err(ErrorKind::Unsupported.into());
        };
        fs::write(folder.join("password"), password)?;
        let lines: Vec<u8> = messages
            .iter()
            .flat_map(|it| it.iter().chain(b"\n"))
            .copied()
            .collect();
        File::options()
            .create(true)
            .append(true)
            .open(folder.join("messages"))?
            .write_all(&lines)
    }

    pub fn drop_before(&self, offset: u64) -> io::Result<()> {
        match self {
            Self::Demo(_) => Err(ErrorKind::Unsupported.into()),
            Self::Queue { folder, .. } => fs::write(folder.join("oldest"), offset.to_string()),
        }
    }
}

/// One for each second.
fn made_up(offset: u64) -> Message {
    let millis = 1_767_225_600_000 + 1000 * offset as i64;
    let parity = ["even", "odd"][offset as usize % 2];
    let bytes = json!({"time": millis, "id": offset, "parity": parity})
        .to_string()
        .into();
    Message {
        offset,
        millis,
        bytes,
    }
}

/// Less the last, if it is still being written.
fn lines(folder: &Path) -> io::Result<Vec<Vec<u8>>> {
    let text = read(&folder.join("messages"))?.unwrap_or_default();
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    Ok(lines
        .filter_map(|line| Some(line.strip_suffix(b"\n")?.into()))
        .collect())
}

fn read(file: &Path) -> io::Result<Option<Vec<u8>>> {
    file.exists().then(|| fs::read(file)).transpose()
}
