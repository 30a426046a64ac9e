//! A `.proto` text from a registry, and the indexes by which a message names one of its types.

use std::collections::HashMap;

use hydrant_plugin::{Error, Result};
use hydrant_schema_registry::{Schema, Unusable};
use prost_reflect::prost::encoding::decode_varint;
use prost_reflect::{FileDescriptor, MessageDescriptor};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};

const FILE_NAME: &str = "registered schema";

/// The imports that a registry takes for granted, beside those under `google/protobuf`.
const BUILT_IN: [(&str, &str); 4] = [
    (
        "confluent/meta.proto",
        r#"package confluent; import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "google/type/date.proto",
        "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
    ),
    (
        "google/type/timeofday.proto",
        "package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];

pub struct RegisteredFile {
    file: FileDescriptor,
    /// Indexes count the messages that the text spells out, and a registry may do that for a map's entries.
    spells_map_entries: bool,
}

impl RegisteredFile {
    pub fn compile(schema: &Schema) -> Result<Self> {
        let built_in =
            BUILT_IN.map(|(name, text)| (name.to_owned(), format!("syntax = \"proto3\"; {text}")));
        let mut texts = HashMap::from(built_in);
        texts.extend(
            schema
                .references
                .iter()
                .cloned()
                .chain([(FILE_NAME.into(), schema.text.clone())]),
        );
        let mut resolver = ChainFileResolver::new();
        resolver.add(GoogleFileResolver::new());
        resolver.add(Texts(texts));
        let mut compiler = protox::Compiler::with_file_resolver(resolver);
        compiler
            .open_file(FILE_NAME)
            .map_err(|error| Error::stop(format!("{error:?}")))?;
        let file = compiler.descriptor_pool().get_file_by_name(FILE_NAME);
        Ok(Self {
            file: file.ok_or_else(|| Error::stop("it is empty"))?,
            spells_map_entries: schema.text.contains("map_entry"),
        })
    }

    /// Reads a count and that many indexes, each into the messages within the last. A count of zero stands for the
    /// first message. It returns the bytes after them too.
    pub fn message_type<'m>(
        &self,
        mut bytes: &'m [u8],
    ) -> std::result::Result<(MessageDescriptor, &'m [u8]), Unusable> {
        let mut next = || {
            let zigzag = decode_varint(&mut bytes)
                .ok()
                .filter(|number| number % 2 == 0);
            zigzag
                .map(|number| (number / 2) as usize)
                .ok_or("its message indexes cannot be read")
        };
        let missing = "its schema has no message at its indexes";
        let count = next()?;
        let first = if count == 0 { 0 } else { next()? };
        let mut found = self.file.messages().nth(first).ok_or(missing)?;
        for _ in 1..count {
            let inner = found
                .child_messages()
                .filter(|it| self.spells_map_entries || !it.is_map_entry())
                .nth(next()?);
            found = inner.ok_or(missing)?;
        }
        Ok((found, bytes))
    }
}

/// By the names that imports use.
struct Texts(HashMap<String, String>);

impl FileResolver for Texts {
    fn open_file(&self, name: &str) -> std::result::Result<File, protox::Error> {
        File::from_source(
            name,
            self.0
                .get(name)
                .ok_or_else(|| protox::Error::file_not_found(name))?,
        )
    }
}
