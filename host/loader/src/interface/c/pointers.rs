//! Pointers that come from a plugin. Rust code cannot make one, so each is what the header requires of the plugin:
//! NULL, which is checked, or valid for its lifetime.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// What is wrong with something that a plugin gave.
pub type Checked<T> = Result<T, String>;

/// Where a host function puts a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub fn required<T>(pointer: Option<T>, what: &str) -> Checked<T> {
    pointer.ok_or_else(|| format!("{what} is NULL"))
}

/// `const char *`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    fn get(self) -> Option<&'a CStr> {
        // SAFETY: the header requires a string to end in NUL.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    pub fn exact(self, what: &str) -> Checked<&'a str> {
        let text = required(self.get(), what)?.to_str();
        text.map_err(|_| format!("{what} is not UTF-8"))
    }

    /// For text that only people read.
    pub fn lossy(self) -> Option<Cow<'a, str>> {
        self.get().map(CStr::to_string_lossy)
    }
}

/// `hydrant_bytes`. One that the host makes borrows a slice.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    data: *const u8,
    length: usize,
    lifetime: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    #[cfg(test)]
    pub const OFFSETS: [(&'static str, usize); 2] = [
        ("data", std::mem::offset_of!(Self, data)),
        ("length", std::mem::offset_of!(Self, length)),
    ];

    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            data: bytes.as_ptr(),
            length: bytes.len(),
            lifetime: PhantomData,
        }
    }

    pub fn get(self, what: &str) -> Checked<&'a [u8]> {
        // SAFETY: the header requires `length` bytes at `data`, and `new` takes both from one slice.
        unsafe { slice(self.data, self.length, what) }
    }
}

/// # Safety
///
/// `items` must be NULL, or point to `count` items that live for `'a`.
pub unsafe fn slice<'a, T>(items: *const T, count: usize, what: &str) -> Checked<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    check_span(items, count, what)?;
    // SAFETY: it is not NULL, aligned and of a possible size, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

/// Refuses what cannot be the address and length of an array, such as a length of -1.
pub fn check_span<T>(items: *const T, count: usize, what: &str) -> Checked<()> {
    if items.is_null() {
        Err(format!("{what} is NULL"))
    } else if !items.is_aligned() {
        Err(format!("{what} is not aligned"))
    } else if count > isize::MAX as usize / size_of::<T>() {
        Err(format!("{what} has the impossible length {count}"))
    } else {
        Ok(())
    }
}

/// A struct that starts with its own size, and may be shorter or longer in a plugin's header.
///
/// # Safety
///
/// The first field is a `usize`, and zero is a valid value of every field.
pub unsafe trait Growing: Copy {
    /// Its name in the header.
    const NAME: &str;
}

/// A pointer to a [`Growing`] struct.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct SizedPointer<'a, T>(*const T, PhantomData<&'a T>);

impl<T: Growing> SizedPointer<'_, T> {
    /// No struct will grow this far, so a larger size is one that was never set.
    const MAX_BYTES: usize = 4096;

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Members that the plugin's struct lacks are zero, and those that ours lacks are left out.
    pub fn read(self) -> Checked<T> {
        let name = T::NAME;
        check_span(self.0, 1, name)?;
        // SAFETY: the header requires the struct to start with its size.
        let size = unsafe { self.0.cast::<usize>().read() };
        // A size that ends within a member would leave half a pointer.
        if !(1..=Self::MAX_BYTES).contains(&size) || !size.is_multiple_of(size_of::<usize>()) {
            return Err(format!("{name}.size is {size}; set it to sizeof({name})"));
        }
        let mut ours = MaybeUninit::<T>::zeroed();
        // SAFETY: no more is copied than either struct holds, in whole members, and the rest is validly zero.
        unsafe {
            let count = size.min(size_of::<T>());
            std::ptr::copy_nonoverlapping(self.0.cast::<u8>(), ours.as_mut_ptr().cast(), count);
            Ok(ours.assume_init())
        }
    }
}

/// NULL, or a list of pointers that ends in NULL.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Tables<T: 'static>(*const SizedPointer<'static, T>);

impl<T: Growing> Tables<T> {
    pub fn read(self) -> Checked<Vec<T>> {
        if self.0.is_null() {
            return Ok(Vec::new());
        }
        // SAFETY: the header requires the list to end in NULL, and nothing after that is read.
        let pointers = (0..).map(|index| unsafe { self.0.add(index).read() });
        let tables = pointers.take_while(|table| !table.is_null());
        tables.map(SizedPointer::read).collect()
    }
}
