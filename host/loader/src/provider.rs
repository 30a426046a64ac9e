//! The types that a library provides, and whether this host can use them.

use std::fmt;
use std::sync::Arc;

use hydrant_abi::message::{self, Manifest, TypeInfo, capability};
use hydrant_base::error::{Error, Result};
use hydrant_base::text::printable;

use super::Image;
use super::probe::{self, CachedFailures};

const CAPABILITIES: [&str; 2] = [capability::SPOOL, capability::EXCLUSIVE_KEYS];

/// One type of one library that has passed its probe.
#[derive(Clone)]
pub struct Provider {
    pub image: Arc<Image>,
    pub plugin: String,
    pub version: String,
    pub info: TypeInfo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    Firehose,
    Format,
}

impl fmt::Display for TypeKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Firehose => "source",
            Self::Format => "format",
        })
    }
}

impl Provider {
    /// One type of an image. With no name, the image must have only one.
    pub(crate) fn named(image: Image, name: Option<&str>) -> Result<Self> {
        let mut providers = Self::all(image, CachedFailures::Retry)?;
        let names = providers
            .iter()
            .map(|(name, _)| name.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        providers.retain(|(provided, _)| name.is_none_or(|name| name == provided));
        match (providers.pop(), name) {
            (Some((_, provider)), _) if providers.is_empty() => provider,
            (_, Some(name)) => Err(Error::usage(format!(
                "it has no single type \"{name}\"; its types are {names}"
            ))),
            (_, None) => Err(Error::usage(format!(
                "name one of its types with --type: {names}"
            ))),
        }
    }

    /// Each of an image's types by name, or why this host cannot use it.
    pub(crate) fn all(
        image: Image,
        cached_failures: CachedFailures,
    ) -> Result<Vec<(String, Result<Self>)>> {
        let Manifest {
            name: plugin,
            version,
            types,
            ..
        } = probe::manifest(&image, cached_failures)?;
        let image = Arc::new(image);
        let provider = |info: TypeInfo| {
            check_usable(&info)?;
            Ok(Self {
                image: image.clone(),
                plugin: plugin.clone(),
                version: version.clone(),
                info,
            })
        };
        Ok(types
            .into_iter()
            .map(|info| (info.name.clone(), provider(info)))
            .collect())
    }

    pub fn kind(&self) -> TypeKind {
        if self.info.kind == message::FORMAT {
            TypeKind::Format
        } else {
            TypeKind::Firehose
        }
    }

    /// `None` if it is not like 1.2.3.
    pub(crate) fn semantic_version(&self) -> Option<semver::Version> {
        self.version.parse().ok()
    }

    pub fn requires(&self, capability: &str) -> bool {
        self.info
            .requires
            .iter()
            .any(|required| required == capability)
    }
}

fn check_usable(info: &TypeInfo) -> Result<()> {
    let name = printable(&info.name);
    if name.is_empty()
        || !name
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.'))
    {
        return Err(Error::failed(format!(
            "\"{name}\" is no name for a type; use a-z, 0-9, -, _ and ."
        )));
    }
    if ![message::FIREHOSE, message::FORMAT].contains(&info.kind.as_str()) {
        return Err(Error::failed(format!(
            "\"{name}\" is a {}, which this host cannot use; upgrade Hydrant",
            info.kind
        )));
    }
    match info
        .requires
        .iter()
        .find(|required| !CAPABILITIES.contains(&required.as_str()))
    {
        Some(unknown) => Err(Error::failed(format!(
            "\"{name}\" requires \"{unknown}\", which this host lacks; upgrade Hydrant"
        ))),
        None => Ok(()),
    }
}
