//! Finds a message's type in what the spec gives.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use hydrant_plugin::{Error, Result};
use prost_reflect::{DescriptorPool, MessageDescriptor};
use url::Url;

pub fn read_file(location: &str) -> Result<DescriptorPool> {
    let path = match Url::parse(location) {
        Err(_) => PathBuf::from(location),
        Ok(url)
            if url.scheme() == "file"
                && let Ok(path) = url.to_file_path() =>
        {
            path
        }
        Ok(_) => {
            return Err(Error::config(
                "descriptor: it must be a path or a URL like file:///PATH; download it first",
            ));
        }
    };
    let pool = if path.extension().is_some_and(|it| it == "proto") {
        compile(&path)
    } else {
        read_set(&path)
    };
    pool.map_err(|error| Error::config(format!("descriptor: {}: {error}", path.display())))
}

pub fn read_base64(text: &str) -> Result<DescriptorPool> {
    let pool = || decode_set(&BASE64_STANDARD.decode(String::from_iter(text.split_whitespace()))?);
    pool().map_err(|error| Error::config(error).context("descriptorString"))
}

/// Its imports are looked for beside it.
fn compile(path: &Path) -> Result<DescriptorPool> {
    let path = path.canonicalize()?;
    let mut compiler = protox::Compiler::new(path.parent())?;
    // The debug form has the line and the column.
    compiler
        .open_file(&path)
        .map_err(|error| Error::stop(format!("{error:?}")))?;
    Ok(compiler.descriptor_pool())
}

fn read_set(path: &Path) -> Result<DescriptorPool> {
    decode_set(&std::fs::read(path)?)
}

/// Google's own types need not be in it.
fn decode_set(bytes: &[u8]) -> Result<DescriptorPool> {
    let mut pool = DescriptorPool::global();
    let decoded = pool.decode_file_descriptor_set(bytes);
    decoded.map_err(|error| {
        Error::stop(format!(
            "{error}; write it with protoc --include_imports --descriptor_set_out"
        ))
    })?;
    Ok(pool)
}

pub fn message_type(pool: &DescriptorPool, name: Option<&str>) -> Result<MessageDescriptor> {
    if let Some(found) =
        name.and_then(|name| pool.get_message_by_name(name.trim_start_matches('.')))
    {
        return Ok(found);
    }
    let own = Vec::from_iter(
        pool.all_messages()
            .filter(|it| it.package_name() != "google.protobuf" && !it.is_map_entry()),
    );
    let mut fitting = own.iter().filter(|it| match name {
        Some(name) => it.full_name().ends_with(&format!(".{name}")),
        None => it.parent_message().is_none(),
    });
    match (fitting.next(), fitting.next()) {
        (Some(only), None) => Ok(only.clone()),
        _ => Err(Error::config(format!(
            "protoMessageType: it must name one of {}",
            Vec::from_iter(own.iter().map(MessageDescriptor::full_name)).join(", ")
        ))),
    }
}
