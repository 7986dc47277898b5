//! Checked reads and writes.

use std::ffi::c_void;
use std::ptr;

use crate::border::{Given, given, guarded};
use crate::{Failure, Program};

/// A handle of a program's pointer, with its authority. Null stands for the program's null.
pub struct Pointer(pub(crate) whale::Pointer);

impl Pointer {
    pub(crate) fn handle(pointer: whale::Pointer) -> *mut Pointer {
        if pointer.is_null() { ptr::null_mut() } else { Box::into_raw(Box::new(Pointer(pointer))) }
    }
}

fn moved(pointer: Given<Pointer>, offset: isize) -> whale::Pointer {
    pointer.get("").map_or(whale::Pointer::NULL, |it| it.0.offset(offset))
}

/// Copies bytes out of a program's memory, from so far past a pointer. They must be live and have a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_read(
    program: *const Program,
    from: *const Pointer,
    offset: isize,
    size: usize,
    to: *mut c_void,
) -> *mut Failure {
    let to = to.cast::<u8>();
    given!(program, from, to);
    guarded(|| {
        let bytes = program.get("the program")?.0.read_slice::<u8>(&moved(from, offset), size)?;
        to.items_mut(size, "the buffer").map(|to| to.copy_from_slice(&bytes))
    })
}

/// The length of a string that ends with NUL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_text_length(
    program: *const Program,
    text: *const Pointer,
    length: *mut usize,
) -> *mut Failure {
    given!(program, text, length);
    length.fill(|| Ok(program.get("the program")?.0.read_c_str(&moved(text, 0))?.count_bytes()))
}

/// Copies bytes into a program's memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_write(
    program: *const Program,
    to: *const Pointer,
    offset: isize,
    size: usize,
    from: *const c_void,
) -> *mut Failure {
    let from = from.cast::<u8>();
    given!(program, to, from);
    guarded(|| program.get("the program")?.0.write_slice(&moved(to, offset), from.items(size, "the buffer")?))
}

/// A block on the program's heap that holds these bytes. The program or whale_deallocate frees it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_allocate(
    program: *const Program,
    from: *const c_void,
    size: usize,
    block: *mut *mut Pointer,
) -> *mut Failure {
    let from = from.cast::<u8>();
    given!(program, from, block);
    block.hand_out(|| program.get("the program")?.0.allocate(from.items(size, "the buffer")?).map(Pointer))
}

/// Frees a block on the program's heap, but not its handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_deallocate(program: *const Program, block: *const Pointer) -> *mut Failure {
    given!(program, block);
    guarded(|| program.get("the program")?.0.free(&moved(block, 0)))
}

/// Frees a handle, or nothing for null. What it points to stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whale_pointer_free(pointer: *mut Pointer) {
    given!(pointer);
    pointer.free();
}
