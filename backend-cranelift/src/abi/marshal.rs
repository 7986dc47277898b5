//! Values on their way between the internal convention and C's.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I8, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use ir::Type;
use runtime::Routine;
use smallvec::smallvec;

use super::internal::{Parts, scalar_type};
use super::tracked::alignments;
use crate::arch::psabi::classes;
use crate::clif::{Emitter, Intrinsic, Library, Pointer, Symbol, size_of};

/// A pointer to memory that nothing tracks, such as an adapter's frame.
pub fn untracked(emit: &mut Emitter, address: Value) -> Pointer {
    Pointer { address, authority: emit.symbol(Symbol::ForeignAuthority) }
}

pub fn copy(emit: &mut Emitter, to: Pointer, from: Pointer, size: u64) {
    let (len, aligns) = (emit.word(size), alignments(emit, 1, 1));
    emit.routine(Routine::Memcpy, &[to.address, to.authority, from.address, from.authority, len, aligns]);
}

/// Writes a value, given as the internal convention's words, into memory as C wants it. With `strict`, a
/// pointer whose allocation has ended traps.
pub fn store_for_c(emit: &mut Emitter, ty: &Type, words: &[Value], address: Value, strict: bool) {
    if ty.is_aggregate() {
        let target = untracked(emit, address);
        return copy(emit, target, Pointer::from_words(words), size_of(ty));
    }
    for (position, word) in registers_for_c(emit, ty, words, strict).into_iter().enumerate() {
        emit.store(word, address, 8 * position);
    }
}

/// The registers that pass a value to C.
pub fn registers_for_c(emit: &mut Emitter, ty: &Type, words: &[Value], strict: bool) -> Parts {
    match *words {
        _ if ty.is_aggregate() => {
            let buffer = emit.scratch(16);
            store_for_c(emit, ty, words, buffer, strict);
            let eightbytes = classes(ty).unwrap_or_default().into_iter().enumerate();
            eightbytes.filter_map(|(at, class)| Some(emit.load(class?.carrier(), buffer, 8 * at))).collect()
        }
        [address, authority] if ty.is_pointer() => {
            emit.intrinsic(Intrinsic::Expose { strict }, &[address, authority]);
            smallvec![address]
        }
        [number] if *ty != Type::F64 => {
            // Callees that clang built count on narrow integers being extended.
            let bits = if *ty == Type::F32 { emit.reinterpret(number, I32) } else { number };
            let bits = if *ty == Type::I1 { emit.ins().ineg(bits) } else { bits };
            let word = emit.resize(bits, I64, ty.is_signed());
            smallvec![if ty.is_float() { emit.reinterpret(word, F64) } else { word }]
        }
        _ => words.into(),
    }
}

/// The internal convention's words for a number or pointer that C passed in these registers.
pub fn scalar_from_c(emit: &mut Emitter, ty: &Type, registers: &[Value]) -> Parts {
    match *registers {
        [address] if ty.is_pointer() => smallvec![address, emit.routine(Routine::FromC, &[address])[0]],
        [register] if *ty == Type::F64 => smallvec![emit.reinterpret(register, F64)],
        [register] => {
            let (word, wanted) = (emit.reinterpret(register, I64), scalar_type(ty));
            let bits = emit.resize(word, wanted.as_int(), false);
            smallvec![match wanted {
                F32 => emit.reinterpret(bits, F32),
                I8 if ty.bits() == Some(1) => emit.ins().band_imm_u(bits, 1),
                _ => bits,
            }]
        }
        [low, high] if *ty == Type::F80 => smallvec![low, emit.ins().band_imm_u(high, 0xffff)],
        _ => registers.into(),
    }
}

/// Fills the memory of an aggregate value from the registers in which C passed it.
pub fn aggregate_from_c(emit: &mut Emitter, ty: &Type, registers: &[Value], value: Pointer) {
    let buffer = emit.scratch(16);
    let eightbytes =
        classes(ty).unwrap_or_default().into_iter().enumerate().filter(|(_, class)| class.is_some());
    for ((at, _), &register) in eightbytes.zip(registers) {
        emit.store(register, buffer, 8 * at);
    }
    let source = untracked(emit, buffer);
    copy(emit, value, source, size_of(ty));
}

/// The address under which C gets a function as an argument. If that is `free`, we see what C frees with it.
pub fn function_for_c(emit: &mut Emitter, address: Value) -> Value {
    let (free, entry) = (emit.symbol(Symbol::Library(Library::Free)), emit.symbol(Symbol::FreeFromC));
    let is_free = emit.ins().icmp(IntCC::Equal, address, free);
    emit.ins().select(is_free, entry, address)
}
