//! `hydrant plugins new`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hydrant_base::error::{Error, Result};
use hydrant_loader::scaffold::{self, Kind, Language};
use serde_json::json;

use crate::cli::Global;
use crate::cli::output::{print, print_json};

#[derive(Args)]
pub struct Arguments {
    /// The new project's folder, whose name becomes the type's
    dir: PathBuf,
    /// The language to write it in
    #[arg(long, default_value = "rust", value_parser = language_parser())]
    language: Language,
    /// Start an inputFormat, in Rust or C [default: a connector]
    #[arg(long)]
    format: bool,
    /// Use the SDK in this checkout of Hydrant [default: a copy inside the new project]
    #[arg(long, value_name = "PATH")]
    sdk: Option<PathBuf>,
}

fn language_parser() -> impl TypedValueParser<Value = Language> {
    PossibleValuesParser::new(["rust", "c", "go"]).map(|name| match name.as_str() {
        "c" => Language::C,
        "go" => Language::Go,
        _ => Language::Rust,
    })
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let folder = arguments.dir.display();
    let name = scaffold::type_name(&arguments.dir).map_err(|error| error.at(&folder))?;
    if crate::source::built_in_names().contains(&name)
        || hydrant_spec::built_in_formats().contains(&name.as_str())
    {
        return Err(Error::usage(format!(
            "\"{name}\" is a built-in type; name the folder otherwise"
        )));
    }
    let (kind, claim) = if arguments.format {
        (Kind::Format, "it withstands damaged input")
    } else {
        (Kind::Firehose, "it loses and repeats nothing")
    };
    scaffold::create(
        &arguments.dir,
        &name,
        arguments.language,
        kind,
        arguments.sdk.as_deref(),
    )
    .map_err(|error| error.at(&folder))?;
    if global.json {
        return print_json(&json!({"type": name, "folder": folder.to_string()}));
    }
    print(&format!(
        "Created the type \"{name}\" in {folder}/{}. In that folder:
  hydrant run spec.json     builds it and ingests through it
  hydrant plugins test .    checks that {claim}
  hydrant plugins add .     installs it",
        arguments.language.main_file()
    ))
}
