//! Counts the steps of one run.
//!
//! `jaq` has no way to be interrupted, but it asks its data for the program at every step. That is where they are
//! counted, and the only way out from there is to unwind.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use jaq_core::data::HasLut;
use jaq_core::{DataT, Lut};
use jaq_json::{Num, Val};

/// About a tenth of a second.
const STEPS: usize = 1_000_000;
/// So that a program which looks at each value a few times always ends.
const STEPS_PER_RECORD_BYTE: usize = 16;
const MAX_STEPS: usize = 20 * STEPS;
/// One step pays for a value that takes this much memory.
const BYTES_PER_STEP: usize = 64;
/// Of the 2 MiB that a thread has.
const MAX_STACK_BYTES: usize = 768 << 10;
const MAX_INTEGER_BITS: u64 = 4096;
/// Of a record and of any value that is built. `jaq` recurses to parse, print and free one.
pub const MAX_DEPTH: usize = 128;
pub const TOO_DEEP: &str = "a value is nested more than 128 deep";

pub struct Metered;

impl DataT for Metered {
    type V<'a> = Val;
    type Data<'a> = &'a Meter<'a>;
}

pub struct Meter<'a> {
    program: &'a Lut<Metered>,
    steps_left: Cell<usize>,
    stack_start: usize,
}

struct Exceeded(&'static str);

impl<'a> HasLut<'a, Metered> for &'a Meter<'a> {
    fn lut(&self) -> &'a Lut<Metered> {
        self.spend(1);
        if stack_position().abs_diff(self.stack_start) > MAX_STACK_BYTES {
            give_up("it recurses too deeply");
        }
        self.program
    }
}

impl<'a> Meter<'a> {
    pub fn new(program: &'a Lut<Metered>, record_bytes: usize) -> Self {
        Self {
            program,
            steps_left: (STEPS + STEPS_PER_RECORD_BYTE * record_bytes)
                .min(MAX_STEPS)
                .into(),
            stack_start: stack_position(),
        }
    }

    /// Every other method must be called within this.
    pub fn run<T>(&self, work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|cause| match cause.downcast() {
            Ok(exceeded) => {
                let Exceeded(problem) = *exceeded;
                Err(problem.into())
            }
            Err(bug) => resume_unwind(bug),
        })
    }

    pub fn spend(&self, steps: usize) {
        match self.steps_left.get().checked_sub(steps) {
            Some(left) => self.steps_left.set(left),
            None => give_up("it takes more than the limit of about a million steps"),
        }
    }

    pub fn spend_on_bytes(&self, bytes: usize) {
        self.spend(bytes / BYTES_PER_STEP);
    }

    /// Pays for a value as if it shared nothing with any other.
    pub fn weigh(&self, value: &Val) {
        self.weigh_at(value, 0);
    }

    fn weigh_at(&self, value: &Val, depth: usize) {
        if depth > MAX_DEPTH {
            give_up(TOO_DEEP);
        }
        match value {
            Val::BStr(bytes) | Val::TStr(bytes) => self.spend_on_bytes(bytes.len()),
            Val::Num(Num::BigInt(number)) if number.bits() > MAX_INTEGER_BITS => {
                give_up("an integer has more than 4,096 bits")
            }
            Val::Arr(items) => {
                self.spend(items.len().div_ceil(2));
                items.iter().for_each(|item| self.weigh_at(item, depth + 1));
            }
            Val::Obj(members) => {
                self.spend(members.len());
                let parts = members.iter().flat_map(|(key, value)| [key, value]);
                parts.for_each(|part| self.weigh_at(part, depth + 1));
            }
            Val::Null | Val::Bool(_) | Val::Num(_) => {}
        }
    }
}

/// Unlike a panic, this prints nothing. jq's `try` cannot catch it.
fn give_up(problem: &'static str) -> ! {
    resume_unwind(Box::new(Exceeded(problem)))
}

#[inline(always)]
fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}
