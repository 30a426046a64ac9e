//! Writes samples in Prometheus's text format.

use std::fmt;

use hydrant_loader::Series;
use prometheus_client::collector::Collector;
pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

/// The present value of one series.
pub struct Sample {
    pub series: Series,
    pub help: &'static str,
    pub value: f64,
}

impl Sample {
    pub fn with_label(mut self, name: &str, value: &str) -> Self {
        self.series.labels.push(Series::label(name, value));
        self
    }
}

/// In the order of their series. Plugins name their metrics as they run, so none is registered beforehand.
struct Samples(Vec<Sample>);

pub fn render(mut samples: Vec<Sample>) -> Result<String, fmt::Error> {
    samples.sort_by(|a, b| a.series.cmp(&b.series));
    let mut registry = Registry::with_prefix("hydrant");
    registry.register_collector(Box::new(Samples(samples)));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry)?;
    Ok(text)
}

impl Collector for Samples {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for family in self.0.chunk_by(|a, b| a.series.name == b.series.name) {
            let (name, kind) = name_and_type(&family[0].series);
            let mut family_encoder = encoder.encode_descriptor(name, family[0].help, None, kind)?;
            for Sample { series, value, .. } in family {
                // In this format, the line of a counter is written like that of a gauge.
                let mut line = family_encoder.encode_family(&series.labels)?;
                let whole = *value as i64;
                if whole as f64 == *value {
                    line.encode_gauge(&whole)?;
                } else {
                    line.encode_gauge(value)?;
                }
            }
        }
        Ok(())
    }
}

/// The encoder adds `_total` to the name of a counter. One that a plugin has named otherwise keeps its name by going
/// without a type.
fn name_and_type(series: &Series) -> (&str, MetricType) {
    if !series.is_counter {
        return (&series.name, MetricType::Gauge);
    }
    match series.name.strip_suffix("_total") {
        Some(stem) => (stem, MetricType::Counter),
        None => (&series.name, MetricType::Unknown),
    }
}

impl fmt::Debug for Samples {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} samples", self.0.len())
    }
}

#[cfg(test)]
#[test]
fn every_series_keeps_its_name_labels_and_value() {
    let sample = |name: &str, is_counter, label: &str, value| {
        let series = Series {
            name: name.into(),
            is_counter,
            labels: Vec::new(),
        };
        Sample {
            series,
            help: "Help.",
            value,
        }
        .with_label("l", label)
    };
    let text = render(vec![
        sample("sent_total", true, "b", 3.0),
        sample("lag", false, "a \"b\"\\\n", -0.25),
        sample("polls", true, "a", 7.0),
        sample("sent_total", true, "a", 1.5),
    ]);
    let expected = r#"# HELP hydrant_lag Help.
# TYPE hydrant_lag gauge
hydrant_lag{l="a \"b\"\\\n"} -0.25
# HELP hydrant_polls Help.
# TYPE hydrant_polls untyped
hydrant_polls{l="a"} 7
# HELP hydrant_sent_total Help.
# TYPE hydrant_sent_total counter
hydrant_sent_total{l="a"} 1.5
hydrant_sent_total{l="b"} 3
"#;
    assert_eq!(text.unwrap(), expected);
}
