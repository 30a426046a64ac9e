//! What `plugin-api/c/hydrant.h` declares, which documents it. A test holds the two together.

use std::ffi::{c_char, c_void};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};

use super::call::Call;
use super::host::services::SharedServices;
use super::pointers::{Bytes, Growing, Out, SizedPointer, Tables, Text};

pub const ENTRY_SYMBOL: &str = "hydrant_plugin_init";
pub const VERSION: u32 = 1;

pub type Status = i32;

pub mod status {
    use super::Status;

    pub const OK: Status = 0;
    pub const IDLE: Status = 1;
    pub const ENDED: Status = 2;
    pub const FULL: Status = 3;
    pub const DRAIN: Status = 4;
    pub const ABSENT: Status = 5;
    pub const STOP: Status = -1;
    pub const CONFIG: Status = -2;
    pub const RETRY: Status = -3;
    pub const FENCED: Status = -4;
    pub const UNSUPPORTED: Status = -5;
}

pub mod kind {
    pub const ABSENT: u32 = 0;
    pub const BOOLEAN: u32 = 1;
    pub const NUMBER: u32 = 2;
    pub const STRING: u32 = 3;
    pub const ARRAY: u32 = 4;
    pub const OBJECT: u32 = 5;
}

pub mod record_flag {
    pub const POSITION: u64 = 1;
    pub const TIME: u64 = 2;
    pub const JSON: u64 = 4;
    pub const LINES: u64 = 8;
}

pub mod progress {
    pub const BOUNDARY: u32 = 0;
    pub const MID_TRANSACTION: u32 = 1;
    pub const COMMIT_NOW: u32 = 2;
}

/// `hydrant_call *`, as it comes back from a plugin.
pub type CallPointer<'p, 'a> = Option<&'p mut Call<'a>>;
/// `hydrant_services *`, as it comes back from a plugin.
pub type ServicesPointer<'p> = Option<&'p SharedServices>;

/// A plugin's `self`, which only the plugin reads.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Instance(*mut c_void);

impl Instance {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

// SAFETY: the header lets any thread call an instance, one at a time.
unsafe impl Send for Instance {}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub name: Text<'a>,
    pub value: Bytes<'a>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub size: usize,
    pub bytes: Bytes<'a>,
    pub flags: u64,
    pub origin: Text<'a>,
    pub position: u64,
    pub time: i64,
    pub unreadable: Text<'a>,
    pub side: *const Field<'a>,
    pub side_count: usize,
}

pub type SpoolReader = extern "C" fn(*mut c_void, u64, Bytes<'_>) -> Status;
type Getter<T> = extern "C" fn(CallPointer<'_, '_>, Text<'_>, Out<'_, T>) -> Status;

#[repr(C)]
pub struct Host {
    pub size: usize,
    pub fail: extern "C" fn(CallPointer<'_, '_>, Status, Text<'_>) -> Status,
    pub log: extern "C" fn(u32, Text<'_>, Text<'_>),
    pub get_kind: extern "C" fn(CallPointer<'_, '_>, Text<'_>) -> u32,
    pub get_string: Getter<*const c_char>,
    pub get_int: Getter<i64>,
    pub get_uint: Getter<u64>,
    pub get_double: Getter<f64>,
    pub get_bool: Getter<i32>,
    pub get_count: Getter<usize>,
    pub get_key:
        extern "C" fn(CallPointer<'_, '_>, Text<'_>, usize, Out<'_, *const c_char>) -> Status,
    pub get_json: Getter<*const c_char>,
    pub reads_field: extern "C" fn(CallPointer<'_, '_>, Text<'_>) -> i32,
    pub set_string: extern "C" fn(CallPointer<'_, '_>, Text<'_>, Text<'_>) -> Status,
    pub set_int: extern "C" fn(CallPointer<'_, '_>, Text<'_>, i64) -> Status,
    pub set_uint: extern "C" fn(CallPointer<'_, '_>, Text<'_>, u64) -> Status,
    pub set_bytes: extern "C" fn(CallPointer<'_, '_>, Text<'_>, Bytes<'_>) -> Status,
    pub set_json: extern "C" fn(CallPointer<'_, '_>, Text<'_>, Text<'_>) -> Status,
    pub quote: extern "C" fn(CallPointer<'_, '_>, Bytes<'_>) -> *const c_char,
    pub push: extern "C" fn(CallPointer<'_, '_>, SizedPointer<'_, Record<'_>>) -> Status,
    pub metric:
        unsafe extern "C" fn(ServicesPointer<'_>, u32, Text<'_>, *const Field<'_>, usize, f64),
    pub spool_append:
        unsafe extern "C" fn(ServicesPointer<'_>, *const Bytes<'_>, usize, Out<'_, u64>) -> Status,
    pub spool_read:
        extern "C" fn(ServicesPointer<'_>, u64, Option<SpoolReader>, *mut c_void) -> Status,
    pub columns: unsafe extern "C" fn(
        CallPointer<'_, '_>,
        *const FFI_ArrowSchema,
        *mut FFI_ArrowArray,
        *const u32,
        usize,
    ) -> Status,
    pub reject: extern "C" fn(CallPointer<'_, '_>, u32, Text<'_>) -> Status,
    pub read_at:
        unsafe extern "C" fn(CallPointer<'_, '_>, u64, *mut u8, usize, Out<'_, usize>) -> Status,
    pub file_length: extern "C" fn(CallPointer<'_, '_>, Out<'_, u64>) -> Status,
    pub part: extern "C" fn(CallPointer<'_, '_>, Bytes<'_>, u64, u64) -> Status,
}

pub type TypeFunction = extern "C" fn(&mut Call<'_>) -> Status;
/// Only for an instance that this type made and has not closed.
pub type Method = unsafe extern "C" fn(&mut Call<'_>, Instance) -> Status;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Firehose {
    pub size: usize,
    pub info: Text<'static>,
    pub check: Option<TypeFunction>,
    pub connect:
        Option<unsafe extern "C" fn(&mut Call<'_>, *const SharedServices, &mut Instance) -> Status>,
    pub fill: Option<unsafe extern "C" fn(&mut Call<'_>, Instance, u32) -> Status>,
    pub progress: Option<unsafe extern "C" fn(Instance) -> u32>,
    pub commit: Option<Method>,
    pub committed: Option<Method>,
    pub deactivate: Option<Method>,
    pub close: Option<Method>,
    pub feed: Option<unsafe extern "C" fn(&mut Call<'_>, *const Bytes<'_>, usize) -> Status>,
    pub trim: Option<TypeFunction>,
    pub reset: Option<extern "C" fn(&mut Call<'_>, &SharedServices) -> Status>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Format {
    pub size: usize,
    pub info: Text<'static>,
    pub open: Option<extern "C" fn(&mut Call<'_>, &mut Instance) -> Status>,
    pub decode: Option<
        unsafe extern "C" fn(&mut Call<'_>, Instance, *const Bytes<'_>, usize, i32) -> Status,
    >,
    pub split: Option<unsafe extern "C" fn(&mut Call<'_>, Instance, u64) -> Status>,
    pub close: Option<unsafe extern "C" fn(Instance)>,
    pub examples: Option<TypeFunction>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Plugin {
    pub size: usize,
    pub name: Text<'static>,
    pub version: Text<'static>,
    pub firehoses: Tables<Firehose>,
    pub formats: Tables<Format>,
}

pub type Init = extern "C" fn(u32, &'static Host) -> SizedPointer<'static, Plugin>;

// SAFETY: it starts with its size, and holds only numbers and raw pointers.
unsafe impl Growing for Record<'_> {
    const NAME: &'static str = "hydrant_record";
}

// SAFETY: it starts with its size, and holds only raw pointers and optional functions.
unsafe impl Growing for Firehose {
    const NAME: &'static str = "hydrant_firehose";
}

// SAFETY: as for `Firehose`.
unsafe impl Growing for Format {
    const NAME: &'static str = "hydrant_format";
}

// SAFETY: it starts with its size, and holds only raw pointers.
unsafe impl Growing for Plugin {
    const NAME: &'static str = "hydrant_plugin";
}
