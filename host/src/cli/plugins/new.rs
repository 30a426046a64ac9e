//! `hydrant plugins new`.

use std::path::PathBuf;

use clap::Args;
use hydrant_base::error::{Error, Result};
use hydrant_loader::scaffold;
use serde_json::json;

use crate::cli::Global;
use crate::cli::output::{print, print_json};

#[derive(Args)]
pub struct Arguments {
    /// The new crate's folder, whose name becomes the type's
    dir: PathBuf,
    /// Use the SDK in this checkout of Hydrant [default: a copy inside the new crate]
    #[arg(long, value_name = "PATH")]
    sdk: Option<PathBuf>,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let folder = arguments.dir.display();
    let name = scaffold::type_name(&arguments.dir).map_err(|error| error.at(&folder))?;
    if crate::source::built_in_names().contains(&name) {
        return Err(Error::usage(format!(
            "\"{name}\" is a built-in type; name the folder otherwise"
        )));
    }
    scaffold::create(&arguments.dir, &name, arguments.sdk.as_deref())
        .map_err(|error| error.at(&folder))?;
    if global.json {
        return print_json(&json!({"type": name, "folder": folder.to_string()}));
    }
    print(&format!(
        "Created the type \"{name}\" in {folder}/src/lib.rs. In that folder:
  hydrant run spec.json     builds it and ingests through it
  hydrant plugins test .    checks that it loses and repeats nothing
  hydrant plugins add .     installs it"
    ))
}
