//! What there is to tell of a table besides its rows. The command line and the console show the same.

pub mod history;
pub mod overview;
pub mod positions;
pub mod rejects;
pub mod status;
