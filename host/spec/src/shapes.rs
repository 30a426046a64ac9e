//! The shapes of a spec file: one job, a list of them, or a Tranquility server's config.

use std::collections::HashSet;

use hydrant_config::Node;
use serde_json::json;

use super::{FormatPlugins, Job, job};

const TRANQUILITY_PORT: i64 = 8200;
const TLS_REMEDY: &str = "let a proxy end TLS before http.port, which is on loopback";

pub fn read(root: &Node<'_>, file: &str, plugins: &dyn FormatPlugins) -> Option<Vec<Job>> {
    let jobs = if root.value.is_array() {
        root.each(|node| job::read(node, file, None, plugins))?
    } else if root.value.get("dataSources").is_some() {
        read_tranquility(root, file, plugins)?
    } else {
        vec![job::read(root, file, None, plugins)?]
    };
    let mut seen = HashSet::new();
    match jobs
        .iter()
        .filter(|job| !job.schema.data_source.is_empty())
        .find(|job| !seen.insert((&job.schema.data_source, &job.source.id)))
    {
        Some(twice) => root.error(format!(
            "two jobs write \"{}\" as the source \"{}\"; give each its own ioConfig.id",
            twice.schema.data_source, twice.source.id
        )),
        None if jobs.is_empty() => root.error("it holds no job"),
        None => Some(jobs),
    }
}

/// Its other properties say how to find a Druid cluster.
fn read_tranquility(root: &Node<'_>, file: &str, plugins: &dyn FormatPlugins) -> Option<Vec<Job>> {
    let config = root.object()?;
    let port = config.or("properties", TRANQUILITY_PORT, |node| {
        let mut properties = node.object()?;
        properties.take_rest();
        let has_plain = properties.or("http.port.enable", true, |node| {
            if node.flag()? {
                Some(true)
            } else {
                node.error(format!(
                    "plain HTTP is all that is served; {TLS_REMEDY}, and remove this key"
                ))
            }
        });
        properties.or("https.port.enable", (), |node| {
            if node.flag()? {
                node.warn(format!("no HTTPS port is opened; {TLS_REMEDY}"));
            }
            Some(())
        })?;
        has_plain.and(properties.or("http.port", TRANQUILITY_PORT, Node::integer))
    });
    let server = job::Server {
        receiver: json!({"type": "receiver", "listen": format!("127.0.0.1:{}", port?)}),
        lookups: config.get("lookups"),
    };
    let sources = config.require("dataSources")?;
    let entries = match sources.value.as_object() {
        Some(by_name) => by_name
            .iter()
            .map(|(name, entry)| sources.child(name, entry))
            .collect(),
        None => sources.items()?,
    };
    entries
        .iter()
        .map(|entry| job::read(entry, file, Some(&server), plugins))
        .collect::<Vec<_>>()
        .into_iter()
        .collect()
}
