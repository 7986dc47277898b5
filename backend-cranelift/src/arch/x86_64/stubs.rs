//! Scraps of code that Cranelift cannot make.

use super::unwind;
use crate::clif::{Library, Symbol};
use crate::code::{Code, Relocation, RelocationKind};

/// Where a [`far_jump`] holds its target.
pub const TARGET_WORD: u32 = 8;
/// The length of a thunk. With a tag it is aligned likewise, and so lies in one page.
pub const THUNK: u32 = 32;
/// Where a thunk has room for a tag, and for the distance from [`TAG_END`] to the code that it tells of.
pub const TAG: u32 = 16;
pub const TAG_DISTANCE: u32 = TAG + 9;
pub const TAG_END: u32 = TAG_DISTANCE + 4;
/// What a debugger puts where it wants to stop.
pub const BREAKPOINT: u8 = 0xcc;

/// A function that only jumps to another.
pub fn jump(target: Symbol) -> Code {
    let relocations = vec![Relocation::new(1, RelocationKind::Branch, target)];
    Code { relocations, ..Code::raw(vec![0xe9, 0, 0, 0, 0]) }
}

/// What a [`choice`] is called if there is debug information: gdb steps through a function of this name.
pub const TRANSPARENT_NAME: &str = "__x86_indirect_thunk";

/// Jumps to the code that is offered for an import if the import is that code's entry. Else it makes the import the
/// context's callee, and jumps to [`Symbol::Adapted`].
pub fn choice(import: ir::FunctionId) -> Code {
    let leave = [&[0x4d, 0x89, 0x9f], &(runtime::Context::CALLEE as u32).to_le_bytes()[..], &[0xe9]].concat();
    let steps: [(&[u8], _, _); 4] = [
        // mov r11, [rip + ...]; cmp r11, [rip + ...]; je; mov [r15 + callee], r11; jmp
        (&[0x4c, 0x8b, 0x1d], RelocationKind::Address, Symbol::CFunction(import)),
        (&[0x4c, 0x3b, 0x1d], RelocationKind::Address, Symbol::OfferedEntry(import)),
        (&[0x0f, 0x84], RelocationKind::Branch, Symbol::Offered(import)),
        (&leave, RelocationKind::Branch, Symbol::Adapted),
    ];
    let (mut bytes, mut relocations) = (Vec::new(), Vec::new());
    for (opcode, kind, target) in steps {
        relocations.push(Relocation::new((bytes.len() + opcode.len()) as u32, kind, target));
        bytes.extend(opcode.iter().chain(&[0; 4]));
    }
    Code { relocations, ..Code::raw(bytes) }
}

/// A function that gives the address of something thread-local, by the psABI's general dynamic sequence. Linkers
/// know it by its very bytes, and shorten it where they can.
pub fn locate(target: Symbol) -> Code {
    // push rbp; mov rbp, rsp; lea rdi, target; call __tls_get_addr; pop rbp; ret
    let bytes = [
        &[0x55, 0x48, 0x89, 0xe5][..],
        &[0x66, 0x48, 0x8d, 0x3d, 0, 0, 0, 0],
        &[0x66, 0x66, 0x48, 0xe8, 0, 0, 0, 0],
        &[0x5d, 0xc3],
    ];
    let relocations = vec![
        Relocation::new(8, RelocationKind::ThreadLocal, target),
        Relocation::new(16, RelocationKind::Branch, Symbol::Library(Library::ThreadAddress)),
    ];
    Code { relocations, unwind: unwind::brief_frame(0, 0, 21).collect(), ..Code::raw(bytes.concat()) }
}

/// `jmp [rip + 2]; ud2`, and the target.
pub fn far_jump(target: usize) -> Vec<u8> {
    [[0xff, 0x25, 2, 0, 0, 0, 0x0f, 0x0b], target.to_le_bytes()].concat()
}

/// Enters [`runtime::host_entry`] with the address of a host function.
pub fn host_call(function: usize) -> Code {
    let entry = far_jump(runtime::host_entry as *const () as usize);
    // mov r11, function
    Code::raw([&[0x49, 0xbb], &function.to_le_bytes()[..], &entry].concat())
}

/// Like [`host_call`], but enters the code whose address is the second word of that function.
pub fn late_call(function: usize) -> Code {
    // mov r11, function; jmp [r11 + 8]
    Code::raw([&[0x49, 0xbb], &function.to_le_bytes()[..], &[0x41, 0xff, 0x63, 0x08]].concat())
}

/// Puts a jump to [`Symbol::Adapted`] before the entry. See [`Symbol::ThunkTarget`].
pub fn add_debug_thunk(code: &mut Code) {
    // push rbp; mov rbp, rsp; pop rbp; jmp. Only if a function starts by making a frame does gdb's `step` go on
    // to the end of its prologue.
    let mut thunk = vec![0x55, 0x48, 0x89, 0xe5, 0x5d, 0xe9, 0, 0, 0, 0];
    thunk.resize(THUNK as usize, BREAKPOINT);
    code.prepend(&thunk);
    code.entry = THUNK;
    code.relocations.insert(0, Relocation::new(6, RelocationKind::Branch, Symbol::Adapted));
    code.unwind.splice(0..0, unwind::brief_frame(0, 0, 5));
}

/// Has an entry for C tell our other libraries where they can call its function with authority.
pub fn add_tag(code: &mut Code, tag: u64, function: Symbol) {
    if code.entry == 0 {
        // jmp past the thunk
        let mut thunk = vec![0xeb, THUNK as u8 - 2];
        thunk.resize(THUNK as usize, BREAKPOINT);
        code.prepend(&thunk);
    }
    // It never runs, but reads as `mov r11, tag; jmp function`.
    let bytes = [&[0x49, 0xbb], &tag.to_le_bytes()[..], &[0xe9, 0, 0, 0, 0]].concat();
    code.bytes[TAG as usize - 2..TAG_END as usize].copy_from_slice(&bytes);
    let at = code.relocations.partition_point(|it| it.offset < TAG);
    code.relocations.insert(at, Relocation::new(TAG_DISTANCE, RelocationKind::Branch, function));
    code.align = code.align.max(THUNK);
}
