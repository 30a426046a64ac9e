//! Reads `tuningConfig.tiers`.

use hydrant_base::text::suggestion;
use hydrant_config::Node;
use hydrant_values::time::{DAY, Granularity};

use super::{DataSchema, Tier, data_schema};

/// Youngest first.
pub fn read(list: &Node<'_>, schema: &DataSchema) -> Option<Vec<Tier>> {
    let mut tiers = list.each(|node| read_tier(node, schema))?;
    if !tiers.is_empty() && !schema.granularity.rollup {
        return list.error("a tier merges rows, so it needs granularitySpec.rollup");
    }
    tiers.sort_by_key(|tier| tier.after);
    let mut finer = schema.granularity.query;
    for coarser in tiers.iter().filter_map(|tier| tier.query_granularity) {
        if !is_made_of(coarser, finer) {
            return list.error(format!(
                "the buckets of {coarser} do not consist of whole ones of {finer}, which younger rows have"
            ));
        }
        finer = coarser;
    }
    Some(tiers)
}

fn read_tier(node: &Node<'_>, schema: &DataSchema) -> Option<Tier> {
    let tier = node.object()?;
    let after = tier.require("after").and_then(|it| it.period());
    let query_granularity = tier.or("queryGranularity", None, |it| {
        data_schema::read_granularity(it).map(Some)
    });
    let dropped = tier.or("dropDimensions", Vec::new(), |list| {
        list.each(|it| read_dimension(it, schema))
    });
    let (query_granularity, dropped) = (query_granularity?, dropped?);
    if query_granularity.is_none() && dropped.is_empty() {
        return node.error("give queryGranularity, dropDimensions or both");
    }
    Some(Tier {
        after: after?.about(),
        query_granularity,
        drop_dimensions: dropped.into_iter().collect(),
    })
}

fn read_dimension(node: &Node<'_>, schema: &DataSchema) -> Option<String> {
    let name = node.name()?;
    let known = || schema.dimensions.iter().map(|it| it.name.as_str());
    if schema.discovery.is_none() && !known().any(|it| it == name) {
        let hint = suggestion(name, known());
        return node.error(format!("\"{name}\" is no dimension{hint}"));
    }
    Some(name.into())
}

/// Tries over two years meet months of every length, and both summer and winter time.
fn is_made_of(coarser: Granularity, finer: Granularity) -> bool {
    let tries = (0..48).map(|step| (20_000 + step * 17) * DAY + step * 1_234_567);
    let mut starts = tries.map(|time| coarser.bucket(time).start);
    coarser == Granularity::All || starts.all(|start| finer.bucket(start).start == start)
}
