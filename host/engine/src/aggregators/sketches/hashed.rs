//! The bytes that are hashed for a value. They are Druid's, so that a union with its images counts nothing twice.

use hydrant_values::value::Cell;

use super::Items;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextEncoding {
    Utf8,
    Utf16Le,
}

/// As DataSketches' aggregators in Druid: 5, 5.0 and "5" are three values, and an empty text is none.
#[inline]
pub fn write_typed(
    cell: Cell<'_>,
    encoding: TextEncoding,
    items: &mut Items,
) -> Result<(), String> {
    match cell {
        Cell::Null => {}
        // Druid would round such an integer to a double, which makes one of neighbouring ids.
        Cell::Text(text) | Cell::Huge(text) => write_text(text, encoding, items),
        Cell::Long(number) => items.push_value(&number.to_le_bytes()),
        Cell::Double(number) if number.is_nan() => items.push_value(&f64::NAN.to_le_bytes()),
        // Adding zero makes one value of 0.0 and -0.0.
        Cell::Double(number) => items.push_value(&(number + 0.0).to_le_bytes()),
        Cell::Bool(_) | Cell::Nested(_) | Cell::List(_) => {
            let unfit = || "is no text, number or list of those".to_owned();
            cell.check_length().map_err(|_| TOO_LONG)?;
            for value in cell.items().ok_or_else(unfit)? {
                if matches!(value.cell(), Cell::Nested(_) | Cell::List(_)) {
                    return Err(unfit());
                }
                write_text(&value.cell().text().unwrap_or_default(), encoding, items);
            }
        }
    }
    Ok(())
}

const TOO_LONG: &str = "has more than the limit of 100,000 values";

#[inline]
fn write_text(text: &str, encoding: TextEncoding, items: &mut Items) {
    match encoding {
        _ if text.is_empty() => {}
        TextEncoding::Utf8 => items.push_value(text.as_bytes()),
        TextEncoding::Utf16Le if text.is_ascii() => items.write_value(|bytes| {
            bytes.extend(text.bytes().flat_map(|byte| [byte, 0]));
        }),
        TextEncoding::Utf16Le => items.write_value(|bytes| {
            bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        }),
    }
}

/// As `hyperUnique` and `cardinality`: each value counts as its text, and so does an empty one.
pub fn write_as_text(cell: Cell<'_>, items: &mut Items) -> Result<(), String> {
    for_each_text(cell, |text| items.push_value(text.as_bytes()))
}

/// One value for all the cells together. The order within a list does not matter.
pub fn write_as_row(cells: &[Cell<'_>], items: &mut Items) -> Result<(), String> {
    // UTF-8 has neither byte, so no two rows are spelt alike.
    const END_OF_VALUE: u8 = 0xfe;
    const END_OF_CELL: u8 = 0xff;
    let mut row = Vec::new();
    for cell in cells {
        let mut texts = Vec::new();
        for_each_text(*cell, |text| texts.push(text.to_owned()))?;
        texts.sort_unstable();
        for text in texts {
            row.extend(text.bytes().chain([END_OF_VALUE]));
        }
        row.push(END_OF_CELL);
    }
    items.push_value(&row);
    Ok(())
}

/// Nulls are left out.
fn for_each_text(cell: Cell<'_>, mut visit: impl FnMut(&str)) -> Result<(), String> {
    cell.check_length().map_err(|_| TOO_LONG)?;
    let mut visit = |cell: Cell<'_>| cell.text().inspect(|text| visit(text)).map(drop);
    match cell.items() {
        Some(values) => values.iter().for_each(|value| _ = visit(value.cell())),
        None => _ = visit(cell),
    }
    Ok(())
}
