//! Input for the conformance kit.

use base64::prelude::{BASE64_STANDARD, Engine};
use hydrant_plugin::Result;
use hydrant_schema_registry::{Schema, SchemaType};
use prost_reflect::prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};

use crate::registered::RegisteredFile;

const TEXT: &str = r#"syntax = "proto3"; message Visit { int64 id = 1; string page = 2; map<string, double> marks = 3; }"#;

pub fn config() -> Result<Value> {
    let descriptors = BASE64_STANDARD.encode(visit()?.parent_pool().encode_to_vec());
    Ok(
        json!({"protoBytesDecoder": {"type": "inline", "descriptorString": descriptors, "protoMessageType": "Visit"}}),
    )
}

pub fn messages() -> Result<Vec<Vec<u8>>> {
    let visit = visit()?;
    let message = |id: u32| {
        let fields = json!({"id": id, "page": format!("page {}", id % 7), "marks": {"load": 0.5, "paint": id}});
        Ok(DynamicMessage::deserialize(visit.clone(), fields)?.encode_to_vec())
    };
    (0..20).map(message).collect()
}

fn visit() -> Result<MessageDescriptor> {
    let schema = Schema {
        schema_type: SchemaType::Protobuf,
        text: TEXT.into(),
        references: Vec::new(),
    };
    let (first, _) = RegisteredFile::compile(&schema)?
        .message_type(&[0])
        .map_err(hydrant_plugin::Error::stop)?;
    Ok(first)
}
