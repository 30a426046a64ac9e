//! The two structs of Arrow's C Data Interface. Arrow's own importer takes their pointers and counts on trust, and
//! panics on a NULL, so a plugin's are walked first. Their content is validated after the import.

use std::ffi::c_void;

use super::pointers::{Checked, Text, check_span, required, slice};

/// Ends the walk of a cycle, and is deeper than any real record.
const MAX_DEPTH: usize = 64;

#[repr(C)]
pub struct Schema<'a> {
    pub format: Text<'a>,
    pub name: Text<'a>,
    pub metadata: *const c_void,
    pub flags: i64,
    pub n_children: i64,
    pub children: *const Option<&'a Self>,
    pub dictionary: Option<&'a Self>,
    pub release: *const c_void,
    pub private_data: *const c_void,
}

#[repr(C)]
pub struct Array<'a> {
    pub length: i64,
    pub null_count: i64,
    pub offset: i64,
    pub n_buffers: i64,
    pub n_children: i64,
    pub buffers: *const *const c_void,
    pub children: *const Option<&'a Self>,
    pub dictionary: Option<&'a Self>,
    pub release: *const c_void,
    pub private_data: *const c_void,
}

/// # Safety
///
/// Each list of children must be NULL or as long as its count says.
pub unsafe fn check(schema: &Schema<'_>, array: &Array<'_>, depth: usize) -> Checked<()> {
    if depth > MAX_DEPTH {
        return Err(format!("the columns are nested over {MAX_DEPTH} deep"));
    }
    let format = schema.format.exact("the schema's format")?;
    if schema.name.lossy().is_some() {
        schema.name.exact("a field's name")?;
    }
    if array.length < 0 || array.offset < 0 {
        return Err(format!(
            "an array of \"{format}\" has a negative length or offset"
        ));
    }
    if array.n_buffers != 0 {
        check_span(
            array.buffers,
            array.n_buffers as usize,
            "an array's list of buffers",
        )?;
    }
    // SAFETY: as this function requires.
    let (fields, columns) = unsafe {
        (
            slice(
                schema.children,
                schema.n_children as usize,
                "the schema's list of children",
            )?,
            slice(
                array.children,
                array.n_children as usize,
                "an array's list of children",
            )?,
        )
    };
    if fields.len() != columns.len() || schema.dictionary.is_some() != array.dictionary.is_some() {
        return Err(format!(
            "the schema and the array of \"{format}\" differ in their children or dictionary"
        ));
    }
    let children = fields.iter().copied().zip(columns.iter().copied());
    let dictionary = schema
        .dictionary
        .map(|values| (Some(values), array.dictionary));
    children.chain(dictionary).try_for_each(|(field, column)| {
        // SAFETY: as this function requires.
        unsafe {
            check(
                required(field, "a field")?,
                required(column, "a column")?,
                depth + 1,
            )
        }
    })
}
