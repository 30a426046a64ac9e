//! Logs that are seldom written. They are often rotated empty, and their names are missing for long stretches.

use std::fs::{self, File};

use fastrand::Rng;
use hydrant_base::clock::SIMULATED;
use hydrant_base::error::Result;
use tempfile::TempDir;

use super::logs::{Config, Log, Style};
use super::{EPOCH, Host, advance_clock, verify};
use crate::histories::assert_all_are_clean;

/// As logrotate's `nocreate` and `compress`.
const NO_CREATE: Config = Config {
    style: Style::NoCreate,
    compresses_from: Some(1),
    has_old_folder: false,
    has_dates: false,
    is_csv: false,
    has_banner: false,
    writes_half_lines: false,
};

/// One log, and a job whose filter does not name the rotated files.
struct Scenario {
    folder: TempDir,
    log: Log,
    host: Host,
    next_id: u64,
    /// Held open, since a later file with its inode would lead the job to the rotated files by chance.
    _first_file: File,
}

impl Scenario {
    /// The job has seen the log once, before it had any records.
    fn new(config: Config, is_watching: bool) -> Result<Self> {
        SIMULATED.set(Some(EPOCH));
        let folder = tempfile::tempdir().unwrap();
        let log = Log::new(folder.path().join("app.log"), config);
        // A run that does not watch fails if no file matches.
        fs::write(folder.path().join("other.log"), "").unwrap();
        let mut host = Host::new(folder.path(), "*.log", is_watching, config.is_csv)?;
        host.catch_up()?;
        Ok(Self {
            _first_file: File::open(&log.path).unwrap(),
            folder,
            log,
            host,
            next_id: 0,
        })
    }

    /// Into a file that has the log's name.
    fn write(&mut self, count: u64) {
        self.finish_rotation();
        advance_clock(100);
        let ids = self.next_id..self.next_id + count;
        self.next_id = ids.end;
        self.log.write(ids, &mut Rng::with_seed(self.next_id));
    }

    /// Takes steps of rotations until the log's name has come, if it was missing, and gone again.
    fn rotate_away(&mut self) {
        self.finish_rotation();
        while self.log.path.exists() {
            self.log.rotate();
        }
    }

    fn finish_rotation(&mut self) {
        while self.log.is_rotating() {
            self.log.rotate();
        }
    }

    /// Two runs, so that the search for what has gone is over.
    fn run_twice(&mut self) {
        self.host.catch_up().unwrap();
        self.host.catch_up().unwrap();
    }

    fn verify(mut self) -> Result<()> {
        self.host.catch_up()?;
        verify(&self.host, &[self.log])
    }
}

#[test]
fn a_log_that_was_only_seen_empty_is_followed_though_no_run_meets_its_name_again() {
    let mut scenario = Scenario::new(NO_CREATE, false).unwrap();
    // Its first file is packed, so that the inode leads nowhere.
    for _ in 0..2 {
        scenario.write(30);
        scenario.rotate_away();
    }
    scenario.run_twice();
    scenario.write(30);
    scenario.rotate_away();
    scenario.verify().unwrap();
}

#[test]
fn a_log_that_was_packed_empty_is_followed_though_no_run_meets_its_name_again() {
    let mut scenario = Scenario::new(NO_CREATE, false).unwrap();
    scenario.rotate_away();
    scenario.finish_rotation();
    fs::remove_file(&scenario.log.path).unwrap();
    scenario.run_twice();
    let unpacked = Config {
        compresses_from: None,
        ..NO_CREATE
    };
    scenario.log = Log::new(scenario.log.path.clone(), unpacked);
    scenario.write(30);
    scenario.rotate_away();
    scenario.verify().unwrap();
}

#[test]
fn a_log_whose_read_text_is_gone_is_followed_though_no_run_meets_its_name_again() {
    let mut scenario = Scenario::new(NO_CREATE, false).unwrap();
    scenario.write(30);
    scenario.host.catch_up().unwrap();
    scenario.rotate_away();
    scenario.write(30);
    scenario.rotate_away();
    // As `rotate 1` leaves it. An empty file stands in for the next rename.
    let oldest = scenario.folder.path().join("app.log.2.gz");
    fs::remove_file(&oldest).unwrap();
    scenario.run_twice();
    fs::write(oldest, "").unwrap();
    scenario.write(30);
    scenario.rotate_away();
    scenario.verify().unwrap();
}

#[test]
fn an_empty_log_that_was_deleted_is_followed_once_it_is_back() {
    let mut scenario = Scenario::new(NO_CREATE, false).unwrap();
    fs::remove_file(&scenario.log.path).unwrap();
    scenario.run_twice();
    scenario.log = Log::new(scenario.log.path.clone(), NO_CREATE);
    scenario.write(30);
    scenario.rotate_away();
    scenario.finish_rotation();
    scenario.verify().unwrap();
}

fn history(seed: u64) -> Result<()> {
    let mut random = Rng::with_seed(seed);
    let config = Config {
        compresses_from: [None, Some(1), Some(2)][random.usize(..3)],
        has_old_folder: random.bool(),
        has_dates: random.bool(),
        is_csv: random.bool(),
        has_banner: random.u8(..3) == 0,
        ..NO_CREATE
    };
    let is_watching = random.u8(..4) == 0;
    let mut scenario = Scenario::new(config, is_watching)?;
    let mut play = || {
        for _ in 0..random.usize(5..14) {
            match random.u8(..8) {
                0..3 => scenario.host.catch_up()?,
                3 => scenario.rotate_away(),
                4 => scenario.finish_rotation(),
                5 => scenario.write(random.u64(1..40)),
                _ => {
                    scenario.write(random.u64(1..80));
                    scenario.rotate_away();
                }
            }
            advance_clock(random.i64(1..3000));
        }
        Ok(())
    };
    play()
        .and_then(|()| scenario.verify())
        .map_err(|error| error.at(format!("{config:?}, watch {is_watching}")))
}

#[test]
fn no_quiet_log_loses_or_repeats_a_record() {
    assert_all_are_clean(100, history);
}
