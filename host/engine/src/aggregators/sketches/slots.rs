//! The aggregator for any kind of sketch. A group gets a sketch only once that is smaller than what it was given.

use arrow_array::builder::BinaryBuilder;
use arrow_array::{Array, BinaryArray};
use hydrant_base::error::{Error, Result};
use hydrant_values::columns::Column;
use hydrant_values::value::Cell;

use super::items::{self, Item, Items};
use crate::aggregators::reducer::column_of;
use crate::aggregators::{Aggregator, Assignment};

/// About what the smallest sketch takes.
const MAX_VALUE_BYTES: usize = 256;
/// What the allocator keeps beside each block.
const BLOCK_BYTES: usize = 16;

/// An error says what is wrong with a value or an image.
pub type Checked<T> = std::result::Result<T, String>;

pub fn reason_of(error: datasketches::error::Error) -> String {
    error.message().into()
}

pub trait Sketch: Sized + Send + Sync + 'static {
    /// They have been checked.
    type Options: Copy + Send + Sync;
    type Parsed;
    /// For errors.
    const NAME: &str;

    fn new(options: Self::Options) -> Self;
    fn parse(image: &[u8]) -> Checked<Self::Parsed>;

    /// For an image in a record, which is trusted less than a stored one.
    fn check_input(_image: &Self::Parsed) -> Checked<()> {
        Ok(())
    }

    fn add(&mut self, value: &[u8]);
    fn merge(&mut self, other: &Self::Parsed) -> Result<()>;
    fn to_image(&self) -> Vec<u8>;
    /// Of distinct values, or of all.
    fn count(&self) -> f64;
    fn bytes(&self) -> usize;
}

/// Hands a ready-made image on, if it is a whole one of this kind.
pub fn write_image<S: Sketch>(cell: Cell<'_>, items: &mut Items) -> Checked<()> {
    if matches!(cell, Cell::Null | Cell::Text("")) {
        return Ok(());
    }
    let image = items::decode_image(cell)
        .ok_or_else(|| format!("is not the image of {} in base64", S::NAME))?;
    (S::parse(&image).and_then(|parsed| S::check_input(&parsed)))
        .map_err(|error| format!("is not the image of {}: {error}", S::NAME))?;
    items.push_image(&image);
    Ok(())
}

pub fn aggregator<S: Sketch>(options: S::Options) -> Box<dyn Aggregator> {
    Box::new(Slots::<S> {
        options,
        slots: Vec::new(),
        held_bytes: 0,
    })
}

struct Slots<S: Sketch> {
    options: S::Options,
    slots: Vec<Slot<S>>,
    held_bytes: usize,
}

enum Slot<S> {
    /// A few items, or none. No image is among them.
    Values(Vec<u8>),
    /// The only stored state so far. It has been checked, and can be stored again as it is.
    Image(Box<[u8]>),
    Sketch(Box<S>),
}

impl<S: Sketch> Slot<S> {
    fn is_empty(&self) -> bool {
        matches!(self, Self::Values(values) if values.is_empty())
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Values(values) if values.is_empty() => 0,
            Self::Values(values) => BLOCK_BYTES + values.capacity(),
            Self::Image(image) => BLOCK_BYTES + image.len(),
            Self::Sketch(sketch) => 2 * BLOCK_BYTES + sketch.bytes(),
        }
    }

    #[inline]
    fn update(&mut self, new: &[u8], options: S::Options) -> Result<()> {
        let are_values = || items::read(new).all(|item| matches!(item, Item::Value(_)));
        match self {
            Self::Values(values) if values.len() + new.len() <= MAX_VALUE_BYTES && are_values() => {
                values.extend_from_slice(new);
                Ok(())
            }
            _ => self.change(options, |sketch| add_items(sketch, new)),
        }
    }

    fn merge(&mut self, image: &[u8], options: S::Options) -> Result<()> {
        let parsed = parse::<S>(image)?;
        if self.is_empty() {
            *self = Self::Image(image.into());
            return Ok(());
        }
        self.change(options, |sketch| sketch.merge(&parsed))
    }

    #[inline]
    fn change(
        &mut self,
        options: S::Options,
        change: impl FnOnce(&mut S) -> Result<()>,
    ) -> Result<()> {
        if let Self::Sketch(sketch) = self {
            return change(sketch);
        }
        let mut sketch = self.build(options)?;
        change(&mut sketch)?;
        *self = Self::Sketch(sketch.into());
        Ok(())
    }

    /// For a slot that holds no sketch.
    fn build(&self, options: S::Options) -> Result<S> {
        let mut sketch = S::new(options);
        match self {
            Self::Values(values) => add_items(&mut sketch, values)?,
            Self::Image(image) => sketch.merge(&parse::<S>(image)?)?,
            Self::Sketch(_) => {}
        }
        Ok(sketch)
    }

    /// `None` if it is empty. Nothing else can fail, since all that it holds has been checked.
    fn view<T>(&self, options: S::Options, look: impl FnOnce(&S) -> T) -> Option<T> {
        match self {
            _ if self.is_empty() => None,
            Self::Sketch(sketch) => Some(look(sketch)),
            _ => Some(look(&self.build(options).ok()?)),
        }
    }
}

fn parse<S: Sketch>(image: &[u8]) -> Result<S::Parsed> {
    S::parse(image)
        .map_err(|error| Error::failed(format!("the image of {} is damaged: {error}", S::NAME)))
}

#[inline]
fn add_items<S: Sketch>(sketch: &mut S, new: &[u8]) -> Result<()> {
    for item in items::read(new) {
        match item {
            Item::Value(value) => sketch.add(value),
            Item::Image(image) => sketch.merge(&parse::<S>(image)?)?,
        }
    }
    Ok(())
}

impl<S: Sketch> Slots<S> {
    /// Gives each row that has any bytes to its slot.
    #[inline]
    fn take(
        &mut self,
        column: &Column<'_>,
        assignments: &[Assignment],
        take: impl Fn(&mut Slot<S>, &[u8], S::Options) -> Result<()>,
    ) -> Result<()> {
        let Column::Bytes(rows) = column else {
            return Ok(());
        };
        for &Assignment { row, group } in assignments {
            let bytes = rows.value(row as usize);
            if rows.is_valid(row as usize) && !bytes.is_empty() {
                let slot = &mut self.slots[group as usize];
                self.held_bytes -= slot.bytes();
                let outcome = take(slot, bytes, self.options);
                self.held_bytes += slot.bytes();
                outcome?;
            }
        }
        Ok(())
    }

    fn images(&self, groups: &[u32]) -> BinaryArray {
        let mut images = BinaryBuilder::with_capacity(groups.len(), 0);
        for &group in groups {
            match &self.slots[group as usize] {
                Slot::Image(image) => images.append_value(image),
                slot => images.append_option(slot.view(self.options, S::to_image)),
            }
        }
        images.finish()
    }
}

impl<S: Sketch> Aggregator for Slots<S> {
    fn grow(&mut self, group_count: usize) {
        self.slots
            .resize_with(group_count, || Slot::Values(Vec::new()));
    }

    fn update(&mut self, input: &[Column<'_>], assignments: &[Assignment]) -> Result<()> {
        self.take(&input[0], assignments, Slot::update)
    }

    fn merge(&mut self, state: &[Column<'_>], assignments: &[Assignment]) -> Result<()> {
        self.take(&state[0], assignments, Slot::merge)
    }

    fn state(&self, groups: &[u32]) -> Vec<Column<'_>> {
        vec![Column::Bytes(self.images(groups))]
    }

    fn finish(&self, groups: &[u32]) -> Column<'_> {
        column_of(groups, |group| {
            let count = self.slots[group].view(self.options, S::count);
            Some(count.unwrap_or(0.0).round() as i64)
        })
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + self.held_bytes
    }

    fn bytes_of(&self, group: u32) -> usize {
        self.slots[group as usize].bytes()
    }
}
