//! One runtime for a process, although its program and each of its libraries carry a copy.
//!
//! Generated code reaches the runtime only through its copy's [`Exports`]. The first copy to be loaded keeps its
//! own; each later one fills its table from that one. They find each other by an ELF note, since a version script
//! or `RTLD_LOCAL` would hide a symbol.

use core::arch::global_asm;
use core::ffi::{c_char, c_int};
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicPtr};
use core::{ptr, slice};

use crate::libc;
use crate::memory::{FOREIGN, NONE};
use crate::routine::{ADDRESSES, COUNT};
use crate::{ImageHeader, Routine, image};

#[repr(C)]
pub struct Exports {
    routines: [AtomicPtr<()>; COUNT],
    /// The authorities of null and of foreign memory, and the functions that load and unload an image.
    others: [AtomicPtr<()>; 4],
    is_in_use: AtomicBool,
}

pub static EXPORTS: Exports = Exports {
    routines: ADDRESSES,
    others: [
        AtomicPtr::new(&raw const NONE as *mut ()),
        AtomicPtr::new(&raw const FOREIGN as *mut ()),
        AtomicPtr::new(image::load as *mut ()),
        AtomicPtr::new(image::unload as *mut ()),
    ],
    is_in_use: AtomicBool::new(false),
};

static IS_IN_LIBRARY: AtomicBool = AtomicBool::new(false);

/// The note, up to the distance to its [`Exports`]. The compiler puts the hash of the runtime in its last 8 bytes.
type Note = [u32; 7];

global_asm!(
    ".pushsection .note.whale,\"a\",@note", ".balign 4",
    "whale_note: .long 6, 12, 1", ".asciz \"Whale\"", ".balign 4", ".quad 0", ".long {exports} - .",
    ".popsection",
    ".globl whale_none, whale_foreign",
    ".set whale_none, {exports} + {others}", ".set whale_foreign, {exports} + {others} + 8",
    // Before glibc 2.34, a program that unloads no library lacks it.
    ".weak dlsym", ".pushsection .data.rel.ro.whale_dlsym,\"aw\"", ".balign 8", "whale_dlsym: .quad dlsym", ".popsection",
    exports = sym EXPORTS,
    others = const offset_of!(Exports, others),
);

/// The start of a `dl_phdr_info`.
#[repr(C)]
struct LoadedObject {
    bias: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

/// An `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    _before: [u32; 3],
    address: usize,
    _physical: usize,
    len: usize,
    _after: [usize; 2],
}

impl LoadedObject {
    fn notes(&self) -> impl Iterator<Item = &[u32]> {
        const PT_NOTE: u32 = 4;
        // SAFETY: the loader has mapped the headers, and the notes that they describe.
        unsafe {
            let segments = slice::from_raw_parts(self.segments, self.segment_count.into()).iter();
            let notes = segments.filter(|it| it.kind == PT_NOTE && it.address != 0 && it.address % 4 == 0);
            notes
                .map(|it| slice::from_raw_parts(self.bias.wrapping_add(it.address) as *const u32, it.len / 4))
        }
    }
}

/// `dlopen`, at whose very name the linker of a static program would warn.
type Open = unsafe extern "C" fn(*const c_char, c_int) -> usize;

unsafe extern "C" {
    safe fn dl_iterate_phdr(
        visit: extern "C" fn(&LoadedObject, usize, &mut Found) -> c_int,
        found: &mut Found,
    ) -> c_int;
    safe static whale_note: Note;
    safe static whale_dlsym: Option<unsafe extern "C" fn(usize, *const c_char) -> Option<Open>>;
}

/// The copy that is in use, and the name of its file, which is empty for the program.
type Found = Option<(&'static Exports, *const c_char)>;

extern "C" fn search(object: &LoadedObject, _: usize, found: &mut Found) -> c_int {
    for words in object.notes() {
        for note in words.windows(whale_note.len() + 1).filter(|note| note.starts_with(&whale_note)) {
            let distance = &note[whale_note.len()];
            // SAFETY: the note is that of this very runtime. A name is a string.
            let (exports, has_name) = unsafe {
                (
                    &*ptr::from_ref(distance)
                        .wrapping_byte_offset(*distance as i32 as isize)
                        .cast::<Exports>(),
                    *object.name != 0,
                )
            };
            if ptr::eq(exports, &EXPORTS) {
                IS_IN_LIBRARY.store(has_name, Relaxed);
            } else if exports.is_in_use.load(Relaxed) {
                *found = Some((exports, object.name));
            }
        }
    }
    0
}

/// The loader runs one constructor at a time.
fn join_process() {
    // RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE
    const STAYS_LOADED: c_int = 1 | 4 | 0x1000;
    let mut found: Found = None;
    dl_iterate_phdr(search, &mut found);
    let Some((first, name)) = found else { return EXPORTS.is_in_use.store(true, Relaxed) };
    // SAFETY: the name is the loader's own, of a library that it has started.
    unsafe {
        let open = whale_dlsym.filter(|_| *name != 0).and_then(|find| find(0, c"dlopen".as_ptr()));
        open.map(|open| open(name, STAYS_LOADED));
    }
    let own_unload = &EXPORTS.routines[Routine::Unload as usize];
    for (ours, theirs) in EXPORTS.words().zip(first.words()).filter(|(ours, _)| !ptr::eq(*ours, own_unload)) {
        ours.store(theirs.load(Relaxed), Relaxed);
    }
}

impl Exports {
    fn words(&self) -> impl Iterator<Item = &AtomicPtr<()>> {
        self.routines.iter().chain(&self.others)
    }

    fn call(&self, other: usize, header: &'static ImageHeader) {
        // SAFETY: the last two are functions of this type.
        unsafe {
            core::mem::transmute::<*mut (), extern "C" fn(&'static ImageHeader)>(
                self.others[other].load(Relaxed),
            )(header)
        }
    }
}

pub extern "C" fn load(header: &'static ImageHeader) {
    if !EXPORTS.is_in_use.load(Relaxed) {
        libc::keeping_errno(join_process);
    }
    EXPORTS.call(2, header);
}

/// The program's own images stay to the end, for the threads that still run.
pub extern "C" fn unload(header: &'static ImageHeader) {
    if IS_IN_LIBRARY.load(Relaxed) {
        EXPORTS.call(3, header);
    }
}
