//! Hands a decoder's results to the host.

#![allow(unsafe_code)]

use std::fmt::Display;

use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::{DataType, Field, Schema};
use hydrant_abi::format::{Columns, OutputRef};

use crate::{Error, Result};

/// Takes the results of [`Format::decode`](super::Format::decode). Pass its errors on with `?`.
pub struct Output<'a>(pub(super) OutputRef<'a>);

impl Output<'_> {
    /// Hands over records. `messages` has, for each row, the index of the message that it came from.
    ///
    /// Call it any number of times, each with any columns. Those that the spec does not read are ignored.
    pub fn records(&mut self, records: RecordBatch, messages: &[u32]) -> Result<()> {
        let (mut array, schema) = arrow_array::ffi::to_ffi(&StructArray::from(records).to_data())?;
        let columns = Columns {
            schema: (&raw const schema).cast(),
            array: (&raw mut array).cast(),
            messages: messages.into(),
        };
        // SAFETY: Arrow has just exported both, and they outlive the call.
        let taken = unsafe { self.0.columns(columns) };
        taken.into_result().map_err(Error::from_abi)
    }

    /// Names fields that the records have and that are not decoded. The host suggests them for a name that a spec
    /// has misspelt.
    pub fn skipped_fields(
        &mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<()> {
        let fields = names
            .into_iter()
            .map(|name| Field::new(name, DataType::Null, true));
        self.records(
            RecordBatch::new_empty(Schema::new(Vec::from_iter(fields)).into()),
            &[],
        )
    }

    /// Makes a message a reject, which keeps its bytes and this reason. It must give no record.
    pub fn reject(&mut self, message: u32, reason: impl Display) -> Result<()> {
        let taken = self.0.reject(message, reason.to_string().as_str().into());
        taken.into_result().map_err(Error::from_abi)
    }
}
