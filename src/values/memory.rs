//! Checked reads and writes of values, in the memory of either engine.

use std::ffi::CString;

use backend::jit;
use runtime::trap::Cause;

use super::{Data, Image, Pointer, Run};

/// Why the host could not reach a program's memory, or makes a program trap.
pub enum Fault {
    Native(runtime::trap::Fault),
    Interpreted(Box<interpreter::Fault>),
    Said(String),
}

impl Fault {
    pub const STRANGE_POINTER: &str = "a pointer argument belongs to another engine";

    pub fn new(cause: Cause) -> Self {
        Fault::Native(runtime::trap::Fault::new(cause))
    }

    #[cold]
    pub fn said(words: impl ToString) -> Self {
        Fault::Said(words.to_string())
    }

    #[cold]
    pub fn not_utf8(error: std::str::Utf8Error) -> Self {
        Fault::said(format_args!("text is not UTF-8 at byte {}", error.valid_up_to()))
    }

    pub(super) fn bad_bool() -> Self {
        Fault::said("a bool is neither 0 nor 1")
    }
}

impl From<runtime::trap::Fault> for Fault {
    #[inline]
    fn from(fault: runtime::trap::Fault) -> Self {
        Fault::Native(fault)
    }
}

impl From<interpreter::Fault> for Fault {
    fn from(fault: interpreter::Fault) -> Self {
        Fault::Interpreted(Box::new(fault))
    }
}

impl From<jit::Misuse> for Fault {
    fn from(misuse: jit::Misuse) -> Self {
        Fault::said(misuse)
    }
}

/// What becomes of bytes that have no value.
#[derive(Clone, Copy, PartialEq)]
pub enum Unset {
    Fault,
    Zero,
}

/// The memory of a program on one engine.
pub trait Memory<'a>: Copy {
    /// A pointer that the host does not keep.
    type Place: Copy;

    fn moved(at: Self::Place, bytes: usize) -> Self::Place;
    fn check_bounds(self, at: Self::Place, len: usize, writes: bool) -> Result<(), Fault>;
    fn check_set(self, at: Self::Place, len: usize) -> Result<(), Fault>;
    /// The bytes themselves, if they are set and nothing can change them.
    fn constant(self, at: Self::Place, len: usize) -> Option<&'a [u8]>;
    /// Bytes without a value are zero.
    fn read(self, from: Self::Place, to: &mut [u8]) -> Result<(), Fault>;
    fn write(self, to: Self::Place, bytes: &[u8]) -> Result<(), Fault>;
    fn text_len(self, text: Self::Place) -> Result<usize, Fault>;
    fn read_pointer(self, from: Self::Place) -> Result<Self::Place, Fault>;
    fn write_pointer(self, to: Self::Place, value: Self::Place) -> Result<(), Fault>;
    fn allocate(self, size: usize) -> Result<Self::Place, Fault>;
    fn free(self, block: Self::Place) -> Result<(), Fault>;
    fn keep(self, place: Self::Place) -> Result<Pointer, Fault>;
    fn admit(self, pointer: &Pointer) -> Result<Self::Place, Fault>;

    /// A copy of so many values. Their padding need not be set.
    #[inline]
    fn load<T: Data>(self, from: Self::Place, count: usize, unset: Unset) -> Result<Image, Fault> {
        let len = count.saturating_mul(T::SIZE);
        let is_set = self.check_set(from, len).is_ok();
        if !is_set {
            self.check_bounds(from, len, false)?;
        }
        if !is_set && unset == Unset::Fault {
            each_run::<T>(count, |run| self.check_set(Self::moved(from, run.offset), run.filled()))?;
        }
        let mut image = Image::zeroed(len)?;
        self.read(from, image.bytes_mut())?;
        each_pointer::<T>(count, |offset| {
            let cell = Self::moved(from, offset);
            let is_set = is_set || self.check_set(cell, 8).is_ok();
            image.pointers.push(if is_set { self.keep(self.read_pointer(cell)?)? } else { Pointer::NULL });
            Ok(())
        })?;
        Ok(image)
    }

    /// Writes values. If that fails, nothing has changed.
    #[inline]
    fn store<T: Data>(self, to: Self::Place, items: &[T]) -> Result<(), Fault> {
        if let Some(bytes) = T::as_bytes(items) {
            return self.write(to, bytes);
        }
        let image = Image::of(items)?;
        let values: Result<Vec<_>, _> = image.pointers.iter().map(|pointer| self.admit(pointer)).collect();
        let mut values = values?.into_iter();
        self.write(to, image.bytes())?;
        each_pointer::<T>(items.len(), |offset| {
            values.next().map_or(Ok(()), |value| self.write_pointer(Self::moved(to, offset), value))
        })
    }

    /// A new heap block with these values, and so many zeros after them.
    fn copy_to_heap<T: Data>(self, items: &[T], zeros: usize) -> Result<Self::Place, Fault> {
        let len = items.len().saturating_mul(T::SIZE);
        let block = self.allocate(len.saturating_add(zeros))?;
        let stored =
            self.store(block, items).and_then(|()| self.write(Self::moved(block, len), &vec![0; zeros]));
        stored.map(|()| block).inspect_err(|_| _ = self.free(block))
    }

    /// A copy of a string that ends with NUL.
    fn load_text(self, text: Self::Place) -> Result<CString, Fault> {
        let len = self.text_len(text)?;
        CString::new(self.load::<u8>(text, len, Unset::Zero)?.to_vec::<u8>(len)?).map_err(Fault::said)
    }
}

fn each_run<T: Data>(count: usize, mut work: impl FnMut(Run) -> Result<(), Fault>) -> Result<(), Fault> {
    let mut outcome = Ok(());
    for index in 0..if T::SIZE == 0 { 0 } else { count } {
        T::visit_runs(index * T::SIZE, &mut |run| {
            if outcome.is_ok() {
                outcome = work(run);
            }
        });
        std::mem::replace(&mut outcome, Ok(()))?;
    }
    outcome
}

#[inline]
fn each_pointer<T: Data>(
    count: usize,
    mut work: impl FnMut(usize) -> Result<(), Fault>,
) -> Result<(), Fault> {
    match T::HAS_POINTERS {
        true => each_run::<T>(count, |run| if run.number.is_none() { work(run.offset) } else { Ok(()) }),
        false => Ok(()),
    }
}
