//! The checks, in the order in which they run.

mod crashes;
mod description;
mod hygiene;
mod positions;
mod reading;

use super::{CheckResult, Kit};

pub struct Check {
    pub name: &'static str,
    pub claim: &'static str,
    pub remedy: &'static str,
    /// If it fails, those after it would only fail for the same reason.
    pub is_prerequisite: bool,
    pub run: fn(&Kit<'_>, &mut fastrand::Rng) -> CheckResult,
}

pub const CHECKS: [Check; 19] = [
    description::EXPORTS,
    description::DESCRIBED,
    description::SECRETS_MARKED,
    description::CONFIG,
    reading::READS_BACK,
    reading::ODD_RECORDS,
    reading::IDLE,
    reading::ISOLATION,
    positions::RESUME,
    positions::READING_ALONE,
    positions::SAMPLE,
    positions::CORRUPT,
    positions::EXPIRED,
    positions::TRIMMED,
    crashes::KILLS,
    crashes::COMMITTERS,
    crashes::STOP,
    hygiene::LEAKS,
    hygiene::SECRETS_KEPT,
];
