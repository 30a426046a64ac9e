//! `hydrant plugins remove`.

use hydrant_base::error::{Error, Result};
use hydrant_base::text::printable;
use hydrant_loader::install::remove;
use serde_json::json;

use crate::cli::Global;
use crate::cli::output::{print, print_json};

pub fn run(name: &str, global: &Global) -> Result<()> {
    let Some(removed) = remove(name)? else {
        let listing = global.catalog()?.list();
        let elsewhere = listing
            .types
            .iter()
            .find(|(type_name, it)| *type_name == name || it.plugin == name);
        return Err(Error::usage(printable(&match elsewhere {
            Some((_, it)) => format!(
                "\"{name}\" was not installed by `plugins add`; delete {} yourself",
                it.image.path.display()
            ),
            None => format!(
                "no installed plugin is named \"{name}\" or provides it; `hydrant plugins list` shows them"
            ),
        })));
    };
    let (file, types) = (&removed.file, removed.type_names());
    let (plugin, version) = removed.plugin().unzip();
    if global.json {
        return print_json(
            &json!({"file": file.to_string_lossy(), "types": types, "plugin": plugin, "version": version}),
        );
    }
    print(&printable(&match removed.plugin() {
        Some((plugin, version)) => format!(
            "Removed {plugin} {version}, which provided: {}",
            types.join(", ")
        ),
        None => format!("Removed {}", file.display()),
    }))
}
