//! Finds the plugin for an `inputFormat` that is not built in, and has it check its keys.

use std::sync::Arc;

use hydrant_base::error::Result;
use hydrant_base::text::printable;
use hydrant_config::{Findings, Node, Object};
use hydrant_formats::Format;
use hydrant_formats::arrow::Binary;
use hydrant_formats::json::Json;
use hydrant_loader::{Catalog, Configured, PluginFormat, Skipped, TypeKind};
use hydrant_spec::{FormatPlugins, built_in_formats};
use serde_json::Value;

pub struct InstalledFormats<'c> {
    pub catalog: &'c Catalog,
    /// If not, a format that is a crate is left unchecked.
    pub may_build: bool,
}

impl FormatPlugins for InstalledFormats<'_> {
    fn read(&self, kind: &Node<'_>, format: &mut Object<'_>) -> Option<Arc<dyn Format>> {
        let is_text = format.or("binaryAsString", false, Node::flag);
        let config = Value::Object(format.take_rest());
        let name = kind.name()?.to_ascii_lowercase();
        if !self.may_build && self.catalog.needs_build(&name) {
            kind.warn("its keys are not checked, because its project would have to be built; `hydrant sample` does that");
            return Some(Arc::new(Json::default()));
        }
        let provider = match self.catalog.resolve_as(&name, TypeKind::Format) {
            Ok(provider) => provider,
            Err(error) if self.catalog.knows(&name) => return kind.error(error),
            Err(_) => return self.refuse(kind),
        };
        let Configured {
            library, config, ..
        } = format
            .node
            .checked(provider.configure(&format.node.with_value(&config)))??;
        let binary = if is_text? {
            Binary::Utf8
        } else {
            Binary::Base64
        };
        Some(Arc::new(PluginFormat::new(
            library,
            &provider.info,
            config,
            binary,
        )))
    }
}

impl InstalledFormats<'_> {
    fn refuse<T>(&self, kind: &Node<'_>) -> Option<T> {
        let listing = self.catalog.list();
        let installed = listing
            .types
            .iter()
            .filter(|(_, it)| it.kind() == TypeKind::Format);
        let mut names = built_in_formats();
        names.extend(installed.map(|(name, _)| name.as_str()));
        for Skipped { file, reason } in listing
            .skipped
            .iter()
            .filter(|it| !self.catalog.is_registry(&it.file))
        {
            kind.warn(printable(&format!(
                "{} is skipped: {reason}",
                file.display()
            )));
        }
        kind.unsupported("input format", &names)
    }

    /// A format whose name is all that it needs.
    pub fn named(&self, name: &str) -> Result<Arc<dyn Format>> {
        let provider = self.catalog.resolve_as(name, TypeKind::Format)?;
        let (findings, config) = (Findings::new(name), Value::Object(Default::default()));
        let configured = provider.configure(&Node::new(&config, "", &findings))?;
        let Configured {
            library, config, ..
        } = findings.conclude(configured)?;
        Ok(Arc::new(PluginFormat::new(
            library,
            &provider.info,
            config,
            Binary::Base64,
        )))
    }
}
