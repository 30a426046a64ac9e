//! The kit's side of a format: good input, and a child that cuts and decodes it as a job would.

mod child;
mod damage;
mod wire;

pub use child::{decode, split};
pub use damage::{Damaged, damaged, truncated};
use hydrant_abi::message::Files;
use hydrant_formats::frame::ReadPosition;
pub use wire::{Decoded, Instance, Opening, Part, SplitReply};

use super::process::ChildProcess;
use super::source::TestSource;
use super::wire::{RecordBytes, Request};
use super::{CheckResult, Explain, Kit, skip};

/// `None` is all fields.
pub type Fields = Option<Vec<String>>;

/// A format, its examples and a process to run it in, for one check.
pub struct FormatTrial {
    process: ChildProcess,
    type_name: String,
    source: TestSource,
    pub files: Files,
    /// Messages or, for [`Files::Split`], whole files. There is at least one.
    pub examples: Vec<RecordBytes>,
}

impl FormatTrial {
    pub fn new(kit: &Kit<'_>) -> CheckResult<Self> {
        kit.require_no_obstacle()?;
        let info = &kit.provider.info;
        let source = TestSource::new(kit)?;
        let mut process = ChildProcess::start(kit)?;
        let examples = if !kit.settings.inputs.is_empty() {
            given_examples(&kit.settings.inputs, info.files)
        } else if kit.settings.config.is_some() {
            return skip("pass --input with files that --config reads");
        } else {
            process.call(&Request::Examples {
                type_name: info.name.clone(),
                config: source.config.clone(),
            })?
        };
        if examples.is_empty() {
            return skip("it needs input: implement `examples`, or pass --input");
        }
        Ok(Self {
            process,
            type_name: info.name.clone(),
            source,
            files: info.files,
            examples,
        })
    }

    fn opening(&self, fields: &Fields) -> Opening {
        Opening {
            type_name: self.type_name.clone(),
            config: self.source.config.clone(),
            fields: fields.clone(),
        }
    }

    /// Cuts a file from its start or, as a later run would, from the end of a part.
    pub fn split(
        &mut self,
        file: &RecordBytes,
        fields: &Fields,
        from: Option<ReadPosition>,
    ) -> CheckResult<SplitReply> {
        self.process.call(&Request::Split {
            opening: self.opening(fields),
            file: file.clone(),
            from,
        })
    }

    /// The parts of a file that is good.
    pub fn parts(
        &mut self,
        file: &RecordBytes,
        fields: &Fields,
        from: Option<ReadPosition>,
    ) -> CheckResult<Vec<Part>> {
        let SplitReply { parts, error } = self.split(file, fields, from)?;
        error.map_or(Ok(parts), |error| Err(error.into()))
    }

    /// What a job that reads the examples gives to `decode`.
    pub fn messages(&mut self, fields: &Fields) -> CheckResult<Vec<RecordBytes>> {
        if self.files != Files::Split {
            return Ok(self.examples.clone());
        }
        let mut messages = Vec::new();
        for (number, file) in (1..).zip(self.examples.clone()) {
            let parts = self
                .parts(&file, fields, None)
                .explain(format!("example {number}"))?;
            messages.extend(parts.into_iter().map(|part| part.message));
        }
        Ok(messages)
    }

    /// One that takes these batches of [`Self::messages`] in turn.
    pub fn instance(&self, batches: Vec<Vec<RecordBytes>>, fields: &Fields) -> Instance {
        Instance {
            opening: self.opening(fields),
            are_parts: self.files == Files::Split,
            batches,
        }
    }

    /// Runs each on a thread of its own. Each answers for all its messages, in order.
    pub fn run_at_once(&mut self, instances: Vec<Instance>) -> CheckResult<Vec<Vec<Decoded>>> {
        self.process.call(&Request::Decode { instances })
    }

    pub fn run(&mut self, instance: Instance) -> CheckResult<Vec<Decoded>> {
        Ok(self.run_at_once(vec![instance])?.concat())
    }

    /// As one batch, by a new instance.
    pub fn decode(
        &mut self,
        messages: &[RecordBytes],
        fields: &Fields,
    ) -> CheckResult<Vec<Decoded>> {
        self.run(self.instance(vec![messages.into()], fields))
    }

    pub fn exit(self) {
        self.process.exit();
    }
}

fn given_examples(inputs: &[Vec<u8>], files: Files) -> Vec<RecordBytes> {
    if files != Files::Lines {
        return inputs.iter().map(RecordBytes::new).collect();
    }
    let lines = inputs
        .iter()
        .flat_map(|input| input.split(|byte| b"\r\n".contains(byte)));
    lines
        .filter(|line| !line.trim_ascii().is_empty())
        .map(RecordBytes::new)
        .collect()
}
