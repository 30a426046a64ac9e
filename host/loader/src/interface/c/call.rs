//! `hydrant_call`: one call into a plugin, with its request, its answer and its first failure.

use std::ffi::{CString, c_char};
use std::fmt::Display;

use hydrant_abi::format::{FileRef, OutputRef, Part};
use hydrant_abi::{Failure, remedy};
use serde_json::Value;

use super::batches::Batches;
use super::header::{Status, status};

pub type Result<T> = std::result::Result<T, Failure>;

const REMEDIES: [(Status, u32); 5] = [
    (status::STOP, remedy::STOP),
    (status::CONFIG, remedy::FIX_CONFIG),
    (status::RETRY, remedy::RETRY),
    (status::FENCED, remedy::FENCED),
    (status::UNSUPPORTED, remedy::UNSUPPORTED),
];

/// An unknown status counts as `STOP`.
pub fn failure(status: Status, message: impl Display) -> Failure {
    let known = REMEDIES.iter().find(|(known, _)| *known == status);
    Failure {
        remedy: known.map_or(remedy::STOP, |(_, remedy)| *remedy),
        message: message.to_string().into(),
    }
}

pub fn stop(message: impl Display) -> Failure {
    failure(status::STOP, message)
}

pub fn unsupported(name: &str) -> Failure {
    failure(status::UNSUPPORTED, format!("\"{name}\" is not supported"))
}

pub fn status_of(failure: &Failure) -> Status {
    let known = REMEDIES
        .iter()
        .find(|(_, remedy)| *remedy == failure.remedy);
    known.map_or(status::STOP, |(status, _)| *status)
}

/// What a call can reach beside its request and its answer.
pub enum Target<'a> {
    None,
    Fill(&'a mut Batches),
    Decode(OutputRef<'a>),
    Split(FileRef<'a>, Option<Part>),
}

pub struct Call<'a> {
    /// The plugin's function, as the header names it.
    function: &'static str,
    pub request: &'a Value,
    pub answer: Value,
    pub target: Target<'a>,
    failure: Option<Failure>,
    /// The strings that the plugin was given.
    lent: Vec<CString>,
}

impl<'a> Call<'a> {
    pub fn new(function: &'static str, request: &'a Value) -> Self {
        Self {
            function,
            request,
            answer: Value::Null,
            target: Target::None,
            failure: None,
            lent: Vec::new(),
        }
    }

    pub fn with_target(function: &'static str, target: Target<'a>) -> Self {
        Self {
            target,
            ..Self::new(function, &Value::Null)
        }
    }

    /// Keeps only the first failure, of which any later one is a consequence.
    pub fn fail(&mut self, failure: Failure) -> Status {
        status_of(self.failure.get_or_insert(failure))
    }

    /// The address is good until the call is dropped.
    pub fn lend(&mut self, text: CString) -> *const c_char {
        self.lent.push_mut(text).as_ptr()
    }

    /// Judges what the plugin's function returned. `OK` is always allowed.
    pub fn finish(&mut self, returned: Status, allowed: &[Status]) -> Result<Status> {
        let function = self.function;
        match self.failure.take() {
            Some(failure) => Err(failure),
            None if returned == status::OK || allowed.contains(&returned) => Ok(returned),
            None if returned < 0 => Err(failure(
                returned,
                format!("{function} failed with status {returned}, and gave no message"),
            )),
            None => Err(stop(format!(
                "{function} returned {returned}, which is no status that it may return"
            ))),
        }
    }

    /// Calls a function that gives only an answer, which is an empty object if it set nothing.
    pub fn answered(mut self, function: impl FnOnce(&mut Self) -> Status) -> Result<Value> {
        let returned = function(&mut self);
        self.finish(returned, &[])?;
        Ok(match self.answer {
            Value::Null => Value::Object(serde_json::Map::new()),
            answer => answer,
        })
    }
}
