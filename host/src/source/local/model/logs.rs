//! A program that writes a log, and logrotate at work on it, one system call or so at a time.

use std::collections::{BTreeSet, VecDeque};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use hydrant_formats::frame::lines;
use hydrant_values::time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// The log is renamed, and its writer opens a new one a little later.
    Create,
    /// The same, but only the writer makes the new one.
    NoCreate,
    CopyTruncate,
    /// The same under a writer without `O_APPEND`, which leaves a hole.
    CopyTruncateWithHole,
    /// The log's name is a link to a dated file.
    Link,
}

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub style: Style,
    /// The number of the first old file that is compressed.
    pub compresses_from: Option<usize>,
    pub has_old_folder: bool,
    pub has_dates: bool,
    pub is_csv: bool,
    /// Each file starts with the same line.
    pub has_banner: bool,
    pub writes_half_lines: bool,
}

enum Step {
    Rename(PathBuf, PathBuf),
    Create,
    Reopen,
    /// Half of the copy, and then the rest.
    Copy(PathBuf, bool),
    Truncate,
    Compress(PathBuf, bool),
    Remove(PathBuf),
    Relink,
}

pub struct Log {
    pub path: PathBuf,
    config: Config,
    file: File,
    /// The rest of a half-written line.
    pending: Vec<u8>,
    /// The newest first.
    old: Vec<PathBuf>,
    steps: VecDeque<Step>,
    rotations: usize,
    is_copied: bool,
    /// Without those between a copy and the truncation, which only a reader who was quick has.
    pub written: BTreeSet<u64>,
}

/// Files get the simulated time.
fn touch(file: &File) {
    file.set_modified(UNIX_EPOCH + Duration::from_millis(time::now() as u64))
        .unwrap();
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    format!("{}{suffix}", path.display()).into()
}

impl Log {
    pub fn new(path: PathBuf, config: Config) -> Self {
        let (pending, old, steps, written) = Default::default();
        let file = tempfile::tempfile().unwrap();
        let mut log = Self {
            path,
            config,
            file,
            pending,
            old,
            steps,
            rotations: 0,
            is_copied: false,
            written,
        };
        log.take(if config.style == Style::Link {
            Step::Relink
        } else {
            Step::Reopen
        });
        log
    }

    pub fn write(&mut self, ids: std::ops::Range<u64>, random: &mut Rng) {
        let mut bytes = std::mem::take(&mut self.pending);
        for id in ids {
            let (time, filler) = (time::now(), "x".repeat(random.usize(..60)));
            if self.config.is_csv {
                writeln!(bytes, "{time},{id},{filler}").unwrap();
            } else {
                writeln!(bytes, r#"{{"time":{time},"id":{id},"text":"{filler}"}}"#).unwrap();
            }
            if !self.is_copied {
                self.written.insert(id);
            }
        }
        if self.config.writes_half_lines && self.steps.is_empty() && random.u8(..4) == 0 {
            self.pending = bytes.split_off(bytes.len().saturating_sub(random.usize(..20)));
        }
        self.append(&bytes);
    }

    fn append(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.file.write_all(bytes).unwrap();
            touch(&self.file);
        }
    }

    pub fn end_line(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        self.append(&pending);
    }

    pub fn is_rotating(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Takes the next step of a rotation, and starts one if none is under way.
    pub fn rotate(&mut self) {
        self.end_line();
        match self.steps.pop_front() {
            Some(step) => self.take(step),
            None => self.plan(),
        }
    }

    fn old_name(&self, number: usize) -> PathBuf {
        let folder = self.path.with_file_name(if self.config.has_old_folder {
            "old"
        } else {
            ""
        });
        fs::create_dir_all(&folder).unwrap();
        let suffix = if self.config.has_dates {
            format!("-202603{:02}", self.rotations)
        } else {
            format!(".{number}")
        };
        with_suffix(&folder.join(self.path.file_name().unwrap()), &suffix)
    }

    fn plan(&mut self) {
        self.rotations += 1;
        if self.config.style == Style::Link {
            return self.steps.push_back(Step::Relink);
        }
        let is_packed = |path: &Path| path.extension().is_some_and(|it| it == "gz");
        let renumbered = if self.config.has_dates {
            0
        } else {
            self.old.len()
        };
        for index in (0..renumbered).rev() {
            let to = with_suffix(
                &self.old_name(index + 2),
                if is_packed(&self.old[index]) {
                    ".gz"
                } else {
                    ""
                },
            );
            self.steps.push_back(Step::Rename(
                std::mem::replace(&mut self.old[index], to.clone()),
                to,
            ));
        }
        let first = self.old_name(1);
        self.old.insert(0, first.clone());
        self.steps.extend(match self.config.style {
            Style::Create => vec![
                Step::Rename(self.path.clone(), first),
                Step::Create,
                Step::Reopen,
            ],
            Style::NoCreate => vec![Step::Rename(self.path.clone(), first), Step::Reopen],
            _ => vec![
                Step::Copy(first.clone(), false),
                Step::Copy(first, true),
                Step::Truncate,
            ],
        });
        if let Some(plain) = self
            .config
            .compresses_from
            .and_then(|number| self.old.get_mut(number - 1))
        {
            let packed = with_suffix(plain, ".gz");
            let plain = std::mem::replace(plain, packed);
            self.steps.extend([
                Step::Compress(plain.clone(), false),
                Step::Compress(plain.clone(), true),
                Step::Remove(plain),
            ]);
        }
    }

    fn take(&mut self, step: Step) {
        let write_part = |path: &Path, bytes: &[u8], is_whole: bool| {
            let mut file = File::options()
                .create(true)
                .append(true)
                .open(path)
                .unwrap();
            let done = file.metadata().unwrap().len() as usize;
            let end = if is_whole {
                bytes.len()
            } else {
                bytes.len() / 2
            };
            file.write_all(&bytes[done..end]).unwrap();
            touch(&file);
            file
        };
        match step {
            Step::Rename(from, to) => fs::rename(from, to).unwrap(),
            Step::Create => touch(&File::create(&self.path).unwrap()),
            Step::Reopen => self.open(&self.path.clone()),
            Step::Copy(to, is_whole) => {
                let mut bytes = fs::read(&self.path).unwrap();
                let is_cut_at_a_line = !is_whole && !self.config.writes_half_lines;
                if is_cut_at_a_line {
                    bytes.truncate(lines::whole(&bytes[..bytes.len() / 2]));
                }
                write_part(&to, &bytes, is_whole || is_cut_at_a_line);
                self.is_copied = is_whole;
            }
            Step::Truncate => {
                self.file.set_len(0).unwrap();
                touch(&self.file);
                self.is_copied = false;
            }
            Step::Compress(plain, is_whole) => {
                let mut encoder =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(&fs::read(&plain).unwrap()).unwrap();
                let file = write_part(
                    &with_suffix(&plain, ".gz"),
                    &encoder.finish().unwrap(),
                    is_whole,
                );
                if is_whole {
                    file.set_modified(plain.metadata().unwrap().modified().unwrap())
                        .unwrap();
                }
            }
            Step::Remove(path) => fs::remove_file(path).unwrap(),
            Step::Relink => {
                let target = self.old_name(self.rotations);
                let link = self.path.with_file_name("new-link");
                self.open(&target);
                std::os::unix::fs::symlink(target, &link).unwrap();
                fs::rename(link, &self.path).unwrap();
            }
        }
    }

    fn open(&mut self, path: &Path) {
        let appends = self.config.style != Style::CopyTruncateWithHole;
        self.file = File::options()
            .create(true)
            .write(true)
            .append(appends)
            .open(path)
            .unwrap();
        touch(&self.file);
        if self.config.has_banner {
            self.append(if self.config.is_csv {
                b"ms,number,filler\n"
            } else {
                b"{\"program\":\"app 1.2\"}\n"
            });
        }
    }
}
