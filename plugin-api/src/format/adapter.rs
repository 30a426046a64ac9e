//! Presents an author's format as the ABI's decoder.

use abi_stable::sabi_trait::TD_Opaque;
use abi_stable::std_types::{RSlice, RStr, RVec};
use hydrant_abi::Outcome;
use hydrant_abi::format::{self as abi, DecoderBox, FileRef, OutputRef};
use hydrant_abi::message::{Checked, Open, TypeCall, call};
use serde_json::Value;

use super::{Fields, File, Format, Messages, Output};
use crate::{Error, Result, guard};

pub fn open<F: Format>(request: Open) -> Result<DecoderBox> {
    let fields = Fields {
        read: request.fields,
        flattened: request.flattened,
    };
    let format = instance::<F>(&request.config, fields)?;
    Ok(DecoderBox::from_value(Adapter(Some(format)), TD_Opaque))
}

pub fn answer<F: Format>(name: &str, request: TypeCall) -> Result<Vec<u8>> {
    match name {
        call::CHECK => {
            instance::<F>(&request.config, Fields::default())?;
            Ok(serde_json::to_vec(&Checked::default())?)
        }
        call::EXAMPLES => Ok(serde_json::to_vec(&F::examples()?)?),
        _ => Err(Error::unsupported(name)),
    }
}

fn instance<F: Format>(config: &Value, fields: Fields) -> Result<F> {
    let config = serde_path_to_error::deserialize(config).map_err(Error::config)?;
    F::open(config, fields)
}

/// `None` only while it is dropped.
struct Adapter<F>(Option<F>);

impl<F> Adapter<F> {
    fn guarded<T>(&mut self, call: impl FnOnce(&mut F) -> Result<T>) -> Outcome<T> {
        guard::across_abi(|| call(self.0.as_mut().ok_or_else(|| Error::stop("it is closed"))?))
    }
}

impl<F: Format> abi::Decoder for Adapter<F> {
    fn decode(&mut self, messages: abi::Messages<'_>, output: OutputRef<'_>) -> Outcome<()> {
        self.guarded(|format| format.decode(Messages(messages), &mut Output(output)))
    }

    fn split(&mut self, host: FileRef<'_>, offset: u64) -> Outcome<abi::Part> {
        self.guarded(|format| {
            let mut file = File { host, offset };
            let part = format.split(&mut file)?;
            Ok(abi::Part {
                message: part.message.into(),
                records: part.records,
                end: file.offset,
            })
        })
    }

    fn call(&mut self, name: RStr<'_>, _: RSlice<'_, u8>) -> Outcome<RVec<u8>> {
        self.guarded(|_| Err(Error::unsupported(&name)))
    }
}

impl<F> Drop for Adapter<F> {
    fn drop(&mut self) {
        if let Err(panic) = guard::catch(|| self.0 = None) {
            tracing::error!("{panic}");
        }
    }
}
