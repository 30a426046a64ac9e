//! `hydrant rejects`.

use std::path::PathBuf;

use clap::Args;

use super::output::{print, print_json};
use super::{Global, open_table};
use crate::error::Result;
use crate::row::Stored;
use crate::text::counted;

#[derive(Args)]
pub struct Arguments {
    /// The table's folder: DATA_DIR/DATA_SOURCE
    table: PathBuf,
}

pub fn run(arguments: &Arguments, global: &Global) -> Result<()> {
    let table = open_table(&arguments.table)?;
    let (mut count, mut partial) = (0, 0);
    table.for_each_reject(&*table.head()?, |reject| {
        count += 1;
        partial += u64::from(reject.stored == Stored::Partial);
        if global.json { print_json(&reject) } else { print(&reject.describe()) }
    })?;
    match count {
        _ if global.json => Ok(()),
        0 => print("No record was rejected."),
        _ => {
            print(&format!("{}, {partial} of them stored in part. --json prints each whole.", counted(count, "reject")))
        }
    }
}
