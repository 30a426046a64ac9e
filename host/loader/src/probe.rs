//! Learns what a library provides by loading it in a child process, and remembers that by its hash.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use hydrant_abi::message::Manifest;
use hydrant_base::error::{Error, FailedAt, Result};

use super::{Image, Library};

/// Loading takes about a millisecond.
const DEADLINE: Duration = Duration::from_secs(5);

/// The manifest, or why the file is no plugin.
type Verdict = std::result::Result<Manifest, String>;

/// A failure may have had a cause outside the file, such as a missing system library.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CachedFailures {
    Trust,
    Retry,
}

pub(crate) fn manifest(image: &Image, cached_failures: CachedFailures) -> Result<Manifest> {
    let cache = cache_file(image);
    let cached = cache.as_deref().and_then(read_verdict);
    if let Some(verdict) =
        cached.filter(|verdict| verdict.is_ok() || cached_failures == CachedFailures::Trust)
    {
        return verdict.map_err(Error::failed);
    }
    let verdict = probe_in_child(image)?;
    if let Some(Err(error)) = cache.map(|file| write_verdict(&file, &verdict)) {
        tracing::debug!("cannot cache a probe: {error}");
    }
    verdict.map_err(Error::failed)
}

/// The child's side. The verdict goes to a file, because a library may print anything.
pub fn answer(library: &Path, verdict_file: &Path) -> Result<()> {
    let verdict = Library::open(library)
        .map(|library| library.manifest)
        .map_err(|error| error.to_string());
    write_verdict(verdict_file, &verdict).failed_at(verdict_file.display())
}

fn probe_in_child(image: &Image) -> Result<Verdict> {
    let copy = image.private_copy()?;
    let run = || {
        let verdict_file = tempfile::NamedTempFile::new()?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["plugins", "probe"])
            .args([copy.path(), verdict_file.path()]);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        if tracing::enabled!(tracing::Level::DEBUG) {
            command.arg("--verbose");
        } else {
            command.stderr(Stdio::null());
        }
        let status = wait_at_most(&mut command.spawn()?, DEADLINE)?;
        std::io::Result::Ok(
            read_verdict(verdict_file.path()).unwrap_or_else(|| Err(describe_failure(status))),
        )
    };
    run().failed_at("cannot start a process to probe it")
}

/// Kills a child that is late, and then returns `None`.
pub(crate) fn wait_at_most(
    child: &mut Child,
    time: Duration,
) -> std::io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < time {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(
            (started.elapsed() / 8).clamp(Duration::from_micros(200), Duration::from_millis(20)),
        );
    }
    child.kill()?;
    child.wait().map(|_| None)
}

fn describe_failure(status: Option<ExitStatus>) -> String {
    match status {
        None => format!(
            "it hangs while it loads (for {} s); remove it, or tell its author",
            DEADLINE.as_secs()
        ),
        Some(status) if status.signal() == Some(signal_hook::consts::SIGBUS) => {
            "the file is cut short; copy it again".into()
        }
        Some(status) => {
            format!("it crashes while it loads ({status}); copy it again, or tell its author")
        }
    }
}

/// Another release may judge the same file differently.
fn cache_file(image: &Image) -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join(format!(
        "hydrant/probes/{}-{}.json",
        env!("CARGO_PKG_VERSION"),
        image.sha256
    )))
}

fn read_verdict(file: &Path) -> Option<Verdict> {
    serde_json::from_slice(&std::fs::read(file).ok()?).ok()
}

/// A half-written file is not JSON, so it counts as absent.
fn write_verdict(file: &Path, verdict: &Verdict) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::write(file, serde_json::to_vec(verdict)?)
}
