//! The checks, in the order in which they run.

mod acknowledging;
mod bad_input;
mod crashes;
mod decoding;
mod description;
mod hygiene;
mod identity;
mod lost_positions;
mod outages;
mod positions;
mod reading;
mod secrets;
mod waiting;

use super::{CheckResult, Kit};

pub struct Check {
    pub name: &'static str,
    pub claim: &'static str,
    pub remedy: &'static str,
    pub run: fn(&Kit<'_>, &mut fastrand::Rng) -> CheckResult,
}

pub const FIREHOSE: &[Check] = &[
    description::EXPORTS,
    description::DESCRIBED,
    description::SECRETS_MARKED,
    description::CONFIG,
    reading::READS_BACK,
    reading::BACKLOG,
    reading::ODD_RECORDS,
    reading::TIMES,
    waiting::IDLE,
    waiting::WAITS,
    waiting::ENDS,
    waiting::LIVE,
    reading::ISOLATION,
    identity::IDENTITY,
    positions::RESUME,
    positions::FORWARD,
    acknowledging::READING_ALONE,
    acknowledging::SAMPLE,
    lost_positions::CORRUPT,
    lost_positions::EXPIRED,
    lost_positions::TRIMMED,
    lost_positions::TRIMMED_RUNNING,
    crashes::KILLS,
    crashes::COMMITTERS,
    crashes::STOP,
    outages::OUTAGE,
    outages::CUTS,
    outages::STALL,
    secrets::WRONG_PASSWORD,
    hygiene::LEAKS,
    secrets::SECRETS_KEPT,
    // Last, since it also sees what was printed during the others.
    hygiene::STDOUT,
];

pub const FORMAT: &[Check] = &[
    description::EXPORTS,
    description::DESCRIBED,
    description::SECRETS_MARKED,
    description::CONFIG,
    decoding::EXAMPLES,
    decoding::BATCHES,
    decoding::PROJECTION,
    decoding::THREADS_AGREE,
    decoding::PARTS,
    decoding::RESUME,
    bad_input::TRUNCATED,
    bad_input::DAMAGED,
    decoding::STDOUT,
];
