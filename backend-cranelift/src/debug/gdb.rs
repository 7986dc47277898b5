//! GDB's interface for JIT compilers: a list of symbol files, and a function that it keeps a breakpoint in.

use std::arch::global_asm;
use std::ptr::{self, NonNull};

use parking_lot::Mutex;

use crate::arch::stubs::BREAKPOINT;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    len: u64,
}

#[repr(u32)]
enum Action {
    Register = 1,
    Unregister = 2,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    changed: *mut Entry,
    first: *mut Entry,
}

// Weak, so that a program can also hold another JIT compiler that defines them.
global_asm!(
    ".pushsection .data.__jit_debug_descriptor,\"aw\",@progbits",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor,@object",
    ".p2align 3",
    "__jit_debug_descriptor: .long 1, 0",
    ".quad 0, 0",
    ".size __jit_debug_descriptor,24",
    ".popsection",
    ".pushsection .text.__jit_debug_register_code,\"ax\",@progbits",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code,@function",
    "__jit_debug_register_code: ret",
    ".size __jit_debug_register_code,1",
    ".popsection",
);

unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
    safe fn __jit_debug_register_code();
}

/// Guards the descriptor and its entries.
static LOCK: Mutex<()> = Mutex::new(());

/// Whether a debugger has put its breakpoint in the function. Asking takes no system call.
pub(super) fn is_watching() -> bool {
    // SAFETY: the function has at least one byte, and code is readable.
    unsafe { (__jit_debug_register_code as *const u8).read_volatile() == BREAKPOINT }
}

/// A symbol file while debuggers know of it.
pub struct Registration {
    entry: NonNull<Entry>,
    _file: Vec<u8>,
}

impl Registration {
    pub(super) fn new(file: Vec<u8>) -> Self {
        let _guard = LOCK.lock();
        // SAFETY: the lock is held, and every entry of the list is alive.
        unsafe {
            let next = __jit_debug_descriptor.first;
            let entry =
                Entry { next, previous: ptr::null_mut(), file: file.as_ptr(), len: file.len() as u64 };
            let entry = NonNull::from(Box::leak(Box::new(entry)));
            if !next.is_null() {
                (*next).previous = entry.as_ptr();
            }
            __jit_debug_descriptor.first = entry.as_ptr();
            notify(Action::Register, entry);
            Registration { entry, _file: file }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _guard = LOCK.lock();
        // SAFETY: the lock is held, and the entry, which `new` leaked, is freed once it has left the list.
        unsafe {
            let Entry { next, previous, .. } = *self.entry.as_ptr();
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            if !next.is_null() {
                (*next).previous = previous;
            }
            notify(Action::Unregister, self.entry);
            drop(Box::from_raw(self.entry.as_ptr()));
        }
    }
}

/// # Safety
/// The caller holds the lock.
unsafe fn notify(action: Action, entry: NonNull<Entry>) {
    // SAFETY: as promised by the caller.
    unsafe {
        __jit_debug_descriptor.action = action as u32;
        __jit_debug_descriptor.changed = entry.as_ptr();
    }
    __jit_debug_register_code();
}
