//! Standard error: log lines, with secrets masked, above the progress bar.

use std::fmt::{Debug, Write as _};
use std::io::Write;
use std::sync::LazyLock;

use hydrant_base::secrets::mask;
use hydrant_values::time::{now, to_iso};
use indicatif::MultiProgress;
use serde_json::json;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use super::output::printable_lines;

/// Draws only on a terminal.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(is_verbose: bool, format: Format) {
    let own = if is_verbose {
        LevelFilter::DEBUG
    } else {
        LevelFilter::INFO
    };
    // The kernel logs errors that it also returns, and that we then explain or overcome.
    let libraries = if is_verbose {
        LevelFilter::WARN
    } else {
        LevelFilter::OFF
    };
    tracing_subscriber::registry()
        .with(format)
        .with(
            Targets::new()
                .with_target("hydrant", own)
                .with_default(libraries),
        )
        .init();
    std::panic::set_hook(Box::new(|panic| {
        let location = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        tracing::error!(
            "a bug in Hydrant, at {location}: {}",
            panic.payload_as_str().unwrap_or_default()
        );
    }));
}

impl<S: Subscriber> Layer<S> for Format {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            Level::INFO => "info",
            _ => "debug",
        };
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = if field.name() == "message" {
                write!(line, "{value:?}")
            } else {
                write!(line, " {field}={value:?}")
            };
        });
        let message = printable_lines(&mask(&line));
        // Only a new message starts at the margin, whatever line breaks a name in this one has.
        let indented = || {
            message
                .trim_end()
                .replace("\n  ", "\n")
                .replace('\n', "\n  ")
                + "\n"
        };
        let line = match self {
            Self::Text if level == "info" => indented(),
            Self::Text => format!("{level}: {}", indented()),
            Self::Json => {
                format!(
                    "{}\n",
                    json!({"time": to_iso(now()), "level": level, "message": message.trim_end()})
                )
            }
        };
        // A closed standard error is no reason to stop ingesting.
        let _ = BARS.suspend(|| std::io::stderr().write_all(line.as_bytes()));
    }
}
