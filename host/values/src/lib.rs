//! Values, columns, times, expressions and filters.

pub mod expr;
pub mod filter;
pub mod time;
pub mod value;
