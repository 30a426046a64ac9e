//! Follows a spec's paths through Arrow's structs, so that a struct need not become JSON only to be taken apart.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, make_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, FieldRef};

use crate::{FieldId, FieldNames};

/// What a path leads to, in each row.
pub struct Found {
    pub id: FieldId,
    pub field: FieldRef,
    pub array: ArrayRef,
}

/// All paths into a field. `None` if it has none, or if one leads through anything but structs.
pub fn follow_all(fields: &FieldNames, name: &str, root: &ArrayRef) -> Option<Vec<Found>> {
    let found = fields.paths_in(name).map(|(keys, id)| {
        let (field, array) = follow(root, keys)?;
        Some(Found { id, field, array })
    });
    found
        .collect::<Option<Vec<_>>>()
        .filter(|it| !it.is_empty())
}

fn follow(parent: &ArrayRef, keys: &[String]) -> Option<(FieldRef, ArrayRef)> {
    let (parent, (key, rest)) = (parent.as_struct_opt()?, keys.split_first()?);
    let Some((index, field)) = parent.fields().find(key) else {
        let field = Field::new(key, DataType::Int64, true);
        return Some((
            field.into(),
            std::sync::Arc::new(Int64Array::new_null(parent.len())),
        ));
    };
    let mut child = parent.column(index).clone();
    // Under a null, a member's slot may hold anything.
    let nulls = NullBuffer::union(parent.nulls(), child.nulls());
    if nulls.as_ref().map_or(0, NullBuffer::null_count) > child.null_count() {
        child = make_array(child.to_data().into_builder().nulls(nulls).build().ok()?);
    }
    match rest {
        [] => Some((field.clone(), child)),
        _ => follow(&child, rest),
    }
}

#[cfg(test)]
#[test]
fn a_member_of_a_null_struct_is_null_whatever_its_slot_holds() {
    use std::sync::Arc;
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![1, 2, 3]));
    let members = vec![Field::new("n", DataType::Int64, false)].into();
    let nulls = Some(vec![true, false, true].into());
    let parent = arrow_array::StructArray::new(members, vec![numbers], nulls);
    let parent: ArrayRef = Arc::new(parent.slice(1, 2));
    let found = |keys: &[&str]| {
        let (_, array) = follow(
            &parent,
            &Vec::from_iter(keys.iter().map(|it| it.to_string())),
        )?;
        Some(Vec::from_iter(
            array.as_primitive::<arrow_array::types::Int64Type>(),
        ))
    };
    assert_eq!(found(&["n"]), Some(vec![None, Some(3)]));
    assert_eq!(found(&["absent", "deeper"]), Some(vec![None, None]));
    assert_eq!(found(&["n", "deeper"]), None);
}
