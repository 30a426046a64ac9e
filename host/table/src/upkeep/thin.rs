//! Brings old segments to the tiers that their age calls for.

use std::collections::BTreeMap;

use hydrant_base::error::Result;
use hydrant_engine::Rows;
use hydrant_values::columns::Column;
use hydrant_values::time;

use super::swap::{Swap, swap_files};
use crate::data::rewrite::{Rewriter, Shape};
use crate::{Detail, Inventory, LiveFile, MergeLimits, Table, repair};

/// The tiers are those of all the table's sources. Late rows in an old segment are thinned in their turn.
pub fn thin(table: &Table, inventory: &mut Inventory, limits: MergeLimits<'_>) -> Result<()> {
    let snapshot = table.snapshot()?;
    let tiers = Vec::from_iter(
        snapshot
            .sources()?
            .into_values()
            .flat_map(|it| it.settings.tiers),
    );
    if tiers.is_empty() {
        return Ok(());
    }
    inventory.catch_up(table, &snapshot)?;
    let (definition, now) = (snapshot.definition()?, time::now());
    let mut due = BTreeMap::<_, (Detail, Vec<LiveFile>)>::new();
    for (segment, file) in inventory
        .files()
        .filter_map(|file| Some((file.segment()?, file)))
    {
        let age = now.saturating_sub(definition.segment_granularity.bucket(segment).end);
        let (held, reached) = (
            file.add.detail(),
            tiers.iter().filter(|tier| tier.after <= age),
        );
        let wanted = reached.fold(held.clone(), |it, tier| {
            it.and(&tier.detail, &definition, segment)
        });
        if wanted != held {
            let key = (segment, file.add.detail_tag().map(String::from));
            due.entry(key)
                .or_insert((wanted, Vec::new()))
                .1
                .push(file.clone());
        }
    }
    for (detail, mut files) in due.into_values() {
        let rewriter = Rewriter::new(table, &snapshot, limits)?;
        while !files.is_empty() && !repair::is_under_way(table)? {
            let count = rewriter.stored.files_per_merge(&Vec::from_iter(&files));
            let inputs = Vec::from_iter(files.drain(..count));
            let edit = |rows: &mut Rows<'static>| Ok(reduce(rows, &detail, &rewriter.stored));
            let mut outputs = rewriter.merge_edited(&inputs, &edit, 0)?;
            outputs
                .iter_mut()
                .for_each(|output| output.add.set_detail(&detail));
            swap_files(table, inventory, &inputs, Swap::ThinnedInto(&outputs))?;
        }
    }
    Ok(())
}

/// It drops no row.
fn reduce(rows: &mut Rows<'_>, detail: &Detail, shape: &Shape) -> Vec<u32> {
    let mut bucket = 0..0;
    for time in &mut rows.times {
        if !bucket.contains(time) {
            bucket = detail.bucket(&shape.definition, *time);
        }
        *time = bucket.start.max(time::STORABLE.start);
    }
    for (column, cells) in shape.dimensions().iter().zip(&mut rows.dimensions) {
        if detail.drop_dimensions.contains(&column.name) {
            *cells = Column::Absent;
        }
    }
    Vec::new()
}
