//! `hydrant plugins test`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::PossibleValuesParser;
use hydrant_base::error::{Error, FailedAt, Result};
use hydrant_base::text::counted;
use hydrant_loader::build::{self, Profile};
use hydrant_loader::conformance::{self, Outcome, Settings, Verdict};
use serde_json::{Value, json};

use crate::cli::Global;
use crate::cli::output::{print, print_json};

#[derive(Args)]
pub struct Arguments {
    /// A built library, or a project's folder
    file: PathBuf,
    /// The type to test, if the library has several
    #[arg(long = "type", value_name = "TYPE")]
    type_name: Option<String>,
    /// The config, in which ${dir}, ${port}, ${name} and ${proxy:HOST:PORT} are replaced [default: the plugin's own]
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
    config: Option<Value>,
    /// A shell command that puts the lines of its standard input into the source; $dir, $port and $name are set for it
    #[arg(long, value_name = "COMMAND")]
    feed: Option<String>,
    /// A shell command that makes the source drop all but its last record
    #[arg(long, value_name = "COMMAND")]
    trim: Option<String>,
    /// For a format: a file of good input, in place of the plugin's examples; may be repeated
    #[arg(long, value_name = "FILE")]
    input: Vec<PathBuf>,
    /// Repeats the choices of an earlier run [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Run only this check; may be repeated
    #[arg(long, value_name = "CHECK", value_parser = PossibleValuesParser::new(conformance::check_names()))]
    only: Vec<String>,
    /// How long to wait for a call or a record
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u64).range(1..=3600))]
    patience: u64,
    /// Also write the report to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let seed = arguments.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    let read = |file: &PathBuf| {
        std::fs::read(file)
            .map_err(|error| Error::usage(error).at(format!("--input {}", file.display())))
    };
    let settings = Settings {
        library: build::library_at(&arguments.file, Profile::Debug)
            .map_err(|error| error.at(arguments.file.display()))?,
        type_name: arguments.type_name.clone(),
        config: arguments.config.clone(),
        feed: arguments.feed.clone(),
        trim: arguments.trim.clone(),
        inputs: arguments.input.iter().map(read).collect::<Result<_>>()?,
        seed,
        only: arguments.only.clone(),
        timeout: Duration::from_secs(arguments.patience),
    };
    let mut outcomes = Vec::new();
    conformance::run(&settings, |outcome| {
        if !global.json {
            print(&describe(&outcome))?;
        }
        outcomes.push(outcome);
        Ok(())
    })?;
    let count = |verdict| {
        outcomes
            .iter()
            .filter(|outcome| outcome.verdict == verdict)
            .count() as u64
    };
    let passed = count(Verdict::Pass);
    let failed = count(Verdict::Fail);
    let skipped = count(Verdict::Skip);
    if global.json {
        print_json(&json!({"seed": seed, "checks": outcomes}))?;
    } else {
        print(&format!(
            "\n{passed} passed, {failed} failed, {skipped} skipped, with seed {seed}."
        ))?;
    }
    if let Some(file) = &arguments.junit {
        let library = settings
            .library
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let suite = arguments.type_name.as_deref().unwrap_or(&library);
        std::fs::write(file, conformance::junit(suite, seed, &outcomes))
            .failed_at(format!("--junit {}", file.display()))?;
    }
    if failed > 0 {
        Err(Error::failed(format!(
            "{} failed; --seed {seed} makes the same choices again",
            counted(failed, "check")
        )))
    } else {
        Ok(())
    }
}

fn describe(outcome: &Outcome) -> String {
    let Outcome {
        check,
        claim,
        detail,
        remedy,
        ..
    } = outcome;
    match outcome.verdict {
        Verdict::Pass => format!("pass  {check:<18} {claim}"),
        Verdict::Skip => format!("skip  {check:<18} {detail}"),
        Verdict::Fail => format!(
            "FAIL  {check:<18} {claim}\n      found:  {}\n      remedy: {remedy}",
            detail.replace('\n', "\n              ")
        ),
    }
}
