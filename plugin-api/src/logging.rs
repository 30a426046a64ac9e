//! Forwards `tracing` events to the host. A library has its own statics, so the host's subscriber sees none.

use std::fmt::{Debug, Write};

use hydrant_abi::{Log, level};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

pub(crate) fn forward_to(log: Log, most_detailed: u32, plugin: &'static str) {
    let filter = if most_detailed >= level::DEBUG {
        LevelFilter::DEBUG
    } else {
        LevelFilter::INFO
    };
    let subscriber = tracing_subscriber::registry()
        .with(filter)
        .with(Forwarder { log, plugin });
    // A plugin that has set a subscriber of its own keeps it.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

struct Forwarder {
    log: Log,
    plugin: &'static str,
}

impl<S: Subscriber> Layer<S> for Forwarder {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = match *event.metadata().level() {
            Level::ERROR => level::ERROR,
            Level::WARN => level::WARN,
            Level::INFO => level::INFO,
            _ => level::DEBUG,
        };
        let mut line = Line(String::new());
        event.record(&mut line);
        (self.log.line)(level, self.plugin.into(), line.0.trim_start().into());
    }
}

struct Line(String);

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let _ = match field.name() {
            "message" => write!(self.0, " {value:?}"),
            name => write!(self.0, " {name}={value:?}"),
        };
    }
}
