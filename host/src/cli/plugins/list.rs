//! `hydrant plugins list`.

use hydrant_base::error::Result;
use hydrant_loader::TypeKind;
use serde_json::json;

use super::describe::to_json;
use crate::cli::Global;
use crate::cli::output::{aligned, print, print_json};

pub fn run(global: &Global) -> Result<()> {
    let catalog = global.catalog()?;
    let listing = catalog.list();
    let built_in = catalog.built_in();
    if global.json {
        let types: Vec<_> = listing
            .types
            .iter()
            .map(|(name, provider)| to_json(name, provider))
            .collect();
        let skipped: Vec<_> = listing
            .skipped
            .iter()
            .map(|it| json!({"file": it.file.to_string_lossy(), "reason": it.reason}))
            .collect();
        return print_json(&json!({"builtIn": built_in, "types": types, "skipped": skipped}));
    }
    let mut rows: Vec<_> = built_in
        .iter()
        .map(|name| {
            vec![
                name.to_string(),
                TypeKind::Firehose.to_string(),
                "built in".into(),
                String::new(),
            ]
        })
        .collect();
    rows.extend(listing.types.iter().map(|(name, provider)| {
        vec![
            name.clone(),
            provider.kind().to_string(),
            format!("{} {}", provider.plugin, provider.version),
            provider.image.path.display().to_string(),
        ]
    }));
    print(&format!("Types\n{}", aligned(&rows)))?;
    if !listing.skipped.is_empty() {
        let rows: Vec<_> = listing
            .skipped
            .iter()
            .map(|it| vec![it.file.display().to_string(), it.reason.clone()])
            .collect();
        print(&format!("\nSkipped\n{}", aligned(&rows)))?;
    }
    Ok(())
}
