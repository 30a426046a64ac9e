//! The kit behind `plugins test`.
//!
//! The kit plays the host and the table. The plugin runs in child processes, which the kit tells
//! to make one call at a time, and kills between or during any two. What the kit has "stored" at
//! the end must be what was put into the source.

mod checks;
mod child;
mod process;
mod source;
mod trial;
mod wire;

use std::cell::OnceCell;
use std::path::PathBuf;
use std::time::Duration;

use checks::CHECKS;
pub use child::serve;
use hydrant_base::error::{Error, Kind, Result};
use serde::Serialize;
use serde_json::Value;

use crate::{Image, Provider};

pub struct Settings {
    pub library: PathBuf,
    pub type_name: Option<String>,
    pub config: Option<Value>,
    pub feed: Option<String>,
    pub trim: Option<String>,
    pub seed: u64,
    /// Empty for all checks.
    pub only: Vec<String>,
    pub timeout: Duration,
}

#[derive(Serialize, Clone, Copy, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Skip,
}

#[derive(Serialize)]
pub struct Outcome {
    pub check: &'static str,
    pub verdict: Verdict,
    pub claim: &'static str,
    /// What was found, or why the check was skipped.
    pub detail: String,
    pub remedy: &'static str,
}

/// Why a check did not pass.
#[derive(Clone, Debug)]
enum NotPassed {
    Fail(String),
    /// A failure that is more likely the feed's than the firehose's.
    FeedFailed(String),
    Skip(String),
}

type CheckResult<T = ()> = std::result::Result<T, NotPassed>;

impl From<Error> for NotPassed {
    fn from(error: Error) -> Self {
        Self::Fail(error.to_string())
    }
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> CheckResult {
    if holds {
        Ok(())
    } else {
        Err(NotPassed::Fail(otherwise()))
    }
}

/// The type under test.
struct Kit<'a> {
    settings: &'a Settings,
    provider: Provider,
    /// What a source that cannot be fed gives by itself.
    own_records: OnceCell<CheckResult<source::Expected>>,
}

const FEED_REMEDY: &str = "see that the source's server is running, and that `feed` or --feed writes to the source that the config reads";
const MANIFEST: &str = "manifest";

pub fn check_names() -> impl Iterator<Item = &'static str> {
    [MANIFEST]
        .into_iter()
        .chain(CHECKS.iter().map(|check| check.name))
}

pub fn run(settings: &Settings, mut report: impl FnMut(Outcome) -> Result<()>) -> Result<()> {
    let location = settings.library.display();
    let image =
        Image::read(&settings.library).map_err(|error| Error::usage(error).at(&location))?;
    let loads = |found| {
        outcome(
            MANIFEST,
            "the library loads and describes its types",
            "build it with hydrant_plugin::export! and this host's SDK",
            found,
        )
    };
    let provider = match Provider::named(image, settings.type_name.as_deref()) {
        Ok(provider) => provider,
        Err(error) if error.kind == Kind::Usage => return Err(error.at(&location)),
        Err(error) => return report(loads(Err(error.into()))),
    };
    report(loads(Ok(())))?;
    let kit = Kit {
        settings,
        provider,
        own_records: OnceCell::new(),
    };
    let mut failed_prerequisite = None;
    for check in CHECKS.iter().filter(|check| {
        settings.only.is_empty() || settings.only.iter().any(|name| name == check.name)
    }) {
        let found = match failed_prerequisite {
            Some(prerequisite) => Err(NotPassed::Skip(format!(
                "it needs \"{prerequisite}\" to pass"
            ))),
            // Each check has its own generator, so that a seed means the same with --only.
            None => (check.run)(&kit, &mut fastrand::Rng::with_seed(settings.seed)),
        };
        if check.is_prerequisite
            && matches!(found, Err(NotPassed::Fail(_) | NotPassed::FeedFailed(_)))
        {
            failed_prerequisite = Some(check.name);
        }
        report(outcome(check.name, check.claim, check.remedy, found))?;
    }
    Ok(())
}

fn outcome(
    check: &'static str,
    claim: &'static str,
    remedy: &'static str,
    found: CheckResult,
) -> Outcome {
    let (verdict, detail, remedy) = match found {
        Ok(()) => (Verdict::Pass, String::new(), ""),
        Err(NotPassed::Skip(reason)) => (Verdict::Skip, reason, ""),
        Err(NotPassed::FeedFailed(detail)) => (
            Verdict::Fail,
            hydrant_base::secrets::mask(&detail),
            FEED_REMEDY,
        ),
        Err(NotPassed::Fail(detail)) => {
            (Verdict::Fail, hydrant_base::secrets::mask(&detail), remedy)
        }
    };
    Outcome {
        check,
        verdict,
        claim,
        detail,
        remedy,
    }
}
